"""A fitted model of shape clusters: exemplars, and the distances that found them."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
import polars as pl

from trajecta.analysis.courses import shape_courses
from trajecta.analysis.prediction import Prediction, in_model_window
from trajecta.analysis.selection import select
from trajecta.cohort.coding import Coding
from trajecta.cohort.cohort import Cohort
from trajecta.cohort.days import Window
from trajecta.cohort.marker import Marker
from trajecta.cohort.plan import ReadPlan
from trajecta.cohort.series import SeriesSet
from trajecta.runtime.arrays import Floats, Ints, distinct_rows, places_in_runs
from trajecta.runtime.errors import TrajectaError, quoted
from trajecta.shapes.distances import Distance
from trajecta.shapes.nearest import nearest_exemplars

VOTERS = 5


@dataclass(frozen=True)
class MarkerModel:
    name: str
    coding: Coding
    exemplars: SeriesSet
    weight: float
    """Of its squared distance, in the distance over all markers."""
    costs: Floats | None
    """For a consensus: each exemplar's weighted mean descriptor to each cluster."""


@dataclass(frozen=True, eq=False, repr=False)
class ClusterModel:
    """Gives new patients a shape cluster. `load_model` opens a saved one."""

    parts: list[MarkerModel]
    labels: Ints
    reach: float
    """How far from its nearest exemplar any patient in training was."""
    distance: Distance
    align: str
    root_cd4: bool
    min_results: int
    window: Window
    plan: ReadPlan
    """How its cohort was read."""

    def __repr__(self) -> str:
        return f"<ClusterModel of {', '.join(self.markers)}: {len(self.classes)} clusters>"

    @property
    def holds_patient_values(self) -> bool:
        return True

    @property
    def classes(self) -> list[str]:
        return [str(label + 1) for label in range(self.labels.max() + 1)]

    @property
    def markers(self) -> dict[str, str]:
        """The markers that it needs, as `read_cohort` takes them."""
        return {part.name: part.coding.kind for part in self.parts}

    @property
    def needs_origin(self) -> bool:
        return bool(self.window or self.distance.time_scale)

    def predict(self, cohort: Cohort) -> pl.DataFrame:
        """The cluster, confidence and outside_training of each patient with enough results.

        The model's window applies, unless the cohort was read with one. `classify` gives the
        same, and also lists the other patients.

        Examples
        --------
        >>> import trajecta as tj
        >>> cohort = tj.read_cohort(tj.simulate_cohort(60))
        >>> tj.cluster_trajectories(cohort, k=3, resamples=0).model.predict(cohort).columns
        ['patient', 'cluster', 'confidence', 'outside_training']
        """
        return self.assign(cohort).assignments

    def assign(self, cohort: Cohort, executor: Executor | None = None) -> Prediction:
        if self.distance.time_scale:
            cohort.require_days("a time scale")
        if self.needs_origin:
            first_of = [self._matching(part, cohort.whole) for part in self.parts]
            cohort = in_model_window(cohort, self.window, first_of)
        markers = [self._matching(part, cohort) for part in self.parts]
        selection = select(cohort, markers, cohort.min_results or self.min_results, 1)
        courses = {}
        for part, marker in zip(self.parts, markers, strict=True):
            part.coding.check_batch(marker, cohort.lower_limit)
            courses[marker.name] = shape_courses(
                cohort, marker, selection.patients, part.coding, self.root_cd4
            )
        series = [found.series.aligned(self.align) for found in courses.values()]
        first, twin = distinct_patients(series, self.distance)
        nearest, distances = self.nearest([part.take(first) for part in series], executor)
        labels, confidence = self.decide(nearest, distances)
        assignments = pl.DataFrame(
            {
                "patient": selection.ids,
                "cluster": labels[twin] + 1,
                "confidence": confidence.round(6)[twin],
                "outside_training": (distances[-1, :, 0] > self.reach * (1 + 1e-9))[twin],
            }
        )
        return Prediction(cohort, selection, assignments, courses)

    def nearest(
        self, series: Sequence[SeriesSet], executor: Executor | None, spare: int = 0
    ) -> tuple[Ints, Floats]:
        exemplars = [part.exemplars for part in self.parts]
        weights = np.array([part.weight for part in self.parts])
        count = min(VOTERS + spare, len(self.labels))
        return nearest_exemplars(series, exemplars, self.distance, weights, count, executor)

    def decide(self, nearest: Ints, distances: Floats) -> tuple[Ints, Floats]:
        """Each patient's cluster, and the share of the nearest exemplars' vote for it."""
        costs = [part.costs for part in self.parts if part.costs is not None]
        if costs:
            # The nearest exemplars decide; the next ones say how sure that is.
            picks = np.column_stack(
                [
                    np.sum(
                        [cost[nearest[view, :, rank]] for view, cost in enumerate(costs)], axis=0
                    ).argmin(axis=1)
                    for rank in range(nearest.shape[2])
                ]
            )
            return picks[:, 0], (picks == picks[:, :1]).mean(axis=1)
        picks, apart = self.labels[nearest[-1]], distances[-1] + 1e-100
        weights = (apart[:, :1] / apart) ** 2
        votes = np.column_stack(
            [(weights * (picks == pick[:, None])).sum(axis=1) for pick in picks.T]
        )
        winner = picks[np.arange(len(picks)), votes.argmax(axis=1)]
        return winner, votes.max(axis=1) / weights.sum(axis=1)

    def _matching(self, part: MarkerModel, cohort: Cohort) -> Marker:
        """The cohort's marker of this name; for viral load and CD4, the kind is enough."""
        kind = part.coding.kind
        alike = [marker for marker in cohort.markers.values() if marker.kind == kind]
        named = [marker for marker in alike if marker.name.casefold() == part.name.casefold()]
        is_only = kind in ("vl", "cd4") and len(alike) == 1 == list(self.markers.values()).count(
            kind
        )
        if not named and not is_only:
            raise TrajectaError(
                f"The model needs the marker {part.name!r} of kind {kind}, and the cohort has "
                f"{quoted(cohort.markers)}. Read it with --marker {part.name}={kind}."
            )
        return (named or alike)[0]


def distinct_patients(series: Sequence[SeriesSet], distance: Distance) -> tuple[Ints, Ints]:
    """Order patients by their data: one of each distinct patient, and each patient's rank."""
    keys = []
    for part in series:
        # Sums with irrational weights tell series apart, and keep their order in any unit.
        mixing = np.sin(np.arange(1, part.lengths.max() + 1))[places_in_runs(part.offsets)]
        keys += [part.means(part.values), part.sums(part.values * mixing), part.lengths]
        if distance.time_scale:
            keys.append(part.sums(part.times * mixing))
    return distinct_rows(np.column_stack(keys))
