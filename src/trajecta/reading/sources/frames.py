"""Parquet, polars and pandas frames as tables."""

import io
from dataclasses import replace
from typing import Any

import polars as pl

from trajecta.reading.sources.table import File, Table, damaged, header_names
from trajecta.runtime.errors import TrajectaError


def from_parquet(file: File, data: bytes) -> Table:
    try:
        return replace(from_frame(file, pl.scan_parquet(io.BytesIO(data))), format="Parquet file")
    except pl.exceptions.PolarsError, pl.exceptions.PanicException:
        raise damaged(file.name, "Parquet file") from None


def from_frame(file: File, frame: Any) -> Table:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        schema = frame.collect_schema()
        header, cells = schema.names(), frame.lazy()
        cells = cells.rename({old: str(at) for at, old in enumerate(header)})
        cells = cells.with_columns(
            (pl.selectors.categorical() | pl.selectors.enum()).cast(pl.String)
        )
    elif is_pandas(frame):
        if any(name is not None and name not in frame.columns for name in frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        header = [str(name) for name in frame.columns]
        cells = pl.LazyFrame({str(at): from_pandas(frame.iloc[:, at]) for at in range(len(header))})
    else:
        raise TrajectaError(
            f"Expected a file's path or a pandas or polars frame, not a {type(frame).__name__}."
        )
    return Table([file], header_names(header), cells, 1)


def is_pandas(frame: Any) -> bool:
    """Without importing it, which is slow."""
    return hasattr(frame, "iloc") and hasattr(frame, "columns")


def from_pandas(column: Any) -> pl.Series:
    """Convert one column; `polars.from_pandas` needs pyarrow and refuses mixed cells."""
    values = column.to_numpy()
    # Whole numbers beside a blank come as floats, which would round long ids into each other.
    if values.dtype.kind in "iuf" and values.dtype.kind == column.dtype.kind:
        return pl.Series(values.copy(), nan_to_null=True)
    if values.dtype.kind in "Mm":
        return pl.Series(values.astype(f"{values.dtype.kind}8[us]"))
    codes, cells = column.factorize()
    text = [
        str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) for cell in cells
    ]
    return pl.Series([*text, None], dtype=pl.String).gather(codes)
