"""Dates as people write them. The whole column settles the order of day, month and year."""

from typing import NamedTuple

import numpy as np
import polars as pl

from trajecta.cohort.plan import DateOrder
from trajecta.reading.parse.numbers import AmbiguousCellError, fold_text
from trajecta.reading.sources.table import distinct
from trajecta.runtime.arrays import Bools, Floats
from trajecta.runtime.errors import option

# Record systems write 1900-01-01, 1911-11-11 or 9999-12-31 for an unknown date. Data sets such as
# MIMIC shift true ones into the 2100s and 2200s.
PLAUSIBLE_YEARS = (1920, 2299)
PLACEHOLDER = (
    r"^(?:0000|0001|1753|1800|1899|1900|1901|1911|2999|9999)\b|\b(?:0000|1899|1900|1911|9999)\b"
)
SECONDS_PER_DAY = 86_400

_MONTHS = {
    "jan": "jan|ene",
    "feb": "feb|fev",
    "mar": "mar|mrz|maer",
    "apr": "apr|abr|avr",
    "may": "may|mai|mag",
    "jun": "jun|juin|giu",
    "jul": "jul|juil|lug",
    "aug": "aug|ago|aou",
    "sep": "sep|set",
    "oct": "oct|out|okt|ott",
    "nov": "nov",
    "dec": "dec|dic|dez",
}
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "
# Formats of the tidied text, in which hyphens part the parts. These read in one way only.
_PLAIN = ("%Y-%m-%d", "%d-%b-%Y", "%b-%d-%Y", "%Y-%b-%d")
_SHORT_YEAR = ("%d-%b-%y", "%b-%d-%y")
_OF_A_MONTH = ("%Y-%m-%d", "%m-%Y-%d", "%b-%Y-%d", "%Y-%b-%d", "%b-%y-%d")
_BY_ORDER: dict[DateOrder, tuple[str, ...]] = {
    "dmy": ("%d-%m-%Y", "%d-%m-%y"),
    "mdy": ("%m-%d-%Y", "%m-%d-%y"),
    "ymd": ("%y-%m-%d",),
}
# With the character before it, so that the T of 05OCT2019 starts no clock time.
_CLOCK = r"((?:\d[tT]\d\d|.[ :]\d\d?[:hH]\d\d|. \d\d\.\d\d\.\d\d(?:[. ]|$)).*)"
_CLOCKS = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p", "%H%M%S", "%H%M")
_MIDDLE_OF_A_MONTH = 15


class Dates(NamedTuple):
    days: Floats
    """Since 1970, by the local clock; NaN for a cell that is no date."""
    order: DateOrder | None
    """That of the dates in which it had to be settled."""
    needed_order: Bools


def parse_dates(cells: pl.Series, stated: DateOrder | None, remembered: DateOrder | None) -> Dates:
    """Timestamps seldom repeat, but their dates and their clock times do, so each is read apart."""
    parts = _apart(cells)
    dates, date_index = distinct(parts.select("date"))
    clocks, clock_index = distinct(parts.select("clock"))
    try:
        found = _calendar_days(fold_text(dates.to_series()), stated, remembered)
    except AmbiguousCellError as problem:
        problem.index = int((date_index == problem.index).argmax())
        raise
    fractions = _day_fractions(fold_text(clocks.to_series()))
    days = found.days[date_index] + fractions[clock_index]
    return Dates(days, found.order, found.needed_order[date_index])


def _apart(cells: pl.Series) -> pl.DataFrame:
    cell = pl.first()
    compact = pl.when(cell.str.contains(r"^\d{12}(?:\d\d)?$")).then(8)
    clock = cell.str.extract(_CLOCK).str.len_chars() - 1
    cut = pl.coalesce(compact, cell.str.len_chars() - clock.fill_null(0))
    return cells.to_frame().select(date=cell.str.head(cut), clock=cell.str.slice(cut))


def are_dates(cells: pl.Series) -> pl.Series:
    """Whether each cell is a date, or a month of a year, in any order."""
    readings = _readings(_apart(fold_text(cells))["date"], "dmy")
    return readings.select(pl.any_horizontal(pl.all().is_not_null())).to_series()


def _readings(text: pl.Series, stated: DateOrder | None) -> pl.DataFrame:
    """Each date's day if it is "plain", and its day in each order."""
    text = text.str.replace(r"^((?:19|2[0-2])\d\d)(\d\d)(\d\d)$", "${1}-${2}-${3}")
    if text.str.contains("[a-z]").any():
        text = text.str.replace_all(rf"{_WEEKDAY}|(\d)(?:st|nd|rd|th|er)\b| de\b", "${1}")
        text = text.str.replace(r"^(\d\d?)([a-z]{3})(\d{2,4})$", "${1}-${2}-${3}")
        for month, starts in _MONTHS.items():
            text = text.str.replace(rf"\b(?:{starts})[a-z]*", month)
    tidy = pl.first().str.strip_chars(".,").str.replace_all("[-/., ]+", "-")
    # "3.2019" and "2019.5" are numbers.
    of_a_month = pl.when(
        ~pl.first().str.contains(r"^\d+[.,]\d+$") & (tidy.str.count_matches("-") == 1)
    )
    short = ("%y-%b-%d",) if stated == "ymd" else ()
    return text.to_frame().select(
        plain=pl.coalesce(
            _first_fitting(tidy, (*_PLAIN, *short, *_SHORT_YEAR)),
            _first_fitting(of_a_month.then(tidy + f"-{_MIDDLE_OF_A_MONTH}"), _OF_A_MONTH),
        ),
        **{order: _first_fitting(tidy, formats) for order, formats in _BY_ORDER.items()},
    )


def _first_fitting(text: pl.Expr, formats: tuple[str, ...]) -> pl.Expr:
    # %Y takes "17" for the year 17, which is not plausible, so that %y gets its turn.
    dates = (text.str.to_date(form, strict=False) for form in formats)
    plausible = (pl.when(date.dt.year().is_between(*PLAUSIBLE_YEARS)).then(date) for date in dates)
    return pl.coalesce(plausible).cast(pl.Int32).cast(pl.Float64)


def _calendar_days(
    text: pl.Series, stated: DateOrder | None, remembered: DateOrder | None
) -> Dates:
    iso = text.to_frame().select(_first_fitting(pl.first(), _PLAIN[:1])).to_series()
    if not iso.has_nulls():
        return Dates(iso.to_numpy(), None, np.zeros(len(text), bool))
    readings = _readings(text, stated)
    days, by_order = readings["plain"], readings.drop("plain")
    doubtful = days.is_null() & by_order.select(pl.coalesce(pl.all())).to_series().is_not_null()
    order = None
    if doubtful.any():
        try:
            order = stated or _settle_order(
                by_order.filter(doubtful), text.filter(doubtful), remembered
            )
        except AmbiguousCellError as problem:
            problem.index = doubtful.arg_true()[problem.index]
            raise
        days = days.fill_null(readings[order])
    return Dates(days.to_numpy(), order, doubtful.to_numpy())


def _settle_order(
    readings: pl.DataFrame, text: pl.Series, remembered: DateOrder | None
) -> DateOrder:
    fitting = [order for order in _BY_ORDER if not readings[order].has_nulls()]
    if remembered in fitting:
        return remembered
    if "ymd" in fitting and len(fitting) > 1:
        fitting = _by_place_of_year(readings, fitting, text)
    if fitting and all(readings[order].equals(readings[fitting[0]]) for order in fitting):
        return fitting[0]
    if fitting:
        at = (readings[fitting[0]] != readings[fitting[-1]]).arg_max() or 0
        options = " or ".join(option("date_order", order) for order in fitting)
        problem = f"could be read in more than one order, as could every date here. Give {options}"
        raise AmbiguousCellError(at, f"{text[at]!r} {problem}.", date_order=fitting[0])
    at = min(readings, key=pl.Series.null_count).is_null().arg_max() or 0
    problem = "has another order of day and month than other dates."
    remedy = f"Fix it, or give {option('date_order')}."
    raise AmbiguousCellError(at, f"{text[at]!r} {problem} {remedy}")


def _by_place_of_year(
    readings: pl.DataFrame, fitting: list[DateOrder], text: pl.Series
) -> list[DateOrder]:
    """Days that are taken for years of two digits scatter the dates over decades."""
    year_last = fitting[:-1]
    first, last = (np.ptp(readings[order].to_numpy()) / 365 for order in ("ymd", year_last[0]))
    if last > max(10, 2 * first):
        return ["ymd"]
    is_never_year_first = not text.str.contains("-", literal=True).any()
    return year_last if is_never_year_first or first > max(10, 2 * last) else fitting


def _day_fractions(clocks: pl.Series) -> Floats:
    """A zone is dropped, since a result belongs to the day on which it was taken there."""
    tidy = (
        clocks.str.replace_all(r"^[t:]| ?(?:z|utc|gmt)?(?:[+-]\d\d(?::?\d\d)?)?$", "")
        .str.replace(r"^(\d\d)\.(\d\d)\.", "${1}:${2}:")
        .str.replace(r"(\d)h(\d)", "${1}:${2}")
        .str.replace(r" ?([ap])\.? ?m\.?$", " ${1}m")
        .str.replace(r"^(\d\d)$", "${1}:00")
        .replace({"": "00:00", "24:00": "23:59:59", "24:00:00": "23:59:59"})
    )
    time = pl.coalesce(pl.first().str.to_time(form, strict=False) for form in _CLOCKS)
    nanoseconds = tidy.to_frame().select(time.cast(pl.Int64)).to_series()
    return nanoseconds.to_numpy() / (1e9 * SECONDS_PER_DAY)
