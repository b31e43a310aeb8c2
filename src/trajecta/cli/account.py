"""The account of a reading, as `inspect` shows it."""

from trajecta.cohort.account import Account, MarkerAccount
from trajecta.render.grids import Grid
from trajecta.render.terminal import show_grid
from trajecta.results.numbers import number

_MOST_LISTED = 10


def show_account(account: Account) -> None:
    for file in account.files:
        rows = [
            ["Layout", file.layout],
            ["Rows", f"{file.rows:,}"],
            ["Patient id", file.id_column],
            ["Time", f"{', '.join(file.time_columns) or 'in the headers'} ({file.time_unit})"],
            *([f"Marker {name}", where] for name, where in file.markers.items()),
        ]
        for cell in file.unreadable[:_MOST_LISTED]:
            rows.append(["Left out", "{text!r} in column {column}, row {row}".format(**cell)])
        if len(file.unreadable) > _MOST_LISTED:
            rows.append(["", "--json lists more"])
        _show(file.name, rows)
    for name, marker in account.markers.items():
        _show(f"Marker {name} (kind {marker.kind})", _marker_rows(marker))
    rows = [["Patients", f"{account.patients:,}"]]
    if account.shared_ids:
        rows.append(["Ids with two sexes or birth dates", f"{account.shared_ids:,}"])
    rows.append(["Rows read, once for each marker", f"{account.rows_read:,}"])
    rows.append(["= results used", f"{account.results_used:,}"])
    rows += [[f"+ left out: {why}", f"{count:,}"] for why, count in account.left_out.items()]
    _show("In all", rows)


def _show(title: str, rows: list[list[str]]) -> None:
    show_grid(title, Grid(["", ""], rows, [False, False]))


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
