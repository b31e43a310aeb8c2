"""The building blocks, on plain arrays."""

from collections.abc import Sequence
from concurrent.futures import Executor
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike

from trajecta.numerics.choices import Descriptor, Metric, Solver, Step, idle_settings
from trajecta.numerics.consensus import Consensus, fit_consensus
from trajecta.numerics.distances import Distance, condensed_distances
from trajecta.numerics.series import SeriesSet
from trajecta.numerics.trees import node_sizes
from trajecta.numerics.ward import ward_tree
from trajecta.runtime.arrays import Floats, offsets_of, places_in_runs
from trajecta.runtime.errors import TrajectaError, check_choice, check_number
from trajecta.runtime.memory import check_fits
from trajecta.runtime.options import changed_options, refuse_idle
from trajecta.runtime.tiles import using_threads

_LONGEST_SERIES = 20_000
_LARGEST = 1e100  # Squares and sums of larger values would overflow.


def pairwise_distances(
    arrays: Sequence[ArrayLike],
    metric: Metric = "dtw",
    normalize: bool = False,
    *,
    step: Step = "symmetric2",
    band: int | None = None,
    time_scale: float = 0.0,
    times: Sequence[ArrayLike] | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
) -> Floats:
    """The distances between all pairs of series.

    Parameters
    ----------
    arrays : list of 1-D arrays
        They may differ in length. A NaN is a missed visit, and is dropped.
    metric : {"dtw", "frechet", "euclidean"}, default="dtw"
        DTW adds up absolute differences along the best alignment; discrete Fréchet takes the
        largest. Euclidean distance needs equal lengths.
    normalize : bool, default=False
        Divide DTW by the two lengths' sum.
    step : {"symmetric2", "symmetric1"}, default="symmetric2"
        Whether a diagonal step costs twice the difference (R's default) or once.
    band : int, optional
        The most that aligned indices may differ; widened to the difference in lengths.
    time_scale : float, default=0
        For Fréchet: compare the points (time_scale * time, value).
    times : list of 1-D arrays, optional
        Each value's time, for `time_scale`; by default, its index.
    jobs : int, optional
    executor : concurrent.futures.Executor, optional
        Where to compute the tiles; by default, on `jobs` threads.

    Returns
    -------
    ndarray of float64
        Condensed, in the order of `scipy.spatial.distance.pdist`.

    Examples
    --------
    >>> import trajecta as tj
    >>> tj.pairwise_distances([[6, 3, 2, 2], [4, 1, 3]])
    array([7.])
    """
    distance = Distance(metric, step, normalize, band, time_scale)
    refuse_idle(idle_settings(metric), changed_options(distance))
    series = _as_series(arrays, times, distance)
    if times is not None and not time_scale:
        raise TrajectaError("times does nothing without a time_scale. Give one, or leave it out.")
    check_fits(
        4.0 * len(series) ** 2, f"A matrix of {len(series):,} series", "Compare a sample of them."
    )
    with using_threads(jobs, executor):
        return condensed_distances(series, distance)


def _flattened(arrays: Sequence[ArrayLike], name: str) -> tuple[Floats, list[int]]:
    try:
        listed: list[Any] = list(arrays)
        flat = np.concatenate(listed, dtype=np.float64, casting="unsafe")
        if flat.ndim == 1 and not (np.abs(flat) > _LARGEST).any():
            return flat, list(map(len, listed))
    except TypeError, ValueError:
        pass
    raise TrajectaError(f"{name} must be a list of one or more 1-D arrays of finite numbers.")


def _as_series(
    arrays: Sequence[ArrayLike], times: Sequence[ArrayLike] | None, distance: Distance
) -> SeriesSet:
    values, lengths = _flattened(arrays, "arrays")
    offsets = offsets_of(np.array(lengths))
    if times is None:
        clock = places_in_runs(offsets).astype(np.float64)
    else:
        clock, clock_lengths = _flattened(times, "times")
        if clock_lengths != lengths or np.isnan(clock[~np.isnan(values)]).any():
            raise TrajectaError("times must give one time for each value in arrays.")
    present = ~np.isnan(values)
    if not present.all():
        if distance.metric == "euclidean":
            raise TrajectaError(
                "Euclidean distance cannot skip a missing value. Use dtw or frechet."
            )
        values, clock, offsets = values[present], clock[present], offsets_of(present)[offsets]
    counts = np.diff(offsets)
    if len(wrong := np.flatnonzero((counts == 0) | (counts > _LONGEST_SERIES))):
        raise TrajectaError(
            f"Series {wrong[0]} has {counts[wrong[0]]:,} values, and each needs from 1 to "
            f"{_LONGEST_SERIES:,}."
        )
    return SeriesSet(values, clock, offsets)


def ward_linkage(points: ArrayLike) -> Floats:
    """Ward's exact hierarchical clustering, in memory that grows only with the points.

    It is fastest in few dimensions, where it takes about O(n log n).

    Parameters
    ----------
    points : array of shape (n, d)
        Coordinates, not distances.

    Returns
    -------
    ndarray of shape (n - 1, 4)
        A SciPy linkage matrix.

    Examples
    --------
    >>> import trajecta as tj
    >>> tj.ward_linkage([[0, 0], [0, 1], [5, 0.5]])[:, 2].round(3)
    array([1.   , 5.774])
    """
    matrix = _as_matrix(points)
    if (
        matrix.ndim != 2
        or len(matrix) < 2
        or not matrix.size
        or not (np.abs(matrix) <= _LARGEST).all()
    ):
        raise TrajectaError(
            "points must be an (n, d) array of finite numbers, with n of 2 or more."
        )
    if np.allclose(matrix.diagonal(), 0) and _is_symmetric(matrix) and (matrix >= -1e-12).all():
        raise TrajectaError(
            "points looks like a square matrix of distances, and must be a row of coordinates for "
            "each point. For distances, use SciPy's linkage(squareform(distances), 'ward')."
        )
    return ward_tree(matrix)


def _as_matrix(values: ArrayLike) -> Floats:
    """The values as floats, or an empty array for the caller to refuse."""
    try:
        return np.array(values, np.float64, order="C")
    except TypeError, ValueError:
        return np.empty(0)


def _is_symmetric(matrix: Floats) -> bool:
    """One of all zeros is as likely to be identical points."""
    return len(matrix) == matrix.shape[1] and bool(matrix.any()) and np.allclose(matrix, matrix.T)


def consensus(
    linkages: Sequence[ArrayLike],
    scale: Sequence[float] | None = None,
    *,
    weights: Sequence[float] | None = None,
    descriptor: Descriptor = "cophenetic",
    solver: Solver = "local",
) -> Consensus:
    """The tree that best fits several trees over the same leaves, by least squares.

    Parameters
    ----------
    linkages : list of SciPy linkage matrices
    scale : list of float, optional
        What each tree's descriptor is multiplied by; by default, 1 / its root mean square.
    weights : list of float, optional
        Each tree's weight in the mean descriptor.
    descriptor : {"cophenetic", "membership"}, default="cophenetic"
        For each pair of leaves, the height at which they meet, or the size of that cluster.
    solver : {"local", "sumt"}, default="local"
        Average linkage improved by local moves, or de Soete's method (up to 300 leaves).

    Returns
    -------
    Consensus
        With ``linkage`` and ``loss``.

    Examples
    --------
    >>> import trajecta as tj
    >>> one, other = [[0, 1, 1, 2], [2, 3, 4, 3]], [[1, 2, 2, 2], [0, 3, 4, 3]]
    >>> tj.consensus([one, other], scale=[1, 1]).loss
    0.5
    """
    check_choice("descriptor", descriptor, get_args(Descriptor))
    check_choice("solver", solver, get_args(Solver))
    trees = [_as_tree(linkage) for linkage in linkages]
    if len({len(tree) for tree in trees}) != 1:
        raise TrajectaError("linkages must be one or more trees with the same number of leaves.")
    for name, numbers in (("scale", scale), ("weights", weights)):
        for number in () if numbers is None else np.ravel(numbers).tolist():
            check_number(name, number, 0)
        if numbers is not None and (np.shape(numbers) != (len(trees),) or not any(numbers)):
            raise TrajectaError(f"{name} must have one number for each tree, and not all 0.")
    leaves = len(trees[0]) + 1
    check_fits(16.0 * leaves**2, f"A consensus of {leaves:,} leaves", "Use trees of a sample.")
    return fit_consensus(
        trees,
        [None] * len(trees) if scale is None else list(scale),
        [1.0] * len(trees) if weights is None else list(weights),
        descriptor,
        solver,
    )


def _as_tree(linkage: ArrayLike) -> Floats:
    """A linkage matrix that the kernels can trust. SciPy's own check lets wrong sizes through."""
    tree = _as_matrix(linkage)
    if tree.ndim == 2 and tree.shape[1] == 4 and len(tree) and np.isfinite(tree).all():
        leaves, children = len(tree) + 1, tree[:, :2]
        if np.array_equal(np.sort(children, None), np.arange(2 * leaves - 2)):
            sizes = node_sizes(tree)[children.astype(np.int64)].sum(axis=1)
            is_ordered = (children.max(axis=1) < leaves + np.arange(len(tree))).all()
            is_rising = tree[0, 2] >= 0 and (np.diff(tree[:, 2]) >= -1e-12 * tree[-1, 2]).all()
            if is_ordered and is_rising and np.array_equal(sizes, tree[:, 3]):
                return tree
    raise TrajectaError("Each tree must be a SciPy linkage matrix whose heights never fall.")
