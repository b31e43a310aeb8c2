"""Write the files of the output folder."""

import json
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from pathlib import Path
from typing import Any

import polars as pl

from trajecta.publish.published import Published
from trajecta.render.folder import MODEL, staged
from trajecta.runtime import progress

_FORMULA_STARTS = ["=", "+", "-", "@", "\t", "\r"]


def write_csv(frame: pl.DataFrame, path: Path) -> None:
    """Write text that a spreadsheet would run as a formula with an apostrophe before it."""
    text = pl.col(pl.String)
    is_formula = (
        text.str.head(1).is_in(_FORMULA_STARTS) & text.cast(pl.Float64, strict=False).is_null()
    )
    guarded = frame.lazy().with_columns(
        pl.when(is_formula).then("'" + text).otherwise(text).name.keep()
    )
    # An open file, since polars would take a path such as "s3://..." to the network.
    with path.open("wb") as file:
        guarded.sink_csv(file)


def read_ids(path: Path) -> pl.DataFrame:
    """A file of patients that `write_csv` wrote, as text, with the ids as they were."""
    frame = pl.read_csv(path.read_bytes(), infer_schema=False)
    ids = pl.col("patient")
    is_guarded = ids.str.head(2).is_in([f"'{start}" for start in _FORMULA_STARTS])
    return frame.with_columns(pl.when(is_guarded).then(ids.str.slice(1)).otherwise(ids))


def write_output(
    published: Published,
    out: str | os.PathLike[str],
    *,
    report: bool,
    word: bool,
    overwrite: bool,
    inputs: Sequence[Path],
) -> None:
    """`inputs` are the files that the run read, which must be spared."""
    with staged(out, overwrite, inputs) as folder, ThreadPoolExecutor(1) as beside:
        # Drawing is all Python, and writing tables all polars, so neither waits for the other.
        tables = beside.submit(copy_context().run, _write_tables, published, folder)
        if report:
            from trajecta.render.html import write_report

            write_report(published, folder)
        if word:
            from trajecta.render.word import write_manuscript

            write_manuscript(published, folder / "manuscript.docx")
        tables.result()
        if published.model_text:
            (folder / MODEL).write_text(published.model_text(), encoding="utf-8")
        text = json.dumps(published.summary, indent=1, allow_nan=False, default=_as_plain)
        (folder / "summary.json").write_text(text + "\n", encoding="utf-8")


def _write_tables(published: Published, folder: Path) -> None:
    (folder / "tables").mkdir()
    with progress.task("Writing"):
        for name, frame in published.patient_files.items():
            write_csv(frame, folder / f"{name}.csv")
        for name, frame in published.tables.items():
            write_csv(frame, folder / "tables" / f"{name}.csv")


def _as_plain(value: Any) -> Any:
    """A setting may be a NumPy number or, in a user's own method, anything."""
    return value.tolist() if hasattr(value, "tolist") else repr(value)
