"""The one distance kernel: each series against 64 others at once.

One pair's recurrence is serial, so the vector lanes hold different pairs. A block of series is
packed lane-wise, ``block[j * LANES + lane]``. The table g(i, j) is stored skewed, at
``(j - i) * LANES + lane`` from an origin: a cell then overwrites its own diagonal, its left and
upper neighbours lie a fixed step away, and a whole row is one flat loop. Indices are unsigned
because a check for negative ones would stop LLVM from vectorising that loop.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from trajecta.runtime.arrays import Floats, Ints
from trajecta.runtime.jit import kernel

SYMMETRIC2, SYMMETRIC1, FRECHET, TIMED_FRECHET, EUCLIDEAN = range(5)
NO_BAND = -1
LANES = 64
_STEP = np.uint64(LANES)
_CACHE_LINE = 64

Arrays = tuple[Floats, Floats, Ints]  # Values, times and offsets.
Point = tuple[float, float]  # A value and its time.


@kernel
def _cell(recurrence: int, x: Point, y: Point, left: float, up: float, diagonal: float) -> float:
    """g(i, j) from its neighbours. The last two recurrences keep their costs squared."""
    # Comparisons, because min and max spend several instructions on NaN.
    d, straight = abs(x[0] - y[0]), left if left < up else up
    if recurrence == SYMMETRIC2:
        straight, diagonal = straight + d, diagonal + 2 * d
    least = straight if straight < diagonal else diagonal
    if recurrence == SYMMETRIC2:
        return least
    if recurrence == SYMMETRIC1:
        return least + d
    if recurrence == EUCLIDEAN:
        return diagonal + d * d
    if recurrence == TIMED_FRECHET:
        d = d * d + (x[1] - y[1]) ** 2
    return d if d > least else least


@kernel
def _aligned(size: int) -> Floats:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    spare = np.zeros(size + _CACHE_LINE // 8)
    return spare[(-np.int64(spare.ctypes.data) % _CACHE_LINE) // 8 :]


@kernel
def _pack(
    columns: Arrays, waiting: Ints, one_length: bool, block: Floats, clock: Floats, lengths: Ints
) -> int:
    """Put the first of the waiting columns into the lanes, and say how many."""
    values, times, offsets = columns
    for lane in range(min(LANES, len(waiting))):
        start = offsets[waiting[lane]]
        length = offsets[waiting[lane] + 1] - start
        if one_length and lane > 0 and length != lengths[0]:
            return lane
        lengths[lane] = length
        for j in range(length):
            block[j * LANES + lane], clock[j * LANES + lane] = values[start + j], times[start + j]
    return min(LANES, len(waiting))


@kernel
def _three_rows(
    recurrence: int,
    points: tuple[Point, Point, Point],
    origin: int,
    width: int,
    block: Floats,
    clock: Floats,
    table: Floats,
) -> None:
    """Three rows at once share their loads. `origin` is where the last of them starts.

    Written inside its caller, this loop is not vectorised, and takes four times as long.
    """
    x0, x1, x2 = points
    for cell in range(np.uint64(width * LANES)):
        y = (block[cell], clock[cell])
        edge = np.uint64(origin) + cell
        at2 = edge + _STEP
        at1 = at2 + _STEP
        at0 = at1 + _STEP
        g0 = _cell(recurrence, x0, y, table[at1], table[at0 + _STEP], table[at0])
        g1 = _cell(recurrence, x1, y, table[at2], g0, table[at1])
        g2 = _cell(recurrence, x2, y, table[edge], g1, table[at2])
        table[at0], table[at1], table[at2] = g0, g1, g2


@cache
def distance_kernel(recurrence: int) -> Callable[..., None]:
    """The kernel, compiled with its recurrence as a constant."""

    @kernel
    def fill_distances(
        rows: Arrays,
        columns: Arrays,
        by_length: Ints,
        row_starts: Ints,
        triangle: bool,
        band: int,
        normalize: bool,
        out: Floats,
    ) -> None:
        """Set ``out[row_starts[r] + c]`` to the distance from row series r to column series c.

        `by_length` lists the columns from shortest to longest. With `triangle`, only c > r is set.
        """
        values, times, offsets = rows
        tallest = 0
        for row in range(len(row_starts)):
            tallest = max(tallest, offsets[row + 1] - offsets[row])
        widest = columns[2][by_length[-1] + 1] - columns[2][by_length[-1]]
        block, clock = _aligned(widest * LANES), _aligned(widest * LANES)
        table, answers = _aligned((tallest + widest + 2) * LANES), _aligned(LANES)
        lengths = np.zeros(LANES, np.int64)

        waiting = by_length
        while len(waiting):
            # A band's width depends on the length, and all lanes share it.
            lanes = _pack(columns, waiting, band != NO_BAND, block, clock, lengths)
            width = lengths[lanes - 1]
            for row in range(len(row_starts)):
                begin, end = offsets[row], offsets[row + 1]
                height = end - begin
                for cell in range(np.uint64((height + width + 1) * LANES)):
                    table[cell] = np.inf
                for lane in range(_STEP):
                    # symmetric2 charges a diagonal step twice, but the first cell only once.
                    refund = abs(values[begin] - block[lane]) if recurrence == SYMMETRIC2 else 0.0
                    table[np.uint64(height * LANES) + lane] = 0.0 - refund

                i = begin
                while band == NO_BAND and i + 3 <= end:
                    points = (
                        (values[i], times[i]),
                        (values[i + 1], times[i + 1]),
                        (values[i + 2], times[i + 2]),
                    )
                    origin = (end - i - 3) * LANES
                    _three_rows(recurrence, points, origin, width, block, clock, table)
                    i += 3
                reach = height + width if band == NO_BAND else max(band, abs(height - width))
                while i < end:
                    x0, first, last = (
                        (values[i], times[i]),
                        max(0, i - begin - reach),
                        min(width, i - begin + reach + 1),
                    )
                    for cell in range(np.uint64(first * LANES), np.uint64(last * LANES)):
                        y, edge = (
                            (block[cell], clock[cell]),
                            np.uint64((end - i - 1) * LANES) + cell,
                        )
                        at0 = edge + _STEP
                        table[at0] = _cell(
                            recurrence, x0, y, table[edge], table[at0 + _STEP], table[at0]
                        )
                    i += 1

                for lane in range(_STEP):
                    answer = table[np.uint64(lengths[lane] * LANES) + lane]
                    answers[lane] = np.sqrt(answer) if recurrence >= TIMED_FRECHET else answer
                if normalize:
                    for lane in range(_STEP):
                        answers[lane] /= height + lengths[lane]
                lowest, start = row if triangle else -1, row_starts[row]
                for lane in range(np.uint64(lanes)):
                    if waiting[lane] > lowest:
                        out[np.uint64(start + waiting[lane])] = answers[lane]
            waiting = waiting[lanes:]

    return fill_distances
