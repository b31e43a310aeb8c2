"""A table as rows of text, for the report, the terminal and the notebook."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from trajecta.analysis.tables import QUARTILE_ROW, Table

HIDDEN = "*"
_PERCENTAGES = {
    "share",
    "probability",
    "reference_share",
    "support",
    "precision",
    "level_explained",
    "change_explained",
}
_SCORES = {"stability", "silhouette", "separation", "ari", "cophenetic_correlation", "dunn"}
_DECIMALS = {"macro_f1": 2, "correlation": 3, "statistic": 1}
_HEADERS = {"ari": "ARI", "k": "k", "p": "p", "df": "df"}


@dataclass(frozen=True)
class Grid:
    header: list[str]
    rows: list[list[str]]
    """A row of one cell is a subheading."""
    is_number: list[bool]


def number(value: float) -> str:
    """Three significant digits, and all of the whole ones."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value + 0.0:.3g}"


def cell(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else ""
    if isinstance(value, int):
        return f"{value:,}"
    if not isinstance(value, float):
        return "" if value is None else str(value)
    if name in _PERCENTAGES:
        return f"{value:.0%}" if value >= 0.01 or value == 0 else "<1%"
    if name == "p":
        return "<0.001" if value < 0.001 else f"{value:.3f}"
    return f"{value:.2f}" if name in _SCORES else number(value)


def as_printed(name: str, value: float) -> float:
    """A number with no more digits than a report shows."""
    if name in _PERCENTAGES or name in _SCORES:
        is_tiny_share = name in _PERCENTAGES and value < 0.01
        return float(f"{value:.1g}") if is_tiny_share else round(value, 2)
    if name == "p":
        return round(value, 3) if value >= 0.001 else float(f"{value:.1g}")
    if name in _DECIMALS:
        return round(value, _DECIMALS[name])
    return float(number(value).replace(",", ""))


def grids(table: Table) -> list[Grid]:
    """One grid, or one for each block of a cross-table whose columns differ between blocks."""
    if table.cross is None:
        return [_plain(table)]
    found: list[Grid] = []
    for block in table.frame.partition_by(table.block) if table.block else [table.frame]:
        header = ["", *map(str, block[table.cross[1]].unique(maintain_order=True))]
        if not found or found[-1].header != header:
            found.append(Grid(header, [], [False] + [True] * (len(header) - 1)))
        if table.block:
            found[-1].rows.append([block[table.block][0]])
        for line in block.partition_by(table.cross[0]):
            label = cell(table.cross[0], line[table.cross[0]][0])
            found[-1].rows.append([label, *(_counted(table, row) for row in line.to_dicts())])
    return found


def _plain(table: Table) -> Grid:
    frame = table.frame
    names = [
        name
        for name in frame.columns
        if name == table.count or frame[name].count() or frame.is_empty()
    ]
    rows = [
        [
            HIDDEN if name == table.count and row[name] is None else cell(name, row[name])
            for name in names
        ]
        for row in frame.to_dicts()
    ]
    header = [_HEADERS.get(name, name.replace("_", " ").capitalize()) for name in names]
    return Grid(header, rows, [frame[name].dtype.is_numeric() for name in names])


def _counted(table: Table, row: dict[str, Any]) -> str:
    if row.get("median") is not None:
        return f"{number(row['median'])} ({number(row['q1'])} to {number(row['q3'])})"
    count = row[str(table.count)]
    if count is None:
        return HIDDEN
    if QUARTILE_ROW in row.values():  # A count here would read as a median.
        return HIDDEN if count else ""
    share = row.get("share") or row.get("probability")
    return f"{count:,} ({cell('share', share)})" if share else f"{count:,}"


def as_matrix(table: Table, frame: pl.DataFrame, values: str) -> tuple[list[str], list[str], Any]:
    """Some rows of a cross-table as row labels, column labels and a matrix; NaN where hidden."""
    rows, columns = (
        frame[key].unique(maintain_order=True).cast(pl.String).to_list()
        for key in table.cross or ()
    )
    return rows, columns, frame[values].cast(pl.Float64).to_numpy().reshape(len(rows), len(columns))
