"""Results and accounts as they appear in the terminal."""

from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from trajecta.cohort.account import Account, MarkerAccount
from trajecta.report.display import Grid, grids, number
from trajecta.report.folder import MODEL
from trajecta.report.prose import against_truth

if TYPE_CHECKING:
    from trajecta.api.result import Result

_MOST_LISTED = 10


def _text(text: str) -> Text:
    """Users' text as it stands: no markup, and no control codes."""
    return Text("".join(character if character.isprintable() else "?" for character in text))


def _show(console: Console, title: str, grid: Grid) -> None:
    table = RichTable(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, show_header=any(grid.header)
    )
    for name, is_number in zip(grid.header, grid.is_number, strict=True):
        table.add_column(_text(name), justify="right" if is_number else "left", overflow="fold")
    for row in grid.rows:
        table.add_row(*map(_text, row))
    console.print(_text(title), style="bold")
    console.print(table)
    console.print()


def show_result(result: "Result", out: Path, report: bool) -> None:
    console, publication = Console(), result.publication
    chose_k = publication.analysis.settings.get("k", 0) is None
    for name in ["choice_of_k"] * chose_k + ["groups"]:
        table = publication.tables[name]
        _show(console, table.title, grids(table)[0])
    if scores := publication.quality.get("macro_f1"):
        rows = [[name, number(score)] for name, score in scores.items()]
        _show(
            console,
            publication.tables["classifier_comparison"].title,
            Grid(["Classifier", "Macro F1"], rows, [False, True]),
        )
    where = f"Open {out / 'report.html'}" if report else f"The results are in {out}"
    truth = filter(None, [against_truth(publication)])
    kept = []
    if result.model is None and (out / MODEL).exists():
        kept = [f"Note: {out / MODEL} is from an earlier run, and was left as it is."]
    for line in [
        publication.headline,
        *truth,
        *(f"Note: {note}" for note in result.notes),
        *kept,
        where,
        "",
    ]:
        console.print(_text(line), soft_wrap=True)


def show_account(account: Account) -> None:
    console = Console()

    def show(title: str, rows: list[list[str]]) -> None:
        _show(console, title, Grid(["", ""], rows, [False, False]))

    for file in account.files:
        show(
            file.name,
            [
                ["Layout", file.layout],
                ["Rows", f"{file.rows:,}"],
                ["Patient id", file.id_column],
                ["Time", f"{', '.join(file.time_columns) or 'in the headers'} ({file.time_unit})"],
                *([f"Marker {name}", where] for name, where in file.markers.items()),
                *(
                    ["Left out", f"{cell['text']!r} in column {cell['column']}, row {cell['row']}"]
                    for cell in file.unreadable[:_MOST_LISTED]
                ),
                *[["", "--json lists more"]] * (len(file.unreadable) > _MOST_LISTED),
            ],
        )
    for name, marker in account.markers.items():
        show(f"Marker {name} (kind {marker.kind})", _marker_rows(marker))
    show(
        "In all",
        [
            ["Patients", f"{account.patients:,}"],
            *(
                [["Ids with two sexes or birth dates", f"{account.shared_ids:,}"]]
                if account.shared_ids
                else []
            ),
            ["Rows read, once for each marker", f"{account.rows_read:,}"],
            ["= results used", f"{account.results_used:,}"],
            *([f"+ left out: {why}", f"{count:,}"] for why, count in account.left_out.items()),
        ],
    )


def _marker_rows(marker: MarkerAccount) -> list[list[str]]:
    rows = [["Unit and transform", f"{marker.unit or 'not named'}; {marker.transform}"]]
    rows += [
        [status.capitalize(), f"{count:,}"] for status, count in marker.by_status.items() if count
    ]
    rows += [[f"Left out: {why}", f"{count:,}"] for why, count in marker.left_out.items()]
    if marker.conflicts:
        rows.append(["Times with results that disagree", f"{marker.conflicts:,}"])
    for title, limits in (
        ("Lower limits", marker.lower_limits),
        ("Upper limits", marker.upper_limits),
    ):
        if limits:
            rows.append([title, "; ".join(map(number, limits[:_MOST_LISTED]))])
    if marker.unflagged_limit:
        pile = f"{marker.unflagged_limit:.4g}, from {marker.at_unflagged_limit:,} results"
        rows.append(["Inferred lower limit", f"{pile}, unless --lower-limit is given"])
    if marker.piles:
        rows.append(["Measured results pile up at", "; ".join(map(number, marker.piles))])
    if marker.zeros_replaced:
        rows.append(["Zeros, taken as half the smallest value", f"{marker.zeros_replaced:,}"])
    spread = ", ".join(f"{name} {count:g}" for name, count in marker.results_per_patient.items())
    return [*rows, ["Results per patient", spread]]
