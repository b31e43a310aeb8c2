"""The mixture method: search on a sample, and finish on every patient."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np
from scipy.spatial.distance import pdist

from trajecta.cohort.cohort import Cohort
from trajecta.cohort.cutting import first_times, windowed
from trajecta.cohort.days import Window
from trajecta.cohort.intake import Intake, Patients
from trajecta.evidence.choice import FEWEST_IN_A_CLASS, Choice, in_tiny_clusters
from trajecta.evidence.clustering import OwnChoice
from trajecta.evidence.curves import GroupCurves
from trajecta.methods.base import Candidates, Method
from trajecta.methods.mixture.curves import fitted_curves
from trajecta.methods.mixture.fit import MixtureFit
from trajecta.methods.mixture.model import (
    MixtureModel,
    fit_per_result,
)
from trajecta.methods.mixture.options import MixtureOptions
from trajecta.methods.mixture.passes import Passes
from trajecta.methods.mixture.sections import mixture_sections
from trajecta.methods.mixture.selection import MOST_CLASSES, select
from trajecta.methods.mixture.support import patients_per_term
from trajecta.methods.model import ModelToSave
from trajecta.mixed.design import MarkerDesign, cases_of, own_curves
from trajecta.mixed.objective import Structure
from trajecta.mixed.search import Maximum, Search, ascent_from, converge
from trajecta.numerics.mixed_model import Posterior
from trajecta.results.membership import Membership
from trajecta.results.section import Section
from trajecta.runtime import progress
from trajecta.runtime.arrays import Bools, Floats, Ints, sample_indices
from trajecta.runtime.errors import TrajectaError, option
from trajecta.runtime.memory import check_fits

_MOST_SEARCHED = 5_000
_LARGEST_K = 20
_MOST_MARKERS = 8


class TrajectoryMixture(MixtureOptions, Method):
    """Latent classes of curves in time: a mixture of linear mixed models over all markers.

    A result beyond a limit is censored at that limit. One result of one marker is enough to take
    part. Classes are numbered by falling size, and `Method` describes the fitted attributes.

    Parameters
    ----------
    k : int, optional
        The number of classes. By default it is chosen from 1 to 8, by BIC and ICL.
    curve : {"spline", "linear", "quadratic", "cubic"}, default="spline"
        Each class's mean over time. The spline is natural and cubic, with up to five knots.
    random : {"auto", "none", "intercept", "slope"}
        How a patient departs from that curve: not at all, in level, or in level and slope. "auto"
        takes the one with the lowest BIC for one class.
    variance : {"auto", "shared", "own"}
        Whether each class has its own variance of the noise. "auto" says so if that lowers the BIC.
    starts : int, optional
        Fresh starts for each k, beside each split of a class of the fit before. By default, from
        10 for a small cohort down to 2 for a large one.
    resamples, seed, jobs
        As in `Method`.

    Examples
    --------
    >>> import trajecta as tj
    >>> model = tj.TrajectoryMixture(k=3, curve="quadratic").fit(tj.simulate_cohort(100))
    >>> model.predict_proba(tj.simulate_cohort(10, seed=1)).shape
    (10, 3)
    """

    name: ClassVar[str] = "mixture"
    title: ClassVar[str] = "Latent classes"

    def candidates(self, cohort: Cohort) -> Candidates:
        return super().candidates(_from_own_zero(cohort))

    def intake(self, cohort: Cohort) -> Intake:
        intake = Intake.learn(cohort, min_results=0, timing="origin")
        codings = {name: coding.with_round_floor() for name, coding in intake.codings.items()}
        if cohort.lower_limit is None:
            codings = {
                name: own.with_low_piles(cohort.markers[name]) for name, own in codings.items()
            }
        return replace(intake, codings=codings)

    def cluster(self, patients: Patients) -> Candidates:
        if (self.k or 1) > _LARGEST_K or len(patients.courses) > _MOST_MARKERS:
            raise TrajectaError(
                f"A mixture can have up to {_LARGEST_K} classes and {_MOST_MARKERS} markers. Check "
                f"{option('k')} and {option('markers')}."
            )
        results = sum(len(courses.series.times) for courses in patients.courses.values())
        needed = 120.0 * results + 900.0 * len(patients) * len(patients.courses)
        check_fits(needed, f"A mixture of {len(patients):,} patients", "Use a part of the cohort.")
        return _LatentClasses(self, patients)

    def curves(self, fit: MixtureFit) -> GroupCurves:  # type: ignore[override]
        return fitted_curves(fit)

    def sections(self, fit: MixtureFit, choice: Choice) -> list[Section]:  # type: ignore[override]
        return mixture_sections(fit, self)


def _from_own_zero(cohort: Cohort) -> Cohort:
    """Where times are numbers and most patients start near 0, that is their baseline."""
    if cohort.axis != "days" or cohort.window or cohort.origin_stated:
        return cohort
    firsts = first_times(cohort.markers.values())
    lasts = np.fmax.reduce([marker.last_times() for marker in cohort.markers.values()])
    is_followed = lasts > firsts
    starts_late = is_followed.any() and (
        np.quantile(np.abs(firsts[is_followed]), 0.75) > 0.2 * np.median(lasts[is_followed])
    )
    return cohort if starts_late else windowed(cohort, Window("zero"))


class _LatentClasses(Candidates):
    method: TrajectoryMixture
    most_resampled = 1_000

    def __init__(self, method: TrajectoryMixture, patients: Patients) -> None:
        super().__init__(method, patients)
        markers = list(patients.courses.values())
        with progress.task("Preparing the results"):
            self.designs = [MarkerDesign.of(courses, method.curve) for courses in markers]
            cases = cases_of(markers, self.designs)
            rough = own_curves(cases)
            # Irrational weights tell patients apart, and order them by their data alone.
            mixing = np.sin(1 + np.arange(rough[0].size)).reshape(rough[0].shape)
            keys = np.einsum("imt,mt->i", rough, mixing).round(9)
            self.order = np.argsort(keys, kind="stable")
            self.cases = cases.take(self.order)
        self.searched = sample_indices(len(patients), _MOST_SEARCHED, method.seed)
        self.clustered = self.order[self.searched]
        self.search = Search(self.cases.take(self.searched), rough[self.clustered])
        distinct = len(np.unique(keys[self.clustered]))

        plain = Structure(
            k=1,
            terms=tuple(design.basis.terms for design in self.designs),
            random=0,
            is_censored=np.bincount(cases.outcomes, minlength=len(markers)) > 0,
        )
        most = method.k or max(1, min(MOST_CLASSES, len(patients) // FEWEST_IN_A_CLASS))
        self.selection = select(self.search, plain, method, min(most, distinct))
        self.maximum, self.posterior = self._on_everyone(self.selection.best)
        self.most_groups = self.maximum.structure.k

    def own_choice(self) -> OwnChoice:
        return OwnChoice(k=self.maximum.structure.k, reason=self.selection.reason)

    def _on_everyone(self, found: Maximum) -> tuple[Maximum, Posterior]:
        passes = Passes(self.cases)
        with progress.task("Fitting all patients"):
            ascent = ascent_from(found.position, found.structure, passes.totals)
            is_whole = found.has_converged and len(self.searched) == len(self.patients)
            if not is_whole and not converge(ascent):
                raise TrajectaError(
                    f"The fit with k = {found.structure.k} did not converge. Try a smaller "
                    f"{option('k')}, or a simpler model, such as {option('curve', 'linear')}."
                )
            posterior = passes.posterior(ascent.point.parameters)
        maximum = replace(
            found,
            position=ascent.point.position,
            log_likelihood=ascent.point.log_likelihood,
            probabilities=posterior.probabilities,
            has_converged=True,
        )
        return maximum.by_falling_size(), posterior

    def partition(self, k: int) -> Ints:
        return np.unique(self.maximum.labels[self.searched], return_inverse=True)[1]

    def refit(self, subset: Ints, ks: Sequence[int]) -> list[Ints]:
        draw = np.random.default_rng([self.method.seed, len(subset), int(subset.sum())])
        return [self.search.take(subset).labels_again(self.maximum, draw)]

    def distances(self, subset: Ints) -> Floats:
        """Between patients' own rough curves, which the classes have not drawn together."""
        return pdist(self.search.own_curves[subset].reshape(len(subset), -1))

    def points_of(self, patients: Patients) -> Floats:
        cases = cases_of(list(patients.courses.values()), self.designs)
        return own_curves(cases).reshape(len(patients), -1)

    def clusters_of(self, patients: Patients, points: Floats, k: int) -> Ints:
        cases = cases_of(list(patients.courses.values()), self.designs)
        search = Search(cases, points.reshape(len(points), len(self.designs), -1))
        return search.labels_again(self.maximum, np.random.default_rng(self.method.seed))

    def _outliers(self, labels: Ints) -> Bools:
        """Those in a tiny class, here or in the fit that BIC alone would have chosen."""
        outliers = in_tiny_clusters(labels)
        likeliest = min(self.selection.maxima, key=lambda one: one.bic)
        outliers[self.clustered] |= in_tiny_clusters(likeliest.labels)
        return outliers

    def fit(self, k: int) -> MixtureFit:
        maximum = self.maximum
        parameters = maximum.parameters
        back = np.argsort(self.order)
        membership = Membership.most_probable(maximum.probabilities[back])
        support = [
            patients_per_term(courses, membership.labels, design.basis)
            for courses, design in zip(self.patients.courses.values(), self.designs, strict=True)
        ]
        of_terms = np.hstack(support)
        of_curves = np.array([counts.max(axis=1) for counts in support])
        model = MixtureModel(
            intake=self.patients.intake,
            designs=dict(zip(self.patients.courses, self.designs, strict=True)),
            **parameters._asdict(),
            worst_fit=float(np.floor(fit_per_result(self.cases, self.posterior).min() - 1e-6)),
            has_tiny_class=bool(of_curves[of_curves > 0].min() < 3),
        )
        return MixtureFit(
            patients=self.patients,
            membership=membership,
            to_save=ModelToSave(model, "", fewest_described=int(of_terms[of_terms > 0].min())),
            outliers=self._outliers(membership.labels),
            designs=self.designs,
            support=support,
            cases=self.cases,
            maximum=maximum,
            selection=self.selection,
            searched=self.clustered,
            searched_cases=self.search.cases,
            effects=self.posterior.effects[back],
            seed=self.method.seed,
        )
