"""Stata, SPSS and SAS files as tables."""

import io
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from trajecta.reading.sources.frames import from_frame
from trajecta.reading.sources.table import File, Table, as_text, damaged
from trajecta.runtime.errors import option

_SAS_MAGIC = bytes(12) + bytes.fromhex("c2ea8160b31411cfbd92080009c7318c181f1011")
_OLDER_STATA = tuple(
    bytes([release, order, 1, 0]) for release in range(104, 116) for order in (1, 2)
)
# By its first bytes: a format's name, and pyreadstat's function for it.
FORMATS = {
    (b"<stata_dta>", *_OLDER_STATA): ("Stata file", "read_dta"),
    (b"$FL2", b"$FL3"): ("SPSS file", "read_sav"),
    (_SAS_MAGIC,): ("SAS file", "read_sas7bdat"),
    (b"HEADER RECORD*******LIB",): ("SAS transport file", "read_xport"),
}


def from_statistical(file: File, data: bytes, encoding: str | None) -> Table | None:
    """The table, if the bytes are of one of these formats."""
    found = next((entry for starts, entry in FORMATS.items() if data.startswith(starts)), None)
    if found is None:
        return None
    import pyreadstat

    kind, function = found
    try:
        read = getattr(pyreadstat, function)
        frame, about = read(io.BytesIO(data), encoding=encoding, output_format="polars")
    except pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError:
        raise damaged(file.name, f"{kind}, or it needs {option('encoding')}") from None
    labelled = (
        _labelled(frame[name], labels) for name, labels in about.variable_value_labels.items()
    )
    return replace(from_frame(file, frame.with_columns(labelled)), format="statistical file")


def _labelled(column: pl.Series, labels: Mapping[Any, str]) -> pl.Series:
    """Values as their package shows them: -1 may stand for "Undetectable", and 2 for "Week 24"."""
    return as_text(column).replace(
        {str(code).removesuffix(".0"): text for code, text in labels.items()}
    )
