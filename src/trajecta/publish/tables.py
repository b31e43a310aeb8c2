"""Publish all of an analysis's tables together. One of a type that has no rule is refused."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from trajecta.publish.analysis import Analysis
from trajecta.publish.coarsening import COARSENED, with_safe_margins
from trajecta.publish.drawings import ShownTable
from trajecta.publish.suppression import Hidden, blanked, hidden_rows
from trajecta.results.numbers import as_printed
from trajecta.results.table_one import TableOne
from trajecta.results.tables import (
    POOLED,
    Counts,
    DerivedTable,
    Measures,
    Ratios,
    Sizes,
    Table,
    Telling,
)


@dataclass(frozen=True)
class Disclosure:
    """What may be shown of one analysis."""

    least: int | None
    """The smallest count that a public report shows, or None for a private one."""
    hidden: Hidden
    tables: dict[Table, ShownTable]
    is_too_few: bool = False
    """Whether all the analysed patients together are too few to describe."""

    @classmethod
    def of(cls, analysis: Analysis, min_cell: int | None) -> Disclosure:
        tables = analysis.tables()
        analysed = len(analysis.assignments)
        for table in tables:
            if type(table) not in COARSENED:
                raise TypeError(f"No rule says how a {type(table).__name__} is published.")
        if not min_cell:
            return cls(None, Hidden(), {table: _shown(table, analysis) for table in tables})

        least = _least(tables, min_cell)
        coarse = {table: COARSENED[type(table)](table, least) for table in tables}
        rows, hidden = hidden_rows(list(coarse.values()), least, analysed, len(analysis.excluded))
        safe = {table: blanked(own, rows[own], least, hidden) for table, own in coarse.items()}
        disclosure = cls(least, hidden, {}, is_too_few=analysed < least)
        # An index of agreement depends on what its table of counts shows, so counts go first.
        for table in sorted(tables, key=lambda table: not isinstance(table, Counts)):
            if table.public:
                public = disclosure._listed_columns(disclosure._without_told(safe[table]))
                disclosure.tables[table] = replace(_shown(public, analysis), is_public=True)
        return disclosure

    def shows_all(self, table: Counts) -> bool:
        """An index of agreement, even rounded, would give a cell that its table hides or pools."""
        if table not in self.tables:
            return False
        frame = self.tables[table].frame
        is_pooled = "level" in frame.columns and POOLED in frame["level"]
        return not frame[table.count].has_nulls() and not is_pooled

    def _without_told(self, table: Table) -> Table:
        """Without the figures that would give away what is now hidden."""
        if isinstance(table, DerivedTable):
            source = self.tables[table.source]
            rounded = source.note if table.source.overlaps else ""
            return replace(table, frame=table.make(source.frame), note=f"{table.note} {rounded}")
        if isinstance(table, TableOne):
            return with_safe_margins(table, self.hidden)
        if not isinstance(table, Telling) or not table.counts:
            return table
        counts = self.tables[table.counts].frame
        block = table.counts.block or table.counts.cross[1]
        partly_hidden = counts.filter(pl.col("patients").is_null())[block]
        is_shown = pl.Series(~np.isin(np.asarray(table.blocks), partly_hidden.to_list()))
        figures = pl.selectors.by_name(*table.summaries, require_all=False)
        return replace(table, frame=table.frame.with_columns(pl.when(is_shown).then(figures)))

    def _listed_columns(self, table: Table) -> Table:
        """All others are blanked, and numbers keep only their printed digits."""
        rests_on = table.rests_on if isinstance(table, Measures) else {}
        columns = []
        for column in table.frame:
            is_told = column.name in rests_on and not self.shows_all(rests_on[column.name])
            is_float = column.dtype.is_float()
            if column.name not in table.public or is_told or (is_float and self.is_too_few):
                column = column.clear(len(column))
            elif is_float and table.is_of_a_model:
                column = column.round_sig_figs(5)
            elif is_float:
                printed = [as_printed(column.name, value) for value in column]
                column = pl.Series(column.name, printed, pl.Float64)
            columns.append(column)
        return replace(table, frame=pl.DataFrame(columns))


def _least(tables: Sequence[Table], min_cell: int) -> int:
    """A group that is hidden as under 11, yet is known to have 10, has 10. So 11 is hidden too."""
    for table in tables:
        is_pinned = isinstance(table, Sizes) and min_cell - 1 in table.known_least
        if is_pinned and (table.frame["patients"] <= min_cell).any():
            return min_cell + 1
    return min_cell


def _shown(table: Table, analysis: Analysis) -> ShownTable:
    has_counts = isinstance(table, Counts) and (
        table.count in table.public or table.frame[table.count].count() > 0
    )
    has_counts |= isinstance(table, DerivedTable)
    groups = analysis.groups
    titles = {name: groups.title(name) for name in groups.names}
    return ShownTable(
        title=table.title,
        frame=table.frame,
        note=table.note,
        on_page=table.on_page or table.frame.columns,
        count=getattr(table, "count", "patients") if has_counts else None,
        cross=getattr(table, "cross", None),
        block=getattr(table, "block", None),
        ratio=str(table.name).removesuffix("s") if isinstance(table, Ratios) else None,
        most_shown=getattr(table, "most_shown", None),
        words=table.words,
        names={"marker": analysis.marker_labels, **dict.fromkeys(table.groups, titles)},
    )
