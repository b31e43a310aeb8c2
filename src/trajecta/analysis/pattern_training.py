"""Make a model of a cohort's patterns, and check that it repeats them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from trajecta.analysis.pattern_model import PatternModel
from trajecta.analysis.prediction import LEAST_AGREEMENT, MOST_EXEMPLARS
from trajecta.cohort.coding import Coding
from trajecta.cohort.cohort import Cohort
from trajecta.cohort.series import SeriesSet
from trajecta.patterns.classifiers import Logistic, Neighbours, Radial, Tree
from trajecta.patterns.features import FEWEST_RESULTS, Scale
from trajecta.patterns.naming import NAMES
from trajecta.runtime.arrays import Floats, Ints, stratified_sample

# Voters and exemplars: a small group is outvoted, and a large cohort may need more exemplars.
_NEIGHBOURHOODS = ((5, MOST_EXEMPLARS), (3, MOST_EXEMPLARS), (1, 50_000))
_MOST_CHECKED = _MOST_REGRESSED = 50_000
_SCALE_STEP = 0.05


@dataclass(frozen=True)
class Fitted:
    """The scaled features with their patterns, which are numbered alphabetically."""

    points: Floats
    labels: Ints
    classes: list[str]
    scale: Scale
    balls: Radial

    @classmethod
    def of(cls, features: Floats, scale: Scale, patterns: Ints) -> "Fitted":
        """`patterns` are places in NAMES."""
        classes = sorted(NAMES[pattern] for pattern in np.unique(patterns))
        labels = np.searchsorted(classes, NAMES)[patterns]
        points = scale.apply(features)
        return cls(points, labels, classes, scale, Radial.fit(points, labels, "polyhedral"))

    @property
    def shown(self) -> list[str]:
        """The classes, in the order in which they are shown."""
        return [name for name in NAMES if name in self.classes]


@dataclass(frozen=True)
class Training:
    """The patients in the order of their data. `order` leads to the rows of `copies`."""

    cohort: Cohort
    coding: Coding
    copies: SeriesSet
    order: Ints
    features: Floats
    patterns: Ints
    fitted: Fitted
    seed: int

    def model(self, method: str | None, min_cell: int | None) -> tuple[PatternModel | None, str]:
        """The model to save, if there is one, and anything that its user must be told."""
        if min_cell and np.bincount(self.fitted.labels).min() < min_cell:
            return None, (
                "No model is saved: a pattern has too few patients to describe under --min-cell, "
                "and a model without it would misname others. Run without --min-cell for a "
                "private model, or classify by the built-in one."
            )
        for model in self._candidates(method, min_cell):
            if self._is_repeated_by(model):
                return model, ""
        fault = f"repeats under {LEAST_AGREEMENT:.0%} of these patterns, or misses most of one"
        if method:
            return model, f"The saved {method} model {fault}. The default model never does."
        if min_cell:
            return None, (
                f"No model is saved: one that holds no patient's values {fault}. Run without "
                "--min-cell for a private model."
            )
        return None, f"No model is saved: even the nearest neighbour {fault}."

    def _candidates(self, method: str | None, min_cell: int | None) -> Iterator[PatternModel]:
        fitted = self._on_round_scale() if min_cell else self.fitted
        points, labels = fitted.points, fitted.labels
        if method == "tree5":
            tree = Tree.fit(points, labels, min_cell or 1)
            yield self._around(method, tree.coarse() if min_cell else tree, fitted)
        elif method and method != "knn5":
            balls = Radial.fit(points, labels, method)
            yield self._around(method, balls.coarse() if min_cell else balls, fitted)
        elif min_cell:
            rows = stratified_sample(labels, _MOST_REGRESSED, self.seed)
            yield self._around("logistic", Logistic.fit(points[rows], labels[rows]), fitted)
        else:
            for voters, most in _NEIGHBOURHOODS[:1] if method else _NEIGHBOURHOODS:
                rows = stratified_sample(labels, most, self.seed)
                neighbours = Neighbours.fit(points[rows], labels[rows], voters)
                yield self._around(f"knn{voters}", neighbours, fitted)

    def _on_round_scale(self) -> Fitted:
        """The exact ends of the scale, and of each ball, are single patients' values."""
        low = np.floor(self.features.min(axis=0) / _SCALE_STEP)
        high = np.ceil(self.features.max(axis=0) / _SCALE_STEP)
        scale = Scale.fit(np.array([low, high]) * _SCALE_STEP)
        fitted = Fitted.of(self.features, scale, self.patterns)
        return replace(fitted, balls=fitted.balls.coarse())

    def _around(
        self, method: str, classifier: Neighbours | Radial | Tree | Logistic, fitted: Fitted
    ) -> PatternModel:
        cohort = self.cohort
        opens_with_any = cohort.window and cohort.window.origin == "first"
        marker = cohort.viral_load().name
        others = [name for name in cohort.markers if name != marker and opens_with_any]
        return PatternModel(
            method=method,
            classes=fitted.classes,
            classifier=classifier,
            envelope=classifier if isinstance(classifier, Radial) else fitted.balls,
            scale=fitted.scale,
            marker=marker,
            coding=self.coding,
            min_results=cohort.min_results or FEWEST_RESULTS,
            window=cohort.window,
            plan=cohort.plan.for_model([marker], optional=others),
        )

    def _is_repeated_by(self, model: PatternModel) -> bool:
        labels = self.fitted.labels
        rows = stratified_sample(labels, _MOST_CHECKED, self.seed)
        found, _ = model.name(self.features[rows], self.copies.take(self.order[rows]))
        agrees = found == self.patterns[rows]
        by_class = np.bincount(labels[rows], agrees) / np.bincount(labels[rows])
        overall = np.average(by_class, weights=np.bincount(labels))
        return bool(overall >= LEAST_AGREEMENT and by_class.min() > 0.5)
