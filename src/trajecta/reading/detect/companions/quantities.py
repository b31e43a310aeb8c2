"""Columns that complete a number: its comparator, its unit, and the assay's limits."""

import re

import numpy as np
import polars as pl

from trajecta.cohort.plan import Source
from trajecta.reading.detect import looks
from trajecta.reading.detect.columns import Slot
from trajecta.reading.detect.companions.owners import Owners
from trajecta.reading.sources.table import SAMPLE_ROWS, Table, trimmed
from trajecta.reading.words import analytes, names

_COMPARATORS = ["<", "<=", "≤", "=", ">", ">=", "≥"]
_WORDED_COMPARATORS = (
    r"^(?:l[te]|g[te]|eq|inf|sup|(?:less|more|greater) than|m[ae][niy]or (?:que|de))$"
)
_LIKE_A_UNIT = r"(?i)[/%^]|cop|cel|log|per |\b[iu]{2}\b"
_LIMITS = {
    "lower_limit_column": re.compile(
        r"\b(?:ll?o[dq]|lblloq|(?:lower |detection )limit|limit of (?:detection|quanti\w+))\b"
    ),
    "upper_limit_column": re.compile(r"\b(?:ulo?q|lbuloq|upper limit)\b"),
}
_OF_A_NORMAL_RANGE = re.compile(r"norm|ref|range")
_LEAST_LIMIT_IN_COPIES = 10


def add_comparators(owners: Owners) -> None:
    table = owners.draft.table
    for header in owners.draft.unsettled(lambda header: _holds_comparators(table, header)):
        owners.attach(header, "flag_columns", owners.of(header))


def _holds_comparators(table: Table, header: str) -> bool:
    sample = table.sample(header)
    cells = sample.drop_nulls()
    if cells.is_empty() and names.is_comparator(header) and len(sample) == SAMPLE_ROWS:
        cells = trimmed(table.column(header).unique()).drop_nulls()
    is_sign = cells.is_in(_COMPARATORS)
    if names.is_comparator(header):
        is_sign |= cells.str.to_lowercase().str.contains(_WORDED_COMPARATORS)
    return 2 * is_sign.sum() > len(cells)


def is_unit_column(header: str) -> bool:
    """Whether this names a result's unit, and not a hospital's."""
    rest = names.without_unit_word(Slot.of(header).stem)
    if rest is None:
        return False
    is_bare = rest in ("", "of measure", "reference")
    return bool(is_bare or names.is_result(rest) or names.is_test(rest) or analytes.mentioned(rest))


def add_units(owners: Owners) -> None:
    for header in owners.draft.unsettled():
        if is_unit_column(header) or (names.without_unit_word(header) and owners.named_by(header)):
            owners.attach(header, "unit_columns", _owners_of_units(owners, header))


def _owners_of_units(owners: Owners, header: str) -> list[Source]:
    """A "unit" may be a ward or a clinic, whose names look like no unit of a known analyte."""
    sources = owners.of(header)
    cells = trimmed(owners.draft.table.column(header).unique()).drop_nulls()
    if cells.is_empty() or cells.str.contains(_LIKE_A_UNIT).any():
        return sources
    if not names.without_unit_word(header) and not owners.test_columns:
        return []
    return [source for source in sources if owners.analyte(source) == "other"]


def add_limits(owners: Owners) -> None:
    """A limit in another unit, or of another marker, would censor the wrong results."""
    for role, said in _LIMITS.items():
        for header in owners.draft.unsettled():
            words = names.fold(header)
            is_a_limit = said.search(words) and not _OF_A_NORMAL_RANGE.search(words)
            if not is_a_limit or not owners.may_own(header):
                continue
            if not _could_be_copies(owners.draft.table.sample(header)):
                continue
            in_copies = [
                source
                for source in owners.named_by(header) or owners.viral_loads()
                if owners.analyte(source) == "hiv_rna" and source.stored_as not in ("log10", "ln")
            ]
            without_limit = [source for source in in_copies if not getattr(source, role)]
            owners.attach(header, role, without_limit)


def _could_be_copies(cells: pl.Series) -> bool:
    numbers = looks.as_numbers(cells)
    if numbers is None or np.nanmin(numbers, initial=np.inf) < 0:
        return False
    return bool(np.nanmax(numbers, initial=0) >= _LEAST_LIMIT_IN_COPIES)
