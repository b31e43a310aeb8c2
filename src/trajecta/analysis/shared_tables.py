"""The tables that every analysis has, or can be asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from trajecta.analysis.outcome import Analysis, Grouping, Request
from trajecta.analysis.survival import add_survival, check_event
from trajecta.analysis.tables import QUARTILE_ROW, Table, tidy_counts, with_shares
from trajecta.cohort.cohort import Cohort
from trajecta.runtime.arrays import Floats, cross_table
from trajecta.runtime.errors import TrajectaError
from trajecta.validation.agreement import external_scores
from trajecta.validation.choice import Score
from trajecta.validation.stability import verdict

EXCLUDED = "Excluded"
K_WAS_SET = "It was set, not chosen from the data."
_MOST_LEVELS = 30
_MOST_CODES = 6  # A numeric column with so few whole values is a set of codes.
_QUARTILES = ("median", "q1", "q3")


def check_request(cohort: Cohort, request: Request) -> None:
    """Refuse now what would otherwise fail after the long work."""
    for name in request.columns:
        column = cohort.column(name)
        levels = column.n_unique()
        if column.dtype == pl.String and levels > max(_MOST_CODES, len(cohort) / 2):
            raise TrajectaError(
                f"Column {name!r} has another value for almost every patient, so a table of it "
                "could identify them. Group its values first."
            )
    check_event(cohort, request)


def stability_columns(stability: Floats | None) -> dict[str, pl.Series]:
    if stability is None:
        return {}
    return {"stability": pl.Series(stability), "verdict": pl.Series(map(verdict, stability))}


def sizes_table(
    title: str,
    grouping: Grouping,
    meanings: Sequence[str] | None = None,
    stability: Floats | None = None,
) -> Table:
    frame = pl.DataFrame({grouping.header: grouping.names})
    if meanings is not None:
        frame = frame.with_columns(description=pl.Series(meanings))
    sizes = np.bincount(grouping.labels, minlength=len(grouping.names))
    frame = with_shares(frame.with_columns(patients=sizes))
    frame = frame.with_columns(**stability_columns(stability))
    return Table(
        title, frame, count="patients", derived=("share",), groups=(grouping.header,), sizes=True
    )


def choice_table(scores: Sequence[Score], k: int, how: str) -> Table:
    frame = pl.DataFrame(
        {
            "k": [score.k for score in scores],
            "sizes": [", ".join(map(str, score.sizes)) for score in scores],
            **{
                name: pl.Series([getattr(score, name) for score in scores], dtype=pl.Float64)
                for name in ("silhouette", "separation", "stability")
            },
            "support": [score.support for score in scores],
            "used": [score.k == k for score in scores],
        }
    )
    return Table(
        "Scores for each number of clusters",
        frame,
        "Stability is that of the least stable cluster. A separation above 1.73 means a gap "
        f"between the closest two. Here k is {k}. {how}",
        derived=("sizes",),
    )


def by_group(
    title: str,
    grouping: Grouping,
    variables: Mapping[str, pl.Series],
    headers: tuple[str, str],
    note: str = "",
) -> Table:
    """Counts of each level, or quartiles of numbers, in each group."""
    block, level = headers
    parts = [
        _tabulate(values, grouping, level).select(pl.lit(name).alias(block), pl.all())
        for name, values in variables.items()
    ]
    frame = with_shares(pl.concat(parts, how="diagonal"), block, grouping.header)
    return Table(
        title,
        frame,
        note,
        count="patients",
        derived=("share",),
        summaries=tuple(name for name in _QUARTILES if name in frame.columns),
        groups=(grouping.header,),
        cross=(level, grouping.header),
        block=block,
        overlaps=True,
    )


def _tabulate(values: pl.Series, grouping: Grouping, level: str) -> pl.DataFrame:
    is_number = values.dtype.is_numeric()
    levels = [QUARTILE_ROW] if is_number else list(values.dtype.categories)  # type: ignore[attr-defined]
    codes = (
        values.is_null().cast(pl.UInt8)
        if is_number
        else values.to_physical().cast(pl.Int64).fill_null(len(levels))
    )
    counts = cross_table(codes.to_numpy(), grouping.labels, (len(levels) + 1, len(grouping.names)))
    used = np.flatnonzero(counts.any(axis=1))
    names = [[*levels, "(missing)"][at] for at in used]
    frame = tidy_counts(counts[used], (level, names), (grouping.header, grouping.names))
    if not is_number:
        return frame
    value = pl.col("value")
    quartiles = (
        pl.DataFrame(
            {grouping.header: pl.Series(grouping.names).gather(grouping.labels), "value": values}
        )
        .group_by(grouping.header)
        .agg(
            median=value.median(),
            q1=value.quantile(0.25, "linear"),
            q3=value.quantile(0.75, "linear"),
        )
        .with_columns(pl.lit(levels[0]).alias(level))
    )
    return frame.join(quartiles, [level, grouping.header], "left", maintain_order="left")


def _as_levels(values: pl.Series, fewest: int) -> pl.Series:
    """Text or codes as an Enum. Rare levels are pooled, since even their names may tell."""
    ordered = (
        values.drop_nulls()
        .value_counts(name="\0")
        .sort("\0", values.name, descending=[True, False])
    )
    common = ordered.filter(pl.col("\0") >= fewest).head(_MOST_LEVELS).to_series().sort()
    text, levels = (
        part.cast(pl.String).str.strip_suffix(".0" if values.dtype.is_float() else "")
        for part in (values, common)
    )
    text = text.set(~values.is_in(common.implode()).fill_null(True), "(other)")
    return text.cast(pl.Enum(list(dict.fromkeys([*levels, "(other)"]))))


def add_shared_tables(analysis: Analysis) -> None:
    request, cohort, selection = analysis.request, analysis.cohort, analysis.selection
    reasons = (
        selection.excluded.group_by("reason").agg(patients=pl.len().cast(pl.Int64)).sort("reason")
    )
    analysis.tables["exclusions"] = Table("Patients left out", reasons, count="patients")
    _add_reading(analysis)
    if request.describe:
        _add_characteristics(analysis)
    if request.truth:
        truth = cohort.column(request.truth).gather(selection.patients)
        known = truth.is_not_null()
        if not known.any():
            raise TrajectaError(f"Column {request.truth!r} is empty for all analysed patients.")
        codes = truth.drop_nulls().rank("dense").to_numpy() - 1
        scores = external_scores(cross_table(analysis.grouping.labels[known.to_numpy()], codes))
        analysis.quality["truth"] = scores
        levels = {request.truth: _as_levels(truth, request.min_cell or 1)}
        analysis.tables["truth"] = by_group(
            "Known labels",
            analysis.grouping,
            levels,
            ("variable", "level"),
            f"The adjusted Rand index against the known labels is {scores['ari']:.2f}.",
        )
    if request.event:
        add_survival(analysis)


def _add_characteristics(analysis: Analysis) -> None:
    request, cohort, grouping = analysis.request, analysis.cohort, analysis.grouping
    labels = np.full(len(cohort), len(grouping.names))
    labels[analysis.selection.patients] = grouping.labels
    variables = {}
    for name in request.describe:
        values = cohort.column(name)
        is_codes = values.dtype == pl.String or (
            values.n_unique() <= _MOST_CODES and (values % 1 == 0).all()
        )
        variables[name] = _as_levels(values, request.min_cell or 1) if is_codes else values
    everyone = Grouping(grouping.header, [*grouping.names, EXCLUDED], labels)
    changing = [name for name in request.describe if name in cohort.varying]
    note = f"The first value is used where one changes: {', '.join(changing)}." if changing else ""
    table = by_group("Characteristics", everyone, variables, ("variable", "level"), note)
    analysis.tables["characteristics"] = replace(table, overlaps=False)


def _add_reading(analysis: Analysis) -> None:
    account = analysis.cohort.account
    fates = [
        (name, fate, count)
        for name, marker in account.markers.items()
        for fate, count in [
            *((f"used: {status}", count) for status, count in marker.by_status.items()),
            *((f"left out: {why}", count) for why, count in marker.left_out.items()),
        ]
        if count
    ]
    fates += [("(none)", f"left out: {why}", count) for why, count in account.other_rows.items()]
    analysis.tables["reading"] = Table(
        "What became of each row",
        pl.DataFrame(fates, ["marker", "fate", "rows"], orient="row"),
        "A row counts once for each marker or visit that it holds.",
        count="rows",
        block="marker",
    )
    left_out = account.left_out
    if left_out.get("unreadable result") or left_out.get("unreadable time"):
        analysis.notes.append(
            "A few cells were not understood, and were left out. `trajecta inspect` lists them."
        )
    if left_out.get("no time") or left_out.get("no patient id"):
        analysis.notes.append("Some rows have no time or no patient id, and were left out.")
