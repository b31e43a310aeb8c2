"""The shape workflow: cluster all patients or a sample, and assign the rest by the model."""

from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from trajecta.analysis import cluster_tables
from trajecta.analysis.cluster_model import distinct_patients
from trajecta.analysis.cluster_request import ClusterRequest
from trajecta.analysis.cluster_training import Trained, train
from trajecta.analysis.cluster_trees import Clustering, MarkerDistances
from trajecta.analysis.courses import coding_notes, shape_courses
from trajecta.analysis.outcome import Analysis, Dendrogram, Grouping
from trajecta.analysis.prediction import LEAST_AGREEMENT
from trajecta.analysis.selection import Selection, check_k, fewer_clusters_note, select
from trajecta.analysis.shared_tables import add_shared_tables, check_request
from trajecta.cohort.coding import Coding
from trajecta.cohort.cohort import Cohort
from trajecta.cohort.series import SeriesSet
from trajecta.hierarchy.trees import by_falling_size
from trajecta.runtime import progress
from trajecta.runtime.arrays import Ints, sample_indices
from trajecta.runtime.memory import check_fits
from trajecta.shapes.distances import condensed_distances
from trajecta.validation.choice import MOST_SCORED
from trajecta.validation.indices import silhouette

_WORKING_MATRICES = {"joint": 3, "consensus": 5}


@dataclass(frozen=True)
class _Sample:
    """The patients who are clustered, in the order of their data.

    That order makes ties and samples independent of the ids.
    """

    leaves: Ints
    distinct: Ints
    """One of each set of identical patients, sampled or not."""
    twin: Ints
    """Each patient's place in `distinct`."""

    @classmethod
    def draw(cls, series: list[SeriesSet], size: int, request: ClusterRequest) -> "_Sample":
        distinct, twin = distinct_patients(series, request.measure)
        drawn = sample_indices(len(twin), size, request.seed)
        return cls(np.argsort(twin, kind="stable")[drawn], distinct, twin)


def analyse_clusters(
    cohort: Cohort, request: ClusterRequest, executor: Executor | None
) -> Analysis:
    scales, weights = request.marker_settings(cohort)
    selection, size = _select(cohort, request)
    codings = {
        name: Coding.fit(marker, cohort.lower_limit) for name, marker in cohort.markers.items()
    }
    courses = {
        name: shape_courses(cohort, marker, selection.patients, codings[name], request.root_cd4)
        for name, marker in cohort.markers.items()
    }
    series = [found.series.aligned(request.align) for found in courses.values()]
    sample = _Sample.draw(series, size, request)
    sampled = [part.take(sample.leaves) for part in series]
    matrices = [condensed_distances(part, request.measure, executor) for part in sampled]
    clustering = Clustering.of(MarkerDistances(matrices, scales, weights, request))
    with progress.task("Fitting the model"):
        trained = train(cohort, codings, sampled, clustering, len(selection.patients), executor)

    labels, *marker_labels = _label_everyone(series, sample, clustering, trained, executor)
    labels, number = by_falling_size(labels), np.zeros(clustering.k, np.int64)
    number[clustering.labels] = labels[sample.leaves]
    own = {
        name: _by_rising_level(name, found, courses[name].series)
        for name, found in zip(courses, marker_labels, strict=True)
    }
    assignments = pl.DataFrame(
        {
            "patient": selection.ids,
            "cluster": labels + 1,
            **{f"cluster_{name}": grouping.labels + 1 for name, grouping in own.items()},
            "medoid": np.isin(np.arange(len(labels)), sample.leaves[clustering.medoids()]),
            "assigned_by": pl.repeat("model", len(labels), eager=True).scatter(
                sample.leaves, "tree"
            ),
        }
    )
    analysis = Analysis(
        kind="cluster",
        cohort=cohort,
        request=request,
        selection=selection,
        grouping=Grouping("cluster", trained.model.classes, labels),
        assignments=assignments,
        courses=courses,
        model=None if request.min_cell else trained.renumbered(number),
        settings=_settings(cohort, clustering, trained),
        tree=Dendrogram(clustering.tree, sample.leaves, clustering.k),
        marker_groupings=own,
        marker_trees={
            name: Dendrogram(tree, sample.leaves, len(own[name].names))
            for name, tree in zip(own, clustering.marker_trees, strict=True)
        },
    )
    _add_notes(analysis, request.k or clustering.k, size, trained)
    _add_evidence(analysis, clustering, trained, number)
    add_shared_tables(analysis)
    return analysis


def _select(cohort: Cohort, request: ClusterRequest) -> tuple[Selection, int]:
    """The patients, and how many of them are clustered. What cannot be done is refused here."""
    markers = list(cohort.markers.values())
    if request.measure.time_scale:
        cohort.require_days("a time scale")
    selection = select(cohort, markers, cohort.min_results or request.needed, 2)
    size = len(selection.patients)
    if request.sample != "all":
        size = min(size, int(request.sample))
    check_k("--k", request.k or 1, size)
    check_k("--marker-k", request.marker_k or 1, size)
    check_request(cohort, request)
    needed = 4.0 * size**2 * (len(markers) + _WORKING_MATRICES[request.combine])
    check_fits(needed, f"Clustering {size:,} patients at once", "Give a smaller --sample.")
    return selection, size


def _label_everyone(
    series: list[SeriesSet],
    sample: _Sample,
    clustering: Clustering,
    trained: Trained,
    executor: Executor | None,
) -> Ints:
    """A row of final clusters, and one of each marker's own.

    Outside the sample, a patient takes the labels of an identical one in it, or else the model's.
    """
    marker_labels = clustering.marker_labels()
    found = np.full((1 + len(series), len(sample.distinct)), -1)
    found[:, sample.twin[sample.leaves]] = [clustering.labels, *marker_labels]
    rest = np.flatnonzero(found[0] < 0)
    if len(rest):
        others = [part.take(sample.distinct[rest]) for part in series]
        nearest, distances = trained.model.nearest(others, executor)
        found[0, rest] = trained.model.decide(nearest, distances)[0]
        for view, labels in enumerate(marker_labels):
            found[1 + view, rest] = labels[trained.exemplars[nearest[view, :, 0]]]
    return found[:, sample.twin]


def _by_rising_level(name: str, labels: Ints, series: SeriesSet) -> Grouping:
    levels = np.bincount(labels, series.means(series.values)) / np.bincount(labels)
    number = np.argsort(np.argsort(levels, kind="stable"))
    return Grouping("cluster", [f"{name} {at + 1}" for at in range(len(levels))], number[labels])


def _settings(cohort: Cohort, clustering: Clustering, trained: Trained) -> dict[str, Any]:
    distances, consensus, markers = (
        clustering.distances,
        clustering.consensus,
        trained.model.markers,
    )
    names = ["k", "marker_k", "preset", "align", "linkage", "combine", "sample"]
    names += ["descriptor", "solver"] if consensus else []
    scales = consensus.scale if consensus else distances.distance_scales()
    return {name: getattr(distances.request, name) for name in names} | {
        "distance": str(trained.model.distance),
        "differs_from_lynch2022": distances.request.departures(cohort),
        "min_results": trained.model.min_results,
        "scales": dict(zip(markers, scales, strict=True)),
        "weights": dict(zip(markers, distances.weights, strict=True)),
    }


def _add_evidence(
    analysis: Analysis, clustering: Clustering, trained: Trained, number: Ints
) -> None:
    analysis.quality["silhouette"] = silhouette(clustering.joint, clustering.labels)
    analysis.quality["model_agreement"] = trained.agreement
    if clustering.consensus:
        analysis.quality["consensus_loss"] = clustering.consensus.loss
    stability = clustering.stability.get(clustering.k)
    cluster_tables.add_groups(
        analysis, None if stability is None else stability[np.argsort(number)]
    )
    cluster_tables.add_choice(analysis, clustering.scores, chosen=analysis.settings["k"] is None)
    with progress.task("Comparing the markers"):
        cluster_tables.add_markers(analysis, clustering.distances.matrices)


def _add_notes(analysis: Analysis, k: int, clustered: int, trained: Trained) -> None:
    notes, count = analysis.notes, len(analysis.assignments)
    for name, found in analysis.courses.items():
        notes += coding_notes(name, found.coding)
    notes += fewer_clusters_note(k, len(analysis.grouping.names))
    if clustered < count:
        notes.append(
            f"The trees, and the scores for each k, are of a seeded sample of {clustered:,} "
            "patients. The model assigned the rest, and the column assigned_by says who."
        )
    if analysis.request.resamples:
        analysis.note_sample("Stability was measured", min(clustered, MOST_SCORED))
    if analysis.request.min_cell:
        notes.append("No model is saved, since its exemplars would be patients' values.")
    elif not trained.repeats:
        notes.append(
            f"The saved model repeats under {LEAST_AGREEMENT:.0%} of these clusters. That of "
            "--combine joint does better."
        )
