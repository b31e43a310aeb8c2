"""The pattern workflow: features, Ward's clusters, names, and a model for new patients."""

from dataclasses import dataclass
from datetime import date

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
    select_for_patterns,
)
from trajecta.analysis.pattern_training import Fitted, Training
from trajecta.analysis.selection import check_k, fewer_clusters_note
from trajecta.analysis.shared_tables import (
    K_WAS_SET,
    add_shared_tables,
    check_request,
    choice_table,
)
from trajecta.analysis.tables import Table
from trajecta.cohort.coding import Coding
from trajecta.cohort.cohort import Cohort
from trajecta.cohort.cutting import known_by
from trajecta.cohort.series import SeriesSet
from trajecta.hierarchy.trees import cut
from trajecta.hierarchy.ward import ward_tree
from trajecta.patterns.classifiers import Neighbours
from trajecta.patterns.contradictions import fitting_patterns
from trajecta.patterns.definitions import earlier_definitions
from trajecta.patterns.features import FEATURES, FEWEST_RESULTS, Scale, course_features
from trajecta.patterns.naming import name_clusters, named, places_of
from trajecta.patterns.states import States
from trajecta.runtime.arrays import Floats, Ints, sample_indices, stratified_sample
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
        if self.classifier is not None:
            check_choice("--classifier", self.classifier, SAVED_CLASSIFIERS)
        if self.compare is not None:
            check_choice("compare", self.compare, COMPARISONS)
        if self.min_cell and self.classifier in WITH_PATIENT_VALUES:
            raise TrajectaError(
                f"A {self.classifier} model holds patients' values, which --min-cell forbids. "
                "Leave --classifier out."
            )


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
    clusters = cut(linkage, request.k)
    suggested, _ = reference_model().name(features, copies)
    naming = name_clusters(clusters[back], suggested)
    is_fitting = fitting_patterns(copies, naming.patterns) == naming.patterns
    patterns = np.where(is_fitting, naming.patterns, suggested)
    fitted = Fitted.of(ordered, scale, patterns[order])
    grouping = Grouping("pattern", fitted.shown, np.searchsorted(places_of(fitted.shown), patterns))
    tree = Dendrogram(linkage, order, len(naming.cluster_names))
    training = Training(
        cohort=cohort,
        coding=coding,
        copies=copies,
        order=order,
        features=ordered,
        patterns=patterns[order],
        fitted=fitted,
        seed=request.seed,
    )
    model, remark = training.model(request.classifier, request.min_cell)

    assignments = pl.DataFrame(
        {
            "patient": selection.ids,
            "cluster": clusters[back] + 1,
            "pattern": named(patterns),
            "reference_pattern": named(suggested),
            **dict(zip(FEATURES, features.T, strict=True)),
            "results": copies.lengths,
            "follow_up_days": copies.change(copies.times).round(2),
        }
    )
    settings = {"k": request.k, "classifier": model and model.method, "compare": request.compare}
    analysis = Analysis(
        kind="patterns",
        cohort=cohort,
        request=request,
        selection=selection,
        grouping=grouping,
        assignments=assignments,
        courses={marker.name: courses},
        model=model,
        settings=settings | {"min_results": cohort.min_results or FEWEST_RESULTS},
        tree=tree,
        notes=coding_notes(marker.name, coding) + fewer_clusters_note(request.k, tree.k),
    )
    if remark:
        analysis.notes.append(remark)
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
            score_cuts(cuts, stability, scored, pdist(points[scored]), request.min_cell),
            tree.k,
            K_WAS_SET,
        )

    cuts = candidate_cuts(tree.linkage, tree.k)
    analysis.report_tables["choice_of_k"] = scores
    pool = sample_indices(len(features), _MOST_RESAMPLED, request.seed)
    stability = bootstrap_stability(fit, cuts, pool, request.resamples, request.seed)
    if stability:
        analysis.note_sample("Stability was measured", len(pool))
    return stability.get(tree.k)


def _add_states(analysis: Analysis, copies: SeriesSet, fitted: Fitted) -> None:
    rows = stratified_sample(fitted.labels, _MOST_STATE_EXEMPLARS, analysis.request.seed)
    analysis.note_sample("The classifier of states was fitted", len(rows))
    classifier = Neighbours.fit(fitted.points[rows], fitted.labels[rows])
    pattern_tables.add_states(analysis, States.of(copies, fitted.scale, classifier, fitted.classes))
