"""Open a file or a frame, by what its first bytes say that it is."""

import gzip
import hashlib
import io
import os
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from trajecta.reading import limits
from trajecta.reading.frames import from_frame, from_parquet
from trajecta.reading.options import ReadOptions
from trajecta.reading.table import Table, damaged
from trajecta.reading.text import as_utf8, from_text
from trajecta.reading.workbooks import from_workbook
from trajecta.runtime.errors import TrajectaError
from trajecta.runtime.memory import check_fits

_COPIES_IN_MEMORY = 3


def open_table(source: Any, options: ReadOptions) -> Table:
    if not isinstance(source, str | os.PathLike):
        return from_frame("the data frame", source)
    data = read_file(source)
    with ThreadPoolExecutor(1) as beside:
        checksum = beside.submit(hashlib.sha256, data)
        table = _from_bytes(Path(source).name, data, options)
    return replace(table, sha256=checksum.result().hexdigest())


def _from_bytes(label: str, data: bytes, options: ReadOptions) -> Table:
    if data.startswith(b"\x1f\x8b"):
        data = _gunzip(label, data)
    if data.startswith(b"PAR1"):
        return from_parquet(label, data)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return replace(from_workbook(label, data, options), format="workbook")
    text = as_utf8(label, data, options.encoding)
    return replace(from_text(label, text, options), format="text")


def read_file(path: str | os.PathLike[str]) -> bytes:
    try:
        file = Path(path).expanduser()
        remedy = "Export only the columns that are needed."
        check_fits(_COPIES_IN_MEMORY * file.stat().st_size, f"Reading {path}", remedy)
        return file.read_bytes()
    except OSError as error:
        raise TrajectaError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def _gunzip(label: str, data: bytes) -> bytes:
    unpacked = io.BytesIO()
    try:
        with gzip.open(io.BytesIO(data)) as stream:
            while chunk := stream.read(2**24):
                unpacked.write(chunk)
                limits.check_unpacked(label, unpacked.tell(), len(data))
    except (OSError, EOFError, zlib.error):
        raise damaged(label, "gzip file") from None
    return unpacked.getvalue()
