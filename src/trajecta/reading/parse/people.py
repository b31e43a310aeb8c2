"""Notice an id that two people share, as when each facility numbers its own patients."""

import re

import numpy as np
import polars as pl

from trajecta.reading.parse.context import Reading
from trajecta.reading.parse.labels import folded_labels
from trajecta.reading.sources.table import ROW, distinct
from trajecta.reading.words import names
from trajecta.reading.words.spellings import BLANKS
from trajecta.runtime.arrays import Ints
from trajecta.runtime.errors import option

_SEX = re.compile(r"(?:patient )?(?:sex|sexe|sexo|gender|geschlecht)(?: at birth)?")
_BIRTH = re.compile(
    r"dob|birth ?(?:date|day|d|year)|(?:date|year) of birth|(?:date|fecha|data) (?:de )?na[cis]\w+"
)
_PLACE = re.compile(r"\b(?:facility|site|clinic|cent(?:re|er)|hospital|cohort|program\w*|study)")
_SLIPS = 0.05
_MOST_ROWS = 500_000


def traits(reading: Reading) -> list[str]:
    """The columns that cannot change within one person."""
    return [
        header
        for header in reading.table.header
        if header.casefold() not in map(str.casefold, reading.options.plan.ignore)
        and (_SEX.fullmatch(names.fold(header)) or _BIRTH.fullmatch(names.fold(header)))
    ]


def count_shared_ids(reading: Reading, rows: pl.DataFrame) -> int:
    """How many ids have two sexes or birth dates. Ask, unless they are as few as slips are."""
    table, headers = reading.table, traits(reading)
    if not headers:
        return 0
    # Ids that are shared by design are so throughout, and a part of a large cohort shows it.
    every = 1 + len(rows) // _MOST_ROWS
    rows = rows.select(ROW, "patient", *map(reading.cells, headers))
    rows = rows.filter(pl.col("patient") % every == 0)
    patients = rows["patient"].to_numpy() // every
    codes = {header: _codes(rows[table.keys[header]], header) for header in headers}
    shared = {header: _with_two(patients, own) for header, own in codes.items()}
    header = max(shared, key=lambda header: len(shared[header]))
    if not len(shared[header]):
        return 0
    count = len(shared[header])
    problem = f"at least {count:,} ids have more than one value here, so they may be two people's."
    is_theirs = np.isin(patients, shared[header])
    for place in table.header:
        if place in reading.plan.id or not _PLACE.search(names.fold(place)) or not table.has_header:
            continue
        places = distinct(table.load([place])[rows[ROW] - table.first_row].filter(is_theirs))[1]
        apart = np.unique(
            patients[is_theirs] * (places.max() + np.int64(1)) + places, return_inverse=True
        )[1]
        is_explained = len(_with_two(apart, codes[header][is_theirs])) <= count // 4
        if is_explained and count > 0.002 * patients.max():
            ids = [place, *reading.plan.id]
            remedy = f"If each {place!r} numbers its own patients, give {option('id', ids)}."
            text = f"{problem} {remedy} If not, give {option('ignore', [header])}."
            reading.questions.ask(table.place(header), text, id=ids)
            return count
    if count > max(1, _SLIPS * (int(patients.max()) + 1)):
        remedy = (
            f"Add what tells them apart to {option('id')}, or give {option('ignore', [header])}."
        )
        reading.questions.ask(table.place(header), f"{problem} {remedy}", ignore=[header])
    return count


def _codes(cells: pl.Series, header: str) -> Ints:
    """A number for each value, and 0 for a blank."""
    found, index = distinct(cells.to_frame())
    text = folded_labels(found.to_series())
    text = text.set(text.is_in([*BLANKS, "u", "9"]), None)
    if _SEX.fullmatch(names.fold(header)):
        text = text.str.head(1)  # "F" and "Female" agree.
    return text.rank("dense").fill_null(0).to_numpy()[index]


def _with_two(patients: Ints, codes: Ints) -> Ints:
    if not codes.all():
        patients, codes = patients[codes > 0], codes[codes > 0]
    any_one = np.zeros(patients.max(initial=0) + 1, codes.dtype)
    any_one[patients] = codes
    return np.unique(patients[any_one[patients] != codes])
