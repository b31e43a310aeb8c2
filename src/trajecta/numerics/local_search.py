"""Improve a least-squares tree by moving subtrees to their best place and refitting heights.

For one subtree, a pass up the tree sums its target distances to the leaves under every node, and
a pass down prices every edge that it could join. A sweep over all leaves is therefore O(n^2).
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import squareform

from trajecta.numerics.condensed import among
from trajecta.numerics.trees import cut, distinct_count, with_twins
from trajecta.runtime import progress
from trajecta.runtime.arrays import Floats, Ints
from trajecta.runtime.jit import kernel
from trajecta.runtime.tiles import spans

_MOVES_PER_CALL = 1_000
# Sweeps cost n^2 each and soon gain little, so large trees get fewer, and move only leaves.
_PAIRS_SWEPT = 5e6
_FEWEST_SWEEPS, _MOST_SWEEPS = 3, 30
_MOST_LEAVES_FOR_SUBTREES = 1_000


class _Tree(NamedTuple):
    """The first nodes are leaves, each standing for `size` identical ones."""

    parent: Ints
    children: Ints
    height: Floats
    size: Floats
    total: Floats  # The sum of the targets of the pairs that first meet at this node.
    downward: Ints  # The inner nodes, parents before children.


def improve(start: Floats, totals: Floats, target: Floats) -> Floats:
    """A tree that fits the condensed `target` at least as well as `start` does.

    `totals` gives, for each merge of `start`, the sum of `target` over the pairs that meet there.
    """
    leaves = distinct_count(start)
    if leaves < 2:
        return start
    group = cut(start, leaves)
    first = np.sort(np.unique(group, return_index=True)[1])
    group = np.argsort(group[first])[group]
    square = squareform(among(target, first), checks=False)
    tree = _linked(start, totals, group, leaves)
    _refit_heights(tree)
    sweeps = int(np.clip(_PAIRS_SWEPT / leaves**2, _FEWEST_SWEEPS, _MOST_SWEEPS))
    movable = 2 * leaves - 1 if leaves <= _MOST_LEAVES_FOR_SUBTREES else leaves
    with progress.task("Refining the consensus", sweeps * movable) as advance:
        for _ in range(sweeps):
            moves = 0
            for begin, end in spans(movable, _MOVES_PER_CALL):
                moves += _move_subtrees(tree, square, begin, end)
                advance(end - begin)
            if not moves:
                break
            _refit_heights(tree)
    upward = tree.downward[::-1]
    member = np.arange(2 * leaves - 1)
    for node in upward:
        member[node] = member[tree.children[node, 0]]
    return with_twins(member[tree.children[upward]], tree.height[upward], first, group)


def _linked(start: Floats, totals: Floats, group: Ints, leaves: int) -> _Tree:
    """Link up the nodes of `start`, with each group of identical leaves as one leaf."""
    tied = len(group) - leaves
    inner = np.arange(leaves, 2 * leaves - 1)
    node = np.concatenate([group, np.zeros(tied, np.int64), inner])
    merged = start[:, :2].astype(np.int64)
    for merge in range(tied):
        node[len(group) + merge] = node[merged[merge, 0]]
    children = np.concatenate([np.full((leaves, 2), -1), node[merged[tied:]]])
    parent = np.full(2 * leaves - 1, -1)
    parent[children[leaves:]] = inner[:, None]
    size = np.concatenate([np.bincount(group).astype(np.float64), start[tied:, 3]])
    total = np.concatenate([np.zeros(leaves), totals[tied:]])
    return _Tree(parent, children, np.zeros(len(size)), size, total, inner[::-1].copy())


@kernel
def _move_subtrees(tree: _Tree, square: Floats, begin: int, end: int) -> int:
    """Move each of these nodes to the edge where it fits best, and count the moves."""
    parent, children, height, size, _, downward = tree
    leaves = len(square)
    # With the moving subtree left out: the leaves under each node, their summed targets to the
    # subtree, and the loss (less a constant) of its pairs with all leaves not under the node.
    count, summed, outside = np.empty(len(size)), np.empty(len(size)), np.empty(len(size))
    stack = np.empty(leaves, np.int64)
    moves = 0
    for moving in range(begin, end):
        if parent[moving] < 0:
            continue
        for leaf in range(leaves):
            count[leaf], summed[leaf] = size[leaf], 0.0
        stack[0], waiting = moving, 1
        while waiting > 0:
            waiting -= 1
            node = stack[waiting]
            if node >= leaves:
                stack[waiting], stack[waiting + 1] = children[node, 0], children[node, 1]
                waiting += 2
                continue
            weight = size[node]
            for leaf in range(leaves):
                summed[leaf] += weight * size[leaf] * square[node, leaf]
        count[moving] = summed[moving] = 0.0
        for place in range(leaves - 2, -1, -1):
            node = downward[place]
            if node != moving:
                left, right = children[node, 0], children[node, 1]
                count[node], summed[node] = count[left] + count[right], summed[left] + summed[right]

        weight, floor, root = size[moving], height[moving], downward[0]
        best_node, best_height = root, max(summed[root] / (weight * count[root]), height[root])
        best = _loss(weight * count[root], summed[root], best_height)
        outside[root] = 0.0
        for node in downward:
            for side in range(2):
                child, other = children[node, side], children[node, 1 - side]
                here = outside[node] + _loss(weight * count[other], summed[other], height[node])
                outside[child] = np.inf if child == moving else here
                pairs = weight * count[child]
                # The free optimum bounds the loss here, and rules out most edges cheaply.
                if (outside[child] - best) * pairs < summed[child] ** 2 and height[node] >= floor:
                    level = min(max(summed[child] / pairs, height[child], floor), height[node])
                    loss = here + _loss(pairs, summed[child], level)
                    if loss < best:
                        best, best_node, best_height = loss, child, level

        joint = parent[moving]
        sibling = children[joint, 0] + children[joint, 1] - moving
        now = outside[sibling] + _loss(weight * count[sibling], summed[sibling], height[joint])
        if best < now - 1e-12 * abs(now):
            _regraft(tree, moving, sibling if best_node == joint else best_node, summed)
            height[joint] = best_height
            moves += 1
    return moves


@kernel
def _loss(pairs: float, summed: float, level: float) -> float:
    """The sum of (level - target)^2 over some pairs, less the sum of target^2."""
    return level * (pairs * level - 2 * summed)


@kernel
def _regraft(tree: _Tree, moving: int, beside: int, summed: Floats) -> None:
    """Take `moving` out with its parent, and join it to the edge above `beside`."""
    parent, children, _, size, total, downward = tree
    joint = parent[moving]
    sibling = children[joint, 0] + children[joint, 1] - moving
    for sign, old, new in ((-1.0, joint, sibling), (1.0, beside, joint)):
        above = parent[old]
        parent[new] = above
        if above >= 0:
            children[above, 0 if children[above, 0] == old else 1] = new
        node = new
        while parent[node] >= 0:
            above = parent[node]
            size[above] += sign * size[moving]
            total[above] += sign * summed[children[above, 0] + children[above, 1] - node]
            node = above
        downward[0] = node
    children[joint, 0], children[joint, 1], parent[beside] = beside, moving, joint
    size[joint], total[joint] = size[beside] + size[moving], summed[beside]
    listed = 1
    for place in range(len(downward)):
        for side in range(2):
            if children[downward[place], side] > len(downward):
                downward[listed] = children[downward[place], side]
                listed += 1


@kernel
def _refit_heights(tree: _Tree) -> None:
    """Least-squares heights that never fall toward the root, by pooling violators."""
    parent, children, height, size, total, downward = tree
    leaves = len(downward) + 1
    summed, pairs = total.copy(), np.zeros(len(size))
    pooled = np.zeros(len(size), np.bool_)  # Shares its parent's height.
    stack = np.empty(leaves, np.int64)
    for place in range(leaves - 2, -1, -1):
        node = downward[place]
        pairs[node] = size[children[node, 0]] * size[children[node, 1]]
        while True:
            height[node] = summed[node] / pairs[node]
            highest, stack[0], waiting = node, node, 1
            while waiting > 0:
                waiting -= 1
                member = stack[waiting]
                for side in range(2):
                    child = children[member, side]
                    if pooled[child]:
                        stack[waiting] = child
                        waiting += 1
                    elif child >= leaves and height[child] > height[highest]:
                        highest = child
            if highest == node:
                break
            pooled[highest] = True
            summed[node] += summed[highest]
            pairs[node] += pairs[highest]
    for node in downward:
        if pooled[node]:
            height[node] = height[parent[node]]
