"""Make a model of a clustering, and measure how well it repeats the clustering."""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np

from trajecta.analysis.cluster_model import VOTERS, ClusterModel, MarkerModel
from trajecta.analysis.cluster_trees import Clustering
from trajecta.analysis.prediction import LEAST_AGREEMENT, MOST_EXEMPLARS
from trajecta.cohort.coding import Coding
from trajecta.cohort.cohort import Cohort
from trajecta.cohort.series import SeriesSet
from trajecta.hierarchy.condensed import mean_to_clusters
from trajecta.hierarchy.descriptors import describe, merge_values
from trajecta.runtime.arrays import Floats, Ints, others_among, stratified_sample


@dataclass(frozen=True)
class Trained:
    model: ClusterModel
    exemplars: Ints
    """Which of the clustered patients they are."""
    agreement: float
    """The share of clustered patients whom the model, without them, puts back in their cluster."""
    repeats: bool
    """Whether the model as saved gives nearly all patients their cluster."""

    def renumbered(self, number: Ints) -> ClusterModel:
        """The model, with cluster c called ``number[c]``."""
        parts = [
            part if part.costs is None else replace(part, costs=part.costs[:, np.argsort(number)])
            for part in self.model.parts
        ]
        return replace(self.model, parts=parts, labels=number[self.model.labels])


def train(
    cohort: Cohort,
    codings: Mapping[str, Coding],
    series: list[SeriesSet],
    clustering: Clustering,
    patients: int,
    executor: Executor | None,
) -> Trained:
    """Take more exemplars until the model repeats the clusters of nearly all `patients`.

    `series` are of the clustered ones. The others get their clusters from the model itself.
    """
    labels = clustering.labels
    exemplars = stratified_sample(labels, MOST_EXEMPLARS, clustering.distances.request.seed)
    while True:
        model = _model_of(exemplars, cohort, codings, series, clustering)
        nearest, apart = model.nearest(series, executor, spare=1)
        found, _ = model.decide(nearest[..., :VOTERS], apart[..., :VOTERS])
        missed = np.flatnonzero(found != labels)
        repeats = 1 - len(missed) / patients >= LEAST_AGREEMENT
        more = np.union1d(exemplars, missed)
        if repeats or len(more) == len(exemplars):
            break
        exemplars = more

    others = others_among(exemplars[nearest])
    shape = (*nearest.shape[:2], -1)
    nearest, apart = nearest[others].reshape(shape), apart[others].reshape(shape)
    agreement = float((model.decide(nearest, apart)[0] == labels).mean())
    model = replace(model, reach=float(apart[-1, :, 0].max()))
    return Trained(model, exemplars, agreement, repeats)


def _model_of(
    exemplars: Ints,
    cohort: Cohort,
    codings: Mapping[str, Coding],
    series: list[SeriesSet],
    clustering: Clustering,
) -> ClusterModel:
    distances = clustering.distances
    request, weights, parts = distances.request, distances.squared_weights(), []
    for at, (name, coding) in enumerate(codings.items()):
        # A marker that was constant has no scale, yet a new patient may differ in it alone.
        weight = weights[at] if distances.matrices[at].any() else distances.weights[at]
        costs = _costs(clustering, at, exemplars)
        parts.append(MarkerModel(name, coding, series[at].take(exemplars), float(weight), costs))
    return ClusterModel(
        parts=parts,
        labels=clustering.labels[exemplars],
        reach=0.0,
        distance=request.measure,
        align=request.align,
        root_cd4=request.root_cd4,
        min_results=cohort.min_results or request.needed,
        window=cohort.window,
        plan=cohort.plan.for_model(list(cohort.markers), optional=[]),
    )


def _costs(clustering: Clustering, marker: int, exemplars: Ints) -> Floats | None:
    if clustering.consensus is None:
        return None
    tree, distances = clustering.marker_trees[marker], clustering.distances
    factor = clustering.consensus.scale[marker] * distances.weights[marker]
    descriptor = describe(tree, factor * merge_values(tree, distances.request.descriptor))
    return mean_to_clusters(descriptor, clustering.labels)[exemplars]
