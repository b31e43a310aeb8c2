"""The partition by a tree: cut it, and assign the patients beyond its sample by the model."""

from collections.abc import Sequence

import numpy as np

from trajecta.cohort.intake import Patients
from trajecta.evidence.choice import in_tiny_clusters
from trajecta.methods.base import Candidates, Method
from trajecta.methods.model import LEAST_AGREEMENT, ModelToSave
from trajecta.methods.shapes.fit import ShapeFit
from trajecta.methods.shapes.model import ClusterModel
from trajecta.methods.shapes.sample import Sample
from trajecta.methods.shapes.training import CheckedVoters, renumbered, train
from trajecta.numerics.condensed import among
from trajecta.numerics.scaling import points_from
from trajecta.numerics.trees import by_falling_size, cut, distinct_count
from trajecta.results.membership import Groups, Membership
from trajecta.runtime import progress
from trajecta.runtime.arrays import Floats, Ints

_POOR_MODEL = (
    f"The saved model repeats under {LEAST_AGREEMENT:.0%} of these clusters. That of "
    "--combine joint does better."
)


class TreeClusters(Candidates):
    def __init__(self, method: Method, sample: Sample) -> None:
        super().__init__(method, sample.patients)
        self.sample = sample
        self.clustered = sample.drawn
        self.most_groups = distinct_count(sample.trees.final)

    def partition(self, k: int) -> Ints:
        return cut(self.sample.trees.final, k)

    def refit(self, subset: Ints, ks: Sequence[int]) -> list[Ints]:
        tree = self.sample.distances.tree_among(subset)
        return [cut(tree, k) for k in ks]

    def distances(self, subset: Ints) -> Floats:
        return among(self.sample.trees.joint, subset)

    def points_of(self, patients: Patients) -> Floats:
        others = Sample(self.sample.options, patients)
        return points_from(others.distances.joint())[np.argsort(others.drawn)]

    def clusters_of(self, patients: Patients, points: Floats, k: int) -> Ints:
        others = Sample(self.sample.options, patients)
        tree = others.distances.tree_among(np.arange(len(patients)))
        return cut(tree, k)[np.argsort(others.drawn)]

    def fit(self, k: int) -> ShapeFit:
        sample = self.sample
        clusters = self.partition(k)
        with progress.task("Fitting the model"):
            checked = train(sample, clusters)
        labels, shares, marker_labels = self._for_everyone(clusters, checked)
        labels = by_falling_size(labels)
        number = np.zeros(k, np.int64)
        number[clusters] = labels[self.clustered]
        model = ClusterModel(
            intake=self.patients.intake,
            distance=sample.distance,
            align=sample.options.align,
            tree=renumbered(checked.voters, number),
        )
        return ShapeFit(
            patients=self.patients,
            membership=Membership(labels, Groups.numbered(k), shares[:, np.argsort(number)]),
            to_save=ModelToSave(model, "" if checked.repeats else _POOR_MODEL),
            outliers=in_tiny_clusters(labels),
            sample=sample,
            marker_labels=lambda: marker_labels,
            model_agreement=checked.agreement,
        )

    def _for_everyone(
        self, clusters: Ints, checked: CheckedVoters
    ) -> tuple[Ints, Floats, list[Ints]]:
        """The clusters, the votes for them and each marker's own clusters, beyond the sample too.

        There, a patient takes those of an identical one in it, or else the model's.
        """
        sample = self.sample
        in_sample = sample.marker_clusters(int(clusters.max()) + 1)
        labels = sample.for_twins(clusters)
        marker_labels = list(map(sample.for_twins, in_sample))
        shares = np.zeros((len(labels), checked.voters.k))
        shares[sample.rank[sample.drawn]] = checked.shares
        rest = np.flatnonzero(labels < 0)
        if len(rest):
            others = [own.take(sample.distinct[rest]) for own in sample.series]
            nearest, distances = checked.voters.nearest(others, sample.distance)
            labels[rest], _, shares[rest] = checked.voters.vote(nearest, distances)
            for marker, own in enumerate(in_sample):
                marker_labels[marker][rest] = own[checked.exemplars[nearest[marker, :, 0]]]
        return labels[sample.rank], shares[sample.rank], [own[sample.rank] for own in marker_labels]
