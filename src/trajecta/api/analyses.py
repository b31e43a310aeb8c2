"""The analyses of a cohort. Their options and defaults are those of the estimators."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from datetime import date
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Literal

import polars as pl

from trajecta.api.request import Request
from trajecta.api.result import Result
from trajecta.api.workflows import assign_by_model, fit_and_judge
from trajecta.cohort.plan import TimeUnit
from trajecta.methods.mixture.options import MixtureOptions, Random, Variance
from trajecta.methods.model import Model
from trajecta.methods.model_file import read_model
from trajecta.methods.patterns.features import FEATURES, course_features, viral_load_intake
from trajecta.methods.patterns.options import Comparison, PatternOptions, SavedClassifier
from trajecta.methods.registry import DEFAULT_MODEL, METHODS
from trajecta.methods.shapes.options import Auto, Combination, Partition, Preset, ShapeOptions
from trajecta.numerics.choices import Alignment, Curve, Descriptor, Linkage, Metric, Solver, Step
from trajecta.reading.read import CohortLike, as_cohort
from trajecta.runtime.errors import TrajectaError
from trajecta.runtime.options import naming_slips, options_from

if TYPE_CHECKING:
    from trajecta.methods.base import Method


@naming_slips
def analyse(
    cohort: CohortLike,
    method: "Method",  # noqa: UP037  # Not imported, and a signature would evaluate a bare name.
    *,
    as_of: date | str | float | None = None,
    describe: Sequence[str] = (),
    predictor: Sequence[str] = (),
    truth: str | None = None,
    event: str | None = None,
    event_time: str | None = None,
    competing: str | None = None,
    adjust: Sequence[str] = (),
    category: Sequence[str] = (),
    names: Mapping[str | int, str] | None = None,
    labels: Mapping[str, str] | None = None,
    time_in: TimeUnit | None = None,
    min_cell: int | None = None,
    executor: Executor | None = None,
) -> Result:
    """Find groups by any method, with the evidence for them. The method itself stays as it is.

    Parameters
    ----------
    cohort : Cohort, or a frame or file that needs no reading option
    method : Method
        Such as ``ShapeClusters(k=4)``, or one of your own.
    as_of : date, str or float, optional
        Use nothing later than this date, or this day if the file has no dates. Any clinical status
        is as of then.
    describe : list of str, optional
        Per-patient columns to tabulate by group. Here and below, a marker's name stands for its
        first value.
    predictor : list of str, optional
        Columns for odds ratios of membership, crude and adjusted for each other.
    truth : str, optional
        A column of known labels to score the groups against.
    event, event_time : str, optional
        As in "status=2", and the column of its time. They need a cohort read with ``until_day``.
    competing : str, optional
        Values of the event's column that are competing risks, as in "1" or "1,3".
    adjust : list of str, optional
        Columns to adjust the groups' hazard ratios for.
    category : list of str, optional
        Those of the columns whose numbers are categories. "site=3" also makes 3 the reference.
    names : dict, optional
        What to call groups, as in ``{1: "Responders"}``. A saved model keeps them.
    labels : dict of str to str, optional
        What to call markers and columns, as in ``{"bili": "Bilirubin (mg/dL)"}``.
    time_in : {"days", "weeks", "months", "years"}, optional
        The unit of times in figures and on the page. By default, the study's own.
    min_cell : int, optional
        Hide counts below this, and draw and save no individual's values.
    executor : concurrent.futures.Executor, optional
        Where to do the heavy work, such as a Dask client's ``get_executor()``.

    Examples
    --------
    >>> import trajecta as tj
    >>> tj.analyse(tj.simulate_cohort(100), tj.ShapeClusters(k=3), describe=["sex"]).summary["k"]
    3
    """
    request = options_from(Request, locals())
    from trajecta.methods.base import Method

    if not isinstance(method, Method):
        raise TrajectaError(
            f"method must be an estimator, such as ShapeClusters(), not {method!r}."
        )
    return fit_and_judge(as_cohort(cohort), method, request, executor)


@naming_slips
def find_patterns(
    cohort: CohortLike,
    k: int | None = PatternOptions.k,
    *,
    classifier: SavedClassifier | None = PatternOptions.classifier,
    compare: Comparison | None = PatternOptions.compare,
    resamples: int = PatternOptions.resamples,
    seed: int = PatternOptions.seed,
    jobs: int | None = PatternOptions.jobs,
    as_of: date | str | float | None = None,
    describe: Sequence[str] = (),
    predictor: Sequence[str] = (),
    truth: str | None = None,
    event: str | None = None,
    event_time: str | None = None,
    competing: str | None = None,
    adjust: Sequence[str] = (),
    category: Sequence[str] = (),
    names: Mapping[str | int, str] | None = None,
    labels: Mapping[str, str] | None = None,
    time_in: TimeUnit | None = None,
    min_cell: int | None = None,
) -> Result:
    """Find viral-load patterns, by the method of Farooq et al. (2018).

    `ViralLoadPatterns` describes the options up to `jobs`, and `analyse` the others.

    Examples
    --------
    >>> import trajecta as tj
    >>> result = tj.find_patterns(tj.simulate_cohort(300), resamples=10)
    >>> result.tables["groups"]["pattern"].to_list()
    ['DSVL', 'SLVL', 'HVLS', 'RVL', 'SHVL']
    """
    arguments = locals()
    method = options_from(resolve_name(METHODS["patterns"].estimator), arguments)
    return fit_and_judge(as_cohort(cohort), method, options_from(Request, arguments), None)


@naming_slips
def cluster_trajectories(
    cohort: CohortLike,
    k: int | None = ShapeOptions.k,
    *,
    partition: Partition | Auto = ShapeOptions.partition,
    marker_k: int | None = ShapeOptions.marker_k,
    preset: Preset | None = ShapeOptions.preset,
    distance: Metric = ShapeOptions.distance,
    step: Step = ShapeOptions.step,
    normalize: bool | Auto = ShapeOptions.normalize,
    band: int | None = ShapeOptions.band,
    time_scale: float = ShapeOptions.time_scale,
    align: Alignment = ShapeOptions.align,
    linkage: Linkage | Auto = ShapeOptions.linkage,
    combine: Combination | Auto = ShapeOptions.combine,
    descriptor: Descriptor | Auto = ShapeOptions.descriptor,
    solver: Solver | Auto = ShapeOptions.solver,
    weights: Mapping[str, float] | None = ShapeOptions.weights,
    scales: Mapping[str, float] | None = ShapeOptions.scales,
    sample: int | Literal["all"] = ShapeOptions.sample,
    resamples: int = ShapeOptions.resamples,
    seed: int = ShapeOptions.seed,
    jobs: int | None = ShapeOptions.jobs,
    as_of: date | str | float | None = None,
    describe: Sequence[str] = (),
    predictor: Sequence[str] = (),
    truth: str | None = None,
    event: str | None = None,
    event_time: str | None = None,
    competing: str | None = None,
    adjust: Sequence[str] = (),
    category: Sequence[str] = (),
    names: Mapping[str | int, str] | None = None,
    labels: Mapping[str, str] | None = None,
    time_in: TimeUnit | None = None,
    min_cell: int | None = None,
    executor: Executor | None = None,
) -> Result:
    """Cluster patients by the shapes of one or more markers (after Lynch and DeGruttola 2022).

    `ShapeClusters` describes the options up to `jobs`, and `analyse` the others. None stands for
    any option's default.

    Examples
    --------
    >>> import trajecta as tj
    >>> tj.cluster_trajectories(tj.simulate_cohort(100), k=2).assignments.columns[:7]
    ['patient', 'cluster', 'cluster_cd4', 'cluster_vl', 'medoid', 'assigned_by', 'probability']
    """
    arguments = {name: value for name, value in locals().items() if value is not None}
    method = options_from(resolve_name(METHODS["cluster"].estimator), arguments)
    return fit_and_judge(as_cohort(cohort), method, options_from(Request, arguments), executor)


@naming_slips
def fit_mixture(
    cohort: CohortLike,
    k: int | None = MixtureOptions.k,
    *,
    curve: Curve = MixtureOptions.curve,
    random: Random = MixtureOptions.random,
    variance: Variance = MixtureOptions.variance,
    starts: int | None = MixtureOptions.starts,
    resamples: int = MixtureOptions.resamples,
    seed: int = MixtureOptions.seed,
    jobs: int | None = MixtureOptions.jobs,
    as_of: date | str | float | None = None,
    describe: Sequence[str] = (),
    predictor: Sequence[str] = (),
    truth: str | None = None,
    event: str | None = None,
    event_time: str | None = None,
    competing: str | None = None,
    adjust: Sequence[str] = (),
    category: Sequence[str] = (),
    names: Mapping[str | int, str] | None = None,
    labels: Mapping[str, str] | None = None,
    time_in: TimeUnit | None = None,
    min_cell: int | None = None,
    executor: Executor | None = None,
) -> Result:
    """Fit latent classes of curves in time, by a mixed model that allows for assay limits.

    `TrajectoryMixture` describes the options up to `jobs`, and `analyse` the others.

    Examples
    --------
    >>> import trajecta as tj
    >>> tj.fit_mixture(tj.simulate_cohort(100), k=2, resamples=0).assignments.columns
    ['patient', 'cluster', 'probability', 'probability_1', 'probability_2', 'outlier']
    """
    arguments = locals()
    method = options_from(resolve_name(METHODS["mixture"].estimator), arguments)
    return fit_and_judge(as_cohort(cohort), method, options_from(Request, arguments), executor)


@naming_slips
def classify(
    cohort: CohortLike,
    model: Model | str | os.PathLike[str] | None = None,
    *,
    jobs: int | None = None,
    as_of: date | str | float | None = None,
    describe: Sequence[str] = (),
    predictor: Sequence[str] = (),
    truth: str | None = None,
    event: str | None = None,
    event_time: str | None = None,
    competing: str | None = None,
    adjust: Sequence[str] = (),
    category: Sequence[str] = (),
    names: Mapping[str | int, str] | None = None,
    labels: Mapping[str, str] | None = None,
    time_in: TimeUnit | None = None,
    min_cell: int | None = None,
    executor: Executor | None = None,
) -> Result:
    """Assign new patients by a model. No patient's result depends on the others.

    Parameters
    ----------
    cohort : Cohort, frame or file
        A frame or file is read as the model's cohort was.
    model : Model or path, optional
        By default, the built-in reference model of viral-load patterns. A model's window applies,
        unless the cohort was read with one.
    jobs : int, optional
        The number of threads; by default, one per core.
    as_of, describe, predictor, truth, event, event_time, competing, adjust, category
        As in `analyse`. Only with `as_of` does a model of patterns add the clinical status.
    names, labels, time_in, min_cell, executor
        As in `analyse`. The model's own names and labels apply by default.

    Examples
    --------
    >>> import polars as pl, trajecta as tj
    >>> new = pl.DataFrame({"id": "a", "day": [0, 180, 360, 540], "vl": 80_000})
    >>> tj.classify(new).assignments["pattern"].to_list()
    ['SHVL']
    """
    request = options_from(Request, locals())
    if not isinstance(model, Model):
        model = load_model(model)
    return assign_by_model(as_cohort(cohort, model.plan), model, request, executor, jobs)


def load_model(path: str | os.PathLike[str] | None = None) -> Model:
    """Open a ``model.json``, or by default the built-in reference model of viral-load patterns.

    Examples
    --------
    >>> import trajecta as tj
    >>> tj.load_model().classes
    ['DSVL', 'HVLS', 'RVL', 'SHVL', 'SLVL']
    """
    if path is None:
        return resolve_name(DEFAULT_MODEL)()
    if not isinstance(path, str | os.PathLike):
        raise TrajectaError(
            f"Expected a model or the path of a model.json, not a {type(path).__name__}. A result "
            "has its model as .model, and a fitted estimator as .model_."
        )
    return read_model(path, {kind: method.model for kind, method in METHODS.items()})


def viral_load_features(cohort: CohortLike) -> pl.DataFrame:
    """The four unscaled features of each patient with three or more viral loads.

    Returns
    -------
    polars.DataFrame
        patient, area, wrr, adj_md and iqr, as docs/patterns.md defines them.

    Examples
    --------
    >>> import polars as pl, trajecta as tj
    >>> frame = pl.DataFrame({"id": "a", "day": [0, 91, 100], "vl": [99_990, 990, 0]})
    >>> round(tj.viral_load_features(frame)["wrr"][0], 6)
    0.42446
    """
    cohort = as_cohort(cohort)
    patients = viral_load_intake(cohort).select(cohort)
    (viral_load,) = patients.courses.values()
    features = course_features(viral_load.copies())
    return pl.DataFrame({"patient": patients.ids, **dict(zip(FEATURES, features.T, strict=True))})
