"""The tables of the shape method."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import polars as pl

from trajecta.analysis.courses import Courses
from trajecta.analysis.outcome import Analysis, Grouping
from trajecta.analysis.shared_tables import K_WAS_SET, choice_table, sizes_table
from trajecta.analysis.tables import Table, tidy_counts
from trajecta.cohort.days import DAYS_PER
from trajecta.hierarchy.descriptors import cophenetic
from trajecta.runtime.arrays import Floats, cross_table
from trajecta.validation.agreement import chi_square, explained_share, external_scores
from trajecta.validation.choice import Score, choose
from trajecta.validation.indices import correlation, dunn, silhouette

_COPY_ARI = 0.9
_FIGURES = ("start", "end", "slope", "results", "follow_up")
COMBINED = "(all markers)"


def add_groups(analysis: Analysis, stability: Floats | None) -> None:
    """Each cluster's size, and its typical course in each marker."""
    grouping, has_days = analysis.grouping, analysis.cohort.has_days
    profiles = pl.concat(
        _profile(name, courses, grouping, DAYS_PER["years"] if has_days else 1)
        for name, courses in analysis.courses.items()
    ).sort(pl.col("cluster").cast(pl.Int64), maintain_order=True)
    descriptions = [
        "; ".join(
            f"{row['marker']} {_in_words(row['start'], analysis.courses[row['marker']])} to "
            f"{_in_words(row['end'], analysis.courses[row['marker']])}"
            for row in rows.to_dicts()
        )
        for rows in profiles.partition_by("cluster")
    ]
    analysis.tables["groups"] = sizes_table("Clusters", grouping, descriptions, stability)
    per, span = ("year", "days") if has_days else ("unit of the file's times", "that unit")
    analysis.tables["profiles"] = Table(
        "Typical course of each cluster",
        profiles,
        f"Medians over patients. Start and end are in real units. The slope is per {per}, on the "
        f"scale named; follow-up is in {span}. A cluster that differs mainly in results or "
        "follow-up reflects attendance.",
        summaries=_FIGURES,
        groups=("cluster",),
    )


def _profile(name: str, courses: Courses, grouping: Grouping, per: float) -> pl.DataFrame:
    series = courses.series
    centred = series.times - series.spread(series.means(series.times))
    rise = series.sums(centred * (series.values - series.spread(series.first(series.values))))
    patients = pl.DataFrame(
        {
            "cluster": grouping.labels,
            "start": courses.to_real(series.first(series.values)),
            "end": courses.to_real(series.last(series.values)),
            "slope": per * pl.Series(rise) / pl.Series(series.sums(centred**2)),
            "results": series.lengths,
            "follow_up": series.change(series.times),
        }
    ).fill_nan(None)
    medians = patients.group_by("cluster").median().sort("cluster")
    return medians.select(
        pl.Series("cluster", grouping.names),
        pl.lit(name).alias("marker"),
        *_FIGURES,
        scale=pl.lit(courses.scale),
    )


def _in_words(value: float, courses: Courses) -> str:
    floor = courses.coding.floor if courses.coding.kind == "vl" else None
    rounded = float(f"{value:.3g}")
    text = f"{rounded:,.0f}" if abs(rounded) >= 100 else f"{rounded:g}"
    return f"<={text}" if floor and value <= floor * (1 + 1e-9) else text


def add_choice(analysis: Analysis, scores: Sequence[Score], chosen: bool) -> None:
    k = len(analysis.grouping.names)
    used = next(score for score in scores if score.k == k)
    analysis.quality["support"] = used.support
    how = choose(scores)[1] if chosen else K_WAS_SET
    analysis.settings["choice_of_k"] = how
    analysis.tables["choice_of_k"] = choice_table(scores, k, how)
    if all(score.support == "none" for score in scores) and (chosen or analysis.request.resamples):
        tested = "distinct"
        if analysis.request.resamples:
            tested += ", or more repeatable than arbitrary slices would be"
        analysis.notes.insert(
            0,
            f"The data give no support for any grouping: at no k are all clusters {tested}. "
            "Read them as slices of one continuous cohort.",
        )
    elif used.support == "overlapping":
        analysis.notes.insert(
            0, "The clusters are repeatable, but some overlap: there is no gap between them."
        )


def add_markers(analysis: Analysis, matrices: Sequence[Floats]) -> None:
    """Each marker's own clusters, and how they agree with each other and with the result."""
    grouping, rows = analysis.grouping, []
    for (name, own), matrix in zip(analysis.marker_groupings.items(), matrices, strict=True):
        series, labels = (
            analysis.courses[name].series,
            own.labels[analysis.marker_trees[name].leaves],
        )
        rows.append(
            {
                "marker": name,
                "silhouette": silhouette(matrix, labels),
                "dunn": dunn(matrix, labels),
                "level_explained": explained_share(series.means(series.values), grouping.labels),
                "change_explained": explained_share(series.change(series.values), grouping.labels),
            }
        )
    analysis.tables["markers"] = Table(
        "Markers",
        pl.DataFrame(rows).with_columns(pl.exclude("marker").cast(pl.Float64)),
        "Silhouette and Dunn are of each marker's own clusters. The shares are of the variance in "
        "patients' mean level, and in their change from first to last, that the final "
        "clusters explain.",
    )
    if len(rows) > 1:
        _add_agreement(analysis)


def _add_agreement(analysis: Analysis) -> None:
    groupings = {**analysis.marker_groupings, COMBINED: analysis.grouping}
    trees = {**analysis.marker_trees, COMBINED: analysis.tree}
    sizes = [
        sizes_table("", own).frame.select(pl.lit(name).alias("marker"), pl.all())
        for name, own in analysis.marker_groupings.items()
    ]
    analysis.tables["marker_clusters"] = replace(
        sizes_table("Each marker's own clusters", analysis.grouping),
        frame=pl.concat(sizes),
        note="Numbered by rising level.",
        block="marker",
        members=tuple(own.labels for own in analysis.marker_groupings.values()),
    )
    crossed, tests, members = [], [], []
    for one, other in combinations(groupings, 2):
        counts = cross_table(groupings[one].labels, groupings[other].labels)
        cells = tidy_counts(
            counts, ("row", groupings[one].names), ("column", groupings[other].names)
        )
        crossed.append(cells.select(pl.lit(f"{one} against {other}").alias("markers"), pl.all()))
        members.append(groupings[one].labels * counts.shape[1] + groupings[other].labels)
        # The final clusters were made from each marker, so testing that link would be invalid.
        test = None if other == COMBINED else chi_square(counts)
        ari = external_scores(counts)["ari"]
        tests.append(
            {
                "marker": one,
                "against": other,
                "ari": ari,
                "cophenetic_correlation": correlation(
                    *(cophenetic(tree.linkage) for tree in (trees[one], trees[other]) if tree)
                ),
                "chi_square": test and test.statistic,
                "correction": test and "none",
                "df": test and test.df,
                "p": test and test.p,
                "caution": "small expected counts" if test and test.small_expected else None,
            }
        )
        # Even this bound on the index could give away a hidden count of one.
        is_copy = other == COMBINED and ari > _COPY_ARI and not analysis.request.min_cell
        if is_copy and len(analysis.grouping.names) > 1:
            analysis.notes.append(
                f"The clusters nearly copy those of {one} alone (adjusted Rand index over 0.9)."
            )
    analysis.tables["cross_tables"] = Table(
        "Cross-tables",
        pl.concat(crossed),
        count="patients",
        groups=("row", "column"),
        cross=("row", "column"),
        block="markers",
        members=tuple(members),
    )
    analysis.tables["agreement"] = Table(
        "Agreement between markers",
        pl.DataFrame(tests, infer_schema_length=None),
        "Pearson's chi-square, with no continuity correction, tests whether two markers' clusters "
        "are independent. Where expected counts are small, its p-value is unreliable.",
    )
