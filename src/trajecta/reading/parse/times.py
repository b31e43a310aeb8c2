"""Turn a column of dates, numbers or visits' labels into days."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from trajecta.cohort.days import DAYS_PER, TimeAxis
from trajecta.cohort.plan import DateOrder, TimeUnit
from trajecta.reading.parse.dates import (
    PLACEHOLDER,
    PLAUSIBLE_YEARS,
    SECONDS_PER_DAY,
    Dates,
    parse_dates,
)
from trajecta.reading.parse.numbers import AmbiguousCellError, Marks, fold_text, parse_numbers
from trajecta.reading.sources.table import trimmed
from trajecta.reading.words import names
from trajecta.reading.words.spellings import BLANKS
from trajecta.reading.words.visits import parse_visit
from trajecta.runtime.arrays import Bools, Floats
from trajecta.runtime.errors import option

_SMALLEST_COMPACT_DATE = 19_000_000
_DAYS_TO_2100 = 47_481
_DAYS_TO_THE_YEAR_10000 = 2_932_898
_MOST_LABELS = 2_000
_MILLISECONDS_PER_DAY = 1_000 * SECONDS_PER_DAY


@dataclass(frozen=True)
class TimeRules:
    """What is known of a column of times, beside its cells."""

    header: str
    unit: TimeUnit | None = None
    stated_order: DateOrder | None = None
    remembered_order: DateOrder | None = None
    marks: Marks = field(default_factory=Marks)
    serial_1970: int = 25_569
    is_from_workbook: bool = False
    visits: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Times:
    """Each cell's time; NaN where it is blank or unreadable."""

    values: Floats
    blank: Bools
    axis: TimeAxis
    description: str
    """For the account: how the cells were understood."""
    order: DateOrder | None = None


def parse_times(cells: pl.Series, rules: TimeRules) -> Times:
    """Read distinct cells."""
    if cells.dtype == pl.Duration:
        days = cells.dt.total_microseconds().to_numpy() / (1e6 * SECONDS_PER_DAY)
        return Times(days, np.isnan(days), "days", "days")
    if cells.dtype in (pl.Date, pl.Datetime):
        return _of_typed_dates(cells)
    text = trimmed(cells).fill_null("")
    if rules.visits:
        text = text.replace(rules.visits)
    if _are_years_and_months(text):
        text = text.str.replace(r"^(\d{4})(\d\d)$", "${1}-${2}")
    elif names.is_date(rules.header):
        text = _with_separators(text)
    dates = _dates_among(text, rules)
    is_dated = ~np.isnan(dates.days)
    rest = fold_text(text.set(pl.Series(is_dated), None))
    blank = rest.is_in(BLANKS).to_numpy() & ~is_dated
    marks = Marks("point") if cells.dtype.is_numeric() else rules.marks
    numbers = parse_numbers(rest, marks).to_numpy()

    serials = numbers - rules.serial_1970
    is_serial = (serials > 0) & (serials < _DAYS_TO_2100)
    dated, counted = is_dated.sum(), np.count_nonzero(~np.isnan(numbers))
    all_serial = names.is_date(rules.header) and 2 * is_serial.sum() > counted
    if not (all_serial or (dated and dated + is_serial.sum() >= counted - is_serial.sum())):
        return _of_numbers(numbers, rest.set(pl.Series(blank), None), blank, rules.unit)
    days = np.where(is_serial, serials, dates.days)
    is_converted = is_serial | (
        rules.is_from_workbook & text.str.contains(r"^\d{4}-.* ").to_numpy()
    )
    days = _unswapped(days, is_converted, dates, rules.stated_order, text)
    # A year alone cannot place a result.
    blank |= rest.str.contains(rf"{PLACEHOLDER}|^(?:19|20)\d\d$").to_numpy() & np.isnan(days)
    description = f"dates in {dates.order} order" if dates.order else "dates"
    return Times(_to_the_millisecond(days), blank, "dates", description, dates.order)


def _to_the_millisecond(days: Floats) -> Floats:
    """One instant must be one number, however it was stored."""
    return np.round(days * _MILLISECONDS_PER_DAY) / _MILLISECONDS_PER_DAY


def _of_typed_dates(cells: pl.Series) -> Times:
    is_sane = (cells.dt.epoch("d").abs() < _DAYS_TO_THE_YEAR_10000).fill_null(True)
    if not is_sane.all():
        problem = (
            "this is no date of any calendar, so the file is probably damaged. Export it again."
        )
        raise AmbiguousCellError(int(is_sane.arg_min() or 0), problem)
    local = cells.cast(pl.Datetime("ms", getattr(cells.dtype, "time_zone", None)))
    local = local.dt.replace_time_zone(None)
    days = local.dt.epoch("ms").to_numpy() / _MILLISECONDS_PER_DAY
    years = local.dt.year()
    is_placeholder = years.cast(pl.String).str.zfill(4).str.contains(PLACEHOLDER).fill_null(False)
    is_plausible = years.is_between(*PLAUSIBLE_YEARS).fill_null(False).to_numpy()
    blank = (cells.is_null() | is_placeholder).to_numpy()
    return Times(np.where(is_plausible, days, np.nan), blank, "dates", "dates")


def _are_years_and_months(text: pl.Series) -> bool:
    """As in 201907. No count of days or months looks like this throughout."""
    digits = text.filter(text.str.contains(r"^\d+$"))
    fitting = digits.str.contains(r"^(?:19|2[0-2])\d\d(?:0[1-9]|1[0-2])$")
    return fitting.sum() > 0.9 * len(digits)


def _with_separators(text: pl.Series) -> pl.Series:
    """Part dates such as 15012019 and 190115, which may have lost a leading zero."""
    digits = text.filter(text.str.contains(r"^\d{5,8}$"))
    if digits.str.contains(r"^(?:(?:19|2[0-2])\d\d[01]\d[0-3]\d|\d{5})$").sum() >= 0.5 * len(
        digits
    ):
        return text  # These have the year first, or are a spreadsheet's serial numbers.
    parted = text.str.replace(r"^(\d\d?)(\d\d)((?:19|2[0-2])\d\d)$", "${1}-${2}-${3}")
    return parted.str.replace(r"^(\d\d?)(\d\d)(\d\d)$", "${1}-${2}-${3}")


def _dates_among(text: pl.Series, rules: TimeRules) -> Dates:
    is_count = (text.cast(pl.Float64, strict=False).abs() < _SMALLEST_COMPACT_DATE).fill_null(False)
    days, needed_order = np.full(len(text), np.nan), np.zeros(len(text), bool)
    worded = (~is_count & (text != "")).arg_true()
    if worded.is_empty():
        return Dates(days, None, needed_order)
    try:
        found = parse_dates(text.gather(worded), rules.stated_order, rules.remembered_order)
    except AmbiguousCellError as problem:
        problem.index = worded[problem.index]
        raise
    days[worded], needed_order[worded] = found.days, found.needed_order
    return Dates(days, found.order, needed_order)


def _unswapped(
    days: Floats, is_converted: Bools, dates: Dates, stated: DateOrder | None, text: pl.Series
) -> Floats:
    """A spreadsheet of another country converts just the dates that it can read its own way.

    It swaps their day and month, and leaves as text those whose day is past 12.
    """
    is_converted = is_converted & ~np.isnan(days)
    typed = days[dates.needed_order & ~np.isnan(days)]
    if not is_converted.any() or not len(typed):
        return days
    converted = pl.Series(np.floor(days[is_converted])).cast(pl.Int32).cast(pl.Date)
    left_as_text = pl.Series(np.floor(typed)).cast(pl.Int32).cast(pl.Date)
    day, month = converted.dt.day(), converted.dt.month()
    if (day > 12).any() or (left_as_text.dt.day() <= 12).any() or (day == month).all():
        return days
    if stated is None:
        at = int(np.flatnonzero(is_converted)[(day != month).arg_max() or 0])
        raise AmbiguousCellError(
            at,
            f"a spreadsheet made dates of some cells, such as {text[at]!r}, and left as text those "
            "whose day is past 12. It has then probably swapped day and month. Export the dates "
            f"again, or give {option('date_order', dates.order)} to swap them back.",
            date_order=dates.order,
        )
    swapped = pl.select(
        pl.date(pl.lit(converted.dt.year()), pl.lit(day), pl.lit(month))
    ).to_series()
    days = days.copy()
    days[is_converted] += (swapped - converted).dt.total_days().to_numpy()
    return days


def _of_numbers(numbers: Floats, text: pl.Series, blank: Bools, unit: TimeUnit | None) -> Times:
    """Numbers in `unit`, and labels such as "Week 24", which bring their own."""
    worded = np.flatnonzero(np.isnan(numbers) & ~blank)[:_MOST_LABELS].tolist()
    visits = {at: parse_visit(text[at] or "") for at in worded}
    labelled = {at: visit for at, visit in visits.items() if visit and len(visit.parts) == 1}
    own_units = {visit.unit for visit in labelled.values() if visit.unit}
    has_numbers = np.nan_to_num(numbers).any()
    if unit is None and (not own_units or has_numbers):
        numbers = numbers.copy()
        for at, visit in labelled.items():
            numbers[at] = np.nan if visit.unit else visit.parts[0]
        return Times(numbers, blank, "numbers", "numbers of unknown unit")
    days = numbers * DAYS_PER[unit or "days"]
    for at, visit in labelled.items():
        # "Visit 3" among weeks could be any time, but a baseline is zero in every unit.
        own = visit.unit or (None if own_units and visit.parts[0] else unit or "days")
        days[at] = visit.parts[0] * DAYS_PER[own] if own else np.nan
    only_unit = own_units.pop() if len(own_units) == 1 else "visits' labels"
    return Times(days, blank, "days", unit or only_unit)
