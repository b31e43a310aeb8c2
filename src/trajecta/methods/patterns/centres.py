"""Seven definitions of a class's centre."""

from collections.abc import Callable

import numpy as np
from scipy.spatial import ConvexHull

from trajecta.runtime.arrays import Floats, Ints, distinct_rows
from trajecta.runtime.errors import TrajectaError
from trajecta.runtime.jit import kernel

_FLAT = 1e-9  # A class thinner than this share of its length has one dimension fewer.
_MOST_HULL_DIMENSIONS, _MOST_POINTS_BEYOND = 8, 25
_MOST_STEPS = 1_000


def distances_to(points: Floats, centre: Floats) -> Floats:
    offsets = points - centre
    return np.sqrt(np.einsum("ij,ij->i", offsets, offsets))


def bounding_box(points: Floats) -> Floats:
    return (points.min(axis=0) + points.max(axis=0)) / 2


def best_representative(points: Floats) -> Floats:
    """The member whose farthest fellow is nearest.

    A few far members bound every member's reach from below, so no matrix is needed.
    """
    reach = np.zeros(len(points))
    while True:
        best = int(reach.argmin())
        distances = distances_to(points, points[best])
        if distances.max() <= reach[best]:
            return points[best]
        reach = np.maximum(reach, distances_to(points, points[distances.argmax()]))


def smallest_ball(points: Floats) -> Floats:
    support, weights = ball_support(points)
    return weights @ points[support]


def ball_support(points: Floats) -> tuple[Ints, Floats]:
    """The points that hold the smallest enclosing ball, and the weights that give its centre.

    An active-set method on the dual: add the farthest point, then move the weights toward those
    of the support's circumcentre, dropping any point whose weight reaches zero on the way.
    """
    points = points - points[0]
    support, weights = np.array([0]), np.array([1.0])
    for _ in range(_MOST_STEPS):
        distances = distances_to(points, weights @ points[support])
        if distances.max() <= distances[support].max() * (1 + 1e-10):
            break
        support, weights = np.append(support, distances.argmax()), np.append(weights, 0.0)
        while True:
            direction, full_step = _toward_circumcentre(points[support], weights)
            falling = np.flatnonzero(direction < 0)
            steps = weights[falling] / -direction[falling]
            if steps.min(initial=np.inf) >= full_step:
                weights = weights + direction
                break
            dropped = falling[steps.argmin()]
            weights = np.delete(weights + steps.min() * direction, dropped)
            support = np.delete(support, dropped)
    return support, weights


def _toward_circumcentre(corners: Floats, weights: Floats) -> tuple[Floats, float]:
    edges = corners[1:] - corners[0]
    basis, lengths, _ = np.linalg.svd(edges)
    if len(lengths) < len(edges) or (len(edges) and lengths[-1] <= _FLAT * lengths[0]):
        # Dependent corners have no circumcentre: shift weight to the newest until one drops.
        shift = np.append(-basis[:, -1].sum(), basis[:, -1])
        return (shift if shift[-1] > 0 else -shift), np.inf
    along = basis @ (basis.T @ (edges**2).sum(axis=1) / (2 * lengths**2))
    return np.append(1 - along.sum(), along) - weights, 1.0


def polyhedral(points: Floats) -> Floats:
    return hull_centre(points)[0]


def hull_centre(points: Floats) -> tuple[Floats, Ints]:
    """The centre of mass of the convex hull, in its own dimension, and the hull's corners."""
    first, _ = distinct_rows(points)
    if len(first) == 1:
        return points[0], first
    mean = points[first].mean(axis=0)
    # The centre of mass follows any affine map, and Qhull is safest on a round cloud.
    rounded, lengths, axes = np.linalg.svd(points[first] - mean, full_matrices=False)
    rank = min(int((lengths > _FLAT * lengths[0]).sum()), len(first) - 1)
    rounded = rounded[:, :rank]
    if len(first) == rank + 1:
        return mean, first
    if rank == 1:
        ends = first[[rounded.argmin(), rounded.argmax()]]
        return points[ends].mean(axis=0), ends
    if rank > _MOST_HULL_DIMENSIONS and len(first) > _MOST_POINTS_BEYOND:
        raise TrajectaError(
            f"A convex hull in {rank} dimensions is too large to compute; the limit is "
            f"{_MOST_HULL_DIMENSIONS}. Use another center, such as 'smallest_ball'."
        )
    # Joggling gives true simplices, where many points lie on one plane.
    hull = ConvexHull(rounded, qhull_options="QJ")
    facets = rounded[hull.simplices]
    volumes = np.abs(np.linalg.det(facets))
    centre = volumes @ facets.sum(axis=1) / ((rank + 1) * volumes.sum())
    return mean + (centre * lengths[:rank]) @ axes[:rank], first[hull.vertices]


@kernel
def push_pull(mean: Floats, others: Floats, skipped: int) -> Floats:
    """Pull toward the class mean, and push from all rows of `others` but the `skipped` one."""
    centre, push = mean.copy(), np.empty(len(mean))
    count = max(1, len(others) - (skipped >= 0))
    for _ in range(_MOST_STEPS):
        push[:] = 0.0
        for row in range(len(others)):
            squared = 0.0
            for axis in range(len(mean)):
                squared += (centre[axis] - others[row, axis]) ** 2
            if row != skipped and squared > 1e-24:  # A point at the centre has no direction.
                force = 1 / (squared * np.sqrt(squared))
                for axis in range(len(mean)):
                    push[axis] += (centre[axis] - others[row, axis]) * force
        moved = 0.0
        for axis in range(len(mean)):
            step = (mean[axis] - centre[axis] + push[axis] / count) / 3
            centre[axis] += step
            moved += step * step
        if moved < 1e-12:
            break
    return centre


CENTRES: dict[str, Callable[[Floats, Floats], Floats]] = {
    "mean": lambda own, _: own.mean(axis=0),
    "median": lambda own, _: np.median(own, axis=0),
    "bounding_box": lambda own, _: bounding_box(own),
    "best_representative": lambda own, _: best_representative(own),
    "smallest_ball": lambda own, _: smallest_ball(own),
    "polyhedral": lambda own, _: polyhedral(own),
    "push_pull": lambda own, others: push_pull(own.mean(axis=0), others, -1),
}
"""Each takes the class's own points and those of all other classes."""
