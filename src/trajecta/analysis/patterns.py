"""The pattern workflow: features, Ward's clusters, names, and a model for new patients."""

from dataclasses import dataclass, replace
from datetime import date
from itertools import compress

import numpy as np
import polars as pl
from scipy.spatial.distance import pdist

from trajecta.analysis import pattern_tables
from trajecta.analysis.clinical import add_clinical_status, add_follow_up
from trajecta.analysis.courses import coding_notes, viral_courses
from trajecta.analysis.model_file import reference_model
from trajecta.analysis.outcome import Analysis, Dendrogram, Grouping, Request
from trajecta.analysis.pattern_model import (
    SAVED_CLASSIFIERS,
    WITH_PATIENT_VALUES,
    PatternModel,
    fit_classifier,
    select_for_patterns,
)
from trajecta.analysis.pattern_tables import Fitted
from trajecta.analysis.selection import check_k, fewer_clusters_note
from trajecta.analysis.shared_tables import add_shared_tables, check_request, choice_table
from trajecta.analysis.tables import Table
from trajecta.cohort.coding import Coding
from trajecta.cohort.cohort import Cohort
from trajecta.cohort.cutting import known_by
from trajecta.cohort.series import SeriesSet
from trajecta.hierarchy.trees import cut
from trajecta.hierarchy.ward import ward_tree
from trajecta.patterns.classifiers import Neighbours, Radial
from trajecta.patterns.definitions import earlier_definitions
from trajecta.patterns.features import FEATURES, FEWEST_RESULTS, Scale, course_features
from trajecta.patterns.naming import name_clusters
from trajecta.patterns.states import States
from trajecta.runtime.arrays import Bools, Floats, Ints, sample_indices, stratified_sample
from trajecta.runtime.errors import TrajectaError, check_choice, check_count
from trajecta.validation.choice import MOST_SCORED, candidate_cuts, score_cuts
from trajecta.validation.stability import bootstrap_stability

COMPARISONS = ("10-fold", "loo")
_MOST_RESAMPLED = 10_000
_MOST_STATE_EXEMPLARS = 50_000


@dataclass(frozen=True, kw_only=True)
class PatternRequest(Request):
    k: int = 5
    classifier: str | None = None
    compare: str | None = None
    as_of: date | str | float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("--k", self.k, 1)
        check_choice("--classifier", self.method, SAVED_CLASSIFIERS)
        if self.compare is not None:
            check_choice("compare", self.compare, COMPARISONS)
        if self.min_cell and self.method in WITH_PATIENT_VALUES:
            raise TrajectaError(
                f"A {self.method} model holds patients' values, which --min-cell forbids. "
                "Use --classifier polyhedral or tree5."
            )

    @property
    def method(self) -> str:
        return self.classifier or ("polyhedral" if self.min_cell else "knn5")


def analyse_patterns(cohort: Cohort, request: PatternRequest) -> Analysis:
    cohort = known_by(cohort, request.as_of)
    selection = select_for_patterns(cohort, 2)
    check_k("--k", request.k, len(selection.patients))
    check_request(cohort, request)
    coding = Coding.fit(cohort.viral_load(), cohort.lower_limit)
    marker, copies, courses = viral_courses(cohort, selection.patients, coding)
    features = course_features(copies)

    # Clustering in the order of the data makes ties and samples independent of the ids.
    order = np.lexsort(features.T[::-1])
    back, ordered = np.argsort(order), features[order]
    scale = Scale.fit(ordered)
    linkage = ward_tree(scale.apply(ordered))
    clusters, reference = cut(linkage, request.k), reference_model()
    naming = name_clusters(clusters, reference.label(ordered)[0], reference.classes)
    fitted = Fitted.of(ordered, scale, naming.labels, naming.classes)
    grouping = Grouping("pattern", fitted.shown, fitted.as_shown(fitted.labels)[back])
    tree = Dendrogram(linkage, order, len(naming.cluster_names))

    assignments = pl.DataFrame(
        {
            "patient": selection.ids,
            "cluster": clusters[back] + 1,
            "pattern": pl.Series(grouping.names).gather(grouping.labels),
            "reference_pattern": pl.Series(reference.classes).gather(naming.suggested[back]),
            **dict(zip(FEATURES, features.T, strict=True)),
            "results": copies.lengths,
            "follow_up_days": copies.change(copies.times).round(2),
        }
    )
    settings = {"k": request.k, "classifier": request.method, "compare": request.compare}
    analysis = Analysis(
        kind="patterns",
        cohort=cohort,
        request=request,
        selection=selection,
        grouping=grouping,
        assignments=assignments,
        courses={marker.name: courses},
        model=_fit_model(cohort, request, coding, fitted),
        settings=settings | {"min_results": cohort.min_results or FEWEST_RESULTS},
        tree=tree,
        notes=coding_notes(marker.name, coding) + fewer_clusters_note(request.k, tree.k),
    )
    pattern_tables.add_groups(analysis, naming, _validate(analysis, ordered, fitted.points, tree))
    add_follow_up(analysis)
    add_clinical_status(analysis, marker, copies)
    pattern_tables.add_definitions(analysis, earlier_definitions(copies))
    pattern_tables.add_features(analysis, fitted)
    _add_states(analysis, copies, fitted)
    if request.compare:
        pattern_tables.add_comparison(analysis, fitted, request.compare == "loo")
    add_shared_tables(analysis)
    return analysis


def _validate(
    analysis: Analysis, features: Floats, points: Floats, tree: Dendrogram
) -> Floats | None:
    """Each cluster's stability. A report also gets the scores for other numbers of clusters."""
    request = analysis.request

    def fit(subset: Ints) -> Floats:
        return ward_tree(Scale.fit(features[subset]).apply(features[subset]))

    def scores() -> Table:
        scored = sample_indices(len(points), MOST_SCORED, request.seed)
        return choice_table(
            score_cuts(cuts, stability, scored, pdist(points[scored])), tree.k, chosen=False
        )

    cuts = candidate_cuts(tree.linkage, tree.k)
    analysis.report_tables["choice_of_k"] = scores
    pool = sample_indices(len(features), _MOST_RESAMPLED, request.seed)
    stability = bootstrap_stability(fit, cuts, pool, request.resamples, request.seed)
    if stability:
        analysis.note_sample("Stability was measured", len(pool))
    return stability.get(tree.k)


def _fit_model(
    cohort: Cohort, request: PatternRequest, coding: Coding, fitted: Fitted
) -> PatternModel | None:
    if request.min_cell:
        large = np.bincount(fitted.labels) >= request.min_cell
        if not large.any():
            return None
        fitted = _without_individuals(fitted, large)
    classifier = fit_classifier(request.method, fitted.points, fitted.labels, request.seed)
    return PatternModel(
        method=request.method,
        classes=fitted.classes,
        classifier=classifier,
        envelope=classifier if isinstance(classifier, Radial) else fitted.balls,
        scale=fitted.scale,
        marker=cohort.viral_load().name,
        coding=coding,
        min_results=cohort.min_results or FEWEST_RESULTS,
        window=cohort.window,
        origin_markers=_origin_markers(cohort),
    )


def _origin_markers(cohort: Cohort) -> dict[str, str]:
    if not cohort.window or cohort.window.origin != "first":
        return {}
    return {name: marker.kind for name, marker in cohort.markers.items() if marker.kind != "vl"}


def _without_individuals(fitted: Fitted, large: Bools) -> Fitted:
    """A small class's centre, or the exact ends of the scale, would give patients' values away."""
    kept = large[fitted.labels]
    features = fitted.scale.undo(fitted.points[kept])
    ends = np.array([np.floor(20 * features.min(axis=0)), np.ceil(20 * features.max(axis=0))]) / 20
    labels = (np.cumsum(large) - 1)[fitted.labels[kept]]
    return Fitted.of(features, Scale.fit(ends), labels, list(compress(fitted.classes, large)))


def _add_states(analysis: Analysis, copies: SeriesSet, fitted: Fitted) -> None:
    rows = stratified_sample(fitted.labels, _MOST_STATE_EXEMPLARS, analysis.request.seed)
    analysis.note_sample("The classifier of states was fitted", len(rows))
    classifier = Neighbours.fit(fitted.points[rows], fitted.labels[rows])
    states = States.of(copies, fitted.scale, classifier)
    pattern_tables.add_states(analysis, replace(states, labels=fitted.as_shown(states.labels)))
