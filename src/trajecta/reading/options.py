"""The reading options, checked once."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from trajecta.cohort.days import DAYS_PER, Window, parse_day
from trajecta.cohort.plan import KINDS, DateOrder, DecimalMark, IdRule, ReadPlan, TimeUnit
from trajecta.runtime.errors import (
    TrajectaError,
    check_choice,
    check_number,
    option,
    quoted,
)
from trajecta.runtime.options import check_options

_CENSORING = {
    "below": "<",
    "above": ">",
    "undetected": "not detected",
    "measured": "",
    "missing": "n/a",
}


@dataclass(frozen=True)
class ReadOptions:
    """`read_cohort` describes each of these."""

    plan: ReadPlan = field(default_factory=ReadPlan)
    id: Sequence[str] = ()
    time: str | None = None
    time_unit: TimeUnit | None = None
    date_order: DateOrder | None = None
    markers: Mapping[str, str | None] = field(default_factory=dict)
    test: str | None = None
    result: str | None = None
    use: Sequence[str] = ()
    ignore: Sequence[str] = ()
    units: Mapping[str, float] = field(default_factory=dict)
    lower_limit: float | None = field(default=None, metadata={"least": 0})
    min_results: int | None = field(default=None, metadata={"least": 1})
    sheet: Sequence[str] = ()
    encoding: str | None = None
    decimal: DecimalMark | None = None
    id_case: IdRule | None = None
    id_zeros: IdRule | None = None
    censor: str | None = None
    result_map: str | os.PathLike[str] | Mapping[Any, Any] | None = None
    origin: str | None = None
    from_day: float | str | None = None
    until_day: float | str | None = None
    keep: Sequence[str] = ()
    keep_times: Sequence[str] | Mapping[str, TimeUnit | None] = ()

    def __post_init__(self) -> None:
        for name in ("id", "sheet", "use", "ignore", "keep", "keep_times", "markers"):
            if isinstance(getattr(self, name), str):
                self._set(name, [getattr(self, name)])
        if isinstance(self.markers, Collection) and not isinstance(self.markers, Mapping):
            self._set("markers", dict.fromkeys(self.markers))
        if isinstance(self.plan, str | os.PathLike):
            self._set("plan", ReadPlan.load(self.plan))
        check_options(self)
        for name, kind in self.markers.items():
            if kind is not None:
                check_choice(f"The kind of marker {name!r}", kind, KINDS)
        for unit, factor in self.units.items():
            check_number(f"The factor of {unit!r}", factor, 1e-100)
        for name in self.keep_times:
            if (given := self.unit_of(name)) is not None:
                check_choice(f"The unit of {name!r}", given, DAYS_PER)
        first, last = self.window.from_day, self.window.until_day
        if first is not None and last is not None and first > last:
            raise TrajectaError(f"{option('from_day')} must not be after {option('until_day')}.")

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)

    @property
    def censoring(self) -> tuple[str, dict[str, str]] | None:
        """The column that `censor` names, and the words that its codes stand for."""
        if not self.censor:
            return None
        name, _, listed = self.censor.rpartition(":")
        pairs = [[part.strip().lower() for part in pair.split("=")] for pair in listed.split(",")]
        if not name or any(len(pair) != 2 or pair[1] not in _CENSORING for pair in pairs):
            raise TrajectaError(
                f"{option('censor')} must look like cens:1=below,2=above, with meanings among "
                f"{quoted(_CENSORING)}, not {self.censor!r}."
            )
        return name, {code: _CENSORING[meaning] for code, meaning in pairs}

    @property
    def ids(self) -> list[str]:
        """The columns that may hold ids, by the options or the plan."""
        return [*self.id, *(name for table in self.plan.tables for name in table.id)]

    @property
    def named_columns(self) -> list[str | None]:
        """The same for results."""
        planned = [source.column for table in self.plan.tables for source in table.results]
        return [*self.markers, self.result, *planned]

    @property
    def window(self) -> Window:
        first = None if self.from_day is None else parse_day(option("from_day"), self.from_day)
        last = None if self.until_day is None else parse_day(option("until_day"), self.until_day)
        return Window(self.origin or "first", first, last)

    def unit_of(self, column: str) -> TimeUnit | None:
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
