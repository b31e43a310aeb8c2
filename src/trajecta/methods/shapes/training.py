"""Make a model of a clustering, and measure how well it repeats the clustering."""

from dataclasses import dataclass, replace

import numpy as np

from trajecta.cohort.intake import Patients
from trajecta.methods.model import LEAST_AGREEMENT, MOST_EXEMPLARS
from trajecta.methods.shapes.model import VOTERS, ClusterModel, Exemplars
from trajecta.methods.shapes.trees import Trees, distance_of
from trajecta.numerics.condensed import mean_to_clusters
from trajecta.numerics.descriptors import describe, merge_values
from trajecta.numerics.series import SeriesSet
from trajecta.runtime.arrays import Floats, Ints, others_among, stratified_sample


@dataclass(frozen=True, kw_only=True)
class CheckedModel:
    model: ClusterModel
    exemplars: Ints
    """Which of the clustered patients they are."""
    agreement: float
    """The share of clustered patients whom the model, without them, puts back in their cluster."""
    repeats: bool
    """Whether the model as saved gives nearly all patients their cluster."""


def train(patients: Patients, series: list[SeriesSet], trees: Trees, labels: Ints) -> CheckedModel:
    """Take more exemplars until the model repeats the clusters of nearly all `patients`.

    `series` and `labels` are of the clustered ones. The others get their clusters from the model.
    """
    exemplars = stratified_sample(labels, MOST_EXEMPLARS, trees.distances.options.seed)
    while True:
        model = _model_of(exemplars, patients, series, trees=trees, labels=labels)
        nearest, apart = model.nearest(series, spare=1)
        found = model.vote(nearest[..., :VOTERS], apart[..., :VOTERS])[0]
        missed = np.flatnonzero(found != labels)
        repeats = 1 - len(missed) / len(patients) >= LEAST_AGREEMENT
        more = np.union1d(exemplars, missed)
        if repeats or len(more) == len(exemplars):
            break
        exemplars = more

    others = others_among(exemplars[nearest])
    shape = (*nearest.shape[:2], -1)
    nearest = nearest[others].reshape(shape)
    apart = apart[others].reshape(shape)
    return CheckedModel(
        model=replace(model, reach=float(apart[-1, :, 0].max())),
        exemplars=exemplars,
        agreement=float((model.vote(nearest, apart)[0] == labels).mean()),
        repeats=repeats,
    )


def renumbered(model: ClusterModel, number: Ints) -> ClusterModel:
    """The model, with cluster c called ``number[c]``."""
    exemplars = {
        name: part if part.costs is None else replace(part, costs=part.costs[:, np.argsort(number)])
        for name, part in model.exemplars.items()
    }
    return replace(model, exemplars=exemplars, labels=number[model.labels])


def _model_of(
    exemplars: Ints, patients: Patients, series: list[SeriesSet], *, trees: Trees, labels: Ints
) -> ClusterModel:
    distances = trees.distances
    weights = distances.squared_weights()
    parts = {}
    for at, name in enumerate(patients.courses):
        own = series[at].take(exemplars)
        costs = _costs(trees, at, labels)
        parts[name] = Exemplars(
            lengths=own.lengths,
            values=own.values,
            days=own.times if distances.options.time_scale else None,
            # A marker that was constant has no scale, yet a new patient may differ in it alone.
            weight=float(weights[at] if distances.matrices[at].any() else distances.weights[at]),
            costs=None if costs is None else costs[exemplars],
        )
    return ClusterModel(
        intake=patients.intake,
        exemplars=parts,
        labels=labels[exemplars],
        reach=0.0,
        distance=distance_of(distances.options),
        align=distances.options.align,
    )


def _costs(trees: Trees, marker: int, labels: Ints) -> Floats | None:
    if trees.consensus is None:
        return None
    tree = trees.of_markers[marker]
    factor = trees.consensus.scale[marker] * trees.distances.weights[marker]
    values = factor * merge_values(tree, trees.distances.options.descriptor)
    return mean_to_clusters(describe(tree, values), labels)
