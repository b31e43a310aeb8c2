"""Turn a marker's distinct result cells into statuses and values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from trajecta.cohort.marker import Status, Statuses
from trajecta.cohort.plan import Analyte, MarkerPlan, StoredAs
from trajecta.reading.parse.labels import folded_labels
from trajecta.reading.parse.numbers import TOKEN, Marks, fold_text, parse_numbers
from trajecta.reading.sources.table import distinct
from trajecta.reading.words.spellings import MISSING, UNREADABLE, Spelling, interpret
from trajecta.runtime.arrays import Bools, Floats

_LONGEST_RESULT = 200
_WITH_UNIT = (
    r"^(?P<quantity>[<>= +-]*[\d.,]*\d(?:e[+-]?\d+)?) ?"
    r"(?P<unit>%|(?:[x*] ?10|10[*^e]|[a-zμ])[^()/]*/ ?[a-zμ]+\^?3?|/ ?[a-zμ]+\^?3?)$"
)
# Digits that belong to a word, and powers of ten written out.
_REWRITES = {
    r"hiv[- ]?1\b": "hiv",
    r"log_?10|log 10 c": "log ",
    r"mm\^?3": "mm",
    r"(\d) ?[x*] ?10 ?[\^e] ?([+-]?\d)": "${1}e${2}",
    r"(\d)\.$": "${1}",
    r"^#(?:n/a|[a-z0/]+[!?])$": "n/a",
    "#": "?#?",
}
SAID_LOG, SAID_VALUE, UNSAID = 1, 0, -1
"""Whether a cell or its unit says that it is a logarithm."""


@dataclass
class Parsed:
    """What each distinct cell says. A status below zero says why it is no result."""

    status: Statuses
    values: Floats
    scale: Statuses
    units: pl.Series
    """Those that cells name themselves."""

    @property
    def in_log10(self) -> Bools:
        return self.scale == SAID_LOG

    def take(self, where: Bools) -> Parsed:
        return Parsed(
            self.status[where], self.values[where], self.scale[where], self.units.filter(where)
        )

    def put(self, part: Parsed, where: Bools) -> None:
        self.status[where] = part.status
        self.values[where] = part.values
        self.scale[where] = part.scale

    def overlay(self, other: Parsed, where: Bools) -> None:
        self.put(other.take(where), where)
        self.units = other.units.zip_with(pl.Series(where), self.units)

    def apply_flags(self, flags: Statuses) -> None:
        """Apply a comparator or censoring column, given as a status per cell."""
        plain = self.status == Status.MEASURED
        blank = (self.status == MISSING) & (flags >= 0) & (flags <= Status.DETECTED_BELOW)
        clash = (
            (self.status >= 0) & ~plain & ((self.status == Status.ABOVE) != (flags == Status.ABOVE))
        )
        self.status[clash & (flags >= 0) & (flags != Status.MEASURED)] = UNREADABLE
        self.status[plain | blank] = flags[plain | blank]


def spellings_of(marker: MarkerPlan, ignored: Sequence[str]) -> dict[str, str]:
    """The marker's own spellings and the known ones that they stand for, both folded."""
    own = {}
    if marker.analyte in ("cd4", "cd4_percent"):
        own["nd"] = "not done"
    elif marker.analyte == "ct":
        own["undetermined"] = "not detected"
    if not (marker.missing or ignored or marker.spellings):
        return own
    codes = folded_labels(
        pl.Series([str(code) for code in (*marker.missing, *ignored)], dtype=pl.String)
    )
    own |= {form: "missing" for code in codes for form in (code, f"{code}.0")}
    spellings, meanings = (
        fold_text(pl.Series(list(part), dtype=pl.String))
        for part in (marker.spellings, marker.spellings.values())
    )
    return own | dict(zip(spellings, meanings, strict=True))


def parse_cells(
    cells: pl.Series,
    analyte: Analyte,
    stored_as: StoredAs | None,
    spellings: Mapping[str, str],
    marks: Marks,
) -> Parsed:
    """Read each cell by itself. Only the decimal mark is taken from the whole column."""
    text = fold_text(cells).replace(spellings).str.head(_LONGEST_RESULT)
    units = text.clear(len(text))
    if text.str.contains("[/%]").any():
        quantities, units = text.str.extract_groups(_WITH_UNIT).struct.unnest()
        if analyte == "hiv_rna":  # The grammar knows copies, and what they say of the scale.
            units = units.set(
                units.str.contains(r"c\w* ?/ ?ml$|^(?:[x*].*)?/ ?ml$").fill_null(False), None
            )
        text = quantities.zip_with(units.is_not_null(), text)
    for pattern, replacement in _REWRITES.items():
        text = text.str.replace_all(pattern, replacement)
    shapes, index = distinct(text.str.replace_all(TOKEN, "#").to_frame())
    meanings = pl.DataFrame(
        [interpret(shape) for shape in shapes.to_series()],
        orient="row",
        schema=dict(zip(Spelling._fields, (pl.Int8, pl.Int8, pl.Boolean, pl.Int8), strict=True)),
    )[index]
    status = meanings["status"].to_numpy().copy()
    scale = meanings["log"].fill_null(UNSAID).to_numpy().copy()
    count = meanings["numbers"].to_numpy()

    # A logarithm's mark is a decimal one, and says nothing of how copies are grouped.
    tokens = text.str.extract_all(TOKEN)
    first = tokens.list.get(0, null_on_oob=True).set(pl.Series(count == 0), None)
    is_log = pl.Series(scale == SAID_LOG)
    marks = Marks("point") if cells.dtype.is_numeric() else marks
    kind = analyte if stored_as in (None, "value") else "logarithm"
    numbers = parse_numbers(first.set(is_log, None), marks, kind, status == Status.MEASURED)
    values = numbers.to_numpy().copy()
    values[scale == SAID_LOG] = _decimals(first.filter(is_log))
    values[meanings["negative"].to_numpy()] *= -1

    paired = np.flatnonzero(count == 2)
    second = tokens.gather(paired).list.get(1)
    values[paired] = _copies_of_pair(values[paired], second, first.gather(paired))
    status[(count > 0) & np.isnan(values)] = UNREADABLE
    return Parsed(status, values, scale, units)


def _decimals(tokens: pl.Series) -> Floats:
    return tokens.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).to_numpy()


def _copies_of_pair(first: Floats, second: pl.Series, first_text: pl.Series) -> Floats:
    """The copies in "2520 (3.40)" or "3.40 (2,520)"; NaN unless the two agree."""
    grouped = second.str.replace_all(r"[.,' ](\d{3})\b", "${1}")
    copies = np.full(len(first), np.nan)
    for number, logarithm in ((_decimals(grouped), first_text), (first, second)):
        agrees = np.abs(np.log10(np.maximum(number, 1e-9)) - _decimals(logarithm)) <= 0.06
        copies[agrees] = number[agrees]
    return copies
