"""Count levels, or take quartiles, in each group."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from trajecta.analysis.outcome import Grouping
from trajecta.analysis.tables import QUARTILE_ROW, Table, tidy_counts, with_shares
from trajecta.runtime.arrays import Ints, cross_table

QUARTILES = ("median", "q1", "q3")


def by_group(
    title: str,
    grouping: Grouping,
    variables: Mapping[str, pl.Series],
    headers: tuple[str, str],
    note: str = "",
) -> Table:
    """Counts of each level, or quartiles of numbers, in each group."""
    block, level = headers
    parts, members = [], []
    for name, values in variables.items():
        part, rows = _tabulate(values, grouping, level)
        parts.append(part.select(pl.lit(name).alias(block), pl.all()))
        members.append(rows)
    frame = with_shares(pl.concat(parts, how="diagonal"), block, grouping.header)
    return Table(
        title,
        frame,
        note,
        count="patients",
        derived=("share",),
        summaries=tuple(name for name in QUARTILES if name in frame.columns),
        groups=(grouping.header,),
        cross=(level, grouping.header),
        block=block,
        overlaps=True,
        members=tuple(members),
    )


def _tabulate(values: pl.Series, grouping: Grouping, level: str) -> tuple[pl.DataFrame, Ints]:
    """One variable's rows, and the row that counts each patient."""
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
    places = np.cumsum(counts.any(axis=1)) - 1
    rows = places[codes.to_numpy()] * len(grouping.names) + grouping.labels
    if not is_number:
        return frame, rows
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
    return frame.join(quartiles, [level, grouping.header], "left", maintain_order="left"), rows
