"""One marker's long table of results, from whichever columns and rows hold them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from trajecta.cohort.headers import undated
from trajecta.reading import names
from trajecta.reading.cells import read_cells
from trajecta.reading.clock import Clock
from trajecta.reading.options import ReadOptions
from trajecta.reading.plan import Feed, Plan
from trajecta.reading.spellings import UNREADABLE
from trajecta.reading.table import Table, as_text, trimmed


@dataclass
class MarkerRows:
    kind: str
    source: str
    """For the account: where the results were, and how they were read."""
    results: pl.DataFrame
    """patient (an index into the file's ids), time, value, status and log10."""
    left_out: Counter[str]
    unreadable: pl.DataFrame
    """file, column, row and text."""
    percentages: int
    """Rows that proved to be CD4 percentages, which are another test."""


def marker_rows(
    table: Table,
    plan: Plan,
    rows: pl.DataFrame,
    clock: Clock,
    marker: str,
    options: ReadOptions,
    result_map: Mapping[str, str],
) -> MarkerRows:
    feeds = [feed for feed in plan.feeds if feed.marker == marker]
    parts = [_long(plan, rows, clock, feed) for feed in feeds]
    if len({part["result"].dtype for part in parts}) > 1:
        parts = [part.with_columns(as_text(part["result"])) for part in parts]
    long = everything = pl.concat(parts, how="diagonal")
    if feeds[0].kind == "cd4" and "unit" in long.columns:
        percent = [unit for unit in long["unit"].unique() if unit and names.says_percent(unit)]
        long = long.filter(~pl.col("unit").is_in(percent).fill_null(False))
    parsed, index, kind = read_cells(table, long, feeds[0], options, result_map)

    is_result = (parsed.status >= 0).take(index)
    used = is_result & long["time"].is_not_nan().fill_null(False).to_numpy()
    others = np.flatnonzero(~is_result)
    unreadable = long[others[parsed.status[index[others]] == UNREADABLE]]
    untimed = long["time"].gather(np.flatnonzero(is_result & ~used))
    left_out = Counter(
        {
            "missing result": len(others) - len(unreadable),
            "unreadable result": len(unreadable),
            "no time": untimed.null_count(),
            "unreadable time": untimed.count(),
        }
    )
    meanings = pl.DataFrame(
        {"value": parsed.values, "status": parsed.status, "log10": parsed.in_log10}
    )
    # In single chunks, which spares polars from copying columns to align them.
    placed = pl.DataFrame(
        {"patient": long["patient"].to_numpy(), "time": long["time"].to_numpy(), "cell": index}
    ).filter(used)
    results = placed.drop("cell").hstack(meanings[placed["cell"]])
    headers = {feed.column: table.name(feed.column) for feed in feeds}
    unreadable = unreadable.select(
        file=pl.lit(table.label),
        column=pl.col("column").replace_strict(headers, return_dtype=pl.String),
        row="row",
        text=trimmed(unreadable["result"]).fill_null("").str.head(40),
    )
    source = f"{_source(plan, feeds[0], list(map(undated, headers.values())))}, read as {kind}"
    return MarkerRows(
        kind.removeprefix("log10-"),
        source,
        results,
        left_out,
        unreadable,
        len(everything) - len(long),
    )


def _long(plan: Plan, rows: pl.DataFrame, clock: Clock, feed: Feed) -> pl.DataFrame:
    def cells(column: int) -> pl.Expr:
        return pl.col(f"words {column}" if column in plan.codes else str(column))

    roles = {role: cells(column) for role, column in feed.cell_columns.items()}
    if "unit" in roles:
        roles["unit"] = roles["unit"].cast(pl.String)
    if feed.flags:
        roles["flag"] = pl.concat_str(map(cells, feed.flags), separator=" ", ignore_nulls=True)
    place = {"time": clock.of_feed(feed), "column": pl.lit(feed.column, pl.Int16)}
    long = rows.select("row", "patient", **place, **roles)
    return long if feed.tests is None else long.filter(rows["test"].is_in(feed.tests))


def _source(plan: Plan, feed: Feed, headers: Sequence[str]) -> str:
    if feed.tests is None:
        return headers[0] if len(headers) == 1 else f"{headers[0]} to {headers[-1]}"
    tests = (" ".join(filter(None, plan.tests[test])) for test in feed.tests)
    return f"{headers[0]} where the test is {' or '.join(tests)}"
