"""A quick k-means, for starting values. scikit-learn's takes longer to set up than this to run."""

import numpy as np
from scipy.cluster.vq import vq

from trajecta.runtime.arrays import Floats, Ints

_ROUNDS = 10


def k_means(points: Floats, k: int, draw: np.random.Generator) -> Ints:
    """Each point's cluster, from a k-means++ start. Where too few points differ, some are empty."""
    centres = points[[draw.integers(len(points))]]
    for _ in range(k - 1):
        reach = np.cumsum(vq(points, centres, check_finite=False)[1] ** 2)
        centres = np.vstack([centres, points[np.searchsorted(reach, draw.random() * reach[-1])]])
    for _ in range(_ROUNDS):
        labels = vq(points, centres, check_finite=False)[0].astype(np.int64)
        members = labels == np.arange(k)[:, None]
        centres = members @ points / np.maximum(members.sum(axis=1, keepdims=True), 1)
    return labels
