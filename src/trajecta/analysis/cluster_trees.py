"""From each marker's distances to one tree, its cuts and their scores."""

from dataclasses import dataclass

import numpy as np

from trajecta.analysis.cluster_request import ClusterRequest
from trajecta.hierarchy.condensed import among, inner, mean_to_clusters
from trajecta.hierarchy.consensus import Consensus, fit_consensus, inverse_rms
from trajecta.hierarchy.trees import cut, link
from trajecta.runtime import progress
from trajecta.runtime.arrays import Floats, Ints, sample_indices
from trajecta.runtime.tiles import spans
from trajecta.validation import choice
from trajecta.validation.stability import bootstrap_stability

_PAIRS_AT_ONCE = 2**16


@dataclass(frozen=True)
class MarkerDistances:
    """A condensed matrix per marker, with the markers' scales (None if automatic) and weights."""

    matrices: list[Floats]
    scales: list[float | None]
    weights: list[float]
    request: ClusterRequest

    @property
    def by_consensus(self) -> bool:
        return self.request.combine == "consensus" and len(self.matrices) > 1

    def among(self, subset: Ints) -> "MarkerDistances":
        matrices = [among(matrix, subset) for matrix in self.matrices]
        return MarkerDistances(matrices, self.scales, self.weights, self.request)

    def distance_scales(self) -> list[float]:
        return [
            inverse_rms(inner(matrix, matrix), len(matrix)) if scale is None else scale
            for matrix, scale in zip(self.matrices, self.scales, strict=True)
        ]

    def squared_weights(self) -> Floats:
        return np.square(self.distance_scales()) * self.weights / sum(self.weights)

    def joint(self) -> Floats:
        """The root of the weighted mean of squared, scaled distances."""
        if len(self.matrices) == 1:
            return self.matrices[0]
        joint, weights = np.zeros(len(self.matrices[0])), self.squared_weights()
        for start, stop in spans(len(joint), _PAIRS_AT_ONCE):
            for matrix, weight in zip(self.matrices, weights, strict=True):
                joint[start:stop] += weight * matrix[start:stop] ** 2
        return np.sqrt(joint, out=joint)

    def marker_trees(self) -> list[Floats]:
        trees = []
        with progress.task("Building a tree per marker", len(self.matrices)) as advance:
            for matrix in self.matrices:
                trees.append(link(matrix, self.request.linkage))
                advance(1)
        return trees

    def consensus(self, trees: list[Floats]) -> Consensus:
        return fit_consensus(
            trees, self.scales, self.weights, self.request.descriptor, self.request.solver
        )

    def refit(self, subset: Ints) -> Floats:
        """The whole clustering again, on some of the patients."""
        part = self.among(subset)
        if self.by_consensus:
            return part.consensus(part.marker_trees()).linkage
        return link(part.joint(), self.request.linkage)


@dataclass(frozen=True)
class Clustering:
    """The trees of the sampled patients, with each cut that was considered and its scores."""

    distances: MarkerDistances
    joint: Floats
    marker_trees: list[Floats]
    consensus: Consensus | None
    tree: Floats
    cuts: dict[int, Ints]
    stability: dict[int, Floats]
    scores: list[choice.Score]

    @classmethod
    def of(cls, distances: MarkerDistances) -> "Clustering":
        request, trees = distances.request, distances.marker_trees()
        with progress.task("Combining the markers"):
            consensus = distances.consensus(trees) if distances.by_consensus else None
            joint = distances.joint()
            if consensus:
                tree = consensus.linkage
            else:
                tree = link(joint, request.linkage) if len(trees) > 1 else trees[0]
        pool = sample_indices(len(tree) + 1, choice.MOST_SCORED, request.seed)
        pooled, cuts = distances.among(pool), choice.candidate_cuts(tree, request.k)

        def refit(subset: Ints) -> Floats:
            return pooled.refit(np.searchsorted(pool, subset))

        stability = bootstrap_stability(refit, cuts, pool, request.resamples, request.seed)
        scores = choice.score_cuts(cuts, stability, pool, among(joint, pool), request.min_cell)
        return cls(distances, joint, trees, consensus, tree, cuts, stability, scores)

    @property
    def k(self) -> int:
        asked = self.distances.request.k
        return min(asked, max(self.cuts)) if asked else choice.choose(self.scores)[0].k

    @property
    def labels(self) -> Ints:
        return self.cuts[self.k]

    def marker_labels(self) -> list[Ints]:
        return [cut(tree, self.distances.request.marker_k or self.k) for tree in self.marker_trees]

    def medoids(self) -> Ints:
        labels = self.labels
        own = mean_to_clusters(self.joint, labels)[np.arange(len(labels)), labels]
        order = np.lexsort((own, labels))
        return order[np.searchsorted(labels[order], np.arange(self.k))]
