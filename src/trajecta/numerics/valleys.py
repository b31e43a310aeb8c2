"""Whether points thin out between two clusters. Slices of one cloud do not, however skewed."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from trajecta.numerics.indices import apart_in_spreads
from trajecta.runtime.arrays import Bools, Floats, Ints

_WIDTHS = (0.2, 0.35, 0.5)
"""Of the windows, as shares of the distance between the clusters' medians."""
_PLACES = 9
_RIDGE = 0.02
_IN_THE_WAY = 0.95


@dataclass(frozen=True)
class Valleys:
    """Each array has an entry for each pair of clusters."""

    pairs: Ints
    depths: Floats
    """By how many standard errors the valley is under the lower of the two peaks."""
    separations: Floats

    @classmethod
    def of(cls, points: Floats, labels: Ints) -> Valleys:
        pairs = np.array(list(combinations(np.unique(labels), 2)), np.int64).reshape(-1, 2)
        depths = np.zeros(len(pairs))
        separations = np.zeros(len(pairs))
        for at, (a, b) in enumerate(pairs):
            low, high, others = _on_their_line(points, labels == a, labels == b)
            depths[at] = _depth(low, high, others)
            separations[at] = apart_in_spreads(low, high)
        return cls(pairs, depths, separations)


def _on_their_line(points: Floats, one: Bools, other: Bools) -> tuple[Floats, Floats, Floats]:
    """Both clusters on Fisher's discriminant, with any other points that lie in the way."""
    points = points - points[one].mean(axis=0)
    between = points[other].mean(axis=0)
    centred = np.vstack([points[one], points[other] - between])
    scatter = centred.T @ centred / len(centred)
    # With few points and many axes, some direction would part any two sets.
    share = _RIDGE + len(between) / len(centred)
    ridge = share * np.trace(scatter) / len(between) + 1e-9 * between @ between or 1.0
    precision = np.linalg.inv(scatter + ridge * np.eye(len(between)))
    along = points @ (precision @ between) / (between @ precision @ between or 1.0)

    # A slice between the two must fill their gap, but a cluster far to one side must not.
    across = points - np.outer(along, between)
    off_line = (across @ precision * across).sum(axis=1)
    is_near = off_line <= np.quantile(off_line[one | other], _IN_THE_WAY) + 1e-9
    return along[one], along[other], along[is_near & ~one & ~other]


def _depth(low: Floats, high: Floats, others: Floats) -> float:
    """Count the points in a window at each peak, and in the emptiest of that width between."""
    start = np.median(low)
    span = np.median(high) - start
    if span <= 0:
        return 0.0
    line = np.sort(np.concatenate([low, high, others]) - start) / span
    deepest = 0.0
    for width in _WIDTHS:
        middles = np.concatenate([[0, 1], np.linspace(width, 1 - width, _PLACES)])
        below, above = np.searchsorted(line, [middles - width / 2, middles + width / 2])
        counts = above - below
        peak = counts[:2].min()
        floor = counts[2:].min()
        deepest = max(deepest, (peak - floor) / np.sqrt(max(peak + floor, 1)))
    return deepest
