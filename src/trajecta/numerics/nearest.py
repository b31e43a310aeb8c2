"""The exemplars nearest to each of many patients, per marker and over all markers."""

from collections.abc import Sequence

import numpy as np

from trajecta.numerics.distances import Distance, cross_distances
from trajecta.numerics.series import SeriesSet
from trajecta.runtime.arrays import Floats, Ints
from trajecta.runtime.jit import kernel
from trajecta.runtime.tiles import given_executor, map_tiles, spans

_CELLS_PER_TILE = 1e9
_ROWS_AT_ONCE = 32


def nearest_exemplars(
    patients: Sequence[SeriesSet],
    exemplars: Sequence[SeriesSet],
    distance: Distance,
    weights: Floats,
    count: int,
) -> tuple[Ints, Floats]:
    """Indices and distances, of shape (markers + 1, patients, count), nearest first.

    The last view is by the root of the `weights`-weighted sum of squared distances.
    """
    for own, known in zip(patients, exemplars, strict=True):
        distance.check_lengths(own, known)
    cells = sum(len(a.values) * len(b.values) for a, b in zip(patients, exemplars, strict=True))
    size = int(np.clip(_CELLS_PER_TILE * len(patients[0]) / cells, 1, 2_000))
    tiles = [
        ([series.span(*span) for series in patients], exemplars, distance, weights, count)
        for span in spans(len(patients[0]), size)
    ]
    found = map_tiles(_nearest_in_tile, tiles, "Assigning patients", given_executor())
    indices, distances = zip(*found, strict=True)
    return np.concatenate(indices, axis=1), np.concatenate(distances, axis=1)


def _nearest_in_tile(
    patients: Sequence[SeriesSet],
    exemplars: Sequence[SeriesSet],
    distance: Distance,
    weights: Floats,
    count: int,
) -> tuple[Ints, Floats]:
    shape = (len(patients) + 1, len(patients[0]), count)
    indices, least = np.zeros(shape, np.int64), np.full(shape, np.inf)
    for start, stop in spans(shape[1], _ROWS_AT_ONCE):
        joint = np.zeros((stop - start, len(exemplars[0])))
        for view, (own, known) in enumerate(zip(patients, exemplars, strict=True)):
            matrix = cross_distances(own.span(start, stop), known, distance)
            _keep_least(matrix, indices[view, start:stop], least[view, start:stop])
            joint += weights[view] * np.square(matrix, out=matrix)
        _keep_least(joint, indices[-1, start:stop], least[-1, start:stop])
    np.sqrt(least[-1], out=least[-1])
    return indices, least


@kernel
def _keep_least(matrix: Floats, indices: Ints, least: Floats) -> None:
    """Each row's smallest entries in order; among equals, the first."""
    last = least.shape[1] - 1
    for row in range(len(matrix)):
        bound = np.inf
        for column in range(matrix.shape[1]):
            value = matrix[row, column]
            if value < bound:
                at = last
                while at > 0 and least[row, at - 1] > value:
                    least[row, at], indices[row, at] = least[row, at - 1], indices[row, at - 1]
                    at -= 1
                least[row, at], indices[row, at] = value, column
                bound = least[row, last]
