"""Piles of equal results, which is how a limit looks when "<400" is stored as 400."""

import numpy as np

from trajecta.cohort.marker import Marker, Status
from trajecta.runtime.arrays import Bools, Floats, Ints

DETECTED_COPIES = 48.0  # Farooq et al. coded "POS < 48" as 48.
LOG_ROUNDING = 10**0.005  # A limit of 50 copies is stored as 1.70.

_LOWER_LIMITS = np.array(
    [20, 25, 30, 34, 37, 40, 48, 50, 75, 80, 100, 150, 200, 250, 300, 400, 500, 1_000]
)
_UPPER_LIMITS = np.array([75_000, 100_000, 500_000, 750_000, 1_000_000, 10_000_000])
_HIGHEST_UNFLAGGED_LIMIT = 1_000
_PILE_SHARE, _PILE_PATIENTS = 0.05, 3
_TIMES_ANY_OTHER = 3
_PATIENTS_WITHOUT_ORDER = 10


def unflagged_limit(marker: Marker) -> float | None:
    """The limit that a pile of results at the smallest measured viral load stands for."""
    measured = marker.status == Status.MEASURED
    if marker.kind != "vl" or not measured.any():
        return None
    lowest = float(marker.values.min(initial=np.inf, where=measured))
    if not DETECTED_COPIES < lowest <= _HIGHEST_UNFLAGGED_LIMIT:
        return None
    pile = measured & (marker.values == lowest)
    is_pile = (
        pile.sum() >= _PILE_SHARE * len(pile)
        and len(np.unique(_patients(marker, pile))) >= _PILE_PATIENTS
    )
    return lowest if is_pile else None


def piles(marker: Marker) -> list[float]:
    """Where results pile up: at a viral load's usual limits, or at any marker's extremes."""
    measured = marker.values[marker.status == Status.MEASURED]
    # A pile is a share of all results, so a part of a large cohort shows it as well.
    values, counts = np.unique(measured[:: 1 + len(measured) // 200_000], return_counts=True)
    if len(values) < 2:
        return []
    if marker.kind == "vl":
        is_candidate = _is_usual_limit(values)
    else:
        is_candidate = np.isin(values, values[[0, -1]]) & (len(values) > 10)
    is_large = counts >= max(_PILE_PATIENTS, 0.01 * counts.sum())
    found = []
    for at in np.flatnonzero(is_candidate & is_large):
        # Where results are rounded, others pile up as well. Low viral loads repeat by nature.
        others = ~is_candidate & ((values > values[at] / 2) | (marker.kind != "vl"))
        if counts[at] >= _TIMES_ANY_OTHER * counts[others].max(initial=0):
            found.append(float(values[at]))
    return found


def older_limits(marker: Marker, above: float | None) -> list[float]:
    """The piles at a usual lower limit that are no true results, though others lie under them.

    Either many patients have them, or a few have them before any lower result, as when the
    assay changes.
    """
    if marker.kind != "vl":
        return []
    lowest = max(DETECTED_COPIES, above or 0) * LOG_ROUNDING
    found = []
    for limit in (
        pile for pile in piles(marker) if lowest < pile <= _HIGHEST_UNFLAGGED_LIMIT * LOG_ROUNDING
    ):
        pile = (marker.status == Status.MEASURED) & (marker.values == limit)
        is_common = pile.sum() >= _PILE_SHARE * len(pile)
        is_common &= len(np.unique(_patients(marker, pile))) >= _PATIENTS_WITHOUT_ORDER
        lower = (marker.status == Status.NOT_DETECTED) | (marker.values < limit)
        if is_common or _comes_first(marker, pile, lower):
            found.append(limit)
    return found


def _is_usual_limit(values: Floats) -> Bools:
    """Some systems store "<400" as 399, and ">750000" as 750001."""
    limits = np.append(_LOWER_LIMITS, _UPPER_LIMITS)
    ratios = values[:, None] / limits
    is_rounded = (values[:, None] % 1 != 0) & (ratios < LOG_ROUNDING) & (ratios > 1 / LOG_ROUNDING)
    return is_rounded.any(axis=1) | np.isin(
        values, [*limits, *(_LOWER_LIMITS - 1), *(_UPPER_LIMITS + 1)]
    )


def _patients(marker: Marker, results: Bools) -> Ints:
    return np.searchsorted(marker.offsets, np.flatnonzero(results), side="right") - 1


def _comes_first(marker: Marker, pile: Bools, lower: Bools) -> bool:
    last_piled = np.full(len(marker.counts), -1)
    first_lower = np.full(len(marker.counts), -1)
    last_piled[_patients(marker, pile)] = np.flatnonzero(pile)
    first_lower[_patients(marker, lower)[::-1]] = np.flatnonzero(lower)[::-1]
    has_both = (last_piled >= 0) & (first_lower >= 0)
    in_order = (last_piled < first_lower)[has_both]
    return bool(len(in_order) >= _PILE_PATIENTS and in_order.mean() >= 0.9)
