"""A table with a header, whatever it came from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trajecta.reading import limits, names
from trajecta.reading.header import looks_like_data
from trajecta.runtime.errors import TrajectaError, quoted

OVERFLOW = "overflow"
# With quotes, as polars takes one that follows a space for part of the text.
PADDING = ' \t\r\n\xa0\u2007\u200b\u202f\ufeff"'
_RUN_SAMPLE = 1_000

Indices = NDArray[np.uint32]


@dataclass(frozen=True)
class Table:
    """Column i is ``cells[str(i)]``, so that headers may repeat or be empty.

    With no `header`, `cells` has the one list column "0", of each patient's row. A text file also
    has the column OVERFLOW, of cells beyond the header.
    """

    label: str
    header: list[str] | None
    cells: pl.LazyFrame
    first_row: int
    """The number that a spreadsheet would show beside the first row of `cells`."""
    sha256: str | None = None
    decimal: str | None = None
    """The decimal mark that the format suggests, if any."""
    format: Literal["text", "workbook", "frame"] = "frame"

    def __post_init__(self) -> None:
        if len(self.header or ()) > limits.MOST_COLUMNS:
            raise self.error(
                f"{len(self.header or ()):,} columns are more than the limit of "
                f"{limits.MOST_COLUMNS:,}. Keep only the id, time and result columns."
            )

    def name(self, column: int) -> str:
        return self.header[column] if self.header else ("id", "day", "result")[column]

    def matching(self, name: str) -> list[int]:
        header = list(enumerate(self.header or ()))
        exact = [column for column, text in header if text == name]
        return exact or [column for column, text in header if names.same_name(text, name)]

    def find(self, name: str, option: str) -> int:
        """The one column of this name."""
        found = self.matching(name)
        if len(found) > 1:
            raise self.error(f"{len(found)} columns are named {name!r}. Rename all but one.")
        if not found:
            raise self.error(f"there is no column {name!r}, which {option} names.{self.listing()}")
        return found[0]

    def listing(self) -> str:
        """The headers, for a message, unless they might be a patient's row."""
        if not self.header or looks_like_data(self.header):
            return " The file seems to have no header row."
        return f" Its columns are {quoted(filter(None, self.header), 20)}."

    def error(self, message: str, column: int | None = None, row: int | None = None) -> Exception:
        place = [self.label]
        if column is not None:
            place.append(f"column {self.name(column)!r}")
        if row is not None:
            place.append(f"row {row}")
        return TrajectaError(f"{', '.join(place)}: {message}")

    def overflow_error(self, row: int) -> Exception:
        return self.error(
            "this row has more cells than the header. A cell that holds the separator, such as "
            "1,200, needs quotes.",
            row=row,
        )

    def load(self, columns: Iterable[int | str], rows: int | None = None) -> pl.DataFrame:
        """Read these columns as they stand. Trimming is left until cells are distinct."""
        wanted = self.cells.select(*dict.fromkeys(map(str, columns)))
        try:
            return (wanted if rows is None else wanted.head(rows)).collect()
        except pl.exceptions.PolarsError:
            # Its own message would quote patients' rows.
            raise self.error(
                'the table is damaged, most often by a quote (") that is never closed. '
                "Open the file in a spreadsheet and save it again."
            ) from None


def header_names(header: Sequence[str]) -> list[str]:
    return [" ".join(name.split()).strip('"') for name in header]


def damaged(label: str, kind: str) -> TrajectaError:
    return TrajectaError(f"{label} is not a readable {kind}. Export or copy it again.")


def as_text(column: pl.Series) -> pl.Series:
    """A column as text, with whole numbers written as a spreadsheet shows them."""
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if column.dtype == pl.Duration:
        return column.dt.to_string()
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
        raise TrajectaError(f"A column of the type {column.dtype} cannot be read. Make it text.")
    return column.cast(pl.String)


def trimmed(column: pl.Series) -> pl.Series:
    """A column as text without surrounding spaces, and null where it is blank."""
    text = as_text(column).str.strip_chars(PADDING)
    return text.set(text == "", None)


def text_rows(frame: pl.DataFrame) -> list[tuple[str, ...]]:
    """Each row as trimmed text, with "" where a cell is blank."""
    return pl.DataFrame([trimmed(column).fill_null("") for column in frame]).rows()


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
        unique = frame.unique()
        indexed = unique.with_row_index("index")
        joined = frame.join(indexed, frame.columns, "left", nulls_equal=True, maintain_order="left")
        return unique, joined["index"].to_numpy()
    if cells.is_sorted() and cells.ne_missing(cells.shift()).all():
        return frame, np.arange(len(frame), dtype=np.uint32)
    # For text, this is about three times as fast as a join.
    unique = frame.lazy().select(pl.first().drop_nulls().unique()).collect()
    codes = pl.first().cast(pl.Enum(unique.to_series())).to_physical().cast(pl.UInt32)
    index = frame.lazy().select(codes.fill_null(len(unique))).collect().to_series()
    return (unique.vstack(unique.clear(1)) if cells.has_nulls() else unique), index.to_numpy()
