"""A named table, marked so that small counts can be hidden wherever it is shown."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from trajecta.runtime.arrays import Ints

QUARTILE_ROW = "median (quartiles)"


@dataclass(frozen=True)
class Table:
    """A tidy table. The marks below matter only under --min-cell."""

    title: str
    frame: pl.DataFrame
    note: str = ""
    count: str | None = None
    """The column of counts. They add up to a total that is known."""
    derived: tuple[str, ...] = ()
    """Columns from which a row's count could be worked out."""
    summaries: tuple[str, ...] = ()
    """Columns that describe a row's patients, and so say too much of a few."""
    groups: tuple[str, ...] = ()
    """Columns that name groups of patients."""
    cross: tuple[str, str] | None = None
    """For a cross-table, the columns that name its rows and its columns."""
    over_time: bool = False
    """Whether its rows are moments, so that its columns have no totals."""
    block: str | None = None
    """The column that parts several such tables stacked in one."""
    rows_vary: bool = False
    """Whether it has more rows for more patients, so that hidden ones must go altogether."""
    sizes: bool = False
    """Whether it gives the groups' sizes, which other tables add up to."""
    overlaps: bool = False
    """Whether it counts the same patients as other tables, so that differences would tell."""
    members: tuple[Ints, ...] = ()
    """For each block, the row in it that counts each analysed patient, and then each other one."""


def tidy_counts(
    counts: Ints,
    rows: tuple[str, Sequence[object]],
    columns: tuple[str, Sequence[str]],
    count: str = "patients",
) -> pl.DataFrame:
    """A matrix of counts as a row per cell. `rows` and `columns` are a header and its labels."""
    return pl.DataFrame(
        {
            rows[0]: [label for label in rows[1] for _ in columns[1]],
            columns[0]: list(columns[1]) * len(rows[1]),
            count: np.ravel(counts),
        }
    )


def with_shares(
    frame: pl.DataFrame, *within: str, count: str = "patients", name: str = "share"
) -> pl.DataFrame:
    total = pl.col(count).sum().over(within) if within else pl.col(count).sum()
    return frame.with_columns((pl.col(count) / total).fill_nan(None).alias(name))
