"""Cut a cohort's results to a window or at a date, and account for those that go."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import date

import numpy as np

from trajecta.cohort.account import MarkerAccount
from trajecta.cohort.cohort import Cohort
from trajecta.cohort.days import AsOf, Window
from trajecta.cohort.marker import Marker
from trajecta.runtime.arrays import Bools, Floats
from trajecta.runtime.errors import TrajectaError, option


def first_times(markers: Iterable[Marker]) -> Floats:
    """The time of each patient's first result of any of these markers, or NaN."""
    return np.fmin.reduce([marker.first_times() for marker in markers])


def windowed(cohort: Cohort, window: Window, first_of: Iterable[Marker] | None = None) -> Cohort:
    """The results in this window, in place of any earlier one.

    The origin "first" is the first result of the markers `first_of`, or by default of any.
    """
    whole = cohort.whole
    if window:
        whole.require_days("a window")
    origins = _origins(whole, window, first_of or whole.markers.values())
    placed = replace(whole, window=window, origins=origins)
    if not window and not window.origin_column:
        return placed

    def reasons(marker: Marker) -> dict[str, Bools]:
        own = np.repeat(origins, marker.counts)
        return {
            "no origin": np.isnan(own),
            "outside the window": window.leaves_out(marker.times, own, whole.axis == "dates"),
        }

    return replace(_without(placed, reasons), unwindowed=whole)


def known_by(cohort: Cohort, when: date | str | float | None) -> Cohort:
    """The cohort as it stood at the end of that day; with None, as it stands."""
    if when is None:
        return cohort
    cohort.require_days(option("as_of"))
    as_of = AsOf.parse(when, cohort.axis)

    def reasons(marker: Marker) -> dict[str, Bools]:
        return {f"after {as_of}": as_of.leaves_out(marker.times)}

    known = replace(_without(cohort.whole, reasons), as_of=as_of)
    return windowed(known, cohort.window)


def _origins(cohort: Cohort, window: Window, first_of: Iterable[Marker]) -> Floats:
    if window.origin == "first":
        return first_times(first_of)
    if window.origin != "zero":
        return cohort.columns[window.origin].to_numpy()
    if cohort.axis == "dates":
        raise TrajectaError(
            f"Dates have no zero. Use {option('origin', 'first')}, or a column of dates."
        )
    return np.zeros(len(cohort))


def _without(cohort: Cohort, reasons: Callable[[Marker], dict[str, Bools]]) -> Cohort:
    """`reasons` marks the results that go. None is marked for two reasons."""
    markers, accounts = {}, {}
    for name, marker in cohort.markers.items():
        earlier = cohort.account.markers[name]
        gone = reasons(marker)
        counts = Counter({why: int(results.sum()) for why, results in gone.items()})
        markers[name] = marker.keep(~np.logical_or.reduce(list(gone.values())))
        accounts[name] = MarkerAccount.of(
            markers[name], Counter(earlier.left_out) + counts, earlier.conflicts
        )
    return replace(cohort, markers=markers, account=replace(cohort.account, markers=accounts))
