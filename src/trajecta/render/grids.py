"""A table as rows of text, for the report and the terminal."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from trajecta.publish.drawings import ShownTable
from trajecta.results.numbers import QUARTILE_ROW, cell, number
from trajecta.runtime.arrays import Floats

HIDDEN = "*"
_HEADERS = {
    "ari": "ARI",
    "k": "k",
    "p": "p",
    "df": "df",
    "macro_f1": "Macro F1",
    "bic": "BIC",
    "icl": "ICL",
    "log_likelihood": "Log-likelihood",
}


@dataclass(frozen=True)
class Grid:
    header: list[str]
    rows: list[list[str]]
    """A row of one cell is a subheading."""
    is_number: list[bool]


def grids(table: ShownTable) -> list[Grid]:
    """One grid, or one for each block of a cross-table whose columns differ between blocks."""
    if table.cross is None:
        return [_plain(table)]
    down, across = table.cross
    found: list[Grid] = []
    for block in table.frame.partition_by(table.block) if table.block else [table.frame]:
        header = ["", *map(str, block[across].unique(maintain_order=True))]
        if not found or found[-1].header != header:
            found.append(Grid(header, [], [False] + [True] * (len(header) - 1)))
        if table.block:
            found[-1].rows.append([block[table.block][0]])
        for line in block.partition_by(down):
            label = cell(down, line[down][0])
            found[-1].rows.append([label, *(_counted(table, row) for row in line.to_dicts())])
    return found


def _plain(table: ShownTable) -> Grid:
    frame = table.frame
    names = [name for name in table.frame.columns if name in table.on_page]
    names = [name for name in names if name == table.count or frame[name].count()]
    rows = [
        [
            HIDDEN if name == table.count and row[name] is None else cell(name, row[name])
            for name in names
        ]
        for row in frame.to_dicts()
    ]
    header = [_HEADERS.get(name, name.replace("_", " ").capitalize()) for name in names]
    return Grid(header, rows, [frame[name].dtype.is_numeric() for name in names])


def _counted(table: ShownTable, row: dict[str, Any]) -> str:
    if row.get("median") is not None:
        return f"{number(row['median'])} ({number(row['q1'])} to {number(row['q3'])})"
    count = row.get(str(table.count))
    if count is None:
        return HIDDEN
    if QUARTILE_ROW in row.values():  # A count here would read as a median.
        return HIDDEN if count else ""
    share = row.get("share") or row.get("probability")
    return f"{count:,} ({cell('share', share)})" if share else f"{count:,}"


def as_matrix(
    table: ShownTable, frame: pl.DataFrame, values: str
) -> tuple[list[str], list[str], Floats]:
    """Some rows of a cross-table as row labels, column labels and a matrix; NaN where hidden."""
    rows, columns = (
        frame[key].unique(maintain_order=True).cast(pl.String).to_list()
        for key in table.cross or ()
    )
    return rows, columns, frame[values].cast(pl.Float64).to_numpy().reshape(len(rows), len(columns))
