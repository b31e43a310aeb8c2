"""The analyses of a cohort."""

import os
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import fields
from datetime import date
from typing import Any

import polars as pl

from trajecta.analysis.classify import ClassifyRequest, classify_cohort
from trajecta.analysis.courses import viral_courses
from trajecta.analysis.model_file import load_model
from trajecta.analysis.outcome import Model, Request
from trajecta.analysis.pattern_model import PatternModel, select_for_patterns
from trajecta.analysis.patterns import PatternRequest, analyse_patterns
from trajecta.api.result import Result
from trajecta.cohort.coding import Coding
from trajecta.cohort.cohort import Cohort
from trajecta.patterns.features import FEATURES, course_features
from trajecta.runtime.errors import TrajectaError, quoted
from trajecta.runtime.tiles import using_threads


def find_patterns(
    cohort: Cohort,
    *,
    k: int = 5,
    classifier: str | None = None,
    compare: str | None = None,
    as_of: date | str | float | None = None,
    jobs: int | None = None,
    **shared: Any,
) -> Result:
    """Find viral-load patterns, by the method of Farooq et al. (2018).

    Parameters
    ----------
    cohort : Cohort
    k : int, default=5
        The number of Ward clusters.
    classifier : str, optional
        The model to keep: "knn5", "tree5", or a centre of `RadialCentroidClassifier`. By
        default, one that repeats 95% of the patterns: nearest neighbours, or under `min_cell`
        a logistic regression.
    compare : {"10-fold", "loo"}, optional
        Also compare 15 classifiers, in ten folds or by leave-one-out.
    as_of : date, str or float, optional
        Use nothing later than this date, or this day if the file has no dates. The clinical
        status is as of then.
    jobs : int, optional
        The number of threads; by default, one per core.
    **shared
        The options of all analyses:

        resamples : int, default=100
            Bootstrap resamples for stability; 0 skips it.
        seed : int, default=0
        min_cell : int, optional
            Hide counts below this, and draw and save no individual's values.
        describe : list of str, optional
            Per-patient columns to tabulate by group.
        truth : str, optional
            A column of known labels to score the groups against.
        event, event_time : str, optional
            As in "status=2", and the column of its time. They need a cohort read with
            ``until_day``.

    Returns
    -------
    Result

    Examples
    --------
    >>> import trajecta as tj
    >>> result = tj.find_patterns(tj.read_cohort(tj.simulate_cohort(300)), resamples=10)
    >>> result.tables["groups"]["pattern"].to_list()
    ['DSVL', 'SLVL', 'HVLS', 'RVL', 'SHVL']
    """
    _check(cohort, shared)
    request = PatternRequest(k=k, classifier=classifier, compare=compare, as_of=as_of, **shared)
    with using_threads(jobs):
        return Result(analyse_patterns(request.columns_of(cohort), request))


def cluster_trajectories(
    cohort: Cohort,
    k: int | None = None,
    *,
    marker_k: int | None = None,
    preset: str | None = None,
    distance: str | None = None,
    step: str | None = None,
    normalize: bool | None = None,
    band: int | None = None,
    time_scale: float | None = None,
    align: str | None = None,
    linkage: str | None = None,
    combine: str | None = None,
    descriptor: str | None = None,
    solver: str | None = None,
    weights: Mapping[str, float] | None = None,
    scales: Mapping[str, float] | None = None,
    sample: int | str | None = None,
    executor: Executor | None = None,
    jobs: int | None = None,
    **shared: Any,
) -> Result:
    """Cluster patients by the shapes of one or more markers (Lynch and DeGruttola 2022).

    An option left as None takes the preset's value, or else the first one listed here.

    Parameters
    ----------
    cohort : Cohort
        All of its markers are used.
    k : int, optional
        The number of clusters; by default, chosen from 2 to 8.
    marker_k : int, optional
        The number of each marker's own clusters; by default, `k`.
    preset : {"lynch2022"}, optional
        The paper's settings.
    distance : {"dtw", "frechet", "euclidean"}
    step, band, time_scale
        As in `pairwise_distances`. Times are days from each patient's origin.
    normalize : {True, False}
        Whether DTW is divided by the two lengths' sum.
    align : {"none", "baseline", "mean"}
        What to subtract from each patient's values, to cluster by change and not by level.
    linkage : {"ward", "complete", "average", "single"}
    combine : {"joint", "consensus"}
        One tree on the combined distances, or the consensus of a tree per marker.
    descriptor, solver
        As in `consensus`. Giving either implies ``combine="consensus"``.
    weights, scales : dict of str to float, optional
        By marker name. Weights default to 1, and scales to 1 / root mean square.
    sample : int or "all", default=10000
        Past this many patients, the trees are built on a sample and the rest are assigned.
    executor : concurrent.futures.Executor, optional
        Where to compute distances, such as a Dask client's ``get_executor()``.
    jobs, **shared
        As in `find_patterns`.

    Returns
    -------
    Result

    Examples
    --------
    >>> import trajecta as tj
    >>> result = tj.cluster_trajectories(tj.read_cohort(tj.simulate_cohort(100)), k=4)
    >>> result.assignments.columns
    ['patient', 'cluster', 'cluster_cd4', 'cluster_vl', 'medoid', 'assigned_by']
    """
    from trajecta.analysis.cluster_request import ClusterRequest
    from trajecta.analysis.clusters import analyse_clusters

    _check(cohort, shared)
    request = ClusterRequest.of(
        len(cohort.markers),
        k=k,
        marker_k=marker_k,
        preset=preset,
        distance=distance,
        step=step,
        normalize=normalize,
        band=band,
        time_scale=time_scale,
        align=align,
        linkage=linkage,
        combine=combine,
        descriptor=descriptor,
        solver=solver,
        weights=weights,
        scales=scales,
        sample=sample,
        **shared,
    )
    with using_threads(jobs):
        return Result(analyse_clusters(request.columns_of(cohort), request, executor))


def classify(
    cohort: Cohort,
    model: Model | str | os.PathLike[str] | None = None,
    *,
    as_of: date | str | float | None = None,
    executor: Executor | None = None,
    jobs: int | None = None,
    **shared: Any,
) -> Result:
    """Assign new patients by a model. No patient's result depends on the others.

    Parameters
    ----------
    cohort : Cohort
    model : PatternModel, ClusterModel or path, optional
        By default, the built-in reference model of viral-load patterns. A model's window
        applies, unless the cohort was read with one.
    as_of : date, str or float, optional
        For a model of patterns: use nothing later, and add the clinical status at that time.
    executor, jobs, **shared
        As in `cluster_trajectories`, but for ``resamples`` and ``seed``.

    Returns
    -------
    Result

    Examples
    --------
    >>> import polars as pl, trajecta as tj
    >>> new = pl.DataFrame({"id": "a", "day": [0, 180, 360, 540], "vl": 80_000})
    >>> tj.classify(tj.read_cohort(new)).assignments["pattern"].to_list()
    ['SHVL']
    """
    _check(cohort, shared)
    for option in ("resamples", "seed"):
        if option in shared:
            raise TrajectaError(f"{option} does nothing: classify draws no sample. Leave it out.")
    request = ClassifyRequest(as_of=as_of, **shared)
    fitted = model if isinstance(model, Model) else load_model(model)
    check_uses_executor(fitted, executor is not None)
    with using_threads(jobs):
        return Result(classify_cohort(request.columns_of(cohort), fitted, request, executor))


def check_uses_executor(model: Model, is_given: bool) -> None:
    if is_given and isinstance(model, PatternModel):
        raise TrajectaError(
            "--scheduler (or executor) does nothing for a model of patterns, which measures no "
            "distances. Leave it out."
        )


def viral_load_features(cohort: Cohort) -> pl.DataFrame:
    """The four unscaled features of each patient with three or more viral loads.

    Returns
    -------
    polars.DataFrame
        patient, area, wrr, adj_md and iqr, as docs/methods.md defines them.

    Examples
    --------
    >>> import polars as pl, trajecta as tj
    >>> frame = pl.DataFrame({"id": "a", "day": [0, 91, 100], "vl": [99_990, 990, 0]})
    >>> round(tj.viral_load_features(tj.read_cohort(frame))["wrr"][0], 6)
    0.42446
    """
    _check(cohort, {})
    selection = select_for_patterns(cohort, 1)
    coding = Coding.fit(cohort.viral_load(), cohort.lower_limit)
    features = course_features(viral_courses(cohort, selection.patients, coding)[1])
    return pl.DataFrame({"patient": selection.ids, **dict(zip(FEATURES, features.T, strict=True))})


def _check(cohort: object, shared: Mapping[str, Any]) -> None:
    if not isinstance(cohort, Cohort):
        raise TrajectaError(
            f"Expected a Cohort, not a {type(cohort).__name__}. Make one with read_cohort."
        )
    if unknown := sorted(set(shared) - {field.name for field in fields(Request)}):
        raise TrajectaError(f"{quoted(unknown)} is no option of this function. See its help().")
