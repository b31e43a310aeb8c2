"""Classical scaling from landmarks (de Silva and Tenenbaum 2004): distances become coordinates."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh
from scipy.spatial.distance import squareform

from trajecta.runtime.arrays import Floats, Ints, sample_indices

LANDMARKS = 128
_AXES = 8
_FLAT = 1e-9
"""An axis with less than this share of the first one's variance is only rounding."""


@dataclass(frozen=True, kw_only=True)
class Scaling:
    """Places anything by its distances to the landmarks alone."""

    origin: Floats
    loadings: Floats
    """By axis and landmark."""

    @classmethod
    def of(cls, between: Floats, axes: int) -> Scaling:
        """From the landmarks' square matrix. An axis that they do not need is all zeros."""
        squares = _as_squares(between)
        means = squares.mean(axis=0)
        variances, vectors = np.linalg.eigh((means + means[:, None] - means.mean() - squares) / 2)
        used = np.flatnonzero(variances > _FLAT * variances[-1].clip(0))[::-1][:axes]
        loadings = np.zeros((axes, len(between)))
        loadings[: len(used)] = (-0.5 * vectors[:, used] / np.sqrt(variances[used])).T
        return cls(origin=-loadings @ means, loadings=loadings)

    def place(self, to_landmarks: Floats) -> Floats:
        """Coordinates by axis and case, from distances by landmark and case."""
        # Not a matrix product, which rounds differently as the batch grows.
        return self.origin[:, None] + np.einsum(
            "al,li->ai", self.loadings, _as_squares(to_landmarks)
        )


def points_from(distances: Floats) -> Floats:
    """A row of coordinates for each case of a condensed matrix."""
    square = squareform(distances)
    landmarks = sample_indices(len(square), LANDMARKS, 0)
    return Scaling.of(square[np.ix_(landmarks, landmarks)], _AXES).place(square[landmarks]).T


def turned_to_part(points: Floats, labels: Ints) -> Floats:
    """Canonical variates: first the axis on which clusters differ most, for their spread."""
    centred = points - points.mean(axis=0)
    within = centred.copy()
    for label in np.unique(labels):
        within[labels == label] -= centred[labels == label].mean(axis=0)
    total = centred.T @ centred / len(points)
    ridge = (0.01 * np.trace(total) / len(total) or 1.0) * np.eye(len(total))
    _, axes = eigh(total, within.T @ within / len(points) + ridge)
    return centred @ axes[:, ::-1]


def _as_squares(distances: Floats) -> Floats:
    """The power 1.5. DTW adds up absolute differences, and its true squares fit no flat map."""
    return distances * np.sqrt(distances)
