"""Time as a report gives it: in the study's own unit, with round marks."""

from dataclasses import dataclass

import numpy as np

from trajecta.cohort.cohort import Cohort
from trajecta.cohort.days import DAYS_PER
from trajecta.cohort.intake import Patients
from trajecta.runtime.arrays import Floats, sample_indices

_MOST_LOOKED_AT = 20_000
_MOST_STEPS = 8
_DECIMAL = [(step * 10.0**power, 10) for power in range(-4, 16) for step in (1, 2, 5)]
_STEPS: dict[str, list[tuple[float, int]]] = {
    "days": [(7, 7), (14, 7), (28, 14), (60, 6), (90, 9), (180, 12), (365, 10)],
    "weeks": [(1, 7), (2, 8), (4, 8), (8, 8), (12, 12), (24, 12), (48, 12), (96, 12)],
    "months": [(1, 8), (2, 8), (3, 6), (6, 12), (12, 12), (24, 8), (60, 10)],
    "years": [(0.25, 6), (0.5, 6), (1, 12), (2, 8), (5, 10)],
    "visits": [(1, 1), (2, 2), (5, 5)],
}
"""Steps between marks that suit each unit, and the parts that a curve cuts each step into."""


@dataclass(frozen=True)
class Timeline:
    """Times go in and out in days, or in the file's own numbers if it has no days."""

    unit: str
    since: str

    @classmethod
    def of(cls, patients: Patients) -> Timeline:
        return cls.spanning(patients.cohort, *usual_span(patients))

    @classmethod
    def spanning(cls, cohort: Cohort, start: float, end: float) -> Timeline:
        origin = cohort.window.origin
        words = {"first": "the first result", "zero": "time zero", **cohort.column_labels}
        return cls(_unit(cohort, end - start), words.get(origin, origin))

    @property
    def length(self) -> float:
        """Of its unit."""
        return DAYS_PER.get(self.unit, 1.0)

    @property
    def singular(self) -> str:
        return self.unit.removesuffix("s")

    @property
    def label(self) -> str:
        return f"{'Time' if self.unit == 'units' else self.unit.title()} since {self.since}"

    def moment(self, day: float) -> str:
        if self.unit == "days":
            return f"day {day:g}"
        return f"{'time' if self.unit == 'units' else self.singular} {day / self.length:.3g}"

    def marks(self, start: float, end: float) -> Floats:
        """A few round times that enclose these."""
        step, _ = self._step(end - start)
        first = np.floor(start / step + 0.02)
        return step * np.arange(first, max(np.ceil(end / step - 0.02), first + 1) + 1)

    def grid(self, start: float, end: float) -> Floats:
        """The marks, and enough times between them to draw a curve."""
        marks = self.marks(start, end)
        _, parts = self._step(end - start)
        return np.linspace(marks[0], marks[-1], parts * (len(marks) - 1) + 1)

    def _step(self, span: float) -> tuple[float, int]:
        own = _STEPS.get(self.unit, _DECIMAL)
        finer = [one for one in _DECIMAL if one[0] < own[0][0] and self.unit != "visits"]
        steps = [*finer, *own, *(one for one in _DECIMAL if one[0] > own[-1][0])]
        least = (span or self.length) / self.length / (_MOST_STEPS + 0.2)
        step, parts = next((one for one in steps if one[0] >= least), (least, 10))
        return step * self.length, parts


def usual_span(patients: Patients) -> tuple[float, float]:
    """The times of all but the earliest and latest few results."""
    markers = [courses.series for courses in patients.courses.values() if len(courses.series)]
    samples = [own.take(sample_indices(len(own), _MOST_LOOKED_AT, 0)).times for own in markers]
    start, end = np.quantile(np.concatenate(samples), [0.01, 0.99])
    return float(start), float(end)


def _unit(cohort: Cohort, span: float) -> str:
    if not cohort.has_days:
        return "visits" if cohort.axis == "order" else "units"
    if cohort.shown_unit:
        return cohort.shown_unit
    stated = {file.time_unit for file in cohort.account.files} & {"weeks", "months", "years"}
    if len(stated) == 1:
        return stated.pop()
    # Dates have no unit of their own, and nobody reads days by the thousand.
    if span > 2.2 * DAYS_PER["years"]:
        return "years"
    if cohort.axis != "dates":
        return "days"
    until_day = cohort.window.until_day
    if until_day and not until_day % 7:
        return "weeks"
    return "months" if span > DAYS_PER["years"] / 2 else "days"
