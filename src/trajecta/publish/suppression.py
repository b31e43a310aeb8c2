"""Hide small counts, and enough others that none can be worked out.

A small group is hidden with enough others that its size stays open, and in every table. Within a
table, each small count is part of a hidden rectangle, and what a row or column hides never adds up
to a small count. Across tables, nothing is shown that would give one by subtraction. Tables that
count the same patients in several ways are also rounded.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from trajecta.publish.subtraction import also_hidden
from trajecta.results.strata import Strata
from trajecta.results.tables import (
    EXCLUDED,
    AtRisk,
    Counts,
    CountsOverTime,
    CrossCounts,
    Curves,
    RowCounts,
    Rules,
    Sizes,
    SurvivalCurves,
    Table,
)
from trajecta.results.tabulation import Characteristics
from trajecta.runtime.arrays import Bools, Ints
from trajecta.runtime.errors import TrajectaError, option

ROUNDING = 5
_MOST_CELLS = 12_000
_FEWEST_POSSIBLE_SIZES = 3


@dataclass(frozen=True)
class Hidden:
    """Groups whose size is hidden, and those of them that are too small to describe."""

    groups: frozenset[str] = frozenset()
    small: frozenset[str] = frozenset()
    total: bool = False
    """Whether even the number of analysed patients is hidden, and so every count."""

    def hides(self, group: str) -> bool:
        return self.total or group in self.groups


def hidden_rows(
    tables: Sequence[Table], least: int, analysed: int, excluded: int
) -> tuple[dict[Table, Bools], Hidden]:
    """The rows of each table whose counts must not show, with all tables judged together."""
    sizes = [table for table in tables if isinstance(table, Sizes)]
    hidden = _hidden_groups(sizes, least, analysed, excluded)
    rows = {table: _within_table(table, least, hidden) for table in tables}
    if not hidden.total:
        rows |= _against_subtraction(rows, least, analysed, excluded)
    for table in sizes:
        more = set(table.frame[table.groups[0]].filter(rows[table]))
        hidden = replace(hidden, groups=hidden.groups | more)
    return rows, hidden


def rounded_up(counts: Ints) -> Ints:
    return -(-counts // ROUNDING) * ROUNDING


def _is_small(counts: Ints, least: int) -> Bools:
    return (counts > 0) & (counts < least)


def _counts(table: Counts) -> Ints:
    return table.frame[table.count].to_numpy().astype(np.int64)


def _blocks(table: Counts) -> list[Ints]:
    """The places of each block's rows, laid out as its rows and columns."""
    frame = table.frame.with_row_index("place")
    blocks = []
    for block in frame.partition_by(table.block) if table.block else [frame]:
        width = block[table.cross[1]].n_unique() if isinstance(table, CrossCounts) else len(block)
        blocks.append(block["place"].to_numpy().reshape(-1, width))
    return blocks


def _hidden_groups(tables: Sequence[Sizes], least: int, analysed: int, excluded: int) -> Hidden:
    small = {EXCLUDED} if 0 < excluded < least else set()
    groups = set(small)
    total = analysed < least
    for table in tables:
        names = table.frame[table.groups[0]]
        counts = _counts(table)
        small |= set(names.filter(_is_small(counts, least)))
        for (places,) in _blocks(table):
            hidden, is_enough = hide_sizes(counts[places], least)
            groups |= set(names.gather(places[hidden]))
            total |= not is_enough
    return Hidden(frozenset(groups), frozenset(small), total)


def hide_sizes(sizes: Ints, least: int) -> tuple[Bools, bool]:
    """Which groups to hide, from the smallest up, and whether that is enough if the total shows."""
    hidden = _is_small(sizes, least)
    while hidden.any():
        visible = np.flatnonzero(~hidden & (sizes > 0))
        ceiling = sizes[visible].min(initial=sizes.sum())
        if sizes[hidden].sum() >= least and _stay_open(sizes[hidden], least, int(ceiling)):
            break
        if not len(visible):
            return hidden, False
        hidden[visible[sizes[visible].argmin()]] = True
    return hidden, True


def _stay_open(sizes: Ints, least: int, ceiling: int) -> bool:
    """Whether each small group could have several sizes, for all that a reader knows.

    That is their sum, their order, which of them are small, and that none passes `ceiling`.
    """
    is_small = np.sort(sizes) < least
    lows = np.where(is_small, 1, least)
    highs = np.where(is_small, least - 1, ceiling)
    tried = np.arange(1, least)
    for at in np.flatnonzero(is_small):
        fewest = lows[:at].sum() + np.maximum(lows[at:, None], tried).sum(axis=0)
        most = (at + 1) * tried + highs[at + 1 :].sum()
        possible = (fewest <= sizes.sum()) & (sizes.sum() <= most)
        if possible.sum() < min(_FEWEST_POSSIBLE_SIZES, least - 1):
            return False
    return True


def _names_any(table: Table, names: frozenset[str]) -> Bools:
    found = np.zeros(len(table.frame), bool)
    for column in table.groups:
        found |= table.frame[column].is_in(list(names)).fill_null(False).to_numpy()
    return found


def _within_table(table: Table, least: int, hidden: Hidden) -> Bools:
    rows = _names_any(table, hidden.groups) | hidden.total
    if isinstance(table, RowCounts) and hidden.groups:
        rows[:] = True
    if not isinstance(table, Counts) or isinstance(table, Sizes) or not len(rows):
        return rows
    has_column_totals = isinstance(table, CrossCounts) and not isinstance(table, CountsOverTime)
    for places in _blocks(table):
        counts = _counts(table)[places]
        shown = rounded_up(counts) if table.overlaps else counts
        rows[places] = protect(counts, shown, rows[places], least, crossed=has_column_totals)
    return rows


def _against_subtraction(
    rows: Mapping[Table, Bools], least: int, analysed: int, excluded: int
) -> dict[Table, Bools]:
    """The hidden rows of the tables that count patients, judged all together."""
    tables = [table for table in rows if isinstance(table, Counts) and table.members]
    # What matters most to a reader is shown first: sizes, then the exact tables, the user's first.
    tables.sort(
        key=lambda table: (
            not isinstance(table, Sizes),
            table.overlaps,
            not isinstance(table, Characteristics),
        )
    )
    if (count := sum(len(table.frame) for table in tables)) > _MOST_CELLS:
        raise TrajectaError(
            f"These tables have {count:,} counts, and {option('min_cell')} can guard "
            f"{_MOST_CELLS:,} together. Use fewer columns, or wider areas."
        )
    # The first two cells are the numbers analysed and excluded.
    totals = np.array([analysed, excluded])
    members = [np.repeat([0, 1], totals)]
    counts = [totals]
    hidden = [_is_small(totals, least)]
    secret = [_is_small(totals, least)]
    exact = [np.ones(2, bool)]
    for table in tables:
        start = sum(map(len, counts))
        for places, own in zip(_blocks(table), table.members, strict=True):
            cells = start + places.ravel()[own].astype(np.int32)
            members.append(np.pad(cells, (0, totals.sum() - len(own)), constant_values=-1))
        counts.append(_counts(table))
        hidden.append(rows[table])
        secret.append(rows[table] if isinstance(table, Sizes) else _is_small(counts[-1], least))
        exact.append(np.full(len(rows[table]), not table.overlaps))
    ends = np.cumsum([len(part) for part in counts])
    for table in tables:
        for own, remainders in table.small_remainders(least) if isinstance(table, Strata) else ():
            cells = np.where(own < 0, -1, sum(map(len, counts)) + own).astype(np.int32)
            members.append(np.pad(cells, (0, totals.sum() - len(own)), constant_values=-1))
            counts.append(remainders)
            hidden.append(np.ones(len(remainders), bool))
            secret.append(hidden[-1])
            exact.append(hidden[-1])
    found = also_hidden(
        members,
        np.concatenate(counts),
        hidden=np.concatenate(hidden),
        secret=np.concatenate(secret),
        exact=np.concatenate(exact),
        least=least,
    )
    _, *parts, _ = np.split(found, ends)
    return dict(zip(tables, parts, strict=True))


def blanked(table: Table, rows: Bools, least: int, hidden: Hidden) -> Table:
    """The table without the counts of these rows, and without what describes too few patients."""
    frame = table.frame
    note = table.note
    too_few = _names_any(table, hidden.small)
    if table.described is not None:
        too_few |= table.described < least
    blank = dict.fromkeys(table.derived, rows)
    if isinstance(table, Counts) and len(frame):
        counts = _counts(table)
        blank[table.count] = rows
        too_few |= _is_small(counts, least)
        for places in _blocks(table) if isinstance(table, CrossCounts) else ():
            # Quartiles say that their count is not small, and a small total then gives the rest.
            is_tight = rows[places] & (counts[places].sum(axis=0) < 2 * least)
            too_few[places] |= is_tight & ~_names_any(table, hidden.groups)[places]
        if table.overlaps:
            frame = frame.with_columns(pl.Series(table.count, rounded_up(counts)))
            note = f"{note} Counts are rounded up to a multiple of {ROUNDING}.".strip()
    for name in table.summaries:
        blank[name] = too_few | blank.get(name, False)
    frame = frame.with_columns(
        pl.when(pl.Series(~where)).then(pl.col(name)).alias(name)
        for name, where in blank.items()
        if name in frame.columns
    )
    # How many rows these have is itself a count, or one patient's length of follow-up.
    if isinstance(table, CountsOverTime):
        frame = frame.filter((pl.col(table.count) > 0).any().over(table.cross[0]))
    elif isinstance(table, Rules | Curves):
        frame = frame.filter(~too_few)
    elif isinstance(table, AtRisk):
        last_shown = pl.col("time").filter(pl.col("patients").is_not_null()).max()
        is_kept = frame.select((pl.col("time") <= last_shown).fill_null(False)).to_series()
        return replace(table, frame=frame).rows(is_kept.to_numpy())
    elif isinstance(table, SurvivalCurves):
        frame = frame.filter(~rows)
    return replace(table, frame=frame, note=note)


def protect(counts: Ints, shown: Ints, hidden: Bools, least: int, crossed: bool) -> Bools:
    """Which cells to hide, if row totals (and with `crossed`, column totals) are known."""
    small = _is_small(counts, least)
    hidden = hidden | small
    for row, column in np.argwhere(small) if crossed else ():
        if not _hide_rectangle(counts, hidden, row, column):
            return np.ones_like(hidden)
    views = [(counts, shown, hidden)]
    if crossed:
        views.append((counts.T, shown.T, hidden.T))
    is_growing = True
    while is_growing:  # A cell that is hidden for its row may give itself away by its column.
        grown = [_widen(*view, line, least) for view in views for line in range(len(view[0]))]
        is_growing = any(grown)
    return hidden


def _hide_rectangle(counts: Ints, hidden: Bools, row: int, column: int) -> bool:
    """Hide the cheapest rectangle whose corners could trade a patient and keep all totals."""
    cost = np.where(hidden, 0, counts.sum() + counts)
    total = cost + cost[row] + cost[:, [column]]
    can_rise = (counts[row] > 1) & (counts[:, [column]] > 1)
    usable = can_rise | ((counts > 1) & (counts[row, column] > 1))
    usable[row] = usable[:, column] = False
    if not usable.any():
        return False
    other_row, other_column = np.argwhere(usable)[total[usable].argmin()]
    hidden[np.ix_([row, other_row], [column, other_column])] = True
    return True


def _widen(counts: Ints, shown: Ints, hidden: Bools, line: int, least: int) -> bool:
    """Hide one more cell of a line if its total gives away what it hides."""
    inside = hidden[line]
    visible = np.flatnonzero(~inside)
    remainder = counts[line].sum() - shown[line, visible].sum()
    if not counts[line, inside].any() or not len(visible):
        return False
    if inside.sum() > 1 and remainder >= max(least, inside.sum() + 1):
        return False
    # Best is a positive count, in a crossing line that already hides some, and then a small one.
    keys = (counts[line, visible], ~hidden[:, visible].any(axis=0), counts[line, visible] == 0)
    hidden[line, visible[np.lexsort(keys)[0]]] = True
    return True
