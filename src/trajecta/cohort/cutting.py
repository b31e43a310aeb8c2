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

_RESULTS_FOR_A_RATE = 50
_LONGEST_USUAL_GAP = 45
_MOST_STRAY_SHARE = 0.02
_LEAP_OF_A_SLIP = 270
_WINDING_DOWN = 3
"""How many times rarer than midway the late results of such a study are."""
_CLIFF = 10
"""How many times rarer results become after the end."""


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


def export_time(cohort: Cohort) -> float:
    """The time at which results cease, leaving aside a few that lie thinly far beyond it.

    A mistyped year or a swapped month would otherwise make everyone look lost to follow-up.
    """
    times = np.concatenate([marker.times for marker in cohort.whole.markers.values()])
    most_strays = max(2, int(_MOST_STRAY_SHARE * len(times)))
    usual = max(_RESULTS_FOR_A_RATE, most_strays)
    if len(times) < most_strays + usual:
        return float(times.max())
    times.sort()
    latest = times[-most_strays - usual :]
    usual_gap = max(np.ptp(latest[:usual]), 1) / usual
    candidates = latest[usual - 1 :]
    reach = max(_LONGEST_USUAL_GAP, 30 * usual_gap)
    middle_half = times[len(times) // 4 : -len(times) // 4]
    central_gap = max(middle_half[-1] - middle_half[0], 1) / len(middle_half)
    if usual_gap > _WINDING_DOWN * central_gap:  # Then the true last results are thin too.
        leaps = np.flatnonzero(np.diff(candidates) > max(reach, _LEAP_OF_A_SLIP))
        return float(candidates[leaps[0] if len(leaps) else -1])
    # The likeliest end leaves the emptiest stretch after it.
    expected_after = (latest[-1] - candidates) / usual_gap
    found_after = np.arange(len(candidates))[::-1]
    end = candidates[np.argmax(expected_after - _CLIFF * found_after)]
    before, after = np.diff(np.searchsorted(latest, [end - reach, end, end + reach], "right"))
    is_a_cliff = latest[-1] - end > reach and before >= _CLIFF * after
    return float(end if is_a_cliff else latest[-1])
