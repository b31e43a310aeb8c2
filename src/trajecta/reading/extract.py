"""Follow a plan through one table, and gather all that it contributes."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import polars as pl

from trajecta.cohort.account import FileAccount
from trajecta.cohort.days import TimeAxis
from trajecta.cohort.headers import undated
from trajecta.reading.clock import Clock
from trajecta.reading.marker_rows import MarkerRows, marker_rows
from trajecta.reading.numbers import fold_text
from trajecta.reading.options import ReadOptions
from trajecta.reading.plan import Plan
from trajecta.reading.rows import load_rows
from trajecta.reading.table import Table, distinct, text_rows, trimmed
from trajecta.runtime.tiles import map_tiles


@dataclass
class Extract:
    account: FileAccount
    format: str
    header: list[str]
    ids: pl.Series
    other_rows: Counter[str]
    axes: set[TimeAxis]
    markers: dict[str, MarkerRows]
    columns: dict[str, pl.DataFrame]
    """For each per-patient column: patient, value, and the time at which it first stands."""
    unitless: set[str]
    """The per-patient times that are numbers of unknown unit."""


def extract(
    table: Table, plan: Plan, options: ReadOptions, result_map: Mapping[str, str]
) -> Extract:
    wanted = {
        name: table.find(name, "an option")
        for name in options.patient_columns
        if table.matching(name)
    }
    rows, ids, count, other_rows = load_rows(table, plan, list(wanted.values()))
    if ids.is_empty():
        raise table.error("there are no rows under the header. Check that the export finished.")
    clock = Clock(table, plan, options, rows)
    rows = rows.with_columns(*_decoded(plan, rows), *_test_index(plan, rows))
    found = list(dict.fromkeys(feed.marker for feed in plan.feeds))
    tiles = [(table, plan, rows, clock, name, options, result_map) for name in found]
    markers = dict(zip(found, map_tiles(marker_rows, tiles, "Reading results"), strict=True))

    other_rows["another test"] += sum(marker.percentages for marker in markers.values())
    if plan.test_columns:
        known = [test for feed in plan.feeds for test in feed.tests or ()]
        other_rows["another test"] += len(rows) - int(rows["test"].is_in(known).sum())
    elif not plan.feeds:
        other_rows["per-patient data"] += len(rows)
    columns, unitless = {}, set()
    for name, column in wanted.items():
        if name in options.time_columns:
            values, is_unitless = clock.of_column(column, options.unit_of(name))
            if is_unitless:
                unitless.add(name)
        else:
            values = _describing(table, plan, rows, column)
        timed = rows.select("patient", time=clock.of_rows(), value=values).drop_nulls("value")
        columns[name] = timed.group_by("patient", "value").agg(pl.col("time").min())
    account = FileAccount(
        name=table.label,
        sha256=table.sha256,
        layout=plan.layout,
        rows=count,
        id_column=undated(table.name(plan.id)),
        time_columns=[undated(table.name(column)) for column in plan.time_columns],
        time_unit=clock.description,
        markers={name: marker.source for name, marker in markers.items()},
    )
    return Extract(
        account=account,
        format=table.format,
        header=table.header or [],
        ids=ids,
        other_rows=other_rows,
        axes=clock.axes,
        markers=markers,
        columns=columns,
        unitless=unitless,
    )


def _decoded(plan: Plan, rows: pl.DataFrame) -> Iterator[pl.Series]:
    """Columns of codes, as the words that they stand for."""
    for column, words in plan.codes.items():
        if str(column) in rows.columns:
            cells, index = distinct(rows.select(str(column)))
            codes = fold_text(cells.to_series()).str.strip_suffix(".0")
            meanings = [words.get(code, words.get("*", code)) for code in codes]
            yield pl.Series(f"words {column}", meanings, pl.String).gather(index)


def _test_index(plan: Plan, rows: pl.DataFrame) -> Iterator[pl.Series]:
    """Each row's place in `Plan.tests`, if the table has tests."""
    if plan.test_columns:
        cells, index = distinct(rows.select(map(str, plan.test_columns)))
        number = {test: at for at, test in enumerate(plan.tests)}
        labels = text_rows(cells)
        yield pl.Series("test", [number[label] for label in labels], pl.Int64).gather(index)


def _describing(table: Table, plan: Plan, rows: pl.DataFrame, column: int) -> pl.Series:
    values = trimmed(rows[str(column)])
    is_dated = values.drop_nulls().head(100).str.contains(r"^\d{4}-\d\d-\d\d").any()
    if column == plan.id or is_dated:
        raise table.error("ids and dates must stay out of a report. Choose another column.", column)
    return values
