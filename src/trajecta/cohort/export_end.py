"""When a file was exported, by its results alone."""

from typing import NamedTuple

import numpy as np

from trajecta.cohort.cohort import Cohort
from trajecta.runtime.arrays import Floats

_RESULTS_FOR_A_RATE = 50
_LONGEST_USUAL_GAP = 45
_MOST_STRAY_SHARE = 0.02
_FEWEST_TO_JUDGE = 12
_FEWEST_IN_A_ROUND = 5
_DAYS_OF_A_ROUND = 30
_LEAP_OF_A_SLIP = 270
_LEAP_IN_A_SMALL_FILE = 1_000
_WINDING_DOWN = 3
"""How many times rarer than midway the late results of such a study are."""
_CLIFF = 10
"""How many times rarer results become after the end."""


class ExportEnd(NamedTuple):
    time: float
    later_round: float | None = None
    """The last time of a bunch of results beyond it, which may be true or mistyped together."""


def export_end(cohort: Cohort) -> ExportEnd:
    """The time at which results cease, leaving aside a few that lie far beyond it.

    A mistyped year or a swapped month would otherwise make everyone look lost to follow-up.
    """
    times = np.concatenate([marker.times for marker in cohort.whole.markers.values()])
    times.sort()
    end = _last_usual_time(times) if len(times) >= _FEWEST_TO_JUDGE else times[-1]
    strays = times[np.searchsorted(times, end, "right") :]
    is_a_bunch = len(strays) >= _FEWEST_IN_A_ROUND and _middle_span(strays) < _DAYS_OF_A_ROUND
    return ExportEnd(float(end), float(strays[-1]) if is_a_bunch else None)


def _middle_span(times: Floats) -> float:
    """The days that the middle half of these sorted times take."""
    return max(times[-1 - len(times) // 4] - times[len(times) // 4], 1)


def _last_usual_time(times: Floats) -> float:
    most_strays = max(2, int(_MOST_STRAY_SHARE * len(times)))
    usual = min(max(_RESULTS_FOR_A_RATE, most_strays), len(times) - most_strays)
    latest = times[-most_strays - usual :]
    usual_gap = max(np.ptp(latest[:usual]), 1) / usual
    candidates = latest[usual - 1 :]
    reach = max(_LONGEST_USUAL_GAP, 30 * usual_gap)
    is_winding_down = usual_gap > _WINDING_DOWN * _middle_span(times) / (len(times) / 2)
    if is_winding_down or usual < _RESULTS_FOR_A_RATE:  # The true last results are thin too.
        least = _LEAP_OF_A_SLIP if usual >= _RESULTS_FOR_A_RATE else _LEAP_IN_A_SMALL_FILE
        leaps = np.flatnonzero(np.diff(candidates) > max(reach, least))
        return float(candidates[leaps[0] if len(leaps) else -1])
    # The likeliest end leaves the emptiest stretch after it.
    expected_after = (latest[-1] - candidates) / usual_gap
    found_after = np.arange(len(candidates))[::-1]
    end = candidates[np.argmax(expected_after - _CLIFF * found_after)]
    before, after = np.diff(np.searchsorted(latest, [end - reach, end, end + reach], "right"))
    is_a_cliff = latest[-1] - end > reach and before >= _CLIFF * after
    return float(end if is_a_cliff else latest[-1])
