"""Loops over condensed matrices, which are too large to square or to copy freely."""

import numpy as np

from trajecta.runtime.arrays import Floats, Ints
from trajecta.runtime.jit import kernel


def leaf_count(pairs: Floats) -> int:
    return round((1 + np.sqrt(1 + 8 * len(pairs))) / 2)


def inner(a: Floats, b: Floats) -> float:
    """The dot product, without BLAS, whose rounding depends on its number of threads."""
    return float(np.einsum("i,i->", a, b))


def among(pairs: Floats, subset: Ints) -> Floats:
    """The condensed matrix of a sorted subset of the leaves."""
    count = leaf_count(pairs)
    if len(subset) == count:
        return pairs
    out = np.empty(len(subset) * (len(subset) - 1) // 2)
    _gather(pairs, count, subset, out)
    return out


def mean_to_clusters(pairs: Floats, labels: Ints, power: int = 1) -> Floats:
    """Each leaf's mean distance (or squared distance) to the other members of each cluster.

    A leaf alone in its cluster is at zero from it.
    """
    sizes = np.bincount(labels)
    sums = np.zeros((len(sizes), len(labels)))
    _sum_to_clusters(pairs, labels, power == 2, sums)
    others = sizes - (labels[:, None] == np.arange(len(sizes)))
    return sums.T / np.maximum(others, 1)


@kernel
def _gather(pairs: Floats, count: int, subset: Ints, out: Floats) -> None:
    at = 0
    for a in range(len(subset)):
        row = subset[a]
        start = row * (2 * count - row - 1) // 2 - row - 1
        for b in range(a + 1, len(subset)):
            out[at] = pairs[start + subset[b]]
            at += 1


@kernel
def _sum_to_clusters(pairs: Floats, labels: Ints, squared: bool, sums: Floats) -> None:
    at = 0
    for a in range(len(labels)):
        for b in range(a + 1, len(labels)):
            distance = pairs[at] ** 2 if squared else pairs[at]
            sums[labels[a], b] += distance
            sums[labels[b], a] += distance
            at += 1
