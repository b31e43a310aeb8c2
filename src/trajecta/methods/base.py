"""A method: a scikit-learn estimator over a cohort."""

from abc import abstractmethod
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn import exceptions
from sklearn.base import BaseEstimator, ClusterMixin

from trajecta.cohort.cohort import Cohort
from trajecta.cohort.intake import Intake, Patients
from trajecta.evidence.choice import Choice, choose_k
from trajecta.evidence.clustering import Clustering
from trajecta.evidence.curves import GroupCurves, mean_curves
from trajecta.methods.model import Model, ModelToSave
from trajecta.methods.options import MethodOptions
from trajecta.numerics.distances import Distance, condensed_distances
from trajecta.numerics.joint import automatic_scale, joint_distances
from trajecta.numerics.scaling import points_from
from trajecta.numerics.series import distinct_series
from trajecta.reading.read import CohortLike, as_cohort
from trajecta.results.membership import Groups, Membership
from trajecta.results.section import Section
from trajecta.runtime.arrays import Bools, Floats, Ints
from trajecta.runtime.errors import TrajectaError, option
from trajecta.runtime.options import changed_options, check_options, refuse_idle
from trajecta.runtime.tiles import using_threads


class NotFittedError(TrajectaError, exceptions.NotFittedError):
    """Callers may expect either of these."""


@dataclass(frozen=True, kw_only=True)
class Fit:
    """The groups at one k. A method adds the fields that its sections need."""

    patients: Patients
    membership: Membership
    to_save: ModelToSave
    outliers: Bools | None = None
    """Patients who are like too few others to form a group, if the method looks for them."""


class Candidates(Clustering):
    """A method's partitions of a cohort, of which one is to become the fit."""

    def __init__(self, method: Method, patients: Patients) -> None:
        self.method = method
        self.patients = patients

    def choice(self) -> Choice:
        return choose_k(self, self.method.k, self.method.resamples, self.method.seed)

    def chosen_k(self) -> int:
        """The same k, without scores that it does not depend on."""
        if self.method.k:
            return min(self.method.k, self.most_groups)
        own = self.own_choice()
        return own.k if own else self.choice().used.k

    def points_of(self, patients: Patients) -> Floats:
        return points_from(self.method.distances(patients))

    def clusters_of(self, patients: Patients, points: Floats, k: int) -> Ints:
        others = self.method.cluster(patients)
        return others.partition(min(k, others.most_groups))[np.argsort(others.clustered)]

    @abstractmethod
    def fit(self, k: int) -> Fit: ...


class Method(MethodOptions, ClusterMixin, BaseEstimator):
    """What `ViralLoadPatterns` and `ShapeClusters` share, and the base for a method of your own.

    Such a method needs only `fit_model`. `analyse` then gives it stability, the choice of k, a
    report and a saved model. docs/python.md has an example.

    Parameters
    ----------
    k : int or None
        The number of groups. With None, it is chosen from 2 to 8.
    resamples : int, default=100
        Bootstrap resamples for stability; 0 skips it. `fit` needs them only to choose k.
    seed : int, default=0
    jobs : int, optional
        The number of threads; by default, one per core.

    Attributes
    ----------
    ids_ : polars.Series
        Every patient of the cohort, in the order of ``cohort.ids``.
    labels_ : ndarray of int
        Each one's group, as a place in `names_`; or -1 for a patient who was left out.
    names_ : list of str
    k_ : int
        The number of clusters that was used.
    excluded_ : polars.DataFrame
        The patients who were left out, with the reasons.
    model_ : Model
        What `predict` uses. Its own ``predict`` gives a frame, with ids.

    Examples
    --------
    >>> import trajecta as tj
    >>> isinstance(tj.ShapeClusters(), tj.Method)
    True
    """

    name: ClassVar[str] = "groups"
    title: ClassVar[str] = "Groups of patients"

    def fit(self, X: CohortLike, y: None = None, *, executor: Executor | None = None) -> Self:
        """Find the groups in a `Cohort`, or in a frame or file that needs no reading option."""
        with using_threads(self.jobs, executor):
            candidates = self.candidates(as_cohort(X))
            self.k_ = candidates.chosen_k()
            fit = candidates.fit(self.k_)
        self.ids_ = fit.patients.cohort.ids
        self.labels_ = _for_everyone(fit.patients, fit.membership.labels, -1)
        self.names_ = fit.membership.groups.names
        self.excluded_ = fit.patients.excluded
        self.model_ = fit.to_save.model
        return self

    def predict(self, X: CohortLike) -> Ints:
        """Each patient's group, as in `labels_`, in the order of their cohort's ``ids``."""
        patients, membership = self._assign(X)
        return _for_everyone(patients, membership.labels, -1)

    def predict_proba(self, X: CohortLike) -> Floats:
        """The model's support for each of `names_`. A patient who is left out has a row of NaN."""
        patients, membership = self._assign(X)
        return _for_everyone(patients, membership.probabilities, np.nan)

    def _assign(self, cohort: CohortLike) -> tuple[Patients, Membership]:
        if not hasattr(self, "model_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        if self.model_ is None:
            raise TrajectaError("No model repeats these groups, so none can assign new patients.")
        with using_threads(self.jobs):
            patients = self.model_.intake.select_new(as_cohort(cohort, self.model_.plan), 0)
            if not len(patients):
                nobody = np.empty((0, len(self.names_)))
                return patients, Membership(np.empty(0, np.int64), Groups.numbered(0), nobody)
            return patients, self.model_.assign(patients).membership

    def candidates(self, cohort: Cohort) -> Candidates:
        check_options(self)
        refuse_idle(self.idle(len(cohort.markers)), changed_options(self))
        method = self.settled()
        patients = method.intake(cohort).select(cohort, fewest_patients=2)
        check_k("k", method.k, len(patients))
        return method.cluster(patients)

    # A method overrides some of the following.

    def intake(self, cohort: Cohort) -> Intake:
        """The markers, scales and results that it needs: by default, three of every marker."""
        return Intake.learn(cohort)

    def fit_model(self, patients: Patients, k: int) -> Model:
        """A model of k groups of these patients. Several threads may call this at once."""
        raise NotImplementedError("A method needs `fit_model` or `cluster`.")

    def cluster(self, patients: Patients) -> Candidates:
        """For a method that finds every k at once, as a tree does."""
        return _ModelPerK(self, patients)

    def distances(self, patients: Patients) -> Floats:
        """What the groups' separation is judged by. By default, DTW over all markers."""
        dtw = Distance(normalize=True)
        matrices = [condensed_distances(own.series, dtw) for own in patients.courses.values()]
        return joint_distances(matrices, np.square(list(map(automatic_scale, matrices))))

    def curves(self, fit: Fit) -> GroupCurves:
        """For the main figure. By default, each group's mean over time."""
        return mean_curves(fit.patients, fit.membership.without_empty())

    def sections(self, fit: Fit, choice: Choice) -> list[Section]:
        """What it adds to the report, beside the evidence that every method gets."""
        methods = (
            f"Patients with at least {fit.patients.intake.min_results} results of "
            f"{fit.patients.markers_in_words} were grouped by {type(self).__name__}."
        )
        return [Section(methods=[methods], settings=self.get_params())]


class _ModelPerK(Candidates):
    def __init__(self, method: Method, patients: Patients) -> None:
        super().__init__(method, patients)
        series = [own.series for own in patients.courses.values()]
        distinct, rank = distinct_series(series, timed=patients.intake.timing != "order")
        self.clustered = np.argsort(rank, kind="stable")
        self.most_groups = len(distinct)
        self._rank = rank[self.clustered]
        self._ordered = patients.take(self.clustered)
        self._models: dict[int, Model] = {}

    def _model(self, k: int) -> Model:
        if k not in self._models:
            model = self.method.fit_model(self._ordered, k)
            if not isinstance(model, Model):
                raise TrajectaError(f"fit_model must return a Model, not a {type(model).__name__}.")
            self._models[k] = model
        return self._models[k]

    def partition(self, k: int) -> Ints:
        return self._model(k).assign(self._ordered).membership.without_empty().labels

    def refit(self, subset: Ints, ks: Sequence[int]) -> list[Ints]:
        patients = self._ordered.take(subset)
        most = len(np.unique(self._rank[subset]))
        models = (self.method.fit_model(patients, min(k, most)) for k in ks)
        return [model.assign(patients).membership.labels for model in models]

    def distances(self, subset: Ints) -> Floats:
        return self.method.distances(self._ordered.take(subset))

    def fit(self, k: int) -> Fit:
        model = self._model(k)
        membership = model.assign(self.patients).membership
        return Fit(patients=self.patients, membership=membership, to_save=ModelToSave(model, ""))


def check_k(name: str, k: int | None, patients: int) -> None:
    if k and k > patients:
        raise TrajectaError(
            f"{option(name)} is {k:,}, but only {patients:,} patients can be clustered. Give a "
            f"smaller {option(name)}."
        )


def _for_everyone(patients: Patients, values: Any, missing: float) -> NDArray[Any]:
    filled = np.full((len(patients.cohort), *values.shape[1:]), missing)
    filled[patients.places] = values
    return filled
