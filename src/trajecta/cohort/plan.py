"""How files are read, as plain data. docs/plans.md describes each field for those who edit one."""

import os
import re
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from trajecta.cohort.headers import undated
from trajecta.runtime.errors import TrajectaError, option

Analyte = Literal["hiv_rna", "cd4", "cd4_percent", "ct", "other"]
Transform = Literal["log10", "sqrt", "none"]
StoredAs = Literal["value", "log10", "ln", "sqrt"]
TimeUnit = Literal["days", "weeks", "months", "years"]
DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal["point", "comma"]
IdRule = Literal["same", "distinct"]
Factor = Annotated[float, msgspec.Meta(gt=0, le=1e100)]
Limit = Annotated[float, msgspec.Meta(ge=-1e100, le=1e100)]

FORMAT = 1
STANDARD_UNITS = {"hiv_rna": "copies/mL", "cd4": "cells/µL", "cd4_percent": "%", "ct": "cycles"}
_TRANSFORMS: dict[str, Transform] = {
    "hiv_rna": "log10",
    "cd4": "sqrt",
    "cd4_percent": "none",
    "ct": "none",
}


class _Part(
    msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True
):
    def changed(self, **fields: Any) -> Any:
        return msgspec.structs.replace(self, **fields)


class MarkerPlan(_Part, frozen=True, kw_only=True):
    """What a marker is, and what its cells mean, wherever they stand."""

    analyte: Analyte = "other"
    transform: Transform | None = None
    """The scale on which courses are compared. None leaves it to the analyte, or to the cells."""
    unit: str | None = None
    label: str | None = None
    optional: bool = False
    lower_limit: Limit | None = None
    upper_limit: Limit | None = None
    not_detected: Literal["low", "high", "missing"] | None = None
    missing: list[str | float] = []
    units: dict[str, Factor] = {}
    spellings: dict[str, str] = {}

    def __post_init__(self) -> None:
        if self.analyte == "hiv_rna" and self.transform not in (None, "log10"):
            raise ValueError("The transform of hiv_rna is always log10")
        if self.unit and self.unit != STANDARD_UNITS.get(self.analyte, self.unit):
            raise ValueError(
                f"{self.analyte} is always converted to {STANDARD_UNITS[self.analyte]}. The unit "
                "in the file belongs under [[tables.results]]"
            )

    @property
    def scale(self) -> Transform | None:
        return self.transform or _TRANSFORMS.get(self.analyte)

    @property
    def kind(self) -> str:
        """The analyte and the transform in one word, as saved models name their coding."""
        if self.analyte == "hiv_rna":
            return "vl"
        if self.scale == "sqrt":
            return "cd4" if self.analyte == "cd4" else "root"
        return "log" if self.scale == "log10" else "linear"


KINDS: dict[str, tuple[MarkerPlan, StoredAs | None]] = {
    "vl": (MarkerPlan(analyte="hiv_rna"), None),
    "log10-vl": (MarkerPlan(analyte="hiv_rna"), "log10"),
    "ln-vl": (MarkerPlan(analyte="hiv_rna"), "ln"),
    "cd4": (MarkerPlan(analyte="cd4"), None),
    "sqrt-cd4": (MarkerPlan(analyte="cd4"), "sqrt"),
    "cd4-percent": (MarkerPlan(analyte="cd4_percent"), None),
    "ct": (MarkerPlan(analyte="ct"), None),
    "log": (MarkerPlan(transform="log10"), None),
    "root": (MarkerPlan(transform="sqrt"), None),
    "linear": (MarkerPlan(transform="none"), None),
}
"""The kinds that the option `markers` names: the marker, and how its cells are stored."""


class Source(_Part, frozen=True, kw_only=True):
    """A column, or one test's rows of it, that holds results of a marker."""

    marker: str
    column: str
    tests: list[str] = []
    time: list[str] = []
    """The columns of its times, of which the first filled one counts."""
    visit: str | None = None
    """Its time, where that is in the header."""
    stored_as: StoredAs | None = None
    unit: str | None = None
    unit_columns: list[str] = []
    flag_columns: list[str] = []
    text_columns: list[str] = []
    note_columns: list[str] = []
    lower_limit_column: str | None = None
    upper_limit_column: str | None = None
    iedea_codes: bool = False
    where_blank: str | None = None

    def __post_init__(self) -> None:
        if self.time and self.visit is not None:
            raise ValueError("Give time or visit, not both")

    @property
    def qualifiers(self) -> list[str]:
        """The other columns that say what its cells mean."""
        single = (self.lower_limit_column, self.upper_limit_column, self.where_blank)
        several = (*self.unit_columns, *self.flag_columns, *self.text_columns, *self.note_columns)
        return [*several, *filter(None, single)]


BY_THE_PLAN = "left out by the plan"
VOIDED = "voided or rejected"


class RowRule(_Part, frozen=True, kw_only=True):
    """Results are left out, and counted, where a column has one of these values."""

    column: str
    values: list[str | float]
    reason: str = BY_THE_PLAN
    marker: str | None = None

    @property
    def is_about_patients(self) -> bool:
        """Whether it says who does not count, and not that a sample failed or is of no use."""
        return self.marker is None and self.reason != VOIDED


class TablePlan(_Part, frozen=True, kw_only=True):
    layout: str = "a row per visit"
    id: list[str] = []
    test_columns: list[str] = []
    time_unit: TimeUnit | None = None
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    visits: dict[str, str] = {}
    codes: dict[str, dict[str, str]] = {}
    """For a column of codes, the words that they stand for; "*" is any other code."""
    seen: list[str] = []
    """Tests, columns and values that are settled, and so are not detected again."""
    results: list[Source] = []
    leave_out: list[RowRule] = []

    @property
    def time_columns(self) -> list[str]:
        return list(dict.fromkeys(name for source in self.results for name in source.time))

    @property
    def columns(self) -> list[str]:
        """All that must be loaded to follow it."""
        read = [name for source in self.results for name in (source.column, *source.qualifiers)]
        ruled = [rule.column for rule in self.leave_out]
        return list(
            dict.fromkeys([*self.id, *self.time_columns, *self.test_columns, *read, *ruled])
        )


def _form_of(source: Source) -> Source:
    """How a column under a dated header was stored, which later ones will be too."""
    column = undated(source.column)
    return Source(marker=source.marker, column=column, stored_as=source.stored_as, unit=source.unit)


def _names_patients(rule: RowRule, table: TablePlan) -> bool:
    """A rule on the id's column does, and so may one whose values are long numbers."""
    return rule.column in table.id or any(re.search(r"\d{3}", str(value)) for value in rule.values)


class ReadPlan(_Part, frozen=True, kw_only=True):
    """How files are read: columns by name, units, codes and the order of dates.

    Each `Cohort` has the plan that it was read by, and each model has what it needs of its
    cohort's. Give one to `read_cohort`, or a file of one, as ``plan=``.

    Examples
    --------
    >>> import trajecta as tj
    >>> tj.read_cohort(tj.simulate_cohort(20)).plan.save("plan.toml")
    >>> plan = tj.ReadPlan.load("plan.toml")
    >>> plan.markers["vl"].unit
    'copies/mL'
    >>> tj.read_cohort(tj.simulate_cohort(30), plan=plan)
    <Cohort of 30 patients: cd4, vl>
    """

    format: int = FORMAT
    sheet: str | list[str] | None = None
    encoding: str | None = None
    id_case: IdRule | None = None
    id_zeros: IdRule | None = None
    ignore: list[str] = []
    """Columns, tests, specimens and spellings to pass over."""
    markers: dict[str, MarkerPlan] = {}
    tables: list[TablePlan] = []

    def __post_init__(self) -> None:
        named = {source.marker for table in self.tables for source in table.results}
        if unknown := sorted(named - set(self.markers)):
            raise ValueError(f"Results name the marker {unknown[0]!r}, which [markers] lacks")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> ReadPlan:
        """Open a plan that `save` or ``trajecta inspect --save-plan`` wrote."""
        try:
            content = tomllib.loads(Path(path).expanduser().read_text(encoding="utf-8-sig"))
            if isinstance(content.get("format"), int) and content["format"] > FORMAT:
                raise ValueError("Its format is newer than this Trajecta. Upgrade Trajecta")
            return msgspec.convert(content, cls)
        except OSError as error:
            raise TrajectaError(f"Cannot read the plan {path}: {error.strerror}.") from None
        except (ValueError, msgspec.ValidationError) as error:
            raise TrajectaError(f"The plan {path} cannot be used. {error}.") from None

    def for_model(self, needed: Collection[str], optional: Collection[str]) -> ReadPlan:
        """What a model keeps: these markers, and nothing that holds an id or a date."""

        def is_safe(*texts: object) -> bool:
            return not any(undated(str(text)) != str(text) for text in texts)

        markers = {
            # A viral load's lower limit is in the model's coding.
            name: marker.changed(
                optional=name in optional,
                lower_limit=None if marker.analyte == "hiv_rna" else marker.lower_limit,
            )
            for name, marker in self.markers.items()
            if name in needed or name in optional
        }
        tables = []
        for table in self.tables:
            results = [
                source
                if is_safe(source.column, *source.time, *source.qualifiers)
                else _form_of(source)
                for source in table.results
                if source.marker in markers
            ]
            rules = [
                rule
                for rule in table.leave_out
                if not _names_patients(rule, table) and is_safe(rule.column, *rule.values)
            ]
            seen = [
                name
                for name in table.seen
                if any(name in source.tests for source in results) or is_safe(name)
            ]
            if results:
                tables.append(table.changed(results=results, leave_out=rules, seen=seen))
        ignore = list(filter(is_safe, self.ignore))
        return ReadPlan(
            id_case=self.id_case,
            id_zeros=self.id_zeros,
            ignore=ignore,
            markers=markers,
            tables=tables,
        )

    def to_dict(self) -> dict[str, Any]:
        return {"format": FORMAT} | msgspec.to_builtins(self)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the plan as TOML, with comments that say how to edit it."""
        from trajecta.cohort.plan_text import as_toml

        try:
            with Path(path).open("w" if overwrite else "x", encoding="utf-8") as file:
                file.write(as_toml(self.to_dict()))
        except FileExistsError:
            raise TrajectaError(
                f"{path} exists. Choose another name, or give {option('overwrite', True)}."
            ) from None
        except OSError as error:
            raise TrajectaError(f"Cannot write the plan {path}: {error.strerror}.") from None
