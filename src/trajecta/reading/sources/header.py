"""Find the header among a sheet's first rows, below any titles."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from trajecta.reading.options import ReadOptions
from trajecta.reading.words import analytes, names
from trajecta.reading.words.visits import split_visit
from trajecta.runtime.errors import TrajectaError

SEARCHED_ROWS = 100
_LONGEST_NAME = 100
_VALUE = re.compile(r"[-+<>]?[\d.,][\d.,:/ eETZ+-]*")


@dataclass(frozen=True)
class Start:
    """Where a sheet's table begins. With no header, it holds a row per patient."""

    row: int
    has_header: bool
    recognised: bool


def find_start(rows: Sequence[Sequence[str]], options: ReadOptions) -> Start | None:
    """The first row that names the most roles; None if all rows are blank."""
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows]
    if not any(filled):
        return None
    best, roles = 0, 0
    for number, cells in enumerate(filled):
        if _is_data(cells):
            if roles > 2:
                break
        elif (found := _count_roles(cells, options)) > roles:
            best, roles = number, found
    if roles > 2:
        return Start(best, has_header=True, recognised=True)
    for number, cells in enumerate(filled):
        if len(cells) >= 3:  # The first row that is no title.
            if _is_data(cells) and _VALUE.fullmatch(cells[1]):
                return Start(number, has_header=False, recognised=True)
            break
    if roles < 2:
        widest = max(map(len, filled))
        best = next(number for number, cells in enumerate(filled) if 2 * len(cells) > widest)
    return Start(best, has_header=True, recognised=roles == 2)


def require_start(label: str, rows: Sequence[Sequence[str]], options: ReadOptions) -> Start:
    start = find_start(rows, options)
    if start is None:
        raise TrajectaError(f"{label} is empty. Check that the export finished.")
    return start


def looks_like_data(cells: Sequence[str]) -> bool:
    return any(_VALUE.fullmatch(cell) for cell in cells)


def _is_marker(name: str) -> bool:
    meaning = analytes.recognise(name, is_header=True)
    return meaning is not None and meaning.certainty != "other"


def _is_data(cells: Sequence[str]) -> bool:
    values = sum(bool(_VALUE.fullmatch(cell)) for cell in cells)
    return len(cells) >= 3 and 3 * values >= len(cells) and not any(map(names.is_id, cells[:3]))


def _count_roles(cells: Sequence[str], options: ReadOptions) -> int:
    """How many of id, time and result a row names. An id beside another counts twice."""

    def names_any(cell: str, wanted: Sequence[str | None]) -> bool:
        return any(name and names.same_name(cell, name) for name in wanted)

    roles = set()
    for cell in cells:
        if len(cell) > _LONGEST_NAME:
            continue
        stem = (split_visit(cell) or (cell,))[0]
        if names.is_id(cell) or names_any(cell, options.ids):
            roles.add("id")
        elif _is_marker(stem) or names.is_result(cell):
            roles.add("result")
        elif names.time_rank(cell) or names_any(cell, [options.time]):
            roles.add("time")
        elif names_any(stem, [*options.named_columns, *options.patient_columns]):
            roles.add("result")
    return len(roles) + ("id" in roles and len(roles) > 1)
