"""Open files and frames, by what their first bytes say that they are."""

import gzip
import hashlib
import io
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from trajecta.reading import limits
from trajecta.reading.options import ReadOptions
from trajecta.reading.sources.frames import from_frame, from_parquet
from trajecta.reading.sources.statistical import from_statistical
from trajecta.reading.sources.table import File, Table, damaged
from trajecta.reading.sources.text import as_utf8
from trajecta.reading.sources.workbooks import from_workbook
from trajecta.runtime.errors import TrajectaError
from trajecta.runtime.memory import check_fits

_COPIES_IN_MEMORY = 3
_LARGE_BYTES = 2**22
_TABLE_SUFFIXES = (
    ".csv",
    ".tsv",
    ".tab",
    ".txt",
    ".dat",
    ".xlsx",
    ".parquet",
    ".dta",
    ".sav",
    ".xpt",
    ".sas7bdat",
)
_IN_R = 'In R, write the data frame with write.csv(x, "labs.csv", row.names = FALSE).'
_AS_A_TABLE = "Export a table with a row per result: patient, date, test, result and unit."
_NO_TABLES = {
    re.compile(rb"RD[AXB][23]\n|[XAB]\n\0\0\0[\2\3]"): ("one of R's own files", _IN_R),
    re.compile(rb"BZh\d1AY|\xfd7zXZ\0"): ("packed by bzip2 or xz", f"Unpack it. {_IN_R}"),
    re.compile(rb'(?s)\W*\{.{0,2000}"resourceType"'): ("FHIR in JSON", _AS_A_TABLE),
    re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\[\s*)?\{\s*"'): ("JSON", _AS_A_TABLE),
    re.compile(rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:\?xml|html|!doctype|table)"): (
        "XML or HTML",
        _AS_A_TABLE,
    ),
    re.compile(rb"[FBM][HS][SH]\|\^~"): ("a batch of HL7 messages", _AS_A_TABLE),
    re.compile(rb"SQLite format 3"): ("an SQLite database", _AS_A_TABLE),
    re.compile(rb"%PDF-"): ("a PDF document", _AS_A_TABLE),
}


class Loaded(NamedTuple):
    """A file's bytes, as they stand on the disk."""

    file: File
    data: bytes


def load_inputs(inputs: Sequence[Any]) -> list[Loaded | Table]:
    """Read the files' bytes, and take a frame as it is now."""
    paths = [given for given in inputs if isinstance(given, str | os.PathLike)]
    sizes = [_on_disk(path, lambda file: file.stat().st_size) for path in paths]
    check_fits(
        _COPIES_IN_MEMORY * sum(sizes),
        f"Reading {paths[0]}" if len(paths) == 1 else "Reading these files",
        "Export only the columns that are needed.",
    )
    return [
        Loaded(File(os.path.basename(given)), read_file(given))  # noqa: PTH119
        if isinstance(given, str | os.PathLike)
        else from_frame(File("the data frame"), given)
        for given in inputs
    ]


def read_file(path: str | os.PathLike[str]) -> bytes:
    return _on_disk(path, Path.read_bytes)


def _on_disk(path: str | os.PathLike[str], look: Any) -> Any:
    try:
        return look(Path(path).expanduser())
    except OSError as error:
        raise TrajectaError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def _checksum(data: bytes) -> Callable[[], str]:
    """That of a large file is worked out meanwhile, on a thread of its own."""

    def of_data() -> str:
        return hashlib.sha256(data).hexdigest()

    if len(data) < _LARGE_BYTES:
        return of_data
    beside = ThreadPoolExecutor(1)
    started = beside.submit(of_data)
    beside.shutdown(wait=False)
    return started.result


def open_file(loaded: Loaded, options: ReadOptions) -> Iterator[Table | Loaded]:
    """A file's tables; or, for those that are text, their bytes in UTF-8."""
    data = loaded.data
    file = File(loaded.file.name, _checksum(data))
    if data.startswith(b"\x1f\x8b"):
        data = _gunzip(file.name, data)
    if data.startswith(b"PK\x03\x04") and (members := _unzip(file.name, data)):
        for name, member in members.items():
            yield from _as_tables(replace(file, name=f"{file.name}/{name}"), member, options)
    else:
        yield from _as_tables(file, data, options)


def _as_tables(file: File, data: bytes, options: ReadOptions) -> Sequence[Table | Loaded]:
    if data.startswith(b"PAR1"):
        return [from_parquet(file, data)]
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return from_workbook(file, data, options)
    if table := from_statistical(file, data, options.plan.encoding):
        return [table]
    for opening, (what, remedy) in _NO_TABLES.items():
        if opening.match(data):
            raise TrajectaError(f"{file.name} is {what}, which Trajecta does not read. {remedy}")
    return [Loaded(file, as_utf8(file.name, data, options.plan.encoding))]


def _gunzip(label: str, data: bytes) -> bytes:
    unpacked = io.BytesIO()
    try:
        with gzip.open(io.BytesIO(data)) as stream:
            while chunk := stream.read(2**24):
                unpacked.write(chunk)
                limits.check_unpacked(label, unpacked.tell(), len(data))
    except OSError, EOFError, zlib.error:
        raise damaged(label, "gzip file") from None
    return unpacked.getvalue()


def _unzip(label: str, data: bytes) -> dict[str, bytes]:
    """The tables in a zip archive. A workbook is such an archive too, and gives none."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        limits.check_unpacked(label, sum(part.file_size for part in archive.infolist()), len(data))
        names = archive.namelist()
        if any(name.startswith("xl/") or name == "mimetype" for name in names):
            return {}
        tables = [name for name in names if _is_a_table(name)]
        if not tables:
            raise TrajectaError(
                f"{label} is a zip archive with no table in it, such as a CSV file."
            )
        return {name: archive.read(name) for name in tables}
    except RuntimeError:
        raise TrajectaError(
            f"{label} has a password or a rare kind of packing. Unpack it."
        ) from None
    except zipfile.BadZipFile, zlib.error, EOFError, OSError, UnicodeError:
        raise damaged(label, "workbook or zip archive") from None


def _is_a_table(member: str) -> bool:
    name = Path(member).name.lower()
    return name.endswith(_TABLE_SUFFIXES) and not name.startswith((".", "readme", "licen"))
