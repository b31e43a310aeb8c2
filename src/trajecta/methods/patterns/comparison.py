"""How well 15 classifiers recover the patterns, by cross-validation."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import precision_recall_fscore_support
from sklearn.svm import SVC

from trajecta.methods.patterns import leave_one_out
from trajecta.methods.patterns.boosting import boosted_classes
from trajecta.methods.patterns.centres import CENTRES
from trajecta.methods.patterns.classifiers import TREE_DEPTH, Neighbours, Radial, gini_tree
from trajecta.methods.patterns.options import CLASSIFIER_WORDS
from trajecta.methods.patterns.training import Training
from trajecta.results.figures import Chart
from trajecta.results.membership import Groups
from trajecta.results.section import Finding, Section, sample_note
from trajecta.results.tables import Measures
from trajecta.runtime import progress
from trajecta.runtime.arrays import Floats, Ints, stratified_sample
from trajecta.runtime.tiles import map_tiles

_NEIGHBOURS = {"knn5": 5, "knn7": 7, "knn9": 9}
CLASSIFIERS = (*CENTRES, *_NEIGHBOURS, "svm", "tree", "tree5", "adaboost", "random_forest")
FOLDS = 10
_ENSEMBLE_SIZE = 150
_MOST_LEFT_OUT = 2_000
_MOST_IN_FOLDS = 10_000


def cross_predict(name: str, points: Floats, labels: Ints, folds: Ints | None, seed: int) -> Ints:
    """Predict each fold from the others. With no `folds`, each point is one."""
    if folds is not None:
        return _refit(
            name, points, labels, [np.flatnonzero(folds == f) for f in np.unique(folds)], seed
        )
    if name in CENTRES:
        return leave_one_out.radial(points, labels, name)
    if name in _NEIGHBOURS:
        return leave_one_out.neighbours(points, labels, _NEIGHBOURS[name])
    if name == "random_forest":
        return leave_one_out.forest(_library_model(name, seed), points, labels)
    if name != "svm":
        return _refit(name, points, labels, np.arange(len(points))[:, None], seed)
    # Only a support vector moves the boundaries.
    whole = _library_model(name, seed).fit(points, labels)
    refitted = _refit(name, points, labels, whole.support_[:, None], seed)
    return np.where(refitted < 0, whole.predict(points), refitted)


def comparison_section(training: Training, groups: Groups, leave_out_each: bool) -> Section:
    labelled = training.labelled
    most = _MOST_LEFT_OUT if leave_out_each else _MOST_IN_FOLDS
    rows = stratified_sample(labelled.labels, most, training.seed)
    labels = labelled.labels[rows]
    folds = None if leave_out_each else stratified_folds(labels, training.seed)
    parts = []
    with progress.task("Comparing classifiers", len(CLASSIFIERS)) as advance:
        for name in CLASSIFIERS:
            predicted = cross_predict(name, labelled.points[rows], labels, folds, training.seed)
            precision, recall, f1, _ = precision_recall_fscore_support(
                labels,
                predicted,
                labels=range(len(labelled.classes)),
                average=None,
                zero_division=0,
            )
            scores = {"precision": precision, "recall": recall, "f1": f1, "macro_f1": f1.mean()}
            parts.append(pl.DataFrame({"classifier": name, "pattern": labelled.classes, **scores}))
            advance(1)
    how = "leave-one-out" if leave_out_each else "10-fold cross-validation"
    table = Measures(
        name="classifier_comparison",
        title=f"Classifiers compared by {how}",
        frame=pl.concat(parts),
        note="The scores say how well a model recovers the clusters, not clinical truth.",
        public=("classifier", "pattern", "macro_f1"),
        groups=("pattern",),
        words=CLASSIFIER_WORDS,
    )
    chart = Chart(
        name="classifier_comparison",
        caption="How well each classifier recovers the patterns. This is agreement with the "
        "clusters, not clinical truth.",
        kind="scores_by_group",
        tables=[table],
        groups=groups,
    )
    overall = table.frame.select("classifier", "macro_f1").unique(maintain_order=True)
    macro_f1 = dict(overall.rows())
    sampled = sample_note("Classifiers were compared", len(rows), len(labelled.labels))
    return Section(
        items=[Finding("macro_f1", macro_f1, public=macro_f1), chart],
        highlights=[replace(table, name=None, frame=overall, groups=())],
        notes=sampled,
        methods=sampled,
    )


def stratified_folds(labels: Ints, seed: int) -> Ints:
    """Deal each class out over the folds. scikit-learn refuses classes this small."""
    order = np.lexsort((np.random.default_rng(seed).random(len(labels)), labels))
    return np.argsort(order) % FOLDS


def _library_model(name: str, seed: int) -> Any:
    models: dict[str, Callable[[], Any]] = {
        "svm": partial(SVC, kernel="linear", C=1),
        "tree": partial(gini_tree, None),
        "tree5": partial(gini_tree, TREE_DEPTH),
        "random_forest": partial(RandomForestClassifier, _ENSEMBLE_SIZE, random_state=seed % 2**32),
    }
    return models[name]()


def _refit(
    name: str, points: Floats, labels: Ints, held_out: Sequence[Ints] | Ints, seed: int
) -> Ints:
    """Predictions for the held-out rows, and -1 for any others."""
    tiles = [(name, points, labels, rows, seed) for rows in held_out]
    predicted = np.full(len(points), -1)
    for rows, found in zip(
        held_out, map_tiles(_fit_predict, tiles, f"Refitting {name}"), strict=True
    ):
        predicted[rows] = found
    return predicted


def _fit_predict(name: str, points: Floats, labels: Ints, rows: Ints, seed: int) -> Ints:
    training = np.delete(points, rows, axis=0)
    classes, codes = np.unique(np.delete(labels, rows), return_inverse=True)
    if len(classes) == 1:
        return np.repeat(classes, len(rows))
    if name in CENTRES:
        return classes[Radial.fit(training, codes, name).ratios(points[rows]).argmin(axis=1)]
    if name in _NEIGHBOURS:
        return classes[
            Neighbours.fit(training, codes, _NEIGHBOURS[name]).shares(points[rows]).argmax(axis=1)
        ]
    if name == "adaboost":
        return classes[boosted_classes(training, codes, points[rows], _ENSEMBLE_SIZE)]
    return classes[_library_model(name, seed).fit(training, codes).predict(points[rows])]
