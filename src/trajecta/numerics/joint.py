"""One distance over several markers."""

from collections.abc import Sequence

import numpy as np

from trajecta.numerics.condensed import inner
from trajecta.runtime.arrays import Floats
from trajecta.runtime.tiles import spans

_PAIRS_AT_ONCE = 2**16


def inverse_rms(squares: float, count: float) -> float:
    """The automatic scale: 1 / root mean square, or 0 where all values are 0."""
    return float(np.sqrt(count / squares)) if squares > 0 else 0.0


def automatic_scale(matrix: Floats) -> float:
    return inverse_rms(inner(matrix, matrix), len(matrix))


def joint_distances(matrices: Sequence[Floats], weights: Floats) -> Floats:
    """The root of the weighted sum of squares. One matrix is left as it is."""
    if len(matrices) == 1:
        return matrices[0]
    joint = np.zeros(len(matrices[0]))
    for start, stop in spans(len(joint), _PAIRS_AT_ONCE):
        for matrix, weight in zip(matrices, weights, strict=True):
            joint[start:stop] += weight * matrix[start:stop] ** 2
    return np.sqrt(joint, out=joint)
