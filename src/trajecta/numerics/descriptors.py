"""Describe a tree by a number for each pair of leaves."""

import numpy as np

from trajecta.numerics.trees import leaf_positions, node_sizes
from trajecta.runtime.arrays import Floats, Ints
from trajecta.runtime.jit import kernel


def merge_values(tree: Floats, descriptor: str) -> Floats:
    """The descriptor of the pairs that first meet at each merge."""
    if descriptor == "cophenetic":
        return tree[:, 2].copy()
    # Tied merges form one cluster, and identical leaves stay at zero.
    leaves = len(tree) + 1
    sizes = np.where(tree[:, 2] > 0, tree[:, 3], 0.0)
    for merge in range(leaves - 2, -1, -1):
        for child in tree[merge, :2].astype(int) - leaves:
            if child >= 0 and tree[child, 2] == tree[merge, 2]:
                sizes[child] = sizes[merge]
    return sizes


def pair_counts(tree: Floats) -> Floats:
    """How many pairs of leaves first meet at each merge."""
    return node_sizes(tree)[tree[:, :2].astype(np.int64)].prod(axis=1)


def describe(tree: Floats, values: Floats, total: Floats | None = None) -> Floats:
    """Give each pair its merge's value, in condensed order; add it to `total` if given."""
    leaves = len(tree) + 1
    if total is None:
        total = np.zeros(leaves * (leaves - 1) // 2)
    position = leaf_positions(tree)
    # In the drawn order, a pair meets at the highest merge that lies between its leaves.
    between = np.empty(leaves - 1, np.int64)
    between[position[tree[:, 1].astype(np.int64)] - 1] = np.arange(leaves - 1)
    _add_pairs(position[:leaves], between, values, total)
    return total


def cophenetic(tree: Floats) -> Floats:
    return describe(tree, merge_values(tree, "cophenetic"))


@kernel
def _add_pairs(position: Ints, between: Ints, values: Floats, total: Floats) -> None:
    leaves = len(position)
    row = np.empty(leaves)
    start = 0
    for leaf in range(leaves - 1):
        highest = 0
        for place in range(position[leaf] + 1, leaves):
            highest = max(highest, between[place - 1])
            row[place] = values[highest]
        highest = 0
        for place in range(position[leaf] - 1, -1, -1):
            highest = max(highest, between[place])
            row[place] = values[highest]
        for other in range(leaf + 1, leaves):
            total[start + other - leaf - 1] += row[position[other]]
        start += leaves - leaf - 1
