"""Each group's course in a few words, which no other group shares."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import polars as pl

from trajecta.cohort.courses import Courses
from trajecta.cohort.intake import Patients
from trajecta.cohort.marker import Status
from trajecta.numerics.scales import to_real
from trajecta.numerics.series import SeriesSet
from trajecta.results.membership import Membership
from trajecta.results.tables import Sizes
from trajecta.runtime.arrays import Floats, sample_indices

_MOST_LOOKED_AT = 20_000
_VIRAL_LOAD_STEP = 0.5
"""In log10 copies: a threefold change is the least that clinicians take as real."""
_STEP_IN_SDS = 0.25
_MEDIAN_JUMP_IN_SDS = 0.954
"""Of the difference between two draws of normal noise."""
_FEWEST_FOR_A_COURSE = 3
_MOST_DIGITS = 6
_CHANGE_BY_CHANCE = 5
"""About three standard errors of a difference of medians, for noise of 1 and one patient."""


@dataclass(frozen=True, kw_only=True)
class _Course:
    """A group's medians for one marker, on its scale."""

    start: float
    end: float
    lowest: float
    highest: float
    peaks_first: bool
    mean: float
    results: float
    noise: float
    patients: int
    """The fewest behind any of them."""

    @classmethod
    def of(cls, series: SeriesSet) -> _Course:
        """Each patient's own extremes count, so a rebound shows whenever it comes."""
        values = series.values
        results = np.median(series.lengths)
        lowest, highest = series.extremes()
        parts = [series.first(values), series.last(values), lowest, highest]
        start, end, low, high = map(np.median, parts)
        peaks = series.first_where(values == series.spread(highest))
        peaks_first = np.median(peaks - series.first_where(values == series.spread(lowest))) < 0
        patients = len(series)
        if results < _FEWEST_FOR_A_COURSE:  # Only the patients together show a course.
            periods = _periods(series)
            medians = [np.median(period) for period in periods]
            start, end, low, high = medians[0], medians[-1], min(medians), max(medians)
            peaks_first = np.argmax(medians) < np.argmin(medians)
            patients = min(map(len, periods))
        return cls(
            start=start,
            end=end,
            lowest=low,
            highest=high,
            peaks_first=bool(peaks_first),
            mean=np.median(series.means(values)),
            results=results,
            noise=_noise(series),
            patients=patients,
        )


def _noise(series: SeriesSet) -> float:
    """The standard deviation from one result to the next. A steady trend is no noise."""
    jumps = np.diff(series.values)[series.follows(np.ones(len(series.values), bool))[1:]]
    if not len(jumps):
        return 0.0
    return float(np.median(np.abs(jumps - np.median(jumps)))) / _MEDIAN_JUMP_IN_SDS


def _periods(series: SeriesSet) -> list[Floats]:
    """For each quarter of the results by time, the means of the patients seen in it."""
    period = np.searchsorted(np.quantile(series.times, [0.25, 0.5, 0.75]), series.times)
    means = []
    for at in np.unique(period):
        counts = series.sums((period == at).astype(float))
        means.append(series.sums(series.values * (period == at))[counts > 0] / counts[counts > 0])
    return means


class _Teller:
    """Puts one marker's courses into words."""

    def __init__(self, courses: Courses) -> None:
        self.courses = courses
        series = courses.series.take(sample_indices(len(courses.series), _MOST_LOOKED_AT, 0))
        is_viral_load = courses.coding.kind == "vl"
        # Clipped, or one typing error would make every change look small.
        spread = series.values.clip(*np.quantile(series.values, [0.025, 0.975])).std()
        self.step = _VIRAL_LOAD_STEP if is_viral_load else _STEP_IN_SDS * spread
        self.noise = _noise(series)

    def course(self, course: _Course) -> str:
        # The extremes of noise alone widen with the number of results.
        # Where most patients stay under a limit, the cohort's noise is less than this group's.
        noise = max(self.noise, min(course.noise, self.step))
        excursion = self.step + noise * np.sqrt(2 * np.log(course.results))
        extremes = []
        if course.highest - max(course.start, course.end) > excursion:
            extremes.append(course.highest)
        if min(course.start, course.end) - course.lowest > excursion:
            extremes.insert(course.peaks_first, course.lowest)
        change = abs(course.end - course.start)
        by_chance = _CHANGE_BY_CHANCE * self.noise / np.sqrt(max(course.patients, 25))
        if not extremes and change <= max(self.step, by_chance):
            level = self.value(np.median([course.start, course.mean, course.end]))
            return f"{self.name} stays {'at' if level[0] in '<>' else 'near'} {level}{self.unit}"
        turns = [course.start, *extremes, course.end]
        legs = [
            ("rises" if after > before else "falls", self.value(after))
            for before, after in pairwise(turns)
        ]
        verb, value = legs[0]
        first = f"{verb} from {self.value(course.start)} to {value}"
        later = "".join(f", then {verb} to {value}" for verb, value in legs[1:])
        return f"{self.name} {first}{later}{self.unit}"

    def span(self, course: _Course) -> str:
        low, high, mean = (
            self.value(one, 3) for one in (course.lowest, course.highest, course.mean)
        )
        return f"{self.name} ranges from {low} to {high}, with a mean of {mean}"

    def attendance(self, course: _Course) -> str:
        return f"{course.results:.0f} results of {self.name}"

    @property
    def name(self) -> str:
        return self.courses.in_a_sentence

    @property
    def unit(self) -> str:
        unit = self.courses.marker.plan.unit
        return f" {unit}" if unit else ""

    def value(self, scaled: float, digits: int = 2) -> str:
        real = float(to_real(np.array(scaled), self.courses.scale))
        step = abs(float(to_real(np.array(scaled + self.step), self.courses.scale)) - real)
        if step and real:  # Sodium needs more digits than a viral load does.
            needed = np.floor(np.log10(abs(real))) - np.floor(np.log10(step)) + 1
            digits = int(np.clip(needed, digits, _MOST_DIGITS))
        marker = self.courses.marker
        at_it = marker.status[:: 1 + len(marker.status) // 200_000]
        at_it = at_it[np.isclose(marker.values[:: 1 + len(marker.status) // 200_000], real)]
        floor = self.courses.floor
        if (floor and real <= floor * (1 + 1e-9)) or (at_it < Status.ABOVE).any():
            return f"<={_rounded(real, 3)}"
        return f">={_rounded(real, 3)}" if (at_it == Status.ABOVE).any() else _rounded(real, digits)


def _rounded(value: float, digits: int) -> str:
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:,.0f}" if abs(rounded) >= 10_000 else f"{rounded + 0.0:,g}"


def described(sizes: Sizes, patients: Patients, membership: Membership) -> Sizes:
    """The groups' sizes, with each one's course unless its name has a meaning."""
    if "description" in sizes.frame.columns:
        return sizes
    tellers = [_Teller(courses) for courses in patients.courses.values() if len(courses.series)]
    descriptions: dict[int, str] = {}
    fewest = membership.sizes
    # The smaller of two like groups gets the detail, so that a large one tells nothing of it.
    for label in np.argsort(-membership.sizes, kind="stable"):
        courses = {}
        for teller in tellers:
            members = np.flatnonzero(membership.labels[teller.courses.has_results] == label)
            if len(members):
                drawn = members[sample_indices(len(members), _MOST_LOOKED_AT, 0)]
                courses[teller] = _Course.of(teller.courses.series.take(drawn))
        wordings = _in_more_detail(courses, membership.groups.title(membership.groups.names[label]))
        descriptions[label] = next(one for one in wordings if one not in descriptions.values())
        fewest[label] = min(course.patients for course in courses.values())
    column = pl.Series("description", [descriptions[label] for label in sorted(descriptions)])
    return replace(sizes, frame=sizes.frame.clone().insert_column(1, column), described=fewest)


def _in_more_detail(courses: dict[_Teller, _Course], title: str) -> Iterator[str]:
    told = "; ".join(teller.course(course) for teller, course in courses.items())
    yield told
    for detail in (_Teller.span, _Teller.attendance):
        told += "".join(f"; {detail(teller, course)}" for teller, course in courses.items())
        yield told
    yield f"{told}; only its figures tell {title.lower()} from a larger one"
