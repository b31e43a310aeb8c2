"""Bootstrap stability of each cluster (Hennig 2007)."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from trajecta.runtime import progress
from trajecta.runtime.arrays import Floats, Ints, cross_table
from trajecta.runtime.tiles import map_tiles

STABLE = 0.75


def bootstrap_stability(
    refit: Callable[[Ints, Sequence[int]], list[Ints]],
    partitions: Mapping[int, Ints],
    pool: Ints,
    resamples: int,
    seed: int,
) -> dict[int, Floats]:
    """For each k, each cluster's mean Jaccard match with its likeliest one in a resample.

    Resamples are drawn from `pool`. As in R's fpc, a cluster that a resample misses scores 0 there.
    """

    def matches(draw: np.random.Generator) -> list[Floats]:
        subset = pool[np.unique(draw.integers(len(pool), size=len(pool)))]
        with progress.listening(progress.Listener()):
            refitted = refit(subset, list(partitions))
        best = []
        for labels, again in zip(partitions.values(), refitted, strict=True):
            shape = (int(labels.max()) + 1, int(again.max()) + 1)
            shared = cross_table(labels[subset], again, shape)
            either = shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared
            best.append((shared / np.maximum(either, 1)).max(axis=1))
        return best

    if not resamples:
        return {}
    draws = [(draw,) for draw in np.random.default_rng(seed).spawn(resamples)]
    by_k = zip(*map_tiles(matches, draws, "Resampling for stability"), strict=True)
    return {k: np.mean(scores, axis=0) for k, scores in zip(partitions, by_k, strict=True)}
