"""Columns that fill a viral load's blanks: "not detected" is often kept apart from the numbers."""

import re
from collections import defaultdict

import polars as pl

from trajecta.cohort.plan import Source
from trajecta.reading.detect import looks
from trajecta.reading.detect.columns import Slot
from trajecta.reading.detect.companions.owners import Owners, share_a_column
from trajecta.reading.parse.values import are_bare_limits
from trajecta.reading.sources.table import trimmed
from trajecta.reading.words import analytes, names
from trajecta.reading.words.spellings import MISSING
from trajecta.runtime.errors import option

_NOTE = re.compile(
    r"\b(?:comm?ent\w*|notes?|remar\w+|observa\w+|interpreta\w+|qual\w*|text|coded|status|flag)\b"
)
_BARE_LOG = re.compile(r"(?:result |value )*(?:log|log ?10)(?: result| value)*")
_MAYBE_CENSORED = r"(?i)[<>]|d[eé][tc]|ldl|bdl|nd$|neg|nachw"
_MOST_WORDS_BESIDE_NUMBERS = 0.05


def add_notes(owners: Owners) -> None:
    draft = owners.draft
    by_visit = defaultdict(list)
    for header in draft.unsettled():
        by_visit[Slot.of(header).visit].append(header)
    viral_loads = owners.viral_loads()
    is_wide = not share_a_column(viral_loads)
    for source in viral_loads:
        for header in by_visit[Slot.of(source.column).visit] if is_wide else draft.unsettled():
            if _is_its_logarithm(header, source):
                _add_logarithm(owners, header, source)
            else:
                _add_words(owners, header, source)
    # Taken only now, since one column of comments may serve several tests.
    draft.taken |= {header for source in owners.sources for header in source.note_columns}


def _is_its_logarithm(header: str, source: Source) -> bool:
    is_plain = not source.tests and source.stored_as is None
    return is_plain and bool(_BARE_LOG.fullmatch(names.fold(header)))


def _add_logarithm(owners: Owners, header: str, source: Source) -> None:
    if len({other.marker for other in owners.sources}) > 1:
        return
    logarithm = Source(
        marker=source.marker,
        column=header,
        time=source.time,
        visit=source.visit,
        stored_as="log10",
        where_blank=source.column,
    )
    owners.sources.append(logarithm)
    owners.draft.taken.add(header)


def _add_words(owners: Owners, header: str, source: Source) -> None:
    draft = owners.draft
    table = draft.table
    about = analytes.mentioned(header)
    if about not in (None, "hiv_rna") or analytes.is_plainly_other(header):
        return
    is_named = bool(about or _NOTE.search(names.fold(header)))
    if not _has_censored_words(table.column(header) if is_named else table.sample(header)):
        return

    rows = owners.rows_of([source])
    numbers = looks.as_results(table.column(source.column).filter(rows))
    is_worded = looks.is_censored(looks.as_results(table.column(header).filter(rows)))
    is_blank = (numbers.status == MISSING) | are_bare_limits(numbers, is_worded)
    beside_blanks = (is_worded & is_blank).sum()
    beside_numbers = (is_worded & ~is_blank).sum()
    if not beside_blanks:
        return
    if is_named or draft.is_used(header):
        _attach_note(owners, header, source)
    elif beside_numbers <= _MOST_WORDS_BESIDE_NUMBERS * beside_blanks:
        draft.ask(
            f"this has words such as 'not detected' just where {source.column!r} has no value. "
            f"Give {option('use', [header])} if they are its results, or "
            f"{option('ignore', [header])}.",
            use=[header],
            column=header,
        )


def _has_censored_words(cells: pl.Series) -> bool:
    text = trimmed(cells.unique()).drop_nulls()
    text = text.filter(text.str.contains(r"^[^\d]"))
    if not text.str.contains(_MAYBE_CENSORED).any():
        return False  # This spares most columns a full parse.
    return bool(looks.is_censored(looks.as_results(text)).any())


def _attach_note(owners: Owners, header: str, source: Source) -> None:
    """The source is found by its place in the table, as an earlier note may have changed it."""
    places = [(own.column, own.tests) for own in owners.sources]
    at = places.index((source.column, source.tests))
    own = owners.sources[at]
    owners.sources[at] = own.changed(note_columns=[*own.note_columns, header])
