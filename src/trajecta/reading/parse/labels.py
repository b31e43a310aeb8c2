"""Columns of labels and codes: tests, specimens, flags."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from trajecta.reading.parse.numbers import fold_text
from trajecta.reading.sources.table import Indices, distinct, trimmed
from trajecta.reading.words.spellings import BLANKS
from trajecta.runtime.arrays import Bools

YES = ["1", "-1", "y", "yes", "t", "true", "x", "checked", "oui", "si", "sim", "ja"]
NO = ["0", "n", "no", "f", "false", "unchecked", "non", "nao", "nein"]

Label = tuple[str, ...]
"""What the columns of tests say on one row."""


def as_labels(cells: pl.Series) -> pl.Series:
    """Trimmed text, with "" for a blank. pandas writes the code 7 as 7.0 beside a blank."""
    return trimmed(cells).fill_null("").str.replace(r"^(-?\d+)\.0$", "${1}")


def folded_labels(cells: pl.Series) -> pl.Series:
    return fold_text(as_labels(cells))


def is_among(cells: pl.Series, values: Iterable[str | float]) -> Bools:
    found, index = distinct(cells.to_frame())
    wanted = folded_labels(pl.Series([str(value) for value in values], dtype=pl.String))
    labels = folded_labels(found.to_series())
    is_wanted = labels.is_in(wanted.implode())
    if "*" in wanted:  # Any cell that is filled in.
        is_wanted |= ~labels.is_in([*BLANKS, *NO])
    return is_wanted.to_numpy()[index]


def decoded(cells: pl.Series, words: Mapping[str, str] | None) -> pl.Series:
    """A column of codes as the words that they stand for."""
    if not words:
        return cells
    found, index = distinct(cells.to_frame())
    known = {code.casefold(): word for code, word in words.items()}
    codes = folded_labels(found.to_series())
    meanings = [
        known.get(code, known.get("*", code).replace("*", code)) if code else "" for code in codes
    ]
    return pl.Series(cells.name, meanings, pl.String).gather(index)


def label_text(label: Label) -> str:
    return " | ".join(filter(None, label))


@dataclass(frozen=True)
class Tests:
    labels: list[Label]
    index: Indices
    """Each row's place in `labels`."""

    @classmethod
    def of(cls, columns: pl.DataFrame) -> Tests:
        found, index = distinct(columns)
        return cls(pl.DataFrame([as_labels(column) for column in found]).rows(), index)

    def rows_of(self, names: Sequence[str]) -> Bools:
        return np.array([is_named(label, names) for label in self.labels], bool)[self.index]


def is_named(label: Label, names: Sequence[str]) -> bool:
    """A test is named by its whole label, or by what any one column says."""
    return label_text(label) in names or any(part in names for part in label if part)
