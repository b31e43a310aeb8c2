"""Put all of one table's times on one axis."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from trajecta.cohort.days import DAYS_PER, TimeAxis
from trajecta.reading import limits, names
from trajecta.reading.numbers import AmbiguousCellError
from trajecta.reading.options import ReadOptions
from trajecta.reading.plan import Feed, Plan
from trajecta.reading.table import Table, as_text, distinct
from trajecta.reading.times import Times, parse_times
from trajecta.reading.visits import Visit

_MILLISECONDS_PER_DAY = 86_400_000
_HEADER_AXES = {"dates": "dates", "order": "the order of visits only"}


class Clock:
    """Times are null where a cell is blank, and NaN where it is unreadable."""

    def __init__(self, table: Table, plan: Plan, options: ReadOptions, rows: pl.DataFrame) -> None:
        self._table, self._options, self._rows = table, options, rows
        self.axes: set[TimeAxis] = set()
        self.description = "none"
        visits = [feed.time for feed in plan.feeds if isinstance(feed.time, Visit)]
        units = [visit.unit for visit in visits]
        units += [names.time_unit(table.name(column)) for column in plan.time_columns]
        self._unit = options.time_unit or plan.time_unit or next(filter(None, units), None)
        self._visits = {visit: self._place(visit) for visit in visits}
        self._columns: dict[int, pl.Series] = {}
        if plan.time_columns:
            days, times = self._parse(plan.time_columns, self._unit)
            self.description = times.unit
            if days.count():
                self.axes.add(times.axis)
            for at, column in enumerate(plan.time_columns):
                self._columns[column] = days.slice(at * len(rows), len(rows))

    def of_feed(self, feed: Feed) -> pl.Expr:
        if isinstance(feed.time, Visit):
            return pl.lit(self._visits[feed.time], pl.Float64)
        return pl.coalesce(self._columns[column] for column in feed.time)

    def of_rows(self) -> pl.Expr:
        """Each row's earliest time, if rows have times."""
        if not self._columns:
            return pl.lit(None, pl.Float64)
        return pl.min_horizontal(self._columns.values()).fill_nan(None)

    def of_column(self, column: int, stated_unit: str | None) -> tuple[pl.Series, bool]:
        """A per-patient time, such as that of death, and whether its unit is still unknown."""
        unit = stated_unit or names.duration_unit(self._table.name(column))
        days, times = self._parse([column], unit)
        if stated_unit and times.axis == "dates":
            raise self._table.error("these are dates, which have no unit. Leave it out.", column)
        is_unitless = times.axis == "numbers"
        if days.count() and not is_unitless:
            self.axes.add(times.axis)
        return days.fill_nan(None), is_unitless and days.count() > 0

    def _place(self, visit: Visit) -> float:
        time, axis = visit.place()
        unit = visit.unit or self._unit
        self.description = _HEADER_AXES.get(axis) or unit or "numbers of unknown unit"
        if axis == "numbers" and unit:
            time, axis = time * DAYS_PER[unit], "days"
        self.axes.add(axis)
        return time

    def _parse(self, columns: Sequence[int], unit: str | None) -> tuple[pl.Series, Times]:
        """Read columns as one, so that all of them settle the order of day and month."""
        table, rows = self._table, self._rows
        parts = [rows[str(column)] for column in columns]
        if len({part.dtype for part in parts}) > 1:
            parts = [as_text(part) for part in parts]
        stacked = pl.concat(parts)
        cells, index = distinct(stacked.to_frame())

        def error(at: int, message: str) -> Exception:
            column, row = divmod(at, len(rows))
            return table.error(message, columns[column], rows["row"][row])

        try:
            header = table.name(columns[0])
            times = parse_times(cells.to_series(), header, self._options, table.decimal, unit)
        except AmbiguousCellError as problem:
            raise error(int((index == problem.index).argmax()), str(problem)) from None
        values = times.values
        if times.axis == "dates":  # One instant must be one number, however it was stored.
            values = np.round(values * _MILLISECONDS_PER_DAY) / _MILLISECONDS_PER_DAY
        days = pl.Series(values).set(pl.Series(times.blank), None).gather(index)
        unreadable = days.is_nan().arg_true()
        if len(unreadable) > limits.MOST_UNREADABLE_SHARE * days.count():
            raise error(
                unreadable[0],
                f"{str(stacked[unreadable[0]])[:40]!r} is not a time like the others. That holds "
                f"for {len(unreadable):,} of {days.count():,}, which is over 1%. Use numbers, or "
                "whole dates such as 2017-05-15.",
            )
        return days, times
