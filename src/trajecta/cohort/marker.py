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
    highest: tuple[Floats, Statuses] | None = None
    """Values and statuses, with the highest of any viral loads that became one, if they differ."""

    @property
    def kind(self) -> str:
        return self.plan.kind

    @property
    def counts(self) -> Ints:
        return np.diff(self.offsets)

    def take(self, patients: Ints) -> Marker:
        return self._at(*take_runs(self.offsets, patients))

    def keep(self, results: Bools) -> Marker:
        """Every patient, with only these of their results."""
        return self._at(np.flatnonzero(results), offsets_of(results)[self.offsets])

    def at_highest(self, by_day: bool) -> Marker:
        """With the highest of each time's viral loads; or of each day's, at the day's last time."""
        values, status = self.highest or (self.values, self.status)
        days = np.floor(self.times + 1e-9) if by_day else self.times
        follows = np.append(False, days[1:] == days[:-1])
        follows[self.offsets[:-1][self.counts > 0]] = False
        if follows.any():
            at = np.flatnonzero(follows | np.roll(follows, -1))
            day = np.cumsum(~follows[at])
            copies = np.where(status[at] >= Status.ABOVE, values[at], -1)
            by_height = at[np.lexsort((status[at] == Status.ABOVE, copies, day))]
            is_last = np.append(day[1:] != day[:-1], True)
            values, status = values.copy(), status.copy()
            values[at[is_last]] = values[by_height[is_last]]
            status[at[is_last]] = status[by_height[is_last]]
        elif self.highest is None:
            return self
        return replace(self, values=values, status=status, highest=None)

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

    def _at(self, at: Ints, offsets: Ints) -> Marker:
        return replace(
            self,
            times=self.times[at],
            values=self.values[at],
            status=self.status[at],
            offsets=offsets,
            highest=self.highest and (self.highest[0][at], self.highest[1][at]),
        )

    def lower_limits(self) -> dict[float, int]:
        """How many results name each lower limit."""
        limits = self.values[(self.status <= Status.DETECTED_BELOW) & (self.values > 0)]
        values, counts = np.unique(limits, return_counts=True)
        return dict(zip(values.tolist(), counts.tolist(), strict=True))
