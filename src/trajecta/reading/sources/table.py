"""A table with a header, whatever it came from."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trajecta.cohort.plan import DecimalMark
from trajecta.reading import limits
from trajecta.reading.sources.header import looks_like_data
from trajecta.reading.words import names
from trajecta.runtime.errors import TrajectaError, quoted

OVERFLOW, ROW = "overflow", "row"
# With quotes, as polars takes one that follows a space for part of the text.
PADDING = ' \t\r\n\xa0\u2007\u200b\u202f\ufeff"'
SAMPLE_ROWS = 5_000
_MOST_IN_AN_ENUM = 200_000
_RUN_SAMPLE = 1_000
_MOST_DAYS = 3_000_000

Indices = NDArray[np.uint32]


@dataclass(frozen=True)
class File:
    name: str
    checksum: Callable[[], str] | None = None
    rows: int | None = None
    """How many it has, where its table cannot tell."""


@dataclass(frozen=True)
class Table:
    """Column i is ``cells[str(i)]``, since polars would read some headers as patterns.

    A text file also has the column OVERFLOW, of cells beyond the header. Many files with one
    header are one table, whose rows are numbered straight through.
    """

    files: Sequence[File]
    header: Sequence[str]
    cells: pl.LazyFrame
    first_row: int
    """The number that a spreadsheet would show beside the first row of `cells`."""
    format: Literal["text", "workbook", "Parquet file", "statistical file", "frame"] = "frame"
    decimal: DecimalMark | None = "point"
    """The decimal mark that the format suggests, if any."""
    has_header: bool = True
    """Without one, each patient's row has been made a row per result, numbered in ROW."""
    serial_1970: int = 25_569
    """The number that a spreadsheet stores for 1970-01-01."""
    _loaded: dict[str, pl.Series] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if len(self.header) > limits.MOST_COLUMNS:
            raise self.error(
                f"{len(self.header):,} columns are more than the limit of "
                f"{limits.MOST_COLUMNS:,}. Keep only the id, time and result columns."
            )

    @cached_property
    def keys(self) -> dict[str, str]:
        """Each header's column in `cells`."""
        return {name: str(at) for at, name in enumerate(self.header)}

    def find(self, name: str) -> str | None:
        """The header that is this name, or the only one that is but for case and punctuation."""
        if name in self.keys:
            return name
        alike = [header for header in self.header if names.same_name(header, name)]
        return alike[0] if len(alike) == 1 else None

    def listing(self) -> str:
        """The headers, for a message, unless they might be a patient's row."""
        if not self.has_header or looks_like_data(self.header):
            return " The file seems to have no header row."
        return f" Its columns are {quoted(filter(None, self.header), 20)}."

    def locate(self, row: int) -> tuple[int, int]:
        """Which of the files a row is in, and its number there."""
        for at, file in enumerate(self.files[:-1]):
            if row < self.first_row + (file.rows or 0):
                return at, row
            row -= file.rows or 0
        return len(self.files) - 1, row

    def place(self, column: str | None = None, row: int | None = None) -> str:
        at, row = (0, None) if row is None else self.locate(row)
        parts = [self.files[at].name]
        if column is not None:
            parts.append(f"column {column!r}")
        if row is not None:
            parts.append(f"row {row}")
        return ", ".join(parts)

    def error(self, message: str, column: str | None = None, row: int | None = None) -> Exception:
        return TrajectaError(f"{self.place(column, row)}: {message}")

    def overflow_error(self, row: int) -> Exception:
        return self.error(
            "this row has more cells than the header. A cell that holds the separator, such as "
            "1,200, needs quotes.",
            row=row,
        )

    def load(self, headers: Iterable[str], *keys: str) -> pl.DataFrame:
        """Read these columns as they stand. Trimming is left until cells are distinct."""
        wanted = dict.fromkeys([*(self.keys[name] for name in headers), *keys])
        known = [self._loaded[key] for key in wanted if key in self._loaded]
        rest = [key for key in wanted if key not in self._loaded]
        fresh = self._collect(self.cells.select(rest)).get_columns() if rest else []
        return pl.DataFrame([*known, *fresh]).select(*wanted)

    def column(self, header: str) -> pl.Series:
        """One whole column, which is then kept for the reading that follows."""
        key = self.keys[header]
        self._loaded[key] = self.load([header]).to_series()
        return self._loaded[key]

    def release(self) -> None:
        self._loaded.clear()

    def sample(self, header: str) -> pl.Series:
        """A column's first cells, as trimmed text."""
        return self._head[self.keys[header]]

    @cached_property
    def _head(self) -> pl.DataFrame:
        head = self._collect(self.cells.head(SAMPLE_ROWS))
        blank = pl.repeat(None, len(head), dtype=pl.String, eager=True)
        return pl.DataFrame(
            {cells.name: trimmed(cells) if is_readable(cells) else blank for cells in head}
        )

    def _collect(self, cells: pl.LazyFrame) -> pl.DataFrame:
        try:
            return cells.collect()
        except pl.exceptions.PolarsError, pl.exceptions.PanicException:
            if self.format != "text":
                raise damaged(self.place(), self.format) from None
            # Its own message would quote patients' rows.
            raise self.error(
                'the table is damaged, most often by a quote (") that is never closed. '
                "Open the file in a spreadsheet and save it again."
            ) from None


def header_names(header: Iterable[str]) -> list[str]:
    """Tidy headers. Repeated ones become "Date.1" and "Date.2", as pandas names them."""
    names: dict[str, None] = {}
    repeats = Counter[str]()
    for cell in header:
        name = stem = " ".join(cell.split()).strip('"')
        while name in names:
            repeats[stem] += 1
            name = f"{stem}.{repeats[stem]}"
        names[name] = None
    return list(names)


def is_readable(column: pl.Series) -> bool:
    return not (column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary))


def damaged(label: str, kind: str) -> TrajectaError:
    return TrajectaError(f"{label} is not a readable {kind}. Export or copy it again.")


def as_text(column: pl.Series) -> pl.Series:
    """A column as text, with whole numbers written as a spreadsheet shows them."""
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if column.dtype == pl.Duration:
        return column.dt.to_string()
    if column.dtype in (pl.Date, pl.Datetime):  # polars cannot print a year past 262,143.
        days = column.dt.epoch("d")
        return column.set(days.abs().fill_null(0) > _MOST_DAYS, None).cast(pl.String)
    if not is_readable(column):
        raise TrajectaError(f"A column of the type {column.dtype} cannot be read. Make it text.")
    return column.cast(pl.String)


def trimmed(column: pl.Series) -> pl.Series:
    """A column as text without surrounding spaces, and null where it is blank."""
    text = as_text(column).str.strip_chars(PADDING)
    return text.set(text == "", None)


def distinct(frame: pl.DataFrame) -> tuple[pl.DataFrame, Indices]:
    """The distinct rows, and each row's index among them, so that each is parsed once."""
    # Exports come patient by patient, and only the first of a run of equal rows needs hashing.
    opens_run = pl.any_horizontal(pl.all().ne_missing(pl.all().shift()))
    if frame.head(_RUN_SAMPLE).select(opens_run.mean() < 0.5).item():
        opens = frame.select(opens_run).to_series().to_numpy(writable=True)
        opens[0] = True
        unique, index = _hashed(frame.filter(opens))
        return unique, np.repeat(index, np.diff(np.flatnonzero(opens), append=len(frame)))
    return _hashed(frame)


def _hashed(frame: pl.DataFrame) -> tuple[pl.DataFrame, Indices]:
    cells = frame.to_series()
    if frame.width > 1 or cells.dtype != pl.String:
        return _by_first_rows(frame)
    if cells.is_sorted() and cells.ne_missing(cells.shift()).all():
        return frame, np.arange(len(frame), dtype=np.uint32)
    if frame.select(pl.first().approx_n_unique()).item() > _MOST_IN_AN_ENUM:
        return _by_first_rows(frame)
    # For text of few distinct cells, such as dates, an Enum is twice as fast.
    unique = frame.lazy().select(pl.first().drop_nulls().unique()).collect()
    codes = pl.first().cast(pl.Enum(unique.to_series())).to_physical().cast(pl.UInt32)
    index = frame.lazy().select(codes.fill_null(len(unique))).collect().to_series()
    return (unique.vstack(unique.clear(1)) if cells.has_nulls() else unique), index.to_numpy()


def _by_first_rows(frame: pl.DataFrame) -> tuple[pl.DataFrame, Indices]:
    rows = np.arange(len(frame), dtype=np.uint32)
    numbered = frame.with_columns(pl.Series("first row", rows))
    first_rows = numbered.select(pl.last().first().over(frame.columns)).to_series().to_numpy()
    is_first = first_rows == rows
    places = np.cumsum(is_first, dtype=np.uint32) - 1
    return frame.filter(is_first), places[first_rows]
