"""The neighbours' vote for millions of points, most of which lie deep inside one class.

Points are rounded to a grid. A point within r of a node has its k nearest exemplars within
d + 2r of that node, where d is the distance to the node's own k-th. If that ball holds one class
alone, so does the vote of every point there, and none of them needs a search.
"""

import numpy as np
from scipy.spatial import cKDTree

from trajecta.methods.patterns.classifiers import Neighbours, classify, in_tiles
from trajecta.runtime.arrays import Floats, Ints

_STEPS = 32  # From 0 to 1, along each feature.
_FEWEST_AT_A_NODE = 4  # Judging a node costs about as much as searching for so many points.
_UNSETTLED = -1


def classify_many(neighbours: Neighbours, points: Floats) -> Ints:
    """Exactly what `classify` gives, for scaled features."""
    grid = (_STEPS + 1,) * points.shape[1]
    nodes = in_tiles(lambda part: _nearest_nodes(part, grid), points)
    crowded = np.flatnonzero(np.bincount(nodes[nodes != _UNSETTLED]) >= _FEWEST_AT_A_NODE)
    # One place more, which stays unsettled, answers for the points off the grid.
    class_at = np.full(np.prod(grid) + 1, _UNSETTLED)
    places = np.column_stack(np.unravel_index(crowded, grid)) / _STEPS
    class_at[crowded] = _only_class_near(neighbours, places)
    labels = class_at[nodes]
    unsettled = np.flatnonzero(labels == _UNSETTLED)
    if len(unsettled):
        labels[unsettled] = classify(neighbours, points[unsettled])
    return labels


def _nearest_nodes(points: Floats, grid: tuple[int, ...]) -> Ints:
    steps = np.rint(points.T * _STEPS, order="C").astype(np.int64)
    is_on_grid = ((steps >= 0) & (steps <= _STEPS)).all(axis=0)
    return np.where(is_on_grid, np.ravel_multi_index(tuple(steps), grid, mode="clip"), _UNSETTLED)


def _only_class_near(neighbours: Neighbours, places: Floats) -> Ints:
    diagonal = np.sqrt(places.shape[1]) / _STEPS
    to_last_voter = neighbours.index.query(places, [neighbours.k])[0]
    reach = to_last_voter + diagonal + 1e-9
    classes = np.unique(neighbours.labels)
    trees = [cKDTree(neighbours.exemplars[neighbours.labels == one]) for one in classes]
    is_near = np.column_stack([tree.query(places)[0] for tree in trees]) <= reach
    return np.where(is_near.sum(axis=1) == 1, classes[is_near.argmax(axis=1)], _UNSETTLED)
