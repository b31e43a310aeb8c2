"""One marker's long table of results, from whichever columns and rows hold them."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from trajecta.cohort.plan import Source
from trajecta.reading.parse.cells import Cells, read_cells
from trajecta.reading.parse.clock import FAR_OFF, Clock
from trajecta.reading.parse.context import Reading
from trajecta.reading.parse.labels import Tests, decoded, is_among
from trajecta.reading.parse.scales import check_scale
from trajecta.reading.sources.table import ROW, as_text, trimmed
from trajecta.reading.words.spellings import BLANKS, MISSING, OTHER_TEST, PLACEHOLDER, UNREADABLE
from trajecta.runtime.arrays import Bools, Floats

UNREADABLE_RESULT, UNREADABLE_TIME = "unreadable result", "unreadable time"
_FAR_OFF = "date far from all others"
_LISTED = {ROW: pl.UInt32, "column": pl.String, "text": pl.String, "why": pl.String}


@dataclass
class MarkerRows:
    results: list[pl.DataFrame] = field(default_factory=list)
    """patient (an index into the table's ids), time, value, status and log10."""
    left_out: Counter[str] = field(default_factory=Counter)
    listed: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=_LISTED))
    """The cells that were left out and that someone should look at."""
    unusable_times: list[Floats] = field(default_factory=list)
    """Of the cells that are neither results nor blank."""
    other_tests: int = 0
    """Rows that proved to be another test, such as CD4 percentages."""
    sources: dict[int, Source] = field(default_factory=dict)
    """By their place in the plan, with what the cells have settled."""
    units: set[str] = field(default_factory=set)


def marker_rows(
    reading: Reading, rows: pl.DataFrame, tests: Tests | None, clock: Clock, marker: str
) -> MarkerRows:
    alike: dict[object, dict[int, Source]] = defaultdict(dict)
    for at, source in enumerate(reading.plan.results):
        if source.marker == marker:
            alike[source.stored_as, source.unit, source.iedea_codes][at] = source
    found = MarkerRows()
    unreadable = []
    for sources in alike.values():
        parts = [_long(reading, rows, tests, clock, at, found) for at in sources]
        long = _concatenated(parts)
        cells = read_cells(reading, long, list(sources.values()))
        unreadable.append(_sort_out(reading, rows, long, cells, found))
        found.units |= {cells.unit} if cells.unit else set()
        for at, source in sources.items():
            stored_as = cells.stored_as.get(at if source.tests else -1, source.stored_as)
            found.sources[at] = source.changed(stored_as=stored_as)
        check_scale(reading, cells, list(sources.values()))
    _list_unreadable(reading, pl.concat(unreadable), found)
    return found


def _long(
    reading: Reading,
    rows: pl.DataFrame,
    tests: Tests | None,
    clock: Clock,
    at: int,
    found: MarkerRows,
) -> pl.DataFrame:
    """A source's rows, less those that the plan leaves out."""
    plan, keys = reading.plan, reading.table.keys
    source = plan.results[at]
    rows = rows.with_columns(time=clock.of_source(source))
    if source.tests and tests:
        rows = rows.filter(tests.rows_of(source.tests))
    rows = _with_one_column_a_row(reading, rows, source)
    for rule in plan.leave_out:
        if rule.marker in (None, source.marker):
            is_out = is_among(rows[keys[rule.column]], rule.values)
            found.left_out[rule.reason] += int(is_out.sum())
            rows = rows.filter(~is_out)

    def words(header: str) -> pl.Series:
        return decoded(rows[keys[header]], plan.codes.get(header))

    roles = {"result": words(source.column)}
    for role, headers in (
        ("text", source.text_columns),
        ("note", source.note_columns),
        ("unit", source.unit_columns),
    ):
        roles |= {f"{role} {rank}": words(header) for rank, header in enumerate(headers)}
    for role, limit in (("lower", source.lower_limit_column), ("upper", source.upper_limit_column)):
        if limit:
            roles[role] = words(limit)
    long = rows.select(ROW, "patient", "time", source=pl.lit(at, pl.Int16), **roles)
    if source.flag_columns:
        flags = [as_text(words(header)) for header in source.flag_columns]
        long = long.with_columns(flag=pl.concat_str(flags, separator=" ", ignore_nulls=True))
    # Each test has its own scale, whatever its name says.
    return long.with_columns(group=pl.lit(at, pl.Int16)) if source.tests else long


def _with_one_column_a_row(reading: Reading, rows: pl.DataFrame, source: Source) -> pl.DataFrame:
    """Where a column stands in for another's blanks, each row counts under just one of them."""
    keys, results = reading.table.keys, reading.plan.results

    def is_blank(header: str) -> Bools:
        return is_among(rows[keys[header]], BLANKS)

    spares = [
        other.column
        for other in results
        if other.where_blank == source.column and other.tests == source.tests
    ]
    if source.where_blank:
        return rows.filter(is_blank(source.where_blank) & ~is_blank(source.column))
    if spares:
        has_spare = ~np.logical_and.reduce([is_blank(header) for header in spares])
        return rows.filter(~(is_blank(source.column) & has_spare))
    return rows


def _concatenated(parts: list[pl.DataFrame]) -> pl.DataFrame:
    for role in {role for part in parts for role in part.columns}:
        if len({part[role].dtype for part in parts if role in part.columns}) > 1:
            parts = [
                part.with_columns(as_text(part[role])) if role in part.columns else part
                for part in parts
            ]
    long = pl.concat(parts, how="diagonal")
    return long.with_columns(pl.col("group").fill_null(-1)) if "group" in long.columns else long


def _sort_out(
    reading: Reading, rows: pl.DataFrame, long: pl.DataFrame, cells: Cells, found: MarkerRows
) -> pl.DataFrame:
    """Keep the usable results and count the rest. The unreadable ones are given back."""
    parsed, index = cells.parsed, cells.index
    is_result = (parsed.status >= 0).take(index)
    used = is_result & long["time"].is_finite().fill_null(False).to_numpy()
    meanings = pl.DataFrame(
        {"value": parsed.values, "status": parsed.status, "log10": parsed.in_log10}
    )
    # In single chunks, which spares polars from copying columns to align them.
    placed = pl.DataFrame(
        {"patient": long["patient"].to_numpy(), "time": long["time"].to_numpy(), "cell": index}
    ).filter(used)
    found.results.append(placed.drop("cell").hstack(meanings[placed["cell"]]))

    others = np.flatnonzero(~is_result)
    status = parsed.status[index[others]]
    is_blank = is_among(cells.text.gather(index[others]), BLANKS)
    found.unusable_times.append(long["time"][others[~is_blank & (status != OTHER_TEST)]].to_numpy())
    untimed = long[np.flatnonzero(is_result & ~used)]
    found.left_out["missing result"] += int((status == MISSING).sum())
    found.left_out["code for a missing result"] += int((status == PLACEHOLDER).sum())
    found.left_out["no time"] += untimed["time"].null_count()
    found.other_tests += int((status == OTHER_TEST).sum())
    _list_times(reading, rows, untimed.drop_nulls("time"), found)
    unread = others[status == UNREADABLE]
    text = trimmed(cells.text.gather(index[unread]))
    return long[unread].select(ROW, "patient", "time", "source", text=text)


def _list_times(
    reading: Reading, rows: pl.DataFrame, untimed: pl.DataFrame, found: MarkerRows
) -> None:
    for (at,), own in untimed.group_by("source", maintain_order=True):
        headers = reading.plan.results[at].time
        cells = own.select(ROW, "time").join(
            rows.select(ROW, *(reading.table.keys[header] for header in headers)).unique(ROW), ROW
        )
        text = pl.coalesce(trimmed(cells[reading.table.keys[header]]) for header in headers)
        why = (
            pl.when(pl.col("time") == FAR_OFF)
            .then(pl.lit(_FAR_OFF))
            .otherwise(pl.lit(UNREADABLE_TIME))
        )
        _add_listed(cells.select(ROW, column=pl.lit(headers[0]), text=text, why=why), found)


def _list_unreadable(reading: Reading, unreadable: pl.DataFrame, found: MarkerRows) -> None:
    logs = [at for at, source in found.sources.items() if source.stored_as in ("log10", "ln")]
    if logs and len(unreadable):  # A sample's logarithm is not needed beside its copies.
        in_copies = pl.concat(found.results).filter(~pl.col("log10")).select("patient", "time")
        spare = unreadable.filter(pl.col("source").is_in(logs)).join(
            in_copies, ["patient", "time"], "semi"
        )
        found.left_out["merged with a result at the same time"] += len(spare)
        unreadable = unreadable.join(spare, [ROW, "source"], "anti", maintain_order="left")
    headers = pl.Series([source.column for source in reading.plan.results])
    columns = headers.gather(unreadable["source"])
    _add_listed(
        unreadable.select(ROW, column=columns, text="text", why=pl.lit(UNREADABLE_RESULT)), found
    )


def _add_listed(cells: pl.DataFrame, found: MarkerRows) -> None:
    found.left_out.update(dict(cells["why"].value_counts().rows()))
    short = cells.with_columns(pl.col("text").fill_null("").str.head(40))
    found.listed = pl.concat([found.listed, short])
