"""A workbook's sheets of results as tables."""

import io
import re
import zipfile
import zlib
from dataclasses import replace

import polars as pl

from trajecta.reading import limits
from trajecta.reading.options import ReadOptions
from trajecta.reading.sources.header import SEARCHED_ROWS, find_start, require_start
from trajecta.reading.sources.headerless import from_rows_of_pairs
from trajecta.reading.sources.table import File, Table, damaged, header_names
from trajecta.runtime.errors import TrajectaError, option, quoted

_FILLED_CELL = r'<(?:\w+:)?c [^>]*?\br="[A-Z]+\d+"(?:[^>]*[^>/])?>'
_FAR_COLUMN = re.compile(rb' r="[A-Z]{2,3}\d')
_ROW_NUMBER = re.compile(rb'row [^>]*?\br="(\d+)"')
_FROM_1904 = re.compile(rb'date1904="(?:1|true)"')
_DAYS_FROM_1900_TO_1904 = 1_462
_BLANKS_PER_FILLED_CELL, _BLANKS_ALLOWED = 30, 3_000_000


def from_workbook(file: File, data: bytes, options: ReadOptions) -> list[Table]:
    import fastexcel

    label = file.name
    try:
        from_1904 = data.startswith(b"PK") and _check_archive(label, data)
        book = fastexcel.read_excel(data)
        chosen = _chosen(label, book.sheet_names, options)
        sheets = {
            name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for name in chosen or book.sheet_names
        }
    except zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError:
        raise damaged(label, "workbook: it is damaged") from None
    except fastexcel.FastExcelError:
        has_password = "EncryptedPackage".encode("utf-16-le") in data
        raise damaged(
            label, "workbook: it has a password" if has_password else "workbook"
        ) from None
    read = chosen or [_only_sheet(label, sheets, options)]
    tables = []
    for name in read:
        own = replace(file, name=f"{label}/{name}") if len(read) > 1 else file
        table = _from_sheet(own, sheets[name], options)
        serial_1970 = table.serial_1970 - (_DAYS_FROM_1900_TO_1904 if from_1904 else 0)
        tables.append(replace(table, format="workbook", serial_1970=serial_1970))
    return tables


def _chosen(label: str, names: list[str], options: ReadOptions) -> list[str]:
    """A plan's sheets count only if the workbook has them all."""
    if absent := [name for name in options.sheet if name not in names]:
        raise TrajectaError(f"{label} has no sheet {quoted(absent)}, only {quoted(names)}.")
    planned = options.plan.sheet or []
    planned = [planned] if isinstance(planned, str) else list(dict.fromkeys(planned))
    return planned if set(planned) <= set(names) else []


def _only_sheet(label: str, sheets: dict[str, pl.DataFrame], options: ReadOptions) -> str:
    starts = {name: find_start(_head(sheet), options) for name, sheet in sheets.items()}
    likely = [name for name, start in starts.items() if start and start.recognised]
    if len(likely) > 1:
        raise TrajectaError(
            f"{label} has results in the sheets {quoted(likely)}. Choose one with "
            f"{option('sheet')}. If an id means the same patient in all, you may give "
            f"{option('sheet', likely)}."
        )
    return likely[0] if likely else max(sheets, key=lambda name: len(sheets[name]))


def _head(sheet: pl.DataFrame) -> list[tuple[str, ...]]:
    return sheet.head(SEARCHED_ROWS).fill_null("").rows()


def _from_sheet(file: File, sheet: pl.DataFrame, options: ReadOptions) -> Table:
    head = _head(sheet)
    start = require_start(file.name, head, options)
    cells = sheet.slice(start.row + start.has_header)
    if not start.has_header:
        lines = cells.select(pl.concat_list(pl.all())).to_series()
        return from_rows_of_pairs(file, lines, start.row + 1)
    cells = cells.rename({old: str(at) for at, old in enumerate(cells.columns)})
    return Table([file], header_names(head[start.row]), cells.lazy(), start.row + 2)


def _check_archive(label: str, data: bytes) -> bool:
    """Read each part against its checksum, and say whether days count from 1904."""
    archive, from_1904 = zipfile.ZipFile(io.BytesIO(data)), False
    limits.check_unpacked(label, sum(part.file_size for part in archive.infolist()), len(data))
    for name in archive.namelist():
        part = archive.read(name)
        if name.endswith("workbook.xml"):
            from_1904 = bool(_FROM_1904.search(part))
        elif "worksheets/" in name and _may_be_sparse(part):
            _check_area(label, part)
    return from_1904


def _may_be_sparse(sheet: bytes) -> bool:
    last_rows = _ROW_NUMBER.findall(sheet, max(0, sheet.rfind(b"row ") - 10))
    has_gaps = not last_rows or int(last_rows[-1]) > 2 * sheet.count(b"row ") + 1_000
    return has_gaps or bool(_FAR_COLUMN.search(sheet))


def _check_area(label: str, sheet: bytes) -> None:
    """One stray cell in a far corner makes the reader allocate the whole rectangle.

    The area that a sheet declares may be missing, or include cells that are only formatted.
    """
    cells = pl.Series([sheet.decode(errors="ignore")]).str.extract_all(_FILLED_CELL)[0]
    if cells.is_empty():
        return
    letters = cells.str.extract(r'\br="([A-Z]+)').unique()
    last = max(letters, key=lambda column: (len(column), column))
    width = sum((ord(letter) - 64) * 26**at for at, letter in enumerate(reversed(last)))
    height = cells.str.extract(r'\br="[A-Z]+(\d+)').cast(pl.Float64).to_numpy().max()
    most = min(limits.MOST_CELLS, _BLANKS_PER_FILLED_CELL * len(cells) + _BLANKS_ALLOWED)
    if width * height > most:
        raise TrajectaError(
            f"{label} has a sheet that reaches to column {last} and row {height:,.0f}, far beyond "
            "its filled cells or the limit. Delete any stray cells, or save it as CSV."
        )
