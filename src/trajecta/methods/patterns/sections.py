"""What the pattern method adds to a report."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

import numpy as np
import polars as pl

from trajecta.evidence.choice import Choice
from trajecta.hiv.sections import definitions_section, follow_up_section, status_sections
from trajecta.methods.base import Fit
from trajecta.methods.patterns.contradictions import NAMES_CHECKED
from trajecta.methods.patterns.features import FAROOQ, FEATURE_WORDS, FEATURES
from trajecta.methods.patterns.naming import MIXED, Naming, named
from trajecta.methods.patterns.rules import rules_table
from trajecta.methods.patterns.states import states_section
from trajecta.methods.patterns.training import LabelledPoints, Training
from trajecta.numerics.indices import correlation
from trajecta.results.figures import Chart, Dendrogram, FeaturePairs, SuccessiveResults
from trajecta.results.membership import Membership
from trajecta.results.section import FOUND, Answer, Section
from trajecta.results.tables import Counts, Measures
from trajecta.runtime.arrays import Floats, Ints
from trajecta.runtime.tiles import side_by_side


@dataclass(frozen=True, kw_only=True)
class PatternFit(Fit):
    training: Training
    features: Floats
    linkage: Floats
    clusters: Ints
    suggested: Ints
    """The reference model's pattern for each patient."""
    naming: Naming


def pattern_sections(fit: PatternFit, choice: Choice, compare: str | None) -> list[Section]:
    membership = fit.membership.without_empty()
    (viral_load,) = fit.patients.courses.values()
    tree = Dendrogram(
        name="dendrogram",
        caption="The top of the tree, coloured by group.",
        linkage=fit.linkage,
        leaves=fit.training.order,
        k=choice.used.k,
        bars=[("pattern", membership)],
    )
    states, status, definitions, defining = side_by_side(
        "Describing the patterns",
        partial(states_section, fit.patients, fit.training, membership.groups),
        partial(status_sections, fit.patients, membership, viral_load),
        partial(definitions_section, membership, fit.training.copies),
        partial(_defining_section, fit, membership, tree),
    )
    sections = [
        _overview(fit, compare),
        Section(FOUND, [tree]),
        _clusters_section(fit, choice),
        follow_up_section(viral_load),
        *status,
        defining,
        states,
        definitions,
    ]
    if compare:
        from trajecta.methods.patterns.comparison import comparison_section

        compared = comparison_section(fit.training, membership.groups, compare == "loo")
        sections.append(replace(compared, title=defining.title))
    return sections


def _overview(fit: PatternFit, compare: str | None) -> Section:
    copies = fit.training.copies
    methods = [
        f"For each patient with at least {fit.patients.intake.min_results} viral loads, we "
        "computed the four features of Farooq et al. (2018) from log10(copies + 10): relative "
        "area (viral exposure), weighted recency reliability (steadiness), adjusted maximal "
        "difference (fall from the peak) and interquartile range (spread).",
        "Results that were undetected or below a limit were coded as 0 copies, those detected "
        "below a limit as that limit, up to 48, and those above a limit as that limit.",
        "Features were min-max scaled and clustered by Ward's method.",
        "A cluster took the pattern that a reference model, fitted on the cohort of Farooq et al., "
        "gave to at least 90% of its members; in other clusters, patients kept their own "
        "reference label.",
        NAMES_CHECKED,
    ]
    columns = {
        "cluster": fit.clusters + 1,
        "pattern": fit.membership.column(),
        "reference_pattern": named(fit.suggested),
        **dict(zip(FEATURES, fit.features.T, strict=True)),
        "results": copies.lengths,
        "follow_up_days": copies.change(copies.times).round(2),
    }
    settings = {"classifier": None, "compare": compare}
    return Section(
        methods=methods,
        references=[FAROOQ],
        settings=settings,
        columns=columns,
        answers={"9": Answer("Does not apply: Ward's method has no random starts.")},
    )


def _clusters_section(fit: PatternFit, choice: Choice) -> Section:
    names = fit.naming.cluster_names
    frame = pl.DataFrame(
        {
            "cluster": np.arange(len(names)) + 1,
            "name": names,
            "patients": np.bincount(fit.clusters),
            "reference_share": fit.naming.cluster_shares,
            **({} if choice.stability is None else {"stability": choice.stability}),
        }
    )
    table = Counts(
        name="clusters",
        title="The clusters behind the patterns",
        frame=frame,
        note="A cluster takes the name that the reference model gives at least 90% of its "
        "members. In a mixed cluster, each patient keeps their own reference label, as does one "
        "whose results contradict the cluster's name.",
        in_summary=True,
        words={"name": "Pattern", "reference_share": "Share with that pattern"},
        public=("cluster", "name", "patients", "stability"),
        derived=("stability",),
        groups=("name",),
        overlaps=True,
        members=[fit.clusters],
    )
    note = (
        "Some clusters match no one pattern. Their patients have the reference model's own label."
    )
    return Section(FOUND, [table], notes=[note] if MIXED in names else [])


def _defining_section(fit: PatternFit, membership: Membership, tree: Dendrogram) -> Section:
    labelled = fit.training.labelled
    features = dict(zip(FEATURE_WORDS.values(), fit.features.T, strict=True))
    (viral_load,) = fit.patients.courses.values()
    successive = SuccessiveResults(
        name="successive_results",
        caption="Each viral load against the next. Steady patients lie on the diagonal, rebounds "
        "above it.",
        courses=viral_load,
    )
    heat_map = replace(
        tree,
        name="feature_heat_map",
        caption="The scaled features under the tree.",
        heat=dict(zip(FEATURE_WORDS.values(), labelled.scale.apply(fit.features).T, strict=True)),
    )
    pairs = FeaturePairs(
        name="feature_pairs",
        caption="Pairs of features by pattern, with their correlations.",
        tables=[_correlations(labelled.points)],
        features=features,
        membership=membership,
    )
    centres = _centres(labelled, membership.groups.names)
    rules = rules_table(labelled, fit.training.seed)
    ranges = {
        name: (np.floor(10 * values.min() - 0.01) / 10, np.ceil(10 * values.max() + 0.01) / 10)
        for name, values in zip(FEATURES, fit.features.T, strict=True)
    }
    chart = Chart(
        name="rules",
        caption="Each pattern's centre and radius, and its main rule, in unscaled units.",
        kind="rules",
        tables=[centres, rules],
        groups=membership.groups,
        guides=ranges,
    )
    return Section(
        "What defines the patterns", [successive, heat_map, pairs, chart, rules, centres]
    )


def _correlations(points: Floats) -> Measures:
    rows = [
        (FEATURES[a], FEATURES[b], correlation(points[:, a].copy(), points[:, b].copy()))
        for a, b in combinations(range(len(FEATURES)), 2)
    ]
    schema = {"feature": pl.String, "other": pl.String, "correlation": pl.Float64}
    return Measures(
        name="feature_correlations",
        title="Correlations between features",
        frame=pl.DataFrame(rows, schema, orient="row"),
        public=list(schema),
    )


def _centres(labelled: LabelledPoints, names: list[str]) -> Measures:
    rows = [labelled.classes.index(name) for name in names]
    centres = labelled.scale.undo(labelled.balls.centres[rows])
    radii = labelled.balls.radii[rows, None] * labelled.scale.span
    figures = {}
    for at, feature in enumerate(FEATURES):
        figures[f"{feature}_centre"] = centres[:, at]
        figures[f"{feature}_radius"] = radii[:, at]
    return Measures(
        name="centres",
        title="Centres and radii",
        frame=pl.DataFrame({"pattern": names, **figures}),
        note="The centre of mass of each pattern's convex hull, and the reach of its ball along "
        "each feature, in unscaled units.",
        words={
            f"{feature}_{part}": f"{word}: {part}"
            for feature, word in FEATURE_WORDS.items()
            for part in ("centre", "radius")
        }
        | FEATURE_WORDS,
        public=("pattern", *figures),
        summaries=list(figures),
        groups=("pattern",),
    )
