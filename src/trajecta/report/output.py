"""Write the files of the output folder."""

import json
import os
from pathlib import Path

import polars as pl

from trajecta.analysis.model_file import dumps
from trajecta.report.folder import MODEL, staged
from trajecta.report.publication import Publication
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


def write_output(
    publication: Publication, out: str | os.PathLike[str], report: bool, overwrite: bool
) -> None:
    analysis = publication.analysis
    with staged(out, overwrite, analysis.cohort.inputs.paths) as folder:
        tables = publication.all_tables if report else publication.tables
        frames = {
            "assignments": analysis.assignments,
            "excluded": analysis.selection.excluded,
            "states": analysis.states,
            **{f"tables/{name}": table.frame for name, table in tables.items()},
        }
        (folder / "tables").mkdir()
        with progress.task("Writing"):
            for name, frame in frames.items():
                if frame is not None:
                    write_csv(analysis.dated(frame), folder / f"{name}.csv")
            if analysis.model:
                (folder / MODEL).write_text(dumps(analysis.model), encoding="utf-8")
        if report:
            from trajecta.report.html import write_report

            write_report(publication, folder)
        text = json.dumps(
            publication.summary(), indent=1, allow_nan=False, default=lambda number: number.item()
        )
        (folder / "summary.json").write_text(text + "\n", encoding="utf-8")
