"""Where groups' series stand at given times, with straight lines between their observations."""

from dataclasses import dataclass

import numpy as np

from trajecta.numerics.series import SeriesSet
from trajecta.runtime.arrays import Floats, Ints
from trajecta.runtime.jit import kernel


@dataclass(frozen=True, kw_only=True)
class Crossings:
    """Each array is by group and time."""

    counts: Ints
    means: Floats
    variances: Floats
    above_lowest: Ints
    """How many lie above the lowest value of all the series."""

    @classmethod
    def of(cls, series: SeriesSet, labels: Ints, times: Floats, slack: float) -> Crossings:
        """A series counts from its first time to its last, and for `slack` beyond either."""
        lowest = series.values.min()
        totals = np.zeros((labels.max() + 1, len(times), 4))
        _add_up(series.values - lowest, series.times, series.offsets, labels, times, slack, totals)
        counts, above, sums, squares = np.moveaxis(totals, 2, 0)
        means = sums / np.maximum(counts, 1)
        return cls(
            counts=counts.astype(np.int64),
            means=lowest + means,
            variances=np.maximum(squares - sums * means, 0) / np.maximum(counts - 1, 1),
            above_lowest=above.astype(np.int64),
        )


@kernel
def _add_up(
    values: Floats,
    times: Floats,
    offsets: Ints,
    labels: Ints,
    grid: Floats,
    slack: float,
    totals: Floats,
) -> None:
    for series in range(len(labels)):
        at = offsets[series]
        last = offsets[series + 1] - 1
        begins = times[at] - slack
        for place in range(len(grid)):
            time = grid[place]
            if time < begins:
                continue
            if time > times[last] + slack:
                break
            while at < last and times[at + 1] <= time:
                at += 1
            value = values[at]
            if at < last and time > times[at]:
                value += (values[at + 1] - value) * (time - times[at]) / (times[at + 1] - times[at])
            own = totals[labels[series], place]
            own[0] += 1
            own[1] += value > 0
            own[2] += value
            own[3] += value * value
