"""Distance matrices, computed in tiles of rows."""

from dataclasses import dataclass, field

import numpy as np

from trajecta.numerics import kernel
from trajecta.numerics.choices import Metric, Step
from trajecta.numerics.series import SeriesSet
from trajecta.runtime.arrays import Floats, Ints
from trajecta.runtime.errors import TrajectaError
from trajecta.runtime.options import check_options
from trajecta.runtime.tiles import given_executor, map_tiles, spans

STEPS = {"symmetric2": kernel.SYMMETRIC2, "symmetric1": kernel.SYMMETRIC1}

# A strip of rows shares one packing of the columns, and its output stays in cache.
_STRIP_ROWS = 32
_CELLS_PER_TILE = 6e7
_CELLS_PER_REMOTE_TILE = 1e8
_MOST_CELLS_PER_STRIP = 2e9


@dataclass(frozen=True)
class Distance:
    """A distance between series, with its settings."""

    metric: Metric = "dtw"
    step: Step = "symmetric2"
    normalize: bool = False
    band: int | None = field(default=None, metadata={"least": 0})
    time_scale: float = field(default=0.0, metadata={"least": 0})

    def __post_init__(self) -> None:
        check_options(self)

    def __str__(self) -> str:
        if self.metric == "euclidean":
            return "Euclidean distance"
        band = "" if self.band is None else f", band {self.band}"
        if self.metric == "frechet":
            return f"discrete Fréchet distance (time scale {self.time_scale:g}{band})"
        form = "normalised by length" if self.normalize else "not normalised"
        return f"dynamic time warping ({self.step} steps, {form}{band})"

    def check_lengths(self, *sets: SeriesSet) -> None:
        if self.metric != "euclidean":
            return
        lengths = np.unique(np.concatenate([series.lengths for series in sets]))
        if len(lengths) > 1:
            raise TrajectaError(
                f"Euclidean distance needs series of one length, and these have from "
                f"{lengths[0]} to {lengths[-1]} values. Use dtw or frechet."
            )

    def fill(
        self,
        rows: SeriesSet,
        columns: SeriesSet,
        by_length: Ints,
        row_starts: Ints,
        triangle: bool,
        out: Floats,
    ) -> None:
        """Run the kernel with these settings."""
        band = kernel.NO_BAND if self.band is None else int(self.band)
        recurrence = STEPS[self.step]
        if self.metric == "frechet":
            recurrence = kernel.TIMED_FRECHET if self.time_scale else kernel.FRECHET
        elif self.metric == "euclidean":
            recurrence, band = kernel.EUCLIDEAN, 0
        arrays = self._arrays(rows), self._arrays(columns)
        fill = kernel.distance_kernel(recurrence)
        fill(*arrays, by_length, row_starts, triangle, band, bool(self.normalize), out)

    def _arrays(self, series: SeriesSet) -> kernel.Arrays:
        times = series.times * self.time_scale if self.time_scale else series.times
        return series.values, times, series.offsets


def row_start(count: int, row: int | Ints) -> int | Ints:
    """Where a row's pairs begin in SciPy's condensed order."""
    return row * (2 * count - row - 1) // 2


def condensed_distances(series: SeriesSet, distance: Distance) -> Floats:
    """The distances between all pairs, in SciPy's condensed order."""
    count = len(series)
    executor = given_executor()
    distance.check_lengths(series)
    out = np.empty(row_start(count, count))
    if count < 2:
        return out
    cells_per_row = len(series.values) ** 2 / count
    strip = int(np.clip(_MOST_CELLS_PER_STRIP // cells_per_row, 1, _STRIP_ROWS))
    cells = _CELLS_PER_REMOTE_TILE if executor else _CELLS_PER_TILE
    bounds = spans(count - 1, strip * int(1 + cells / (strip * cells_per_row)))
    parts = [out[row_start(count, start) : row_start(count, stop)] for start, stop in bounds]
    # Threads write in place; other machines send their part back.
    tiles = [
        (series.span(start, count), stop - start, strip, distance, None if executor else part)
        for (start, stop), part in zip(bounds, parts, strict=True)
    ]
    filled = map_tiles(_leading_rows, tiles, "Measuring distances", executor)
    for part, tile in zip(parts, filled, strict=True):
        if executor:
            part[:] = tile
    return out


def _leading_rows(
    series: SeriesSet, row_count: int, strip: int, distance: Distance, out: Floats | None
) -> Floats:
    """The first `row_count` rows of the condensed matrix of `series`."""
    count = len(series)
    if out is None:
        out = np.empty(row_start(count, row_count))
    by_length = np.argsort(series.lengths.astype(np.uint16), kind="stable")
    rows = np.arange(row_count)
    starts = row_start(count, rows) - rows - 1
    for start, stop in spans(row_count, strip):
        distance.fill(
            series.span(start, stop),
            series.span(start, count),
            by_length[by_length > start] - start,
            starts[start:stop] + start,
            True,
            out,
        )
    return out


def cross_distances(rows: SeriesSet, columns: SeriesSet, distance: Distance) -> Floats:
    """The matrix of distances from each row series to each column series, on one thread."""
    out = np.empty(len(rows) * len(columns))
    by_length = np.argsort(columns.lengths, kind="stable")
    starts = np.arange(len(rows)) * len(columns)
    for start, stop in spans(len(rows), _STRIP_ROWS):
        distance.fill(rows.span(start, stop), columns, by_length, starts[start:stop], False, out)
    return out.reshape(len(rows), len(columns))
