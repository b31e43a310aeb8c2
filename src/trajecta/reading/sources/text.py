"""Text with separators as a table."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import polars as pl

from trajecta.cohort.plan import DecimalMark
from trajecta.reading.options import ReadOptions
from trajecta.reading.sources.header import SEARCHED_ROWS, Start, require_start
from trajecta.reading.sources.headerless import from_rows_of_pairs
from trajecta.reading.sources.table import OVERFLOW, File, Table, header_names
from trajecta.runtime.errors import TrajectaError, option

_SEPARATORS = ",;\t|"
_SPLIT_NUMBER = r"^(?:[^,]*,){2,}[<>]? ?\d{1,3},\d{3}(?:\.\d+)?,"
_QUOTED = '"[^"]*"'
_MOST_REPEATS = 200
_HEAD_BYTES = 2**20
_DIALECT_LINES, _DIALECT_LINE_LENGTH = 30, 300


def as_utf8(label: str, data: bytes, encoding: str | None) -> bytes:
    from bs4.dammit import UnicodeDammit

    try:
        if encoding:
            data = data.decode(encoding).encode()
        elif not data.isascii():
            data = (
                UnicodeDammit(data, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
            ).encode()
    except UnicodeError, LookupError:
        raise TrajectaError(
            f"{label} is not text in {encoding!r}. Check {option('encoding')}."
        ) from None
    if b"\0" in data:
        raise TrajectaError(
            f"{label} is not text, nor any other table that Trajecta reads. If it is text, name "
            f"its encoding with {option('encoding')}. Otherwise save it as CSV UTF-8."
        )
    return data.removeprefix(codecs.BOM_UTF8)


def split_rows(text: str) -> tuple[str | None, list[list[str]], list[int]]:
    """The separator of some CSV text if it has one, its rows, and how many lines precede each."""
    from clevercsv import Detector

    lines = [line[:_DIALECT_LINE_LENGTH] for line in text.splitlines() if line.strip(" ,;\t")]
    dialect = Detector().detect("\n".join(lines[:_DIALECT_LINES]), delimiters=list(_SEPARATORS))
    separator = (dialect and dialect.delimiter) or ","
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
    rows = [(row, reader.line_num) for row in reader]
    is_used = 2 * sum(len(row) > 2 for row, _ in rows) >= sum(len(row) > 0 for row, _ in rows)
    found = separator if is_used or not _is_spaced(lines) else None
    return found, [row for row, _ in rows], [0, *(end for _, end in rows)]


def _is_spaced(lines: Sequence[str]) -> bool:
    return len(lines) > 1 and all(len(line.split()) > 2 for line in lines[-_DIALECT_LINES:])


@dataclass(frozen=True)
class TextHead:
    """What a file's first rows show."""

    separator: str
    line_end: str
    start: Start
    rows: list[list[str]]
    lines: list[str]
    """Those above the body."""

    @property
    def above_body(self) -> bytes:
        return "".join(self.lines).encode()


def read_head(label: str, data: bytes, options: ReadOptions) -> tuple[TextHead, bytes]:
    """The head of a text file, and its bytes, in which any spaces between cells are now tabs."""
    lines = list(
        islice(io.StringIO(data[:_HEAD_BYTES].decode(errors="ignore"), newline=""), SEARCHED_ROWS)
    )
    try:
        separator, rows, lines_before = split_rows("".join(lines))
    except csv.Error:
        raise TrajectaError(f"{label} is not a table: a cell runs on for pages.") from None
    if separator is None:
        return read_head(label, _with_tabs(label, data), options)
    start = require_start(label, rows, options)
    first_line = lines[lines_before[start.row + 1] - 1]
    line_end = "\r" if first_line.endswith("\r") else "\n"
    above = lines[: lines_before[start.row + start.has_header]]
    return TextHead(separator, line_end, start, rows, above), data


def _with_tabs(label: str, data: bytes) -> bytes:
    """Part cells at spaces. If the header has wide gaps, a single space is inside a cell."""
    lines = pl.Series(data.decode().splitlines()).str.strip_chars()
    lines = lines.filter(lines != "")
    cell = rf"{_QUOTED}|\S+"
    cells = lines.str.extract_all(cell)
    widths = cells.list.len()
    if widths.slice(1).n_unique() > 1 or widths[0] > widths[-1]:
        cells = lines.str.extract_all(rf"{_QUOTED}|\S+(?: \S+)*")
        widths = cells.list.len()
    # R leaves its row names without a header.
    has_row_names = widths.slice(1).n_unique() == 1 and widths[0] == widths[-1] - 1
    if widths[-1] < 3 or (widths.n_unique() > 1 and not has_row_names):
        raise TrajectaError(
            f"{label} has no commas, semicolons or tabs, and spaces part its rows into different "
            "numbers of cells. Write NA for each blank, or save it as CSV."
        )
    return ("row\t" * has_row_names + cells.list.join("\t").str.join("\n").item()).encode()


def from_text(files: Sequence[File], head: TextHead, data: bytes) -> Table:
    separator, line_end, start = head.separator, head.line_end, head.start
    body = memoryview(data)[len(head.above_body) :]
    if not start.has_header:
        lines = _as_lists(str(body, "utf-8").removesuffix(line_end).split(line_end), separator)
        table = from_rows_of_pairs(files[0], lines, start.row + 1)
        return replace(table, format="text", decimal="point" if separator == "," else None)

    header = head.rows[start.row]
    # Where no cell opens with a quote, one inside a cell, as in 5" tube, is only text.
    is_quoted = b'"' in data and any(
        f'{before}"'.encode() in data for before in (separator, line_end)
    )
    skipped = head.above_body.count(line_end.encode()) + (not head.lines[-1].endswith(line_end))
    cells = pl.scan_csv(
        data,
        has_header=False,
        separator=separator,
        eol_char=line_end,
        quote_char='"' if is_quoted else None,
        schema=dict.fromkeys([*map(str, range(len(header))), OVERFLOW], pl.String),
        missing_columns="insert",
        truncate_ragged_lines=True,
        skip_lines=skipped,
        raise_if_empty=False,
    )
    decimal: DecimalMark | None = "point" if separator == "," else None
    table = Table(files, header_names(header), cells, start.row + 2, "text", decimal)
    if separator == ",":
        _check_split_numbers(table, head, data.replace(b"\r", b"\n") if line_end == "\r" else data)
    return table


def _as_lists(lines: list[str], separator: str) -> pl.Series:
    """Each line as a list of cells. The CSV reader would pad all to the longest."""
    mark = re.escape(separator)
    cells = (pl.Series(lines) + separator).str.extract_all(rf"(?: *{_QUOTED} *|[^{mark}]*){mark}")
    return cells.list.eval(pl.element().str.strip_suffix(separator))


def _check_split_numbers(table: Table, head: TextHead, data: bytes) -> None:
    """An unquoted 1,200 lengthens its row. If the last cell is blank, only its commas tell."""
    widths = Counter(
        len(row) for row in head.rows[head.start.row + 1 :] if len(row) >= len(table.header)
    )
    usual = min(widths, key=lambda width: (-widths[width], width), default=len(table.header))
    line = pl.col("line")
    bare = line.str.replace_all(_QUOTED, "")
    lines = pl.scan_lines(data, name="line", row_index_name="row", row_index_offset=1)
    # In steps, so that the slower tests see only the few lines that pass the quick ones.
    shifted = (
        lines.filter(line.str.ends_with(","), pl.col("row") > len(head.lines))
        .collect()
        .filter(line.str.contains(f"^(?:[^,]*,){{{min(usual, _MOST_REPEATS)}}}"))
        .filter(bare.str.count_matches(",", literal=True) >= usual)
        .filter(bare.str.contains(_SPLIT_NUMBER), ~bare.str.contains('"', literal=True))
    )
    if len(shifted):
        raise table.overflow_error(shifted["row"][0])


def count_rows(body: bytes, line_end: str) -> int:
    """How many rows some whole lines hold. A line's end between quotes ends no row."""
    return sum(part.count(line_end.encode()) for part in body.split(b'"')[::2])
