"""Build and cut trees, held as SciPy linkage matrices."""

import numpy as np

from trajecta.runtime.arrays import Floats, Ints
from trajecta.runtime.jit import kernel


def link(distances: Floats, method: str) -> Floats:
    """Agglomerate a condensed distance matrix. "ward" is R's ``ward.D2``."""
    from scipy.cluster.hierarchy import linkage

    return linkage(distances, method) if len(distances) else np.empty((0, 4))


def with_twins(pairs: Ints, heights: Floats, first: Ints, group: Ints) -> Floats:
    """The tree that joins each pair of groups of identical leaves, from the lowest height up.

    Leaf i is in ``group[i]``, and ``first[g]`` is the leaf that stands for group g.
    """
    twins = np.flatnonzero(first[group] != np.arange(len(group)))
    joined = np.column_stack([first[group[twins]], twins])
    pairs = np.concatenate([joined, first[pairs]])
    heights = np.concatenate([np.zeros(len(twins)), heights])
    order = np.argsort(heights, kind="stable")
    return _number_merges(pairs[order], heights[order])


def node_sizes(tree: Floats) -> Floats:
    """How many leaves lie under each node: the leaves first, then the merges."""
    return np.append(np.ones(len(tree) + 1), tree[:, 3])


def distinct_count(tree: Floats) -> int:
    """How many leaves differ, counting those that merge at height zero as one."""
    return 1 + int(np.count_nonzero(tree[:, 2] > 0))


def cut(tree: Floats, k: int) -> Ints:
    """Cut into exactly k clusters, or fewer where that would part identical leaves.

    Clusters are numbered from 0 by falling size, then by their first leaf.
    """
    leaves = len(tree) + 1
    return by_falling_size(_cluster_roots(tree, leaves - min(k, distinct_count(tree))))


def by_falling_size(labels: Ints) -> Ints:
    """Renumber labels from 0 by falling size, then by first appearance."""
    sizes = np.bincount(labels)
    used = np.flatnonzero(sizes)
    first = np.empty(len(sizes), np.int64)
    first[labels[::-1]] = np.arange(len(labels))[::-1]
    number = np.empty(len(sizes), np.int64)
    number[used[np.lexsort((first[used], -sizes[used]))]] = np.arange(len(used))
    return number[labels]


@kernel
def leaf_positions(tree: Floats) -> Ints:
    """For each node, the place of its leftmost leaf in the drawn order of the leaves."""
    leaves = len(tree) + 1
    position = np.zeros(2 * leaves - 1, np.int64)
    for merge in range(leaves - 2, -1, -1):
        left, right = int(tree[merge, 0]), int(tree[merge, 1])
        position[left] = position[leaves + merge]
        position[right] = position[left] + (1 if left < leaves else int(tree[left - leaves, 3]))
    return position


@kernel
def _cluster_roots(tree: Floats, merges: int) -> Ints:
    leaves = len(tree) + 1
    root = np.arange(leaves + merges)
    for merge in range(merges - 1, -1, -1):
        root[int(tree[merge, 0])] = root[int(tree[merge, 1])] = root[leaves + merge]
    return root[:leaves]


@kernel
def _number_merges(pairs: Ints, heights: Floats) -> Floats:
    leaves = len(pairs) + 1
    parent = np.arange(2 * leaves - 1)
    tree = np.zeros((leaves - 1, 4))
    for merge in range(leaves - 1):
        low, high = 2 * leaves, -1
        for side in range(2):
            node = pairs[merge, side]
            while parent[node] != node:
                parent[node] = parent[parent[node]]
                node = parent[node]
            parent[node] = leaves + merge
            tree[merge, 3] += 1 if node < leaves else tree[node - leaves, 3]
            low, high = min(low, node), max(high, node)
        tree[merge, 0], tree[merge, 1], tree[merge, 2] = low, high, heights[merge]
    return tree
