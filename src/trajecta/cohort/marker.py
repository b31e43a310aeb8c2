"""One marker's results for every patient, as they were read."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from trajecta.cohort.plan import MarkerPlan
from trajecta.runtime.arrays import Bools, Floats, Ints, offsets_of, take_runs

Statuses = NDArray[np.int8]


class Status(IntEnum):
    """What a result says. Among results at one time, the highest status wins."""

    NOT_DETECTED = 0
    BELOW = 1
    DETECTED_BELOW = 2
    ABOVE = 3
    MEASURED = 4

    @property
    def label(self) -> str:
        return (
            "not detected",
            "below a limit",
            "detected below a limit",
            "above a limit",
            "measured",
        )[self]


@dataclass(frozen=True)
class Marker:
    """Patient i's results are ``offsets[i]:offsets[i + 1]`` of each array, in order of time.

    A censored result's value is its limit, or NaN if the file names none. Viral load is always
    held in copies/mL, and a CD4 count in cells/µL.
    """

    name: str
    plan: MarkerPlan
    """Its analyte, unit, transform and label."""
    times: Floats
    values: Floats
    status: Statuses
    offsets: Ints
    read_as_log10: bool = False
    highest: Floats | None = None
    """As `values`, but the highest of any viral loads that became one; None if none differ."""

    @property
    def kind(self) -> str:
        return self.plan.kind

    @property
    def counts(self) -> Ints:
        return np.diff(self.offsets)

    def take(self, patients: Ints) -> "Marker":
        return self._at(*take_runs(self.offsets, patients))

    def keep(self, results: Bools) -> "Marker":
        """Every patient, with only these of their results."""
        return self._at(np.flatnonzero(results), offsets_of(results)[self.offsets])

    def first_times(self) -> Floats:
        return self._times_at(self.offsets[:-1])

    def last_times(self) -> Floats:
        return self._times_at(self.offsets[1:] - 1)

    def _times_at(self, positions: Ints) -> Floats:
        """A time for each patient; NaN for those without a result."""
        times = np.full(len(positions), np.nan)
        has_results = self.counts > 0
        times[has_results] = self.times[positions[has_results]]
        return times

    def _at(self, at: Ints, offsets: Ints) -> "Marker":
        return replace(
            self,
            times=self.times[at],
            values=self.values[at],
            status=self.status[at],
            offsets=offsets,
            highest=None if self.highest is None else self.highest[at],
        )

    def lower_limits(self) -> dict[float, int]:
        """How many results name each lower limit."""
        limits = self.values[(self.status <= Status.DETECTED_BELOW) & (self.values > 0)]
        values, counts = np.unique(limits, return_counts=True)
        return dict(zip(values.tolist(), counts.tolist(), strict=True))
