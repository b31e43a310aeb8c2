"""The shape method: cluster all patients or a sample, and assign the rest by the model."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from trajecta.cohort.cohort import Cohort
from trajecta.cohort.intake import USUAL_SCALES, Intake, Patients
from trajecta.evidence.choice import Choice
from trajecta.methods.base import Candidates, Method, check_k
from trajecta.methods.model import LEAST_AGREEMENT, ModelToSave
from trajecta.methods.shapes.model import PAPER_SCALES
from trajecta.methods.shapes.options import PRESET_MIN_RESULTS, ShapeOptions
from trajecta.methods.shapes.sections import ShapeFit, shape_sections
from trajecta.methods.shapes.training import CheckedModel, renumbered, train
from trajecta.methods.shapes.trees import MarkerDistances, Trees, distance_of, scales_and_weights
from trajecta.numerics.condensed import among
from trajecta.numerics.distances import condensed_distances
from trajecta.numerics.series import distinct_series
from trajecta.numerics.trees import by_falling_size, cut, distinct_count
from trajecta.results.membership import Groups, Membership
from trajecta.results.section import Section
from trajecta.runtime import progress
from trajecta.runtime.arrays import Floats, Ints, sample_indices
from trajecta.runtime.errors import option
from trajecta.runtime.memory import check_fits

_WORKING_MATRICES = {"joint": 3, "consensus": 5}
_POOR_MODEL = (
    f"The saved model repeats under {LEAST_AGREEMENT:.0%} of these clusters. That of "
    "--combine joint does better."
)


class ShapeClusters(ShapeOptions, Method):
    """Clusters of patients by the shapes of all their markers (after Lynch and DeGruttola 2022).

    `Method` describes the fitted attributes. Clusters are numbered by falling size.

    Parameters
    ----------
    k : int, optional
        The number of clusters. By default it is chosen from 2 to 8; under the preset it is 4.
    marker_k : int, optional
        The number of each marker's own clusters. By default `k`; under the preset, 3.
    preset : {"lynch2022"}, optional
        The paper's settings, for the options that are left at None or "auto".
    distance : {"dtw", "frechet", "euclidean"}, default="dtw"
    step, band, time_scale
        As in `pairwise_distances`. Times are days from each patient's origin.
    normalize : bool or "auto"
        Whether DTW is divided by the two lengths' sum. It is, except under the preset.
    align : {"none", "baseline", "mean"}, default="none"
        What to subtract from each patient's values, to cluster by change and not by level.
    linkage : {"auto", "ward", "complete", "average", "single"}
        "auto" is Ward's, or complete linkage under the preset.
    combine : {"auto", "joint", "consensus"}
        One tree on the combined distances, or the consensus of a tree per marker. "auto" is joint,
        unless `preset`, `descriptor` or `solver` is given.
    descriptor, solver
        As in `consensus`, whose defaults "auto" takes.
    weights, scales : dict of str to float, optional
        By marker name. Weights default to 1, and scales to 1 / root mean square.
    sample : int or "all", default=10000
        Past this many patients, the trees are built on a sample and the rest are assigned.
    resamples, seed, jobs
        As in `Method`.

    Examples
    --------
    >>> import trajecta as tj
    >>> model = tj.ShapeClusters(k=4).fit(tj.simulate_cohort(100))
    >>> model.predict_proba(tj.simulate_cohort(10, seed=1)).shape
    (10, 4)
    """

    name: ClassVar[str] = "cluster"
    title: ClassVar[str] = "Shape clusters"

    def intake(self, cohort: Cohort) -> Intake:
        scales = PAPER_SCALES if self.preset else USUAL_SCALES
        return Intake.learn(
            cohort,
            {name: scales.get(marker.kind, "linear") for name, marker in cohort.markers.items()},
            min_results=PRESET_MIN_RESULTS if self.preset else 3,
            timing="origin" if self.time_scale else "order",
        )

    def cluster(self, patients: Patients) -> Candidates:
        return _TreeClusters(self, patients)

    def sections(self, fit: ShapeFit, choice: Choice) -> list[Section]:  # type: ignore[override]
        return shape_sections(fit)


class _TreeClusters(Candidates):
    method: ShapeClusters

    def __init__(self, method: ShapeClusters, patients: Patients) -> None:
        super().__init__(method, patients)
        scales, weights = scales_and_weights(method, patients.cohort)
        size = self._sample_size()
        self.series = [own.series.aligned(method.align) for own in patients.courses.values()]
        self.distinct, self.rank = distinct_series(self.series, timed=bool(method.time_scale))
        drawn = sample_indices(len(patients), size, method.seed)
        self.clustered = np.argsort(self.rank, kind="stable")[drawn]
        self.sampled = [own.take(self.clustered) for own in self.series]
        matrices = [condensed_distances(own, distance_of(method)) for own in self.sampled]
        self.trees = Trees.of(
            MarkerDistances(matrices=matrices, scales=scales, weights=weights, options=method)
        )
        self.most_groups = distinct_count(self.trees.final)

    def _sample_size(self) -> int:
        method = self.method
        size = len(self.patients)
        if method.sample != "all":
            size = min(size, method.sample)
        check_k("k", method.k, size)
        check_k("marker_k", method.marker_k, size)
        needed = 4.0 * size**2 * (len(self.patients.courses) + _WORKING_MATRICES[method.combine])
        remedy = f"Give a smaller {option('sample')}."
        check_fits(needed, f"Clustering {size:,} patients at once", remedy)
        return size

    def partition(self, k: int) -> Ints:
        return cut(self.trees.final, k)

    def refit(self, subset: Ints, ks: Sequence[int]) -> list[Ints]:
        tree = self.trees.distances.tree_among(subset)
        return [cut(tree, k) for k in ks]

    def distances(self, subset: Ints) -> Floats:
        return among(self.trees.joint, subset)

    def fit(self, k: int) -> ShapeFit:
        clusters = self.partition(k)
        with progress.task("Fitting the model"):
            checked = train(self.patients, self.sampled, self.trees, clusters)
        own = [cut(tree, self.method.marker_k or k) for tree in self.trees.of_markers]
        labels, *marker_labels = self._for_everyone([clusters, *own], checked)
        labels = by_falling_size(labels)
        number = np.zeros(k, np.int64)
        number[clusters] = labels[self.clustered]
        model = renumbered(checked.model, number)
        return ShapeFit(
            patients=self.patients,
            membership=Membership(labels, Groups.numbered(k)),
            to_save=ModelToSave(model, "" if checked.repeats else _POOR_MODEL),
            trees=self.trees,
            clustered=self.clustered,
            marker_labels=marker_labels,
            model_agreement=checked.agreement,
        )

    def _for_everyone(self, partitions: list[Ints], checked: CheckedModel) -> Ints:
        """The final partition and each marker's own, carried beyond the sample.

        There, a patient takes the labels of an identical one in it, or else the model's.
        """
        found = np.full((len(partitions), len(self.distinct)), -1)
        found[:, self.rank[self.clustered]] = partitions
        rest = np.flatnonzero(found[0] < 0)
        if len(rest):
            others = [own.take(self.distinct[rest]) for own in self.series]
            nearest, distances = checked.model.nearest(others)
            found[0, rest] = checked.model.vote(nearest, distances)[0]
            for marker, labels in enumerate(partitions[1:]):
                found[1 + marker, rest] = labels[checked.exemplars[nearest[marker, :, 0]]]
        return found[:, self.rank]
