"""Read one marker's results in one table, with the columns that qualify them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from trajecta.cohort.marker import Status
from trajecta.cohort.plan import MarkerPlan, Source, StoredAs
from trajecta.reading.parse import values
from trajecta.reading.parse.context import Reading
from trajecta.reading.parse.conversion import Conversion
from trajecta.reading.parse.numbers import AmbiguousCellError, Marks, fold_text
from trajecta.reading.parse.results import Parsed, parse_cells, spellings_of
from trajecta.reading.sources.table import ROW, Indices, as_text, distinct
from trajecta.reading.words import analytes
from trajecta.reading.words.spellings import MISSING, UNREADABLE, interpret
from trajecta.runtime.arrays import Bools, Floats, Ints

PLACE = (ROW, "patient", "time", "source")
"""The columns of a marker's long table that say where a result stands. The rest say what it is."""
_HIGHEST_LIMIT = 1_000


@dataclass(frozen=True)
class Cells:
    """What the distinct cells say, and each row's place among them."""

    parsed: Parsed
    index: Indices
    text: pl.Series
    """The words that each meaning rests on, for a message."""
    stored_as: dict[int, StoredAs | None]
    """By the number of a test's source, or under -1 for columns."""
    unit: str | None


def read_cells(reading: Reading, long: pl.DataFrame, sources: Sequence[Source]) -> Cells:
    """`sources` are stored alike, so that together they settle what "1,234" means."""
    source = sources[0]
    marker = reading.markers[source.marker]
    cells, index = distinct(long.drop(PLACE))
    counts = np.bincount(index, minlength=len(cells))
    spellings = spellings_of(marker, reading.options.plan.ignore)

    def parse(column: pl.Series) -> Parsed:
        try:
            return parse_cells(column, marker.analyte, source.stored_as, spellings, reading.marks)
        except AmbiguousCellError as problem:
            row = long.filter(index == problem.index)[ROW][0]
            reading.questions.ask(
                reading.table.place(source.column, row), str(problem), **problem.answer
            )
            return parse_cells(column, marker.analyte, None, spellings, Marks("point"))

    parsed, text = parse(cells["result"]), cells["result"]
    if "flag" in cells.columns:
        flags, flag_index = distinct(fold_text(cells["flag"]).to_frame())
        statuses = np.array([_flag_status(flag) for flag in flags.to_series()], np.int8)
        parsed.apply_flags(statuses[flag_index])
        text = pl.select(
            pl.concat_str(cells["flag"], as_text(text), separator=" ", ignore_nulls=True)
        ).to_series()
    for role in cells.select(pl.selectors.starts_with("text")).columns:
        has_number = pl.Series(~_lacks_result(parsed))
        repeats_it = has_number & ~as_text(cells[role]).str.contains(r"[^\d\s.,]").fill_null(False)
        taken = _overlay_words(parsed, parse(cells[role].set(repeats_it, None)), cells[role])
        text = as_text(cells[role]).zip_with(pl.Series(taken), as_text(text))
    for role in cells.select(pl.selectors.starts_with("note")).columns:
        noted = parse_cells(cells[role], marker.analyte, None, spellings, Marks("point"))
        is_worded = (noted.status >= 0) & (noted.status != Status.MEASURED)
        is_open = (parsed.status == MISSING) | values.are_bare_limits(parsed, is_worded)
        parsed.overlay(noted, is_worded & is_open)
    if source.iedea_codes:
        values.decode_negatives(parsed)

    conversion = Conversion.of(reading, source, parsed, cells, counts)
    stored_as = {}
    groups = cells["group"].to_numpy() if "group" in cells.columns else np.full(len(cells), -1)
    for group in np.unique(groups).tolist():
        own = groups == group
        part = parsed.take(own)
        stored_as[group] = _settle(part, counts[own], marker, source)
        parsed.put(part, own)
    conversion.apply(parsed)
    if marker.analyte != "hiv_rna":
        values.apply_direction(parsed, _direction(marker, source))
    values.refuse_impossible(parsed, marker)
    if "lower" in cells.columns or "upper" in cells.columns:
        _apply_row_limits(parsed, cells, source)
    # A viral load's lower limit is applied with its coding, as a stated one is.
    lower = (
        np.nan if marker.lower_limit is None or marker.analyte == "hiv_rna" else marker.lower_limit
    )
    values.apply_limits(parsed, lower, np.nan if marker.upper_limit is None else marker.upper_limit)
    return Cells(parsed, index, text, stored_as, conversion.unit)


def _settle(parsed: Parsed, counts: Ints, marker: MarkerPlan, source: Source) -> StoredAs | None:
    if marker.analyte == "hiv_rna":
        return values.settle_viral_loads(parsed, counts, source.stored_as)
    return values.settle_other_marker(parsed, counts, marker, source.stored_as)


def _direction(marker: MarkerPlan, source: Source) -> str | None:
    if source.iedea_codes:
        return "low"
    if marker.not_detected or marker.analyte != "other":
        return marker.not_detected or ("high" if marker.analyte == "ct" else None)
    is_an_amount = marker.scale in ("log10", "sqrt") or analytes.is_nucleic_acid(source.marker)
    return "low" if is_an_amount else None


def _flag_status(flag: str) -> int:
    before_number = interpret(f"{flag} #".strip()).status
    return before_number if before_number >= 0 else interpret(flag).status


def _lacks_result(parsed: Parsed) -> Bools:
    is_zero = (parsed.status == Status.MEASURED) & (parsed.values == 0)
    return (parsed.status < 0) | is_zero | values.is_filled_in(parsed)


def _overlay_words(parsed: Parsed, worded: Parsed, words: pl.Series) -> Bools:
    """The lab's words beat a blank, a number that was filled in for them, and a bare limit."""
    has_words = (fold_text(words) != "").to_numpy()
    is_censored = (worded.status >= 0) & (worded.status != Status.MEASURED)
    clashes = (worded.status == Status.NOT_DETECTED) & np.isnan(worded.values)
    clashes &= (parsed.status == Status.MEASURED) & (parsed.values > _HIGHEST_LIMIT)
    clashes &= ~values.is_filled_in(parsed)
    is_open = _lacks_result(parsed) & ((parsed.status != UNREADABLE) | (worded.status >= 0))
    taken = has_words & (is_censored | is_open)
    parsed.overlay(worded, taken)
    parsed.status[clashes] = UNREADABLE
    return taken


def _apply_row_limits(parsed: Parsed, cells: pl.DataFrame, source: Source) -> None:
    def limits(role: str) -> Floats:
        if role not in cells.columns:
            return np.full(len(cells), np.nan)
        found = parse_cells(cells[role], "hiv_rna", None, {}, Marks("point")).values
        return np.where(found > 0, found, np.nan)

    lower = limits("lower")
    if source.iedea_codes:
        is_blank = (fold_text(cells["result"]).is_in(["", "na", ".", "null"])).to_numpy()
        parsed.status[is_blank & (lower > 0)] = Status.NOT_DETECTED
    values.apply_limits(parsed, lower, limits("upper"))
    if source.iedea_codes:  # -1, the limit's negative, and the limit itself all say the same.
        parsed.status[(parsed.status == Status.BELOW) & (parsed.values == lower)] = (
            Status.NOT_DETECTED
        )
