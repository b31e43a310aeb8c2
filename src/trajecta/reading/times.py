"""Turn a column of dates or numbers into days."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl

from trajecta.cohort.days import DAYS_PER, TimeAxis, days_since_1970
from trajecta.reading import names
from trajecta.reading.numbers import AmbiguousCellError, fold_text, parse_numbers
from trajecta.reading.options import ReadOptions
from trajecta.reading.table import distinct, trimmed
from trajecta.runtime.arrays import Bools, Floats

_MONTHS = {
    spelling: number
    for number, spellings in enumerate(
        ["jan ene", "feb fev", "mar", "apr abr avr", "may mai", "jun juin", "jul juil",
         "aug ago aou", "sep set", "oct out okt", "nov", "dec dic dez"], 1)
    for spelling in spellings.split()
}  # fmt: skip
_PART = r"(?:[a-z]{3,}|\d{1,4})"
_DATE = rf"^(?P<a>{_PART})[-/., ]+(?P<b>{_PART})[-/., ]+(?P<c>\d{{1,4}})[.,]?$"
# Each brings another way of writing a date to three separated parts.
_REWRITES = {
    r"^((?:19|20)\d\d)(\d\d)(\d\d)$": "${1}-${2}-${3}",
    r"^(\d\d?)([a-z]{3})(\d{2,4})": "${1}-${2}-${3}",
    r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? |(\d)(?:st|nd|rd|th|er)\b| de\b": "${1}",
}
_CLOCK_START = r"[tT :]\d\d?[:hH]\d\d|[tT]\d\d(?:\d\d|$)"
_CLOCK = (
    r"^(?:[t:]?(?P<hour>\d\d?)(?:[:h]?(?P<minute>\d\d)(?::?(?P<second>\d\d(?:[.]\d+)?))?)?"
    r" ?(?:(?P<half>[ap])\.? ?m\.?)? ?(?:z|utc|gmt)?"
    r"(?:(?P<zone>[+-]\d\d):?(?P<zone_minutes>\d\d)?)?)?$"
)
_SMALLEST_COMPACT_DATE = 19_000_000
_BLANKS = ["", ".", "-", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "missing", "unknown"]
_SPREADSHEET_1970 = 25_569
_SPREADSHEET_2100 = 73_050
_CENTURY_PIVOT = 69
_SECONDS_PER_DAY = 86_400
# Record systems write 1900-01-01, 1911-11-11 or 9999-12-31 for an unknown date.
_PLAUSIBLE_YEARS = (1920, 2100)


@dataclass(frozen=True)
class Times:
    """Each cell's time; NaN where it is blank or unreadable."""

    values: Floats
    blank: Bools
    axis: TimeAxis
    unit: str
    """For the account: how the cells were understood."""


def parse_times(
    cells: pl.Series, header: str, options: ReadOptions, suggested: str | None, unit: str | None
) -> Times:
    """Read distinct cells. `unit` applies to numbers, where it is known."""
    if cells.dtype == pl.Duration:
        days = cells.dt.total_microseconds().to_numpy() / (1e6 * _SECONDS_PER_DAY)
        return Times(days, np.isnan(days), "days", "days")
    if cells.dtype in (pl.Date, pl.Datetime):
        seconds = cells.cast(pl.Datetime("ms")).dt.epoch("ms") / 1e3
        seconds = seconds.set(~cells.dt.year().is_between(*_PLAUSIBLE_YEARS).fill_null(False), None)
        days = seconds.to_numpy() / _SECONDS_PER_DAY
        return Times(days, cells.is_null().to_numpy(), "dates", "dates")
    text = trimmed(cells).fill_null("")
    counts = (text.cast(pl.Float64, strict=False).abs() < _SMALLEST_COMPACT_DATE).fill_null(False)
    days, worded = np.full(len(text), np.nan), (~counts).arg_true()
    try:
        days[worded], order = _parse_moments(text.gather(worded), options.date_order)
    except AmbiguousCellError as problem:
        problem.index = worded[problem.index]
        raise
    undated = fold_text(text.set(pl.Series(~np.isnan(days)), None))
    blank = undated.is_in(_BLANKS).to_numpy() & np.isnan(days)
    decimal = "point" if cells.dtype.is_numeric() else options.decimal
    numbers = parse_numbers(undated, decimal, suggested).to_numpy()
    is_serial = (numbers > _SPREADSHEET_1970) & (numbers < _SPREADSHEET_2100)
    dated, counted = np.count_nonzero(~np.isnan(days)), np.count_nonzero(~np.isnan(numbers))
    all_serial = names.is_date(header) and 2 * is_serial.sum() > counted
    if all_serial or (dated and dated + is_serial.sum() >= counted - is_serial.sum()):
        days = np.where(is_serial, numbers - _SPREADSHEET_1970, days)
        return Times(days, blank, "dates", f"dates in {order} order" if order else "dates")
    if unit is None:
        return Times(numbers, blank, "numbers", "numbers of unknown unit")
    return Times(numbers * DAYS_PER[unit], blank, "days", unit)


def _parse_moments(text: pl.Series, stated: str | None) -> tuple[Floats, str | None]:
    """Timestamps seldom repeat, but their dates and their clock times do, so each is read apart."""
    cell = pl.first()
    compact = pl.when(cell.str.contains(r"^\d{12}(?:\d\d)?$")).then(8)
    clock = cell.str.extract(f"((?:{_CLOCK_START}).*)").str.len_chars()
    cut = pl.coalesce(compact, cell.str.len_chars() - clock.fill_null(0))
    parts = text.to_frame().select(date=cell.str.head(cut), clock=cell.str.slice(cut))
    dates, date_index = distinct(parts.select("date"))
    clocks, clock_index = distinct(parts.select("clock"))
    try:
        days, order = _parse_dates(fold_text(dates.to_series()), stated)
    except AmbiguousCellError as problem:
        problem.index = int((date_index == problem.index).argmax())
        raise
    clock_text = fold_text(clocks.to_series())
    fractions = (
        clock_text.str.extract_groups(_CLOCK).struct.unnest().select(_day_fraction()).to_series()
    )
    fractions = fractions.set(~clock_text.str.contains(_CLOCK), None)
    return days[date_index] + fractions.to_numpy()[clock_index], order


def _parse_dates(text: pl.Series, stated: str | None) -> tuple[Floats, str | None]:
    """Days since 1970, and the order of day, month and year where that had to be settled."""
    parts, readings = _readings(text)
    # Year first, or a month's name, reads in one way whatever the column does.
    named = pl.col("a").str.contains("[a-z]") | pl.col("b").str.contains("[a-z]")
    plain = (pl.col("a").str.contains(r"^\d{4}") | named).fill_null(False)
    is_plain = parts.select(plain).to_series()
    preferred = ["ymd", "dmy", "mdy"] if stated == "ymd" else ["dmy", "mdy", "ymd"]
    days = readings.select(pl.coalesce(preferred)).to_series()
    doubtful = days.is_not_null() & ~is_plain
    order = None
    if doubtful.any():
        order = stated or _settle_order(readings, doubtful, text)
        days = days.zip_with(is_plain, readings[order])
    return days.to_numpy(), order


def _readings(text: pl.Series) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each date's three parts, and its day in each order of them."""
    for pattern, replacement in _REWRITES.items():
        text = text.str.replace_all(pattern, replacement)
    parts = text.str.extract_groups(_DATE).struct.unnest()
    return parts, parts.select(**{order: _day_number(order) for order in ("dmy", "mdy", "ymd")})


def are_dates(cells: pl.Series) -> pl.Series:
    """Whether each cell is a date, or a month of a year, in any order."""
    text = fold_text(cells).str.replace(f"(?:{_CLOCK_START}).*", "")
    with_day = text.str.replace(r"^(\d{4}[-/]\d\d)$", "${1}-01").str.replace(
        r"^(\w+[-/ ]\d{4})$", "1 ${1}"
    )
    return _readings(with_day)[1].select(pl.any_horizontal(pl.all().is_not_null())).to_series()


def _settle_order(readings: pl.DataFrame, doubtful: pl.Series, text: pl.Series) -> str:
    index = doubtful.arg_true()
    readings = readings.filter(doubtful)
    fitting = [column for column in readings if not column.has_nulls()]
    # With two-digit years, a wrong order usually gives itself away by dates yet to come.
    today = days_since_1970(date.today())
    fitting = [column for column in fitting if (column <= today).all()] or fitting
    if fitting and all(column.equals(fitting[0]) for column in fitting):
        return fitting[0].name
    if fitting:
        at = index[(fitting[0] != fitting[-1]).arg_max() or 0]
        options = " or ".join(f"--date-order {column.name}" for column in fitting)
        problem = f"could be read in more than one order, as could every date here. Give {options}"
    else:
        at = index[min(readings, key=pl.Series.null_count).is_null().arg_max() or 0]
        problem = (
            "has another order of day and month than other dates. Fix it, or give --date-order"
        )
    raise AmbiguousCellError(at, f"{text[at]!r} {problem}.")


def _day_number(order: str) -> pl.Expr:
    day, month, year = (pl.col("abc"[order.index(part)]) for part in "dmy")
    name = (
        pl.when(month.str.starts_with("jui")).then(month.str.head(4)).otherwise(month.str.head(3))
    )
    month_number = pl.coalesce(
        month.cast(pl.Int32, strict=False),
        name.replace_strict(_MONTHS, default=None, return_dtype=pl.Int32),
    )
    number = year.cast(pl.Int32, strict=False)
    century = pl.when(number < _CENTURY_PIVOT).then(2000).otherwise(1900)
    full = pl.when(year.str.len_bytes() == 2).then(number + century).otherwise(number)
    iso = pl.format(
        "{}-{}-{}", pl.when(full.is_between(*_PLAUSIBLE_YEARS)).then(full), month_number, day
    )
    return iso.str.to_date("%Y-%m-%d", strict=False).cast(pl.Int32).cast(pl.Float64)


def _day_fraction() -> pl.Expr:
    hour, minute, second, zone, zone_minutes = (
        pl.col(part).cast(pl.Float64).fill_null(0)
        for part in ("hour", "minute", "second", "zone", "zone_minutes")
    )
    half = pl.col("half")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    west = pl.col("zone").str.starts_with("-").fill_null(False)
    ahead = 60 * zone + pl.when(west).then(-zone_minutes).otherwise(zone_minutes)
    seconds = 60 * (60 * hour + minute - ahead) + second
    return pl.when((hour <= 24) & (minute < 60) & (second < 61)).then(seconds / _SECONDS_PER_DAY)
