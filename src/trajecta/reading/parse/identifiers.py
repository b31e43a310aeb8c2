"""Tell the per-patient columns that could identify someone, by their headers and their cells."""

import re

import numpy as np
import polars as pl

from trajecta.cohort.headers import holds_a_date
from trajecta.reading.parse.dates import are_dates
from trajecta.reading.sources.table import as_text
from trajecta.reading.words import analytes, names

_NAME_OR_NUMBER = re.compile(
    r"\b(?:\w*names?|nombres?|apellidos?|(?:pre)?nom|(?:sobre)?nome|initials|ids?|identifier|uuid)\b"
)
# Only the name or number of one of these may be shown.
_THING = re.compile(
    r"\b(?:site|facility|clinic|hospital|cent(?:re|er)|region|district|province|county|country|state"
    r"|city|ward|location|arm|group|class|cluster|pattern|label|cohort|study|trial|programme|program"
    r"|regimen|drug|treatment|lab|assay|concept|gender|sex|race|ethnicity|category|type|stage)"
    r"(?:name|id)?\b"
)
_PERSONAL = re.compile(
    r"\b(?:dob|birth ?day|mrn|ssn|nhs|passport|\w*phone|mobile|e ?mail|address|post ?code)\b"
    r"(?! type)|^(?:clinician|doctor|physician|nurse|provider|counsell?or|nok|next of kin"
    r"|guardian|caregiver)$"
)
# These have large, distinct numbers too.
_MEASURE = re.compile(r"\b(?:platelets?|plt|wbc|count|copies|load|income|salary|costs?|weight)\b")
_YES_OR_NO = ["0", "1", "y", "n", "yes", "no", "true", "false"]
_SMALLEST_RECORD_NUMBER = 10_000
_OLDEST = 120
_FEWEST_SERIALS = 20


def what_identifies(column: pl.Series, ids: pl.Series) -> str | None:
    """What a column seems to hold, if that must stay out of a report."""
    values = column.drop_nulls()
    distinct = as_text(values.unique())
    if _hold_an_id(pl.Series([column.name]).append(distinct), ids):
        return "patient ids"
    if distinct.str.to_lowercase().is_in(_YES_OR_NO).all():
        return None
    header = names.fold(column.name)
    is_of_a_person = _NAME_OR_NUMBER.search(header) and not _THING.search(header)
    if is_of_a_person or _PERSONAL.search(header):
        return "names, ids or other details of a person"
    if not values.dtype.is_numeric():
        has_date = 2 * are_dates(distinct).sum() > len(distinct) or any(
            holds_a_date(text) for text in distinct
        )
        return "dates" if has_date else None
    if names.is_date(header) and (values > _SMALLEST_RECORD_NUMBER).any():
        return "dates"
    if analytes.mentioned(header) or _MEASURE.search(header):
        return None
    if 2 * are_dates(distinct).sum() > len(distinct):
        return "dates"
    return "record numbers" if _are_record_numbers(values) else None


def _hold_an_id(texts: pl.Series, ids: pl.Series) -> bool:
    """Ids such as 7 or "A" could be anything, so only those of letters and digits count."""
    telling = ids.filter(ids.str.contains(r"\p{L}") & ids.str.contains(r"\d\d"))
    words = (texts.str.extract_all(word).explode() for word in (r"[^\s,;]+", r"[\p{L}\d-]+"))
    return any(part.is_in(telling.implode()).any() for part in (texts, *words))


def _are_record_numbers(values: pl.Series) -> bool:
    """Whole numbers, nearly all distinct, that are long and alike in length, or run in a series."""
    numbers = values.unique().to_numpy()
    if (numbers % 1).any() or len(numbers) < 0.8 * len(values):
        return False
    low, high = np.quantile(numbers, [0.25, 0.75])
    are_rounded = not (numbers % 10).any()  # As platelet counts are.
    are_long = low >= _SMALLEST_RECORD_NUMBER and high < 10 * low and not are_rounded
    are_serial = len(numbers) == len(values) >= _FEWEST_SERIALS and high - low < len(numbers)
    return bool(are_long or (are_serial and high > _OLDEST))
