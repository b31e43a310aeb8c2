"""What the shape method adds to a report."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import polars as pl

from trajecta.cohort.courses import Courses
from trajecta.evidence.agreement import explained_share, external_scores, independence_test
from trajecta.evidence.profiles import trajectory_figures
from trajecta.evidence.trust import sizes_table
from trajecta.methods.base import Fit
from trajecta.methods.shapes.trees import Trees
from trajecta.methods.shapes.wording import settings_in_words
from trajecta.numerics.condensed import mean_to_clusters
from trajecta.numerics.descriptors import cophenetic
from trajecta.numerics.indices import correlation, dunn, silhouette
from trajecta.results.figures import Chart, Dendrogram, Figure, file_names
from trajecta.results.membership import Groups, Membership
from trajecta.results.section import COURSES, TRUST, Finding, Section
from trajecta.results.tables import CrossCounts, Measures, Sizes, tidy_counts
from trajecta.runtime import progress
from trajecta.runtime.arrays import Ints, cross_table

_EACH_MARKER = "Each marker alone"
_COMBINED = "(all markers)"
_COPY_ARI = 0.9
# A marker's own clusters are ordered by level, and are not the groups: they get shades.
_LIGHTEST = (178, 169, 208)
_DARKEST = (45, 20, 85)


@dataclass(frozen=True, kw_only=True)
class ShapeFit(Fit):
    trees: Trees
    clustered: Ints
    marker_labels: list[Ints]
    model_agreement: float


def shape_sections(fit: ShapeFit) -> list[Section]:
    own = {
        name: _by_rising_level(labels, courses)
        for (name, courses), labels in zip(
            fit.patients.courses.items(), fit.marker_labels, strict=True
        )
    }
    tree = Dendrogram(
        name="dendrogram",
        caption="The top of the tree, coloured by group.",
        linkage=fit.trees.final,
        leaves=fit.clustered,
        k=len(fit.membership.groups.names),
        bars=[("cluster", fit.membership), *(own.items() if len(own) > 1 else [])],
    )
    with progress.task("Comparing the markers"):
        sections = [
            settings_in_words(fit.patients, fit.trees),
            Section(COURSES, [tree], columns=_columns(fit, own)),
            _scores_section(fit, own),
        ]
        if len(own) > 1:
            sections.append(Section(_EACH_MARKER, [*_marker_figures(fit, own), _sizes(own)]))
            sections.append(_agreement_section(fit, own))
    return sections


def _by_rising_level(labels: Ints, courses: Courses) -> Membership:
    levels = np.bincount(labels, courses.series.means(courses.series.values)) / np.bincount(labels)
    number = np.argsort(np.argsort(levels, kind="stable"))
    shades = np.linspace(_LIGHTEST, _DARKEST, len(levels)).round().astype(np.uint8)
    colours = {
        f"{courses.marker.name} {at}": f"#{shade.tobytes().hex()}"
        for at, shade in enumerate(shades, 1)
    }
    return Membership(number[labels], Groups("cluster", colours))


def _columns(fit: ShapeFit, own: Mapping[str, Membership]) -> dict[str, pl.Series]:
    labels = fit.membership.labels[fit.clustered]
    to_own = mean_to_clusters(fit.trees.joint, labels)[np.arange(len(labels)), labels]
    order = np.lexsort((to_own, labels))
    medoids = order[np.searchsorted(labels[order], np.arange(labels.max() + 1))]
    count = len(fit.patients)
    return {
        "cluster": fit.membership.column(),
        **{f"cluster_{name}": pl.Series(one.labels + 1) for name, one in own.items()},
        "medoid": pl.repeat(False, count, eager=True).scatter(fit.clustered[medoids], True),
        "assigned_by": pl.repeat("model", count, eager=True).scatter(fit.clustered, "tree"),
    }


def _scores_section(fit: ShapeFit, own: Mapping[str, Membership]) -> Section:
    labels = fit.membership.labels
    rows = []
    for (name, one), matrix in zip(own.items(), fit.trees.distances.matrices, strict=True):
        series = fit.patients.courses[name].series
        row = {
            "marker": name,
            "silhouette": silhouette(matrix, one.labels[fit.clustered]),
            "dunn": dunn(matrix, one.labels[fit.clustered]),
            "level_explained": explained_share(series.means(series.values), labels),
            "change_explained": explained_share(series.change(series.values), labels),
        }
        rows.append(row)
    markers = Measures(
        name="markers",
        title="Markers",
        frame=pl.DataFrame(rows).with_columns(pl.exclude("marker").cast(pl.Float64)),
        note="Silhouette and Dunn are of each marker's own clusters. The shares are of the "
        "variance in patients' mean level, and in their change from first to last, that the final "
        "clusters explain.",
        in_summary=True,
        public=("marker", "silhouette", "dunn", "level_explained", "change_explained"),
    )
    width = silhouette(fit.trees.joint, labels[fit.clustered])
    in_words = f"The clusters' mean silhouette over all markers is {width or 0:.2f}."
    findings = [
        Finding("silhouette", width, "" if width is None else in_words, public=width),
        Finding(
            "model_agreement",
            fit.model_agreement,
            f"The saved model agrees with these clusters for {fit.model_agreement:.1%} of the "
            "clustered patients, each judged without their own results as an exemplar. That "
            "describes the model. It is not stability, and is high even where there are no groups.",
        ),
    ]
    if fit.trees.consensus:
        findings.append(Finding("consensus_loss", fit.trees.consensus.loss))
    return Section(TRUST, [*findings, markers])


def _marker_figures(fit: ShapeFit, own: Mapping[str, Membership]) -> list[Figure]:
    figures: list[Figure] = []
    for at, (name, part) in enumerate(file_names(list(own)).items()):
        tree = Dendrogram(
            name=f"marker_{part}_tree",
            caption=f"The tree of {name} alone.",
            linkage=fit.trees.of_markers[at],
            leaves=fit.clustered,
            k=len(own[name].groups.names),
            bars=[(name, own[name])],
        )
        over_time = replace(
            trajectory_figures(fit.patients, own[name])[at],
            name=f"marker_{part}_groups",
            caption=f"The clusters of {name} alone, by rising level.",
        )
        figures += [tree, over_time]
    return figures


def _sizes(own: Mapping[str, Membership]) -> Sizes:
    tables = {name: sizes_table(one) for name, one in own.items()}
    frames = [
        one.frame.select(pl.lit(name).alias("marker"), pl.all()) for name, one in tables.items()
    ]
    return Sizes(
        name="marker_clusters",
        title="Each marker's own clusters",
        frame=pl.concat(frames),
        note="Numbered by rising level.",
        public=("marker", "cluster", "patients", "share"),
        derived=("share",),
        groups=("cluster",),
        block="marker",
        members=[one.labels for one in own.values()],
    )


def _agreement_section(fit: ShapeFit, own: Mapping[str, Membership]) -> Section:
    memberships = {**own, _COMBINED: fit.membership}
    trees = dict(zip(memberships, [*fit.trees.of_markers, fit.trees.final], strict=True))
    frames = []
    members = []
    tests = []
    notes = []
    for (name, one), (against, other) in combinations(memberships.items(), 2):
        counts = cross_table(one.labels, other.labels)
        cells = tidy_counts(counts, ("row", one.groups.names), ("column", other.groups.names))
        frames.append(cells.select(pl.lit(f"{name} against {against}").alias("markers"), pl.all()))
        members.append(one.labels * counts.shape[1] + other.labels)
        ari = external_scores(one.labels, other.labels)["ari"]
        alike = correlation(cophenetic(trees[name]), cophenetic(trees[against]))
        test = {"marker": name, "against": against, "ari": ari, "cophenetic_correlation": alike}
        # The final clusters were made from each marker, so testing that link would be invalid.
        if against != _COMBINED:
            test |= independence_test(counts)
        elif ari > _COPY_ARI and len(other.groups.names) > 1:
            # Even this bound on the index could give away a hidden count, so it is not public.
            copied = (
                f"The clusters nearly copy those of {name} alone (adjusted Rand index over 0.9)."
            )
            notes.append(Finding(None, ari, copied))
        tests.append(test)
    crossed = CrossCounts(
        name="cross_tables",
        title="Cross-tables",
        frame=pl.concat(frames),
        public=("markers", "row", "column", "patients"),
        groups=("row", "column"),
        cross=("row", "column"),
        block="markers",
        members=members,
    )
    chart = Chart(
        name="cross_tables",
        caption="Patients by pairs of clusterings. Shading is the share of the column.",
        kind="count_panels",
        tables=[crossed],
        groups=fit.membership.groups,
    )
    agreement = Measures(
        name="agreement",
        title="Agreement between markers",
        frame=pl.DataFrame(tests, infer_schema_length=None),
        note="Pearson's chi-square, with no continuity correction, tests whether two markers' "
        "clusters are independent. Where expected counts are small, its p-value is unreliable.",
        in_summary=True,
        public=("marker", "against", "ari", "cophenetic_correlation", "df", "correction"),
        rests_on={"ari": crossed},
    )
    return Section(_EACH_MARKER, [chart, agreement], notes=notes)
