"""Tidy tables. A table's type says what its rows could tell of a few patients."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trajecta.runtime.arrays import Bools, Floats, Ints

QUARTILES = ("median", "q1", "q3")
EXCLUDED = "Excluded"
POOLED = "(other)"


@dataclass(frozen=True, eq=False, kw_only=True)
class Table:
    name: str | None
    """Of its file. Without one, it is shown but not saved."""
    title: str
    frame: pl.DataFrame
    note: str = ""
    on_page: Sequence[str] = ()
    """The columns that a page shows, if not all."""
    in_summary: bool = False
    public: Sequence[str] = ()
    """The columns that a public report may show. With none, it lacks the table."""
    groups: Sequence[str] = ()
    """Columns that name groups of patients."""
    summaries: Sequence[str] = ()
    """Columns that describe a row's patients, and so say too much of a few."""
    described: Ints | None = None
    """How many patients each row describes, where that may be fewer than its group has."""
    derived: Sequence[str] = ()
    """Columns from which a row's number of patients could be worked out."""
    words: Mapping[str, str] = field(default_factory=dict)
    """What people read in place of these headers and cells. Files keep them as they are."""
    is_of_a_model: bool = False
    """If so, its numbers follow from a fitted model, and keep the digits that a curve needs."""

    def rows(self, is_kept: Bools) -> Self:
        """Some of the rows, in the frame and in each array that runs beside it."""
        beside: dict[str, Any] = {
            name: own[is_kept] for name, own in vars(self).items() if isinstance(own, np.ndarray)
        }
        return replace(self, frame=self.frame.filter(is_kept), **beside)


@dataclass(frozen=True, eq=False, kw_only=True)
class Measures(Table):
    """Scores and summaries, with no counts."""

    rests_on: Mapping[str, Counts] = field(default_factory=dict)
    """Columns that would give away any count that another table hides."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Counts(Table):
    """Counts that add up to a total which is known."""

    count: str = "patients"
    block: str | None = None
    """The column that parts several such tables, stacked in one."""
    overlaps: bool = False
    """Whether it counts the same patients as other tables, so that differences would tell."""
    members: Sequence[Ints] = ()
    """For each block, the row in it that counts each analysed patient, and then each other one."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Sizes(Counts):
    """The groups' sizes, which other tables add up to."""

    known_least: Collection[int] = ()
    """Sizes that a reader may tell a group to reach, from the rest of the report."""


class RowCounts(Counts):
    """Rows of a file. Where all have the same visits, these are multiples of patients."""


class Rules(Counts):
    """A row per rule, so that more patients give more rows."""


@dataclass(frozen=True, eq=False, kw_only=True)
class CrossCounts(Counts):
    """A row per cell of a cross-table, whose rows and columns both have known totals."""

    cross: tuple[str, str]
    """The columns that name its rows and its columns."""


class CountsOverTime(CrossCounts):
    """Its rows are moments, so its columns have no totals."""


@dataclass(frozen=True, eq=False, kw_only=True)
class DerivedTable(Table):
    """It is made from counts as they are published, and so tells nothing more."""

    source: Counts
    make: Callable[[pl.DataFrame], pl.DataFrame]
    cross: tuple[str, str] | None = None
    most_shown: tuple[int, Sequence[str]] | None = None
    """How many values of its first column a page shows: those with the most in these columns."""

    @classmethod
    def of(
        cls, source: Counts, make: Callable[[pl.DataFrame], pl.DataFrame], **fields: Any
    ) -> Self:
        frame = make(source.frame)
        return cls(frame=frame, source=source, make=make, public=frame.columns, **fields)


class Curves(Table):
    """A row per group and day. Where few are followed, a curve is little but their results."""


@dataclass(frozen=True, eq=False, kw_only=True)
class MeanCurves(Curves):
    """A mean gives away the few who lift it off the lowest value, and its step any who leave."""

    lowest: Floats
    above_lowest: Ints
    blurred: Floats
    """The estimate and the interval again, each to the nearest standard error or so."""
    is_main_time: Bools
    """Whether a row is of one of the few times that an outline of the curve needs."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Telling(Table):
    """Some of its rows would give away, or narrow, the counts that another table hides."""

    counts: CrossCounts | None = None
    blocks: NDArray[np.str_] | None = None
    """For each row, any block of `counts` that it tells of; or its column, if it has no blocks."""
    wholes: Ints | None = None
    """For each row, a known count that its patients are part of. The rest may be a hidden one."""


class AtRisk(Telling):
    """How many of each group are left at each time. Their differences are counts too."""

    @classmethod
    def of(cls, name: str, frame: pl.DataFrame) -> Self:
        return cls(
            name=name,
            title=name.replace("_", " ").capitalize(),
            frame=frame,
            public=frame.columns,
            groups=frame.columns[:1],
            summaries=("patients",),
            derived=("patients",),
            described=frame["patients"].to_numpy(),
        )


@dataclass(frozen=True)
class SurvivalCurve:
    """One group's patients at risk, and every step of their curve."""

    group_size: int
    days: Floats
    happened: Bools
    steps: pl.DataFrame


@dataclass(frozen=True, eq=False, kw_only=True)
class SurvivalCurves(Table):
    """A row per step, and a step may be one patient's event."""

    curves: Mapping[str, SurvivalCurve]


@dataclass(frozen=True, eq=False, kw_only=True)
class Ratios(Telling):
    """Odds or hazard ratios, with a row per term and model."""

    named: Ints
    """How many patients have the rarer of the two levels that each row names."""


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
