"""Follow a plan through one table, and gather all that it contributes."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from trajecta.cohort.account import FileAccount
from trajecta.cohort.days import TimeAxis
from trajecta.cohort.headers import undated
from trajecta.cohort.plan import MarkerPlan, Source, TablePlan
from trajecta.reading.parse import people
from trajecta.reading.parse.clock import Clock
from trajecta.reading.parse.context import Reading
from trajecta.reading.parse.labels import Tests, is_among
from trajecta.reading.parse.marker_rows import MarkerRows, marker_rows
from trajecta.reading.parse.rows import load_rows
from trajecta.reading.sources.table import Table, trimmed
from trajecta.runtime.arrays import Floats, Ints
from trajecta.runtime.tiles import map_tiles

_FORMS = {"log10": "log10-", "ln": "ln-", "sqrt": "sqrt-"}
_MOST_LISTED = 1_000


@dataclass
class Extract:
    table: Table
    plan: TablePlan
    """With all that the cells have settled."""
    accounts: list[FileAccount]
    ids: pl.Series
    shared_ids: int
    other_rows: Counter[str]
    axes: set[TimeAxis]
    markers: dict[str, MarkerRows]
    columns: dict[str, pl.DataFrame]
    """For each per-patient column: patient, value, and the times at which it stands."""
    column_axes: dict[str, TimeAxis]
    """For those of them that are times."""
    first_rows: Floats
    """The time of each id's earliest row, whatever became of it; or NaN."""
    unwanted: Ints
    """Places among `ids`, once for each row that the plan leaves out as not to be counted."""


def extract(reading: Reading) -> Extract:
    table, plan, options = reading.table, reading.plan, reading.options
    wanted = {name: header for name in options.patient_columns if (header := table.find(name))}
    rows, ids, count, other_rows = load_rows(
        table, plan, [*wanted.values(), *people.traits(reading)]
    )
    if ids.is_empty():
        raise table.error("there are no rows under the header. Check that the export finished.")
    clock = Clock(reading, rows)
    tests = None
    if plan.test_columns:
        tests = Tests.of(rows.select(map(reading.cells, plan.test_columns)))
        taken = [test for source in plan.results for test in source.tests]
        other_rows["another test"] += len(rows) - int(np.count_nonzero(tests.rows_of(taken)))
    elif not plan.results:
        other_rows["per-patient data"] += len(rows)
    found = list(dict.fromkeys(source.marker for source in plan.results))
    tiles = [(reading, rows, tests, clock, name) for name in found]
    markers = dict(zip(found, map_tiles(marker_rows, tiles, "Reading results"), strict=True))
    other_rows["another test"] += sum(marker.other_tests for marker in markers.values())

    columns, column_axes = {}, {}
    for name, header in wanted.items():
        if name in options.time_columns:
            values, axis = clock.of_column(header, options.unit_of(name))
            if values.count():
                column_axes[name] = axis
        else:
            values = _describing(reading, rows, header)
        timed = rows.select("patient", time=clock.of_rows(), value=values).drop_nulls("value")
        columns[name] = _changes(timed)
    first_rows = np.full(len(ids), np.nan)
    times = rows.select("patient", time=clock.of_rows())
    np.fmin.at(first_rows, times["patient"].to_numpy(), times["time"].to_numpy())
    sources = {at: source for marker in markers.values() for at, source in marker.sources.items()}
    settled = plan.changed(
        results=[sources[at] for at in sorted(sources)], date_order=clock.order or plan.date_order
    )
    return Extract(
        table=table,
        plan=settled,
        accounts=_accounts(reading, clock, markers, count),
        ids=ids,
        shared_ids=people.count_shared_ids(reading, rows),
        other_rows=other_rows,
        axes=clock.axes,
        markers=markers,
        columns=columns,
        column_axes=column_axes,
        first_rows=first_rows,
        unwanted=_unwanted(reading, rows),
    )


def _unwanted(reading: Reading, rows: pl.DataFrame) -> Ints:
    is_out = np.zeros(len(rows), bool)
    for rule in reading.plan.leave_out:
        if rule.is_about_patients:
            is_out |= is_among(rows[reading.table.keys[rule.column]], rule.values)
    return rows["patient"].to_numpy()[is_out]


def _describing(reading: Reading, rows: pl.DataFrame, header: str) -> pl.Series:
    values = trimmed(rows[reading.table.keys[header]])
    is_dated = values.drop_nulls().head(100).str.contains(r"^\d{4}-\d\d-\d\d").any()
    if reading.plan.id == [header] or is_dated:
        raise reading.table.error(
            "ids and dates must stay out of a report. Choose another column.", header
        )
    return values


def _accounts(
    reading: Reading, clock: Clock, markers: dict[str, MarkerRows], rows: int
) -> list[FileAccount]:
    table, plan = reading.table, reading.plan
    where = {
        name: _where(list(marker.sources.values()), reading.markers[name])
        for name, marker in markers.items()
    }
    id_column = " and ".join(map(undated, plan.id))
    time_columns = [undated(header) for header in plan.time_columns]
    accounts = [
        FileAccount(
            name=file.name,
            sha256=file.checksum() if file.checksum else None,
            layout=plan.layout,
            rows=rows if file.rows is None else file.rows,
            id_column=id_column,
            time_columns=time_columns,
            time_unit=clock.description,
            markers=where,
        )
        for file in table.files
    ]
    listed = [
        cell for marker in markers.values() for cell in marker.listed.head(_MOST_LISTED).rows()
    ]
    for number, column, text, _ in dict.fromkeys(listed):
        at, row = table.locate(number)
        accounts[at].unreadable.append({"column": column, "row": row, "text": text})
    return accounts


def _where(sources: list[Source], marker: MarkerPlan) -> str:
    """Where a marker's results were, and how they were read."""
    parts = []
    for stored_as in dict.fromkeys(source.stored_as for source in sources):
        own = [source for source in sources if source.stored_as == stored_as]
        headers = list(dict.fromkeys(undated(source.column) for source in own))
        place = " and ".join(headers) if len(headers) < 3 else f"{headers[0]} to {headers[-1]}"
        if tests := list(dict.fromkeys(test for source in own for test in source.tests)):
            place += f" where the test is {' or '.join(tests)}"
        qualifiers = dict.fromkeys(
            undated(header) for source in own[:1] for header in source.qualifiers
        )
        beside = f" (with {', '.join(qualifiers)})" if qualifiers else ""
        # A marker of no stated kind gets one later, from all the files' values.
        kind = marker.kind if marker.scale else "numbers"
        parts.append(f"{place}{beside}, read as {_FORMS.get(stored_as or '', '')}{kind}")
    return "; ".join(parts)


def _changes(timed: pl.DataFrame) -> pl.DataFrame:
    """When each value was first seen; or every time, for a patient who may return to one."""
    firsts = timed.group_by("patient", "value").agg(pl.col("time").min())
    changing = firsts.filter(pl.col("patient").is_duplicated())["patient"].unique().implode()
    has_changes = pl.col("patient").is_in(changing)
    return pl.concat(
        [firsts.filter(~has_changes), timed.filter(has_changes).select(firsts.columns)]
    )
