"""Exact Ward linkage of points, by a chain of reciprocal neighbours and no distance matrix.

Joining clusters a and b costs ``|a - b|^2 / (1 / size_a + 1 / size_b)``. A k-d tree finds each
cluster's cheapest partner: a node's box bounds the distance, and its smallest cluster bounds
the size. A merged cluster stays in one member's slot and stretches the boxes above it, and the
tree is rebuilt whenever half of the clusters are gone.
"""

from typing import NamedTuple

import numpy as np

from trajecta.numerics.trees import with_twins
from trajecta.runtime import progress
from trajecta.runtime.arrays import Bools, Floats, Ints, distinct_rows
from trajecta.runtime.jit import kernel

_LEAF_SIZE = 16
_MERGES_PER_CALL = 50_000  # Between calls, progress is shown and an interrupt is heard.


class _Clusters(NamedTuple):
    centres: Floats
    lightness: Floats  # 1 / size, or 0 once merged away.
    heights: Floats
    members: Ints  # One point of each cluster.


class _Boxes(NamedTuple):
    """A complete binary tree: node i has children 2i and 2i + 1, and the root is 1."""

    low: Floats
    high: Floats
    lightest: Floats
    bounds: Ints  # Leaf i holds slots bounds[i] to bounds[i + 1].
    homes: Ints  # Each slot's leaf node.


class _Chain(NamedTuple):
    slots: Ints
    linked: Bools  # True for the chain's slots, but for its tip.
    merged: Bools
    state: Ints  # The chain's length, and the slot that starts the next one.


def ward_tree(points: Floats) -> Floats:
    """The linkage matrix of Ward's method on the rows of `points`."""
    first, group = distinct_rows(points)
    count = len(first)
    live = _Clusters(points[first], 1 / np.bincount(group), np.zeros(count), np.arange(count))
    pairs, heights = np.empty((count - 1, 2), np.int64), np.empty(count - 1)
    done = 0
    with progress.task("Building the tree", count - 1) as advance:
        while done < count - 1:
            live, boxes = _indexed(live)
            slots = len(live.members)
            linked, merged = np.zeros((2, slots), bool)
            chain = _Chain(np.empty(slots, np.int64), linked, merged, np.zeros(2, np.int64))
            halfway = done + slots // 2
            while done < halfway:
                stop = min(halfway, done + _MERGES_PER_CALL)
                _merge(live, boxes, chain, pairs[done:stop], heights[done:stop])
                advance(stop - done)
                done = stop
    return with_twins(pairs, heights, first, group)


def _indexed(clusters: _Clusters) -> tuple[_Clusters, _Boxes]:
    order = np.flatnonzero(clusters.lightness > 0)
    leaves = 2 ** max(0, int(np.ceil(np.log2(len(order) / _LEAF_SIZE))))
    bounds = np.arange(leaves + 1) * len(order) // leaves
    centres = clusters.centres[order]
    low, high = np.empty((2, 2 * leaves, centres.shape[1]))
    _split_at_medians(centres, order, bounds, low, high)
    live = _Clusters(
        centres, clusters.lightness[order], clusters.heights[order], clusters.members[order]
    )
    lightest = np.zeros(2 * leaves)
    for level in 2 ** np.arange(leaves.bit_length()):
        starts = bounds[: -1 : leaves // level]
        lightest[level : 2 * level] = np.maximum.reduceat(live.lightness, starts)
    homes = np.repeat(np.arange(leaves, 2 * leaves), np.diff(bounds))
    return live, _Boxes(low, high, lightest, bounds, homes)


@kernel
def _split_at_medians(points: Floats, order: Ints, bounds: Ints, low: Floats, high: Floats) -> None:
    """Box each node's points, and part them at the median of their widest axis."""
    leaves, level = len(bounds) - 1, 1
    for node in range(1, 2 * leaves):
        if node == 2 * level:
            level *= 2
        span = leaves // level
        start, stop = bounds[(node - level) * span], bounds[(node - level + 1) * span]
        widest, widest_spread = 0, -1.0
        for axis in range(points.shape[1]):
            least, most = np.inf, -np.inf
            for row in range(start, stop):
                least, most = min(least, points[row, axis]), max(most, points[row, axis])
            low[node, axis], high[node, axis] = least, most
            spread = _spread(points, axis, start, stop) if node < leaves else 0.0
            if spread > widest_spread:
                widest, widest_spread = axis, spread
        if node < leaves:
            middle = bounds[(node - level) * span + span // 2]
            _select(points, order, widest, start, middle, stop - 1)


@kernel
def _spread(points: Floats, axis: int, start: int, stop: int) -> float:
    """How far apart typical rows are, by the roots of their differences.

    The range would mislead: where most share one value, as suppressed patients do, a few others
    make it long, yet its median parts nobody, and every search must then enter both halves.
    """
    half = (stop - start) // 2
    spread = 0.0
    for row in range(start, start + half):
        spread += np.sqrt(abs(points[row, axis] - points[row + half, axis]))
    return spread


@kernel
def _select(points: Floats, order: Ints, axis: int, first: int, nth: int, last: int) -> None:
    """Hoare's selection, which stays linear when many coordinates are equal."""
    while first < last:
        pivot, i, j = points[nth, axis], first, last
        while i <= j:
            while points[i, axis] < pivot:
                i += 1
            while points[j, axis] > pivot:
                j -= 1
            if i <= j:
                order[i], order[j] = order[j], order[i]
                for other in range(points.shape[1]):
                    points[i, other], points[j, other] = points[j, other], points[i, other]
                i, j = i + 1, j - 1
        if j < nth:
            first = i
        if nth < i:
            last = j


@kernel
def _merge(clusters: _Clusters, boxes: _Boxes, chain: _Chain, pairs: Ints, heights: Floats) -> None:
    """Follow cheapest partners until two are mutual and merge them, once per row of `pairs`."""
    slots, linked, merged, state = chain
    length, cursor = state[0], state[1]
    stack = np.empty(128, np.int64)
    done = 0
    while done < len(pairs):
        if length == 0:
            # Starting only from untouched clusters keeps sizes even, and so the bounds tight.
            while merged[cursor]:
                cursor = (cursor + 1) % len(merged)
            slots[0], length = cursor, 1
        tip = slots[length - 1]
        previous = slots[length - 2] if length > 1 else -1
        partner, cost = _cheapest_partner(clusters, boxes, tip, previous, stack)
        if partner != previous:
            if linked[partner]:  # Rounding among tied costs led back into the chain.
                for link in range(length):
                    linked[slots[link]] = False
                slots[0], length = tip, 1
            slots[length], linked[tip] = partner, True
            length += 1
            continue
        length -= 2
        linked[partner], merged[partner], merged[tip] = False, True, True
        if length > 0:
            linked[slots[length - 1]] = False
        if length == 1:
            # A start that is far from all, as a pile of twins is, would search long and often.
            length, cursor = 0, (cursor + 1) % len(merged)
        # Rounding must not put a merge below those inside it.
        height = max(np.sqrt(2 * cost), max(clusters.heights[tip], clusters.heights[partner]))
        heights[done] = clusters.heights[tip] = clusters.heights[partner] = height
        pairs[done, 0], pairs[done, 1] = clusters.members[tip], clusters.members[partner]
        _absorb(clusters, boxes, tip, partner)
        done += 1
    state[0], state[1] = length, cursor


@kernel
def _cheapest_partner(
    clusters: _Clusters, boxes: _Boxes, tip: int, previous: int, stack: Ints
) -> tuple[int, float]:
    """Search the tip's own leaf, then the sibling of each of its ancestors."""
    centres, lightness = clusters.centres, clusters.lightness
    low, high, lightest, bounds, homes = boxes
    leaves, axes = len(bounds) - 1, centres.shape[1]
    partner, cheapest = previous, np.inf
    if previous >= 0:  # It wins ties, so that the chain cannot run in a circle.
        squared = 0.0
        for axis in range(axes):
            squared += (centres[tip, axis] - centres[previous, axis]) ** 2
        cheapest = squared / (lightness[tip] + lightness[previous])
    ancestor = homes[tip]
    stack[0], waiting = ancestor, 1
    while waiting > 0 or ancestor > 1:
        if waiting == 0:
            node, ancestor = ancestor ^ 1, ancestor // 2
        else:
            waiting -= 1
            node = stack[waiting]
        squared = 0.0
        for axis in range(np.uint64(axes)):
            x = centres[np.uint64(tip), axis]
            gap = max(low[np.uint64(node), axis] - x, x - high[np.uint64(node), axis])
            squared += gap * gap if gap > 0 else 0.0
        if lightest[node] == 0 or squared >= cheapest * (lightness[tip] + lightest[node]):
            continue
        if node < leaves:
            stack[waiting], stack[waiting + 1] = 2 * node, 2 * node + 1
            waiting += 2
            continue
        for slot in range(np.uint64(bounds[node - leaves]), np.uint64(bounds[node - leaves + 1])):
            squared = 0.0
            for axis in range(np.uint64(axes)):
                squared += (centres[np.uint64(tip), axis] - centres[slot, axis]) ** 2
            cost = squared / (lightness[tip] + lightness[slot])
            if cost < cheapest and lightness[slot] > 0 and np.int64(slot) != tip:
                partner, cheapest = np.int64(slot), cost  # type: ignore[assignment]
    return partner, cheapest


@kernel
def _absorb(clusters: _Clusters, boxes: _Boxes, a: int, b: int) -> None:
    """Merge two clusters into the larger one's slot, and keep the boxes true."""
    centres, lightness = clusters.centres, clusters.lightness
    low, high, lightest, bounds, homes = boxes
    kept, gone = (a, b) if lightness[a] <= lightness[b] else (b, a)
    share = lightness[kept] / (lightness[kept] + lightness[gone])
    lightness[kept], lightness[gone] = share * lightness[gone], 0.0
    for axis in range(centres.shape[1]):
        centres[kept, axis] += share * (centres[gone, axis] - centres[kept, axis])
        x, node = centres[kept, axis], homes[kept]
        while node > 0 and not low[node, axis] <= x <= high[node, axis]:
            low[node, axis], high[node, axis] = min(low[node, axis], x), max(high[node, axis], x)
            node //= 2
    for node in (homes[kept], homes[gone]):
        leaf, most = node - len(bounds) + 1, 0.0
        for slot in range(bounds[leaf], bounds[leaf + 1]):
            most = max(most, lightness[slot])
        while node > 0 and lightest[node] != most:
            lightest[node] = most
            most, node = max(most, lightest[node ^ 1]), node // 2
