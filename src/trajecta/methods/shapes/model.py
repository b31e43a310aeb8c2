"""A fitted model of shape clusters: exemplars, and the distances that found them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from trajecta.cohort.intake import USUAL_SCALES, Patients
from trajecta.cohort.plan import KINDS, ReadPlan
from trajecta.methods.model import Model, Prediction
from trajecta.numerics.choices import Alignment
from trajecta.numerics.distances import Distance
from trajecta.numerics.nearest import nearest_exemplars
from trajecta.numerics.scales import ValueScale
from trajecta.numerics.series import SeriesSet, distinct_series
from trajecta.results.membership import Groups, Membership
from trajecta.results.section import Section
from trajecta.runtime.arrays import Floats, Ints, offsets_of

VOTERS = 5
PAPER_SCALES: dict[str, ValueScale] = {**USUAL_SCALES, "cd4": "linear"}


@dataclass(frozen=True, kw_only=True)
class Exemplars:
    """One marker's part of the model."""

    lengths: Ints
    values: Floats
    days: Floats | None
    """Visit days could help to identify someone, so they are kept only if they are used."""
    weight: float
    """Of its squared distance, in the distance over all markers."""
    costs: Floats | None
    """For a consensus: each exemplar's weighted mean descriptor to each cluster."""

    def series(self) -> SeriesSet:
        days = np.zeros(len(self.values)) if self.days is None else self.days
        return SeriesSet(self.values, days, offsets_of(self.lengths))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ClusterModel(Model):
    """Gives new patients a shape cluster, by their nearest exemplars.

    Examples
    --------
    >>> import trajecta as tj
    >>> model = tj.ShapeClusters(k=3).fit(tj.simulate_cohort(60)).model_
    >>> model.predict(tj.simulate_cohort(10, seed=1)).columns
    ['patient', 'cluster', 'confidence', 'outside_training']
    """

    kind: ClassVar[str] = "cluster"
    uses_executor: ClassVar[bool] = True

    exemplars: dict[str, Exemplars]
    labels: Ints
    reach: float
    """How far from its nearest exemplar any patient in training was."""
    distance: Distance
    align: Alignment

    def __repr__(self) -> str:
        return f"<ClusterModel of {', '.join(self.markers)}: {len(self.classes)} clusters>"

    @property
    def classes(self) -> list[str]:
        return Groups.numbered(self.labels.max() + 1).names

    @property
    def _parts(self) -> list[Exemplars]:
        return [self.exemplars[name] for name in self.intake.codings]

    def assign(self, patients: Patients) -> Prediction:
        series = [own.series.aligned(self.align) for own in patients.courses.values()]
        distinct, rank = distinct_series(series, timed=bool(self.distance.time_scale))
        nearest, distances = self.nearest([own.take(distinct) for own in series])
        labels, confidence, shares = self.vote(nearest, distances)
        groups = Groups.numbered(shares.shape[1])
        return Prediction(
            membership=Membership(labels[rank], groups, shares[rank]),
            confidence=confidence[rank],
            outside_training=(distances[-1, :, 0] > self.reach * (1 + 1e-9))[rank],
        )

    def nearest(self, series: Sequence[SeriesSet], spare: int = 0) -> tuple[Ints, Floats]:
        exemplars = [part.series() for part in self._parts]
        weights = np.array([part.weight for part in self._parts])
        count = min(VOTERS + spare, len(self.labels))
        return nearest_exemplars(series, exemplars, self.distance, weights, count)

    def vote(self, nearest: Ints, distances: Floats) -> tuple[Ints, Floats, Floats]:
        """Each patient's cluster, the nearest exemplars' support for it, and that for each one."""
        costs = [part.costs for part in self._parts if part.costs is not None]
        rows = np.arange(nearest.shape[1])
        if costs:
            # Each marker's nearest exemplars decide together. The next ones say how sure that is.
            total = sum(cost[nearest[marker]] for marker, cost in enumerate(costs))
            picks = np.argmin(total, axis=2)
            shares = self._shares(picks, np.ones(picks.shape))
            labels = picks[:, 0]
            confidence = shares[rows, labels]
            shares[rows, labels] += 1  # So the deciding vote is as heavy as the others together.
            return labels, confidence, shares / 2
        picks = self.labels[nearest[-1]]
        apart = distances[-1] + 1e-100
        shares = self._shares(picks, (apart[:, :1] / apart) ** 2)
        # Of tied clusters, that of the nearer exemplar wins.
        labels = picks[rows, shares[rows[:, None], picks].argmax(axis=1)]
        return labels, shares[rows, labels], shares

    def _shares(self, picks: Ints, weights: Floats) -> Floats:
        votes = np.zeros((len(picks), self.labels.max() + 1))
        for pick, weight in zip(picks.T, weights.T, strict=True):
            votes[np.arange(len(picks)), pick] += weight
        return votes / weights.sum(axis=1, keepdims=True)

    def sections(self, patients: Patients, membership: Membership) -> list[Section]:
        methods = (
            "Patients were assigned to the clusters of an earlier analysis by their nearest "
            f"exemplars under {self.distance}."
        )
        settings = {"model": "nearest exemplars", "distance": str(self.distance)}
        return [Section(methods=[methods], settings=settings)]

    def check(self) -> None:
        """The kernel trusts these, and would read past the arrays' ends."""
        for part in self._parts:
            series = part.series()
            is_whole = series.values.shape == series.times.shape == (part.lengths.sum(),)
            if not is_whole or part.lengths.shape != self.labels.shape or part.lengths.min() < 1:
                raise ValueError
            if part.costs is not None and part.costs.shape != (len(self.labels), len(self.classes)):
                raise ValueError

    @classmethod
    def from_version_1(cls, content: dict[str, Any]) -> dict[str, Any]:
        parts = {part["name"]: part for part in content["parts"]}
        kinds = {name: part["coding"]["kind"] for name, part in parts.items()}
        scales = USUAL_SCALES if content["root_cd4"] else PAPER_SCALES
        plan = ReadPlan(markers={name: KINDS[kind][0] for name, kind in kinds.items()})
        return content | {
            "intake": {
                "codings": {name: part["coding"] for name, part in parts.items()},
                "scales": {name: scales.get(kind, "linear") for name, kind in kinds.items()},
                "min_results": content["min_results"],
                "timing": "origin" if content["distance"]["time_scale"] else "order",
                "window": content["window"],
                "plan": plan.to_dict(),
            },
            "exemplars": {name: part | part["exemplars"] for name, part in parts.items()},
        }
