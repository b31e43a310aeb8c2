"""Tell the per-patient columns that could identify someone, by their headers and their cells."""

import re

import numpy as np
import polars as pl

from trajecta.reading import names
from trajecta.reading.table import as_text
from trajecta.reading.times import are_dates

_NAME_OR_NUMBER = re.compile(
    r"\b(?:\w*names?|nombres?|apellidos?|(?:pre)?nom|(?:sobre)?nome|initials|ids?|identifier|uuid)\b"
)
# Only the name or number of one of these may be shown.
_THING = re.compile(
    r"(?:site|facility|clinic|hospital|cent(?:re|er)|region|district|province|county|country|state"
    r"|city|ward|location|arm|group|class|cluster|pattern|label|cohort|study|trial|programme|program"
    r"|regimen|drug|treatment|lab|assay|concept|gender|sex|race|ethnicity|category|type|stage)"
)
_PERSONAL = re.compile(
    r"\b(?:dob|birth ?day|mrn|ssn|nhs|passport|\w*phone|mobile|e ?mail|address|post ?code)\b"
)
_YES_OR_NO = ["0", "1", "y", "n", "yes", "no", "true", "false"]
_SMALLEST_RECORD_NUMBER = 10_000
_OLDEST = 120
_FEWEST_SERIALS = 20


def what_identifies(column: pl.Series) -> str | None:
    """What a column seems to hold, if that must stay out of a report."""
    values = column.drop_nulls()
    distinct = as_text(values.unique())
    if distinct.str.to_lowercase().is_in(_YES_OR_NO).all():
        return None
    header = names.fold(column.name)
    is_of_a_person = _NAME_OR_NUMBER.search(header) and not _THING.search(header)
    if is_of_a_person or _PERSONAL.search(header):
        return "names, ids or other details of a person"
    if names.mentioned_marker(header):  # A baseline viral load has large, distinct numbers too.
        return None
    if 2 * are_dates(distinct.head(1_000)).sum() > min(len(distinct), 1_000):
        return "dates"
    if values.dtype.is_numeric() and _are_record_numbers(values):
        return "record numbers"
    return None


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
