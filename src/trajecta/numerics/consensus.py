"""The least-squares consensus of several trees over the same leaves."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trajecta.numerics import local_search, sumt
from trajecta.numerics.condensed import inner
from trajecta.numerics.descriptors import cophenetic, describe, merge_values, pair_counts
from trajecta.numerics.joint import inverse_rms
from trajecta.numerics.trees import link
from trajecta.runtime.arrays import Floats

_MOST_LEAVES_FOR_RESTARTS = 100


@dataclass(frozen=True)
class Consensus:
    """The tree whose cophenetic distances best fit the mean descriptor of several trees.

    Attributes
    ----------
    linkage : ndarray of shape (n - 1, 4)
        The consensus, as a SciPy linkage matrix.
    loss : float
        The sum, over pairs, of the squared difference from the mean descriptor.
    scale : tuple of float
        What each tree's descriptor was multiplied by.

    Examples
    --------
    >>> import trajecta as tj
    >>> tree = tj.ward_linkage([[0.0], [1.0], [5.0]])
    >>> tj.consensus([tree, tree], scale=[1, 1]).loss
    0.0
    """

    linkage: Floats
    loss: float
    scale: tuple[float, ...]


def fit_consensus(
    trees: Sequence[Floats],
    scales: Sequence[float | None],
    weights: Sequence[float],
    descriptor: str = "cophenetic",
    solver: str = "local",
) -> Consensus:
    """Fit the consensus. A scale of None is automatic."""
    leaves = len(trees[0]) + 1
    target = np.zeros(leaves * (leaves - 1) // 2)
    used = []
    for tree, scale, weight in zip(trees, scales, weights, strict=True):
        values = merge_values(tree, descriptor)
        if scale is None:
            scale = inverse_rms(inner(pair_counts(tree), values**2), len(target))
        used.append(float(scale))
        describe(tree, values * (scale * weight / sum(weights)), target)
    fitted = sumt.solve(target) if solver == "sumt" else _search(target, trees)
    residual = describe(fitted, -fitted[:, 2], target)
    return Consensus(fitted, inner(residual, residual), tuple(used))


def _search(target: Floats, trees: Sequence[Floats]) -> Floats:
    """Improve average linkage; where that is cheap, also start from each tree's own shape."""
    start = link(target, "average")
    found = [local_search.improve(start, start[:, 2] * pair_counts(start), target)]
    if not 2 < len(start) + 1 <= _MOST_LEAVES_FOR_RESTARTS:
        return found[0]
    for tree in trees:
        # Each step up the tree outweighs any target, so average linkage follows the tree.
        ranks = np.searchsorted(tree[:, 2], tree[:, 2]) + (tree[:, 2] > 0)
        start = link(describe(tree, ranks * target.max(), target.copy()) * (target > 0), "average")
        merges = describe(start, np.arange(len(start), dtype=float)).astype(np.int64)
        totals = np.bincount(merges, target).astype(np.float64)
        found.append(local_search.improve(start, totals, target))
    return min(found, key=lambda tree: float(np.sum((cophenetic(tree) - target) ** 2)))
