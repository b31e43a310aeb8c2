"""The tables of the pattern method."""

from collections.abc import Mapping
from functools import partial
from itertools import combinations

import numpy as np
import polars as pl

from trajecta.analysis.outcome import Analysis
from trajecta.analysis.pattern_training import Fitted
from trajecta.analysis.shared_tables import sizes_table, stability_columns
from trajecta.analysis.tables import Table, tidy_counts, with_shares
from trajecta.analysis.tabulation import by_group
from trajecta.patterns.classifiers import Tree
from trajecta.patterns.features import FEATURES, FEWEST_RESULTS
from trajecta.patterns.naming import MIXED, NAMES, PATTERNS, Naming, places_of
from trajecta.patterns.rules import tree_rules
from trajecta.patterns.states import States
from trajecta.runtime.arrays import Floats, cross_table, places_in_runs, stratified_sample
from trajecta.validation.agreement import class_scores
from trajecta.validation.indices import correlation

_MOST_COMPARED = {True: 2_000, False: 10_000}  # By leave-one-out, and in ten folds.
_MOST_FOR_RULES = 100_000


def add_groups(analysis: Analysis, naming: Naming, stability: Floats | None) -> None:
    grouping, clusters = analysis.grouping, analysis.assignments["cluster"].to_numpy() - 1
    by_pattern = None
    if stability is not None:  # A pattern may span clusters: take the mean over its patients.
        by_pattern = np.bincount(grouping.labels, stability[clusters]) / np.bincount(
            grouping.labels
        )
    meanings = [PATTERNS[name] for name in grouping.names]
    analysis.tables["groups"] = sizes_table("Patterns", grouping, meanings, by_pattern)
    frame = pl.DataFrame(
        {
            "cluster": np.arange(len(naming.cluster_names)) + 1,
            "name": naming.cluster_names,
            "patients": np.bincount(clusters),
            "reference_share": naming.cluster_shares,
            **stability_columns(stability),
        }
    )
    analysis.tables["clusters"] = Table(
        "The clusters behind the patterns",
        frame,
        "A cluster takes the name that the reference model gives at least 90% of its members. "
        "In a mixed cluster, each patient keeps their own reference label, as "
        "does one whose results contradict the cluster's name.",
        count="patients",
        derived=("stability",),
        summaries=("verdict",),
        groups=("name",),
        overlaps=True,
        members=(clusters,),
    )
    if MIXED in naming.cluster_names:
        analysis.notes.append(
            "Some clusters match no one pattern. Their patients have the reference "
            "model's own label."
        )


def add_definitions(analysis: Analysis, definitions: Mapping[str, pl.Series]) -> None:
    analysis.assignments = analysis.assignments.with_columns(
        **{name: labels.cast(pl.String) for name, labels in definitions.items()}
    )
    analysis.tables["earlier_definitions"] = by_group(
        "Earlier rule-based definitions",
        analysis.grouping,
        definitions,
        ("definition", "label"),
        "Each definition as Farooq et al. applied it.",
    )


def add_features(analysis: Analysis, fitted: Fitted) -> None:
    """Their correlations, each pattern's centre and radius, and (with a report) the rules."""
    points, scale = fitted.points, fitted.scale
    pairs = [
        (FEATURES[a], FEATURES[b], correlation(points[:, a].copy(), points[:, b].copy()))
        for a, b in combinations(range(len(FEATURES)), 2)
    ]
    schema = {"feature": pl.String, "other": pl.String, "correlation": pl.Float64}
    analysis.tables["feature_correlations"] = Table(
        "Correlations between features", pl.DataFrame(pairs, schema, orient="row")
    )
    rows = [fitted.classes.index(name) for name in analysis.grouping.names]
    centres, radii = (
        scale.undo(fitted.balls.centres[rows]),
        fitted.balls.radii[rows, None] * scale.span,
    )
    figures = {
        f"{feature}_{part}": values[:, at]
        for at, feature in enumerate(FEATURES)
        for part, values in (("centre", centres), ("radius", radii))
    }
    analysis.tables["centres"] = Table(
        "Centres and radii",
        pl.DataFrame({"pattern": analysis.grouping.names, **figures}),
        "The centre of mass of each pattern's convex hull, and the reach of its ball along each "
        "feature, in unscaled units.",
        summaries=tuple(figures),
        groups=("pattern",),
    )
    analysis.report_tables["rules"] = partial(_rules, analysis, fitted)


def _rules(analysis: Analysis, fitted: Fitted) -> Table:
    rows = stratified_sample(fitted.labels, _MOST_FOR_RULES, analysis.request.seed)
    tree = Tree.fit(fitted.points[rows], fitted.labels[rows])
    rules = tree_rules(tree, fitted.scale, fitted.points, fitted.labels)
    rules.sort(key=lambda rule: (list(PATTERNS).index(fitted.classes[rule.label]), -rule.support))
    bounds = {
        f"{feature}_{side}": pl.Series([getattr(rule, end)[at] for rule in rules]).replace(
            [-np.inf, np.inf], None
        )
        for at, feature in enumerate(FEATURES)
        for side, end in (("above", "low"), ("at_most", "high"))
    }
    frame = pl.DataFrame(
        {
            "pattern": [fitted.classes[rule.label] for rule in rules],
            "rule": [str(rule) for rule in rules],
            **{
                name: [getattr(rule, name) for rule in rules]
                for name in ("patients", "support", "precision")
            },
            **bounds,
        }
    )
    return Table(
        "Rules of the depth-5 tree",
        frame,
        "Support is the share of the pattern that a rule covers. Precision is the share of the "
        "patients it covers who have that pattern.",
        count="patients",
        groups=("pattern",),
        rows_vary=True,
    )


def add_states(analysis: Analysis, states: States) -> None:
    lengths = np.diff(states.offsets)
    patterns = pl.Series(NAMES, dtype=pl.Enum(NAMES))
    analysis.states = pl.DataFrame(
        {
            "patient": analysis.selection.ids.gather(np.repeat(np.arange(len(lengths)), lengths)),
            "result": places_in_runs(states.offsets) + FEWEST_RESULTS,
            "day": states.days.round(2),
            "pattern": patterns.gather(states.labels),
            "classifier_pattern": patterns.gather(states.classified),
        }
    )
    names = analysis.grouping.names
    own = places_of(names)
    counts = states.transitions(len(NAMES))[np.ix_(own, own)]
    moves = tidy_counts(counts, ("from", names), ("to", names), "count")
    analysis.tables["transitions"] = Table(
        "Transitions between patterns",
        with_shares(moves, "from", count="count", name="probability"),
        "A classifier labels each patient after every result from the third on, and its "
        "consecutive labels are counted.",
        count="count",
        derived=("probability",),
        cross=("from", "to"),
        groups=("from", "to"),
    )
    days, counts = states.occupancy(len(NAMES))
    # On the way, a patient may have a pattern that nobody ends with.
    names = [name for at, name in enumerate(NAMES) if at in own or counts[:, at].any()]
    counts = counts[:, places_of(names)]
    analysis.tables["states_over_time"] = Table(
        "Patients in each state over time",
        tidy_counts(counts, ("day", days.tolist()), ("pattern", names)),
        "Days since each patient's first label, among those followed that long.",
        count="patients",
        cross=("day", "pattern"),
        over_time=True,
        groups=("pattern",),
        overlaps=True,
    )


def add_comparison(analysis: Analysis, fitted: Fitted, leave_out_each: bool) -> None:
    from trajecta.patterns.comparison import compare

    seed = analysis.request.seed
    rows = stratified_sample(fitted.labels, _MOST_COMPARED[leave_out_each], seed)
    analysis.note_sample("Classifiers were compared", len(rows))
    labels, shape, parts = fitted.labels[rows], (len(fitted.classes),) * 2, []
    for name, predicted in compare(fitted.points[rows], labels, leave_out_each, seed).items():
        precision, recall, f1 = class_scores(cross_table(labels, predicted, shape))
        parts.append(
            pl.DataFrame(
                {
                    "classifier": name,
                    "pattern": fitted.classes,
                    "precision": precision,
                    "recall": recall,
                    "f1": f1,
                    "macro_f1": f1.mean(),
                }
            )
        )
    how = "leave-one-out" if leave_out_each else "10-fold cross-validation"
    scores = pl.concat(parts)
    analysis.quality["macro_f1"] = dict(scores.select("classifier", "macro_f1").rows())
    analysis.tables["classifier_comparison"] = Table(
        f"Classifiers compared by {how}",
        scores,
        "The scores say how well a model recovers the clusters, not clinical truth.",
        groups=("pattern",),
    )
