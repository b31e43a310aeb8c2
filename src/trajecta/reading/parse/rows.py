"""Load the columns that a plan needs, less the rows that hold no data."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from trajecta.cohort.plan import TablePlan
from trajecta.reading.sources.table import OVERFLOW, ROW, Table, distinct, trimmed

_FOOTER_ROWS = 20
_TOTAL = (
    r"(?i)^(?:(?:grand |sub ?-?)?(?:totals?|totaux|totale|sum|summe|gesamt)|mean|average|count)"
    r"\s*:?$"
)
_FOOTNOTE = (
    r"(?i)^(?:total|generated|printed|exported|created|page|source|notes?|rows|records|end of|n ?=)"
    r"[ :]"
)
_PROSE = r"\p{L}{2,}[:,]? +\p{L}{2,}|: |^[#(*] |^\(.* "
_PLACEHOLDER = (
    r"(?i)^(?:[-.?_=*`~ ]+|null|\\n|nan|none|#?n/a|<na>|#[a-z0/]+[!?]|unknown|missing"
    r"|inconnue?|desconocido|desconhecido)$"
)
_FEWEST_ALIKE = 10
_NO_ID, _MOST_WITHOUT_ID = "no patient id", 0.2


class Rows(NamedTuple):
    frame: pl.DataFrame
    """The data rows, with their numbers in "row" and their places among `ids` in "patient"."""
    ids: pl.Series
    read: int
    dropped: Counter[str]


def load_rows(table: Table, plan: TablePlan, extra: Sequence[str]) -> Rows:
    # A total's label is in the first column, whatever that holds.
    types = table.cells.collect_schema()
    others = [key for key in ("0", OVERFLOW) if types.get(key) == pl.String]
    if table.has_header:
        rows = table.load([*plan.columns, *extra], *others).with_row_index(ROW, table.first_row)
    else:
        rows = table.load(table.header, ROW)
    read = len(rows)
    cells, patients = distinct(rows.select(table.keys[header] for header in plan.id))
    parts = [_as_ids(column) for column in cells]
    ids = _together(parts)
    main = parts[-1]

    # Only a few rows can be anything but data, and only they are looked at whole.
    is_prose = main.str.contains(_PROSE).fill_null(False)
    is_prose &= is_prose.sum() <= max(3, _MOST_WITHOUT_ID * len(ids))  # Else the ids are names.
    odd_ids = is_prose | (main == plan.id[-1]) | main.str.contains(_TOTAL) | ids.is_null()
    odd = odd_ids.fill_null(True).to_numpy()[patients]
    odd[-_FOOTER_ROWS:] = True
    suspects = rows.filter(odd).with_columns(part.gather(patients[odd]) for part in parts)
    why = _why_not_data(table, suspects, is_prose.gather(patients[odd]), plan)
    dropped = Counter(dict(why.drop_nulls().value_counts().rows()))
    if dropped[_NO_ID] > max(1, _MOST_WITHOUT_ID * len(rows)):
        raise table.error(
            f"{dropped[_NO_ID]:,} rows have no patient id. If cells were merged, fill "
            "each id down.",
            plan.id[-1],
            suspects.filter(why == _NO_ID)["row"][0],
        )
    if dropped.total():
        odd[odd] = why.is_not_null().to_numpy()
        rows, patients = rows.filter(~odd), patients[~odd]
        used = np.bincount(patients, minlength=len(ids)) > 0
        ids, patients = ids.filter(used), (np.cumsum(used, dtype=np.uint32) - 1)[patients]
    if OVERFLOW in rows.columns:
        _check_overflow(table, rows.select("row", OVERFLOW).drop_nulls())
    if (is_rounded := ids.str.contains(r"(?:^|/)\d\.\d+[eE]\+\d\d$")).any():
        raise table.error(
            "a spreadsheet has rounded long ids to a form like 1.23E+11, which merges patients. "
            "Export them again as text.",
            plan.id[-1],
            rows["row"][int(is_rounded.to_numpy()[patients].argmax())],
        )
    return Rows(rows.with_columns(patient=patients), _as_whole_numbers(ids), read, dropped)


def patient_ids(columns: Sequence[pl.Series]) -> pl.Series:
    """The ids that these columns would give, if they were read."""
    return _as_whole_numbers(_together([_as_ids(column) for column in columns]))


def _together(parts: Sequence[pl.Series]) -> pl.Series:
    return pl.select(pl.concat_str(parts, separator="/")).to_series().alias("id")


def _as_whole_numbers(ids: pl.Series) -> pl.Series:
    """pandas writes 7 as 7.0 beside a blank."""
    return ids.str.strip_suffix(".0") if ids.str.contains(r"(?:^|/)\d+(?:\.0)?$").all() else ids


def _check_overflow(table: Table, rows: pl.DataFrame) -> None:
    too_long = rows["row"].filter(trimmed(rows[OVERFLOW]).is_not_null())
    if len(too_long):
        raise table.overflow_error(too_long[0])


def _as_ids(cells: pl.Series) -> pl.Series:
    """A dash or NULL is no id. "NA" may be one, unless the many others all have digits."""
    ids = trimmed(cells)
    is_none = ids.str.contains(_PLACEHOLDER).fill_null(False)
    is_na = (ids == "NA").fill_null(False)
    if (
        is_na.any()
        and len(ids) > _FEWEST_ALIKE
        and ids.filter(~is_na & ~is_none).str.contains(r"\d").all()
    ):
        is_none |= is_na
    return ids.set(is_none, None)


def _why_not_data(
    table: Table, rows: pl.DataFrame, is_prose: pl.Series, plan: TablePlan
) -> pl.Series:
    rows = rows.select(trimmed(column) for column in rows.drop("row"))
    keys = {table.keys[header]: header for header in (plan.id[-1], *plan.time_columns[:1])}
    patient = pl.concat_str(table.keys[header] for header in plan.id)
    filled = pl.sum_horizontal(pl.all().is_not_null())
    labels = [pl.col(key) for key in (*keys, "0") if key in rows.columns]
    is_total = pl.any_horizontal(label.str.contains(_TOTAL) for label in labels)
    is_footnote = pl.coalesce(labels).str.contains(_FOOTNOTE) | (is_prose & (filled == 1))
    reasons = {
        "blank row": filled == 0,
        "repeated header": pl.all_horizontal(pl.col(key) == name for key, name in keys.items()),
        "total or footnote": is_total
        | is_footnote
        | (patient.is_null() & (filled == 1) & labels[-1].is_not_null()),
        _NO_ID: patient.is_null(),
    }
    reason = pl.coalesce(pl.when(holds).then(pl.lit(why)) for why, holds in reasons.items())
    return rows.select(reason).to_series()
