"""The four features of a viral-load course, and their scaling."""

from dataclasses import dataclass

import numpy as np

from trajecta.cohort.coding import MOST_COPIES
from trajecta.cohort.cohort import Cohort
from trajecta.cohort.intake import Intake
from trajecta.numerics.scales import ValueScale, from_real
from trajecta.numerics.series import SeriesSet
from trajecta.runtime.arrays import Floats, Ints, offsets_of
from trajecta.runtime.errors import TrajectaError, option
from trajecta.runtime.jit import kernel
from trajecta.runtime.tiles import map_tiles, spans

FEATURES = ("area", "wrr", "adj_md", "iqr")
FEATURE_WORDS = {
    "area": "Viral exposure",
    "wrr": "Steadiness",
    "adj_md": "Fall from the peak",
    "iqr": "Spread",
}
FEWEST_RESULTS = 3
LEVELS: ValueScale = "log10(x + 10)"
FAROOQ = (
    "Farooq SA, et al. Revealing HIV viral load patterns using unsupervised machine learning and "
    "cluster summarization. F1000Research 2018;7:1144. doi:10.12688/f1000research.15591.1"
)
_FULL_HEIGHT = float(np.log10(MOST_COPIES + 10) - 1)
_DECIMALS = 10  # Without rounding, scaling would blow up the noise in a constant feature.
_RESULTS_PER_TILE = 1_000_000


def viral_load_intake(cohort: Cohort) -> Intake:
    """What the features need of a patient."""
    check_min_results(cohort)
    scales = {cohort.viral_load().name: LEVELS}
    return Intake.learn(cohort, scales, min_results=FEWEST_RESULTS, timing="intervals")


def check_min_results(cohort: Cohort) -> None:
    if (cohort.min_results or FEWEST_RESULTS) < FEWEST_RESULTS:
        raise TrajectaError(
            f"Patterns need {FEWEST_RESULTS} results, so {option('min_results')} cannot be less."
        )


def course_features(copies: SeriesSet, at_each_result: bool = False) -> Floats:
    """A row of features for each series; or for each series up to each result from its third."""
    levels = from_real(copies.values, LEVELS)
    rows = np.arange(len(copies) + 1)
    if at_each_result:
        rows = offsets_of(copies.lengths - FEWEST_RESULTS + 1)
    out = np.empty((rows[-1], len(FEATURES)))
    work = int(np.diff(rows) @ copies.lengths)
    tiles = [
        (copies.times, levels, copies.offsets[a : b + 1], at_each_result, out[rows[a] : rows[b]])
        for a, b in spans(len(copies), max(1, _RESULTS_PER_TILE * len(copies) // max(1, work)))
    ]
    list(map_tiles(_features_of_tile, tiles, "Computing features"))
    return out


def _features_of_tile(
    days: Floats, levels: Floats, offsets: Ints, at_each_result: bool, out: Floats
) -> None:
    _fill_features(days, levels, offsets, at_each_result, out)
    out.round(_DECIMALS, out=out)
    out += 0.0  # Turns -0.0 into 0.0.


@dataclass(frozen=True)
class Scale:
    """Min-max scaling. A constant feature becomes 0."""

    low: Floats
    span: Floats

    @classmethod
    def fit(cls, features: Floats) -> Scale:
        span = np.ptp(features, axis=0)
        return cls(features.min(axis=0), np.where(span > 0, span, 1.0))

    def apply(self, features: Floats) -> Floats:
        scaled = features - self.low
        scaled /= self.span
        return scaled

    def undo(self, scaled: Floats) -> Floats:
        return scaled * self.span + self.low


@kernel
def _fill_features(
    days: Floats, levels: Floats, offsets: Ints, at_each_result: bool, out: Floats
) -> None:
    longest = 0
    for series in range(len(offsets) - 1):
        longest = max(longest, offsets[series + 1] - offsets[series])
    ordered = np.empty(longest)
    row = 0
    for series in range(len(offsets) - 1):
        start = lowest = highest = offsets[series]
        area = 0.0
        for last in range(start, offsets[series + 1]):
            count = last - start + 1
            _insert(ordered, count - 1, levels[last])
            lowest = last if levels[last] < levels[lowest] else lowest
            highest = last if levels[last] > levels[highest] else highest
            if last > start:
                area += ((levels[last] + levels[last - 1]) / 2 - 1) * (days[last] - days[last - 1])
            if last + 1 < offsets[series + 1] and not (at_each_result and count >= FEWEST_RESULTS):
                continue
            recent = _recent_level(days, levels, start, last)
            above = levels[highest] - recent
            below = recent - levels[lowest]
            is_peak_widest = above > below or (above == below and highest < lowest)
            reliability = 1 / (_median_distance(ordered, count, recent) + 1)
            out[row, 0] = area / (_FULL_HEIGHT * (days[last] - days[start]))
            out[row, 1] = reliability
            out[row, 2] = -above * reliability if is_peak_widest else 0.0
            out[row, 3] = _quantile(ordered, count, 0.75) - _quantile(ordered, count, 0.25)
            row += 1


@kernel
def _insert(ordered: Floats, count: int, value: float) -> None:
    hole = np.uint64(count)  # Unsigned, to spare the check for negative indices.
    one = np.uint64(1)
    while hole > 0 and ordered[hole - one] > value:
        ordered[hole] = ordered[hole - one]
        hole -= one
    ordered[hole] = value


@kernel
def _recent_level(days: Floats, levels: Floats, start: int, last: int) -> float:
    weights = weighted = 0.0
    for at in range(np.uint64(start), np.uint64(last + 1)):
        weight = 1 / (np.sqrt(days[last] - days[at]) + 1)
        weights += weight
        weighted += weight * levels[at]
    return weighted / weights


@kernel
def _median_distance(ordered: Floats, count: int, centre: float) -> float:
    """The nearer half of sorted values is a run of them, which bisection finds."""
    size = count // 2 + 1
    first = 0
    latest = count - size
    while first < latest:
        middle = (first + latest) // 2
        if centre - ordered[middle] > ordered[middle + size] - centre:
            first = middle + 1
        else:
            latest = middle
    last = first + size - 1
    left, right = abs(centre - ordered[first]), abs(centre - ordered[last])
    if count % 2:
        return max(left, right)
    if left > right:
        return (left + max(right, abs(centre - ordered[first + 1]))) / 2
    return (right + max(left, abs(centre - ordered[last - 1]))) / 2


@kernel
def _quantile(ordered: Floats, count: int, share: float) -> float:
    place = share * (count - 1)
    below = int(place)
    return ordered[below] + (place - below) * (ordered[below + 1] - ordered[below])
