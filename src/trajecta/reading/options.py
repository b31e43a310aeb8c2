"""The reading options, checked once."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from trajecta.cohort.days import DAYS_PER, Window, parse_day
from trajecta.cohort.marker import KINDS
from trajecta.runtime.errors import TrajectaError, check_choice, check_count, check_number

DATE_ORDERS = ("dmy", "mdy", "ymd")
DECIMAL_MARKS = ("point", "comma")
ID_CASES = ("same", "distinct")


@dataclass(frozen=True)
class ReadOptions:
    """`read_cohort` describes each of these."""

    id: str | None = None
    time: str | None = None
    time_unit: str | None = None
    date_order: str | None = None
    markers: Mapping[str, str] = field(default_factory=dict)
    test: str | None = None
    result: str | None = None
    lower_limit: float | None = None
    min_results: int | None = None
    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    id_case: str | None = None
    censor: str | None = None
    result_map: str | os.PathLike[str] | Mapping[str, str] | None = None
    origin: str | None = None
    from_day: float | str | None = None
    until_day: float | str | None = None
    keep: Sequence[str] = ()
    keep_times: Sequence[str] | Mapping[str, str | None] = ()

    def __post_init__(self) -> None:
        choices = {
            "time_unit": DAYS_PER,
            "date_order": DATE_ORDERS,
            "decimal": DECIMAL_MARKS,
            "id_case": ID_CASES,
        }
        for option, allowed in choices.items():
            if getattr(self, option) is not None:
                check_choice(option, getattr(self, option), allowed)
        if not isinstance(self.markers, Mapping):
            raise TrajectaError('markers must map names to kinds, as in {"rna": "vl"}.')
        for name, kind in self.markers.items():
            check_choice(f"The kind of marker {name!r}", kind, KINDS)
        for option in ("keep", "keep_times"):
            if isinstance(getattr(self, option), str):
                object.__setattr__(self, option, [getattr(self, option)])
        if self.lower_limit is not None:
            check_number("--lower-limit", self.lower_limit, 0)
        if self.min_results is not None:
            check_count("--min-results", self.min_results, 1)
        for name in self.keep_times:
            if (unit := self.unit_of(name)) is not None:
                check_choice(f"The unit of {name!r}", unit, DAYS_PER)
        first, last = self.window.from_day, self.window.until_day
        if first is not None and last is not None and first > last:
            raise TrajectaError("--from-day must not be after --until-day.")

    @property
    def window(self) -> Window:
        first = None if self.from_day is None else parse_day("--from-day", self.from_day)
        last = None if self.until_day is None else parse_day("--until-day", self.until_day)
        return Window(self.origin or "first", first, last)

    def unit_of(self, column: str) -> str | None:
        """The unit that the user gave a per-patient time."""
        return self.keep_times.get(column) if isinstance(self.keep_times, Mapping) else None

    @property
    def time_columns(self) -> list[str]:
        """The per-patient columns that lie on the visits' time axis."""
        named = [*self.keep_times, self.window.origin_column]
        return list(dict.fromkeys(name for name in named if name))

    @property
    def patient_columns(self) -> list[str]:
        return list(dict.fromkeys([*self.keep, *self.time_columns]))
