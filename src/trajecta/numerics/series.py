"""Many series of different lengths in flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trajecta.runtime.arrays import (
    Bools,
    Floats,
    Ints,
    distinct_rows,
    offsets_of,
    places_in_runs,
    take_runs,
)


@dataclass(frozen=True)
class SeriesSet:
    """Series i is ``values[offsets[i]:offsets[i + 1]]``, observed at the same slice of `times`.

    No series is empty.
    """

    values: Floats
    times: Floats
    offsets: Ints

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    def take(self, series: Ints) -> SeriesSet:
        positions, offsets = take_runs(self.offsets, series)
        return SeriesSet(self.values[positions], self.times[positions], offsets)

    def span(self, start: int, stop: int) -> SeriesSet:
        part = slice(self.offsets[start], self.offsets[stop])
        offsets = self.offsets[start : stop + 1] - part.start
        return SeriesSet(self.values[part], self.times[part], offsets)

    def sums(self, terms: Floats) -> Floats:
        """Add up a term per observation within each series."""
        return np.add.reduceat(terms, self.offsets[:-1])

    def means(self, terms: Floats) -> Floats:
        return self.sums(terms) / self.lengths

    def any(self, holds: Bools) -> Bools:
        return np.logical_or.reduceat(holds, self.offsets[:-1])

    def first_where(self, holds: Bools) -> Ints:
        """The flat position of each series' first observation that `holds`, or else its end."""
        found = np.append(np.flatnonzero(holds), len(holds))
        return np.minimum(found[np.searchsorted(found, self.offsets[:-1])], self.offsets[1:])

    def last_where(self, holds: Bools) -> Ints:
        """The same for the last such observation, or else the position before its start."""
        found = np.append(-1, np.flatnonzero(holds))
        return np.maximum(
            found[np.searchsorted(found, self.offsets[1:]) - 1], self.offsets[:-1] - 1
        )

    def follows(self, holds: Bools) -> Bools:
        """Whether the observation before each one, in the same series, `holds`."""
        shifted = np.roll(holds, 1)
        shifted[self.offsets[:-1]] = False
        return shifted

    def first(self, terms: Floats) -> Floats:
        return terms[self.offsets[:-1]]

    def last(self, terms: Floats) -> Floats:
        return terms[self.offsets[1:] - 1]

    def extremes(self) -> tuple[Floats, Floats]:
        """Each series' lowest and highest value."""
        starts = self.offsets[:-1]
        return np.minimum.reduceat(self.values, starts), np.maximum.reduceat(self.values, starts)

    def change(self, terms: Floats) -> Floats:
        return self.last(terms) - self.first(terms)

    def spread(self, per_series: NDArray[Any]) -> NDArray[Any]:
        """Repeat each series' figure for all its observations."""
        return np.repeat(per_series, self.lengths)

    def values_at(self, time: float, slack: float) -> Floats:
        """Where the line of each series passes, if it spans this time or ends within `slack`."""
        starts = self.offsets[:-1]
        lasts = self.offsets[1:] - 1
        is_near = (self.times[starts] - slack <= time) & (time <= self.times[lasts] + slack)
        passed = np.add.reduceat(self.times <= time, starts, dtype=np.int64)
        before = np.maximum(starts + passed - 1, starts)[is_near]
        after = np.minimum(starts + passed, lasts)[is_near]
        gaps = np.where(after > before, self.times[after] - self.times[before], np.inf)
        share = (time - self.times[before]) / gaps
        return self.values[before] + share * (self.values[after] - self.values[before])

    def aligned(self, align: str) -> SeriesSet:
        """Subtract each series' first value ("baseline") or its mean ("mean")."""
        if align == "none":
            return self
        # Going through the baseline leaves a flat series at exactly zero.
        values = self.values - self.spread(self.first(self.values))
        if align == "mean":
            values -= self.spread(self.means(values))
        return SeriesSet(values, self.times, self.offsets)


@dataclass(frozen=True, kw_only=True)
class StoredSeries:
    """Series as a model keeps them."""

    lengths: Ints
    values: Floats
    days: Floats | None
    """Visit days could help to identify someone, so they are kept only if they are used."""

    @classmethod
    def of(cls, series: SeriesSet, timed: bool) -> StoredSeries:
        return cls(
            lengths=series.lengths, values=series.values, days=series.times if timed else None
        )

    def series(self) -> SeriesSet:
        days = np.zeros(len(self.values)) if self.days is None else self.days
        return SeriesSet(self.values, days, offsets_of(self.lengths))

    def check(self, count: int) -> None:
        """Raise a ValueError unless these are so many whole series."""
        is_whole = self.values.shape == self.series().times.shape == (self.lengths.sum(),)
        if not is_whole or self.lengths.shape != (count,) or self.lengths.min() < 1:
            raise ValueError


def distinct_series(sets: Sequence[SeriesSet], timed: bool) -> tuple[Ints, Ints]:
    """Order cases (a series from each set) by their data: one of each, and each case's rank."""
    keys = []
    for series in sets:
        # Sums with irrational weights tell series apart, and keep their order in any unit.
        mixing = np.sin(np.arange(1, series.lengths.max() + 1))[places_in_runs(series.offsets)]
        keys += [series.means(series.values), series.sums(series.values * mixing), series.lengths]
        if timed:
            keys.append(series.sums(series.times * mixing))
    return distinct_rows(np.column_stack(keys))
