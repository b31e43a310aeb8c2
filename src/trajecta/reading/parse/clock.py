"""Put all of one table's times on one axis."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import polars as pl

from trajecta.cohort.days import DAYS_PER, TimeAxis
from trajecta.cohort.plan import DateOrder, Source, TimeUnit
from trajecta.reading.parse.context import Reading
from trajecta.reading.parse.numbers import AmbiguousCellError
from trajecta.reading.parse.placeholders import outlying_codes
from trajecta.reading.parse.times import TimeRules, Times, parse_times
from trajecta.reading.sources.table import ROW, Indices, as_text, distinct
from trajecta.reading.words import names
from trajecta.reading.words.visits import Visit, parse_visit
from trajecta.runtime.arrays import Bools, Floats

FAR_OFF = np.inf
_HEADER_AXES = {"dates": "dates", "order": "the order of visits only"}
_FAR_DAYS = 8 * DAYS_PER["years"]
_MOST_FAR_OFF_SHARE = 0.03
_FEWEST_TO_JUDGE = 10


class Clock:
    """Times are null where a cell is blank, NaN where it is unreadable, or else FAR_OFF or days."""

    def __init__(self, reading: Reading, rows: pl.DataFrame) -> None:
        self._reading, self._rows = reading, rows
        self.axes: set[TimeAxis] = set()
        self.description = "none"
        self.order: DateOrder | None = None
        plan = reading.plan
        visits = {label: self._visit(label) for source in plan.results if (label := source.visit)}
        units = [visit.unit for visit in visits.values()]
        units += map(names.duration_unit, plan.time_columns)
        shared_unit = plan.time_unit or next(filter(None, units), None)
        self._visits = {label: self._place(visit, shared_unit) for label, visit in visits.items()}

        if len({visit.unit for visit in visits.values()} - {None}) > 1:
            self.description = "visits' labels"

        by_unit: dict[TimeUnit | None, list[str]] = defaultdict(list)
        for header in plan.time_columns:
            by_unit[plan.time_unit or names.duration_unit(header) or shared_unit].append(header)
        self._columns: dict[str, pl.Series] = {}
        for unit, headers in by_unit.items():
            days, times = self._parse(headers, unit, are_visits=True)
            for at, header in enumerate(headers):
                self._columns[header] = days.slice(at * len(rows), len(rows))
            if days.count():
                self.axes.add(times.axis)
                self.description, self.order = times.description, times.order

    def of_source(self, source: Source) -> pl.Expr:
        if source.visit:
            return pl.lit(self._visits[source.visit], pl.Float64)
        return pl.coalesce(self._columns[header] for header in source.time)

    def of_rows(self) -> pl.Expr:
        """Each row's earliest time, if rows have times."""
        if not self._columns:
            return pl.lit(None, pl.Float64)
        return pl.min_horizontal(self._columns.values()).fill_nan(None)

    def of_column(self, header: str, stated_unit: TimeUnit | None) -> tuple[pl.Series, TimeAxis]:
        """A per-patient time, such as that of death."""
        days, times = self._parse([header], stated_unit or names.duration_unit(header), False)
        table = self._reading.table
        if stated_unit and times.axis == "dates":
            raise table.error("these are dates, which have no unit. Leave it out.", header)
        unreadable = days.is_nan().arg_true()
        if len(unreadable) > 0.01 * days.count():
            raise table.error(
                f"{len(unreadable):,} of {days.count():,} cells are not times like the others. "
                "Use numbers, or whole dates such as 2017-05-15.",
                header,
                self._rows[ROW][unreadable[0]],
            )
        return days.fill_nan(None), times.axis

    def _visit(self, label: str) -> Visit:
        if visit := parse_visit(label):
            return visit
        raise self._reading.table.error(
            f'the plan\'s visit {label!r} is no time. Write one such as "6 months" or "0".'
        )

    def _place(self, visit: Visit, shared_unit: TimeUnit | None) -> float:
        time, axis = visit.place()
        unit = visit.unit or shared_unit
        self.description = _HEADER_AXES.get(axis) or unit or "numbers of unknown unit"
        if axis == "numbers" and unit:
            time, axis = time * DAYS_PER[unit], "days"
        self.axes.add(axis)
        return time

    def _parse(
        self, headers: Sequence[str], unit: TimeUnit | None, are_visits: bool
    ) -> tuple[pl.Series, Times]:
        """Read columns as one, so that all of them settle the order of day and month."""
        reading, rows = self._reading, self._rows
        table = reading.table
        parts = [rows[table.keys[header]] for header in headers]
        if len({part.dtype for part in parts}) > 1:
            parts = [as_text(part) for part in parts]
        cells, index = distinct(pl.concat(parts).to_frame())
        rules = TimeRules(
            header=headers[0],
            unit=unit,
            stated_order=reading.options.date_order,
            remembered_order=reading.plan.date_order or self.order,
            marks=reading.marks,
            serial_1970=table.serial_1970,
            is_from_workbook=table.format == "workbook",
            visits=dict.fromkeys(reading.options.plan.ignore, "") | reading.plan.visits,
        )
        try:
            times = parse_times(cells.to_series(), rules)
        except AmbiguousCellError as problem:
            column, row = divmod(int((index == problem.index).argmax()), len(rows))
            place = table.place(headers[column], rows[ROW][row])
            reading.questions.ask(place, str(problem), **problem.answer)
            # The rest can still be looked at, as if every time were blank.
            times = Times(np.zeros(len(cells)), np.ones(len(cells), bool), "dates", "none")
        values, blank = times.values, times.blank
        if times.axis != "dates":
            blank = blank | outlying_codes(values / DAYS_PER[unit or "days"])
        elif are_visits:
            values = np.where(self._far_off(values, index), FAR_OFF, values)
        return pl.Series(values).set(pl.Series(blank), None).gather(index), times

    def _far_off(self, days: Floats, index: Indices) -> Bools:
        """The few dates that lie years beyond all others, though their patients' others do not."""
        ordered = np.sort(days[~np.isnan(days)])
        gaps = np.flatnonzero(np.diff(ordered) > _FAR_DAYS)
        if not len(gaps) or len(index) < _FEWEST_TO_JUDGE:
            return np.zeros(len(days), bool)
        era = np.where(np.isnan(days), -1, np.searchsorted(ordered[gaps], days))
        rows = np.bincount(era[index] + 1, minlength=len(gaps) + 2)[1:]
        is_minor = np.append(rows <= max(1, _MOST_FAR_OFF_SHARE * rows.sum()), False)
        patients = np.resize(self._rows["patient"].to_numpy(), len(index))
        has_usual = np.bincount(patients, ~is_minor[era[index]] & (era[index] >= 0)) > 0
        return is_minor[era] & (np.bincount(index, has_usual[patients], len(days)) > 0)
