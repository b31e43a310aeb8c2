"""Make a model of a cohort's patterns, and check that it repeats them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from trajecta.cohort.intake import Intake
from trajecta.methods.model import LEAST_AGREEMENT, MOST_EXEMPLARS, ModelToSave
from trajecta.methods.patterns.classifiers import Logistic, Neighbours, Radial, Tree
from trajecta.methods.patterns.features import Scale
from trajecta.methods.patterns.model import PatternModel
from trajecta.methods.patterns.naming import NAMES
from trajecta.methods.patterns.options import WITH_PATIENT_VALUES
from trajecta.numerics.series import SeriesSet
from trajecta.runtime.arrays import Floats, Ints, stratified_sample

# Voters and exemplars: a small group is outvoted, and a large cohort may need more exemplars.
_NEIGHBOURHOODS = ((5, MOST_EXEMPLARS), (3, MOST_EXEMPLARS), (1, 50_000))
_MOST_CHECKED = 50_000
_MOST_REGRESSED = 50_000
_SCALE_STEP = 0.05
_FAULT = f"repeats under {LEAST_AGREEMENT:.0%} of these patterns, or misses most of one"


@dataclass(frozen=True)
class LabelledPoints:
    """The scaled features with their patterns, which are numbered alphabetically."""

    points: Floats
    labels: Ints
    classes: list[str]
    scale: Scale
    balls: Radial

    @classmethod
    def of(cls, features: Floats, scale: Scale, patterns: Ints) -> LabelledPoints:
        """`patterns` are places in NAMES."""
        classes = sorted(NAMES[pattern] for pattern in np.unique(patterns))
        labels = np.searchsorted(classes, NAMES)[patterns]
        points = scale.apply(features)
        balls = Radial.fit(points, labels, "polyhedral")
        return cls(points, labels, classes, scale=scale, balls=balls)


@dataclass(frozen=True, kw_only=True)
class Training:
    """The patients in the order of their data. `order` leads to the rows of `copies`."""

    intake: Intake
    copies: SeriesSet
    order: Ints
    features: Floats
    patterns: Ints
    labelled: LabelledPoints
    classifier: str | None
    seed: int

    def exact_model(self) -> ModelToSave:
        model, note = self._first_that_repeats(self._exact(), "even the nearest neighbour")
        return _PatternsToSave(model, note, self)

    def coarse_model(self, fewest_patients: int) -> ModelToSave:
        candidates = [self._coarse(fewest_patients)]
        model, note = self._first_that_repeats(candidates, "one that holds no patient's values")
        return ModelToSave(model, note)

    def _first_that_repeats(
        self, candidates: Iterable[PatternModel], last_resort: str
    ) -> tuple[PatternModel | None, str]:
        for model in candidates:
            if self._is_repeated_by(model):
                return model, ""
        if self.classifier:
            return model, f"The saved {model.method} model {_FAULT}. The default model never does."
        return None, f"No model is saved: {last_resort} {_FAULT}."

    def _exact(self) -> Iterator[PatternModel]:
        points = self.labelled.points
        labels = self.labelled.labels
        if self.classifier == "tree5":
            yield self._model("tree5", Tree.fit(points, labels), self.labelled)
        elif self.classifier and self.classifier != "knn5":
            balls = Radial.fit(points, labels, self.classifier)
            yield self._model(self.classifier, balls, self.labelled)
        else:
            for voters, most in _NEIGHBOURHOODS[:1] if self.classifier else _NEIGHBOURHOODS:
                rows = stratified_sample(labels, most, self.seed)
                neighbours = Neighbours.fit(points[rows], labels[rows], voters)
                yield self._model(f"knn{voters}", neighbours, self.labelled)

    def _coarse(self, fewest_patients: int) -> PatternModel:
        """The exact ends of the scale, and of each ball, would be single patients' values."""
        low = np.floor(self.features.min(axis=0) / _SCALE_STEP)
        high = np.ceil(self.features.max(axis=0) / _SCALE_STEP)
        scale = Scale.fit(np.array([low, high]) * _SCALE_STEP)
        labelled = LabelledPoints.of(self.features, scale, self.patterns)
        labelled = replace(labelled, balls=labelled.balls.coarse())
        points = labelled.points
        labels = labelled.labels
        if self.classifier == "tree5":
            tree = Tree.fit(points, labels, fewest_patients)
            return self._model("tree5", tree.coarse(), labelled)
        if self.classifier:
            balls = Radial.fit(points, labels, self.classifier)
            return self._model(self.classifier, balls.coarse(), labelled)
        rows = stratified_sample(labels, _MOST_REGRESSED, self.seed)
        return self._model("logistic", Logistic.fit(points[rows], labels[rows]), labelled)

    def _model(
        self,
        method: str,
        classifier: Neighbours | Radial | Tree | Logistic,
        labelled: LabelledPoints,
    ) -> PatternModel:
        return PatternModel(
            intake=self.intake,
            method=method,
            classes=labelled.classes,
            classifier=classifier,
            envelope=classifier if isinstance(classifier, Radial) else labelled.balls,
            scale=labelled.scale,
        )

    def _is_repeated_by(self, model: PatternModel) -> bool:
        labels = self.labelled.labels
        rows = stratified_sample(labels, _MOST_CHECKED, self.seed)
        found, _ = model.name(self.features[rows], self.copies.take(self.order[rows]))
        agrees = found == self.patterns[rows]
        by_class = np.bincount(labels[rows], agrees) / np.bincount(labels[rows])
        overall = np.average(by_class, weights=np.bincount(labels))
        return bool(overall >= LEAST_AGREEMENT and by_class.min() > 0.5)


@dataclass(frozen=True)
class _PatternsToSave(ModelToSave):
    training: Training

    def resting_on(self, fewest_patients: int) -> ModelToSave:
        training = self.training
        if training.classifier in WITH_PATIENT_VALUES:
            training = replace(training, classifier=None)
        return training.coarse_model(fewest_patients)
