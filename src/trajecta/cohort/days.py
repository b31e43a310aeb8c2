"""Days, and the spans of them that results are kept for. A day lasts until the next begins."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from numbers import Real
from typing import Literal

import numpy as np

from trajecta.runtime.arrays import Bools, Floats
from trajecta.runtime.errors import TrajectaError, option

DAYS_PER = {"days": 1.0, "weeks": 7.0, "months": 365.25 / 12, "years": 365.25}

TimeAxis = Literal["dates", "days", "numbers", "order"]
"""Days since 1970, days from the file's own zero, an unknown unit, or just the visits' order."""

_EPOCH = date(1970, 1, 1)
_EDGE = 1e-9  # A result at the start of a day falls on it, however its time was rounded.
_DURATION = re.compile(r"([-+]?[\d.]+) ?(d|days?|w|weeks?|m|months?|y|years?)")
_DAYS_PER_INITIAL = {unit[0]: days for unit, days in DAYS_PER.items()}


def days_since_1970(day: date) -> int:
    return (day - _EPOCH).days


def parse_day(what: str, given: object) -> float:
    """A number of days, or the day on which a time such as "24w", "6m" or "2y" falls."""
    day = math.nan
    with suppress(ValueError, OverflowError):
        if isinstance(given, str) and (duration := _DURATION.fullmatch(given.strip().lower())):
            count, unit = duration.groups()
            day = math.floor(float(count) * _DAYS_PER_INITIAL[unit[0]] + _EDGE)
        elif isinstance(given, str | Real):
            day = float(given)
    if not math.isfinite(day):
        raise TrajectaError(
            f"{what} must be a number of days, or a time such as 24w, 6m or 2y, not {given!r}."
        )
    return float(day)


def _days_to_compare(bound: float, times: Floats, origins: Floats | float, dated: bool) -> Floats:
    """The day on which each time falls; or the exact time, if the bound lies within a day."""
    if bound % 1:
        return np.round(times - origins, 9)
    if dated:  # By the calendar, so that the hour of a sample makes no difference.
        return np.floor(times + _EDGE) - np.floor(origins + _EDGE)
    return np.floor(times - origins + _EDGE)


def is_after(day: float, times: Floats, origins: Floats | float, dated: bool) -> Bools:
    """Whether each time comes after the end of `day`, counted from its origin."""
    return _days_to_compare(day, times, origins, dated) > day


def is_before(day: float, times: Floats, origins: Floats | float, dated: bool) -> Bools:
    return _days_to_compare(day, times, origins, dated) < day


@dataclass(frozen=True)
class Window:
    """The days, counted from `origin`, whose results are kept."""

    origin: str = "first"
    from_day: float | None = None
    until_day: float | None = None

    def __bool__(self) -> bool:
        return self.from_day is not None or self.until_day is not None

    def __str__(self) -> str:
        return self.in_words("day {:g}".format)

    def in_words(self, moment: Callable[[float], str]) -> str:
        if not self:
            return "all results"
        origin = {"first": "each patient's first result", "zero": "time zero"}
        start = "" if self.from_day is None else f" from {moment(self.from_day)}"
        end = "" if self.until_day is None else f" up to {moment(self.until_day)}"
        return f"results{start}{end}, counted from {origin.get(self.origin, self.origin)}"

    @property
    def origin_column(self) -> str | None:
        return None if self.origin in ("first", "zero") else self.origin

    def leaves_out(self, times: Floats, origins: Floats, dated: bool) -> Bools:
        outside = np.zeros(len(times), bool)
        if self.from_day is not None:
            outside |= is_before(self.from_day, times, origins, dated)
        if self.until_day is not None:
            outside |= is_after(self.until_day, times, origins, dated)
        return outside


@dataclass(frozen=True)
class AsOf:
    """The last day on the file's own axis of which anything is known."""

    day: float
    dated: bool

    @classmethod
    def parse(cls, given: date | str | float, axis: TimeAxis, name: str = "as_of") -> AsOf:
        what = f"For this file's times, {option(name)}"
        if axis != "dates":
            return cls(parse_day(what, given), dated=False)
        try:
            moment = datetime.fromisoformat(str(given))
        except ValueError:
            raise TrajectaError(
                f"{what} must be a date such as 2024-12-31, not {given!r}."
            ) from None
        return cls(days_since_1970(moment.date()), dated=True)

    def __str__(self) -> str:
        return str(_EPOCH + timedelta(self.day)) if self.dated else f"day {self.day:g}"

    def leaves_out(self, times: Floats) -> Bools:
        return is_after(self.day, times, 0.0, self.dated)
