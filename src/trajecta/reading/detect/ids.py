"""Find the patient's id: by its header, or else by its cells."""

from collections.abc import Sequence

import polars as pl

from trajecta.reading.detect import looks
from trajecta.reading.detect.draft import Draft
from trajecta.reading.words import analytes, names
from trajecta.runtime.errors import option

_MOST_ROWS_EACH = 200
_FEWEST_TO_JUDGE = 10


def id_by_name(draft: Draft) -> list[str]:
    """By the options, the plan or the header. With none, `id_by_cells` must be tried."""
    stated = [draft.stated(name, "id") for name in draft.options.id]
    if any(stated) and not all(stated):
        raise draft.table.error(
            f"it has only some of the columns that {option('id')} names. Add the others."
        )
    for given in (stated, [draft.table.find(name) for name in draft.known.id]):
        if given and all(given):
            return list(map(str, given))
    found = draft.free(names.is_id)
    if len(found) > 1:
        found = _without_row_numbers(draft, found)
    return [str(draft.only(found, "the patient id", "id"))] if found else []


def _without_row_numbers(draft: Draft, found: list[str]) -> list[str]:
    """A database's own "id" is another on every row, where a patient's repeats."""
    repeating = [header for header in found if _repeats(draft.table.column(header))]
    return repeating or found


def _repeats(cells: pl.Series) -> bool:
    return cells.drop_nulls().n_unique() < cells.count()


def id_by_cells(draft: Draft, is_wide: bool, keys: Sequence[str]) -> list[str]:
    """`keys` are columns, such as a time, that are known to tell one patient's rows apart."""
    table = draft.table
    candidates = [
        header
        for header in draft.free(names.may_be_id)
        if not analytes.mentioned(header)
        and not names.time_rank(header)
        and _could_be_ids(table.sample(header))
        and (
            _is_row_per_patient(draft, header) if is_wide else _parts_patients(draft, header, keys)
        )
    ]
    # A patient's trait parts the rows as their id does, or more coarsely.
    counts = {header: table.column(header).n_unique() for header in candidates}
    finest = [header for header in candidates if counts[header] == max(counts.values())]
    likely = [header for header in finest if names.is_like_an_id(header)]
    if not likely and is_wide:  # Any measurement may be another for each patient.
        likely = [header for header in finest if header == table.header[0]]
    elif not likely and len(table.sample(table.header[0])) >= _FEWEST_TO_JUDGE:
        likely = finest
    found = draft.only(likely, "the patient id", "id", hints=finest)
    return [found] if found else []


def _could_be_ids(cells: pl.Series) -> bool:
    text = looks.filled(cells)
    has_fractions = text.str.contains(r"^-?\d*[.,]\d*[1-9]").any()
    return text.count() > 0.8 * len(text) and not has_fractions and not looks.holds_dates(cells)


def _is_row_per_patient(draft: Draft, header: str) -> bool:
    return not _repeats(draft.table.column(header))


def _parts_patients(draft: Draft, header: str, keys: Sequence[str]) -> bool:
    cells = draft.table.column(header)
    patients = cells.n_unique()
    if not _repeats(cells) or patients < 2 or len(cells) > _MOST_ROWS_EACH * patients:
        return False
    is_grouped = cells.rle_id()[-1] < 1.1 * patients
    if not keys:
        return is_grouped
    rows = pl.DataFrame([cells, *map(draft.table.column, keys)])
    # Nearly any column tells apart rows whose dates differ, so there its rows must stand together.
    needs_it = rows.drop(cells.name).n_unique() < 0.5 * len(rows)
    has_own_rows = rows.n_unique() >= 0.9 * len(rows)
    return has_own_rows and (is_grouped or needs_it or names.is_like_an_id(header))
