"""An analysis as it may be shown. The terminal, CSV, JSON and HTML all read from here."""

from dataclasses import asdict, replace
from functools import cached_property
from importlib.metadata import version
from typing import Any

import polars as pl

from trajecta.analysis.characteristics import EXCLUDED, POOLED
from trajecta.analysis.outcome import Analysis
from trajecta.analysis.tables import Table
from trajecta.cohort.coding import Coding
from trajecta.cohort.headers import undated, undated_apart
from trajecta.report.allowed import allowed_columns, allowed_keys
from trajecta.report.display import cell
from trajecta.report.suppression import Hidden, suppress, suppress_together

_SUMMARISED = (
    "groups",
    "clusters",
    "choice_of_k",
    "profiles",
    "markers",
    "agreement",
    "exclusions",
)
_LIBRARIES = ("trajecta", "numpy", "scipy", "numba", "polars")


class Publication:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.min_cell = analysis.request.min_cell
        analysed, excluded = len(analysis.assignments), len(analysis.selection.excluded)
        self.tables, self.hidden = analysis.tables, Hidden()
        if self.min_cell:
            tables, self.hidden = suppress_together(self.tables, self.min_cell, analysed, excluded)
            self.tables = {name: self._allowed(name, table) for name, table in tables.items()}
            if "agreement" in self.tables and not self._shows_all("cross_tables"):
                self.tables["agreement"] = _without(self.tables["agreement"], "ari")
        self.analysed = None if self.hidden.total else analysed
        self.excluded = None if EXCLUDED in self.hidden.groups else excluded
        self.patients = None if None in (self.analysed, self.excluded) else analysed + excluded

    @property
    def is_too_few(self) -> bool:
        """Whether all the analysed patients together are too few to describe."""
        return len(self.analysis.assignments) < (self.min_cell or 0)

    def _allowed(self, name: str, table: Table) -> Table:
        table = allowed_columns(name, table)
        if not self.is_too_few:
            return table
        return _without(table, *table.frame.select(pl.selectors.float()).columns)

    def _shows_all(self, name: str) -> bool:
        """An index of agreement, even rounded, would give a cell that its table hides or pools."""
        frame = self.tables[name].frame
        is_pooled = "level" in frame.columns and POOLED in frame["level"]
        return not frame["patients"].has_nulls() and not is_pooled

    @cached_property
    def all_tables(self) -> dict[str, Table]:
        """With those that only a report has."""
        later = {name: make() for name, make in self.analysis.report_tables.items()}
        if self.min_cell:
            later = {
                name: self._allowed(name, suppress(table, self.min_cell, self.hidden))
                for name, table in later.items()
            }
        return self.tables | later

    @property
    def headline(self) -> str:
        verb = "classified" if self.analysis.kind == "classify" else "analysed"
        count = "Too few to show" if self.analysed is None else f"{self.analysed:,}"
        done = f"Patients {verb}: {count}."
        if as_of := self.analysis.cohort.as_of:
            done = f"As of {as_of}. {done}"
        if self.patients is None or self.excluded is None:
            return f"{done} The number left out is not shown."
        share = cell("share", self.excluded / self.patients)
        return f"{done} Left out: {self.excluded:,} ({share})."

    @cached_property
    def quality(self) -> dict[str, Any]:
        quality = dict(self.analysis.quality)
        if not self.min_cell:
            return quality
        if self.is_too_few:
            return {}
        truth = quality.pop("truth", None)
        if truth and self._shows_all("truth"):
            quality["truth"] = allowed_keys("truth", truth)
        return allowed_keys("quality", quality)

    @property
    def files(self) -> list[dict[str, Any]]:
        """How each file was read, without the text of any cell, which could be anything."""
        files = [asdict(file) for file in self.analysis.cohort.account.files]
        if self.min_cell:
            return [allowed_keys("file", file) for file in files]
        for file in files:
            file["unreadable"] = [
                {"column": undated(place["column"]), "row": place["row"]}
                for place in file["unreadable"]
            ]
        return files

    def _reading(self) -> dict[str, Any]:
        if self.min_cell:
            return {"files": self.files, "rows": self.tables["reading"].frame.to_dicts()}
        return self.analysis.cohort.account.to_dict() | {"files": self.files}

    def _settings(self) -> dict[str, Any]:
        analysis = self.analysis
        request, cohort = analysis.request, analysis.cohort
        own = allowed_keys("settings", analysis.settings) if self.min_cell else analysis.settings
        shared = ("event", "event_time", "min_cell", "resamples", "seed")
        return own | {
            "describe": list(undated_apart(request.describe).values()),
            "truth": request.truth and undated(request.truth),
            **{name: getattr(request, name) for name in shared},
            "window": asdict(cohort.window),
            "as_of": cohort.as_of and str(cohort.as_of),
            "lower_limit": cohort.lower_limit,
        }

    def _coding(self, coding: Coding) -> dict[str, Any]:
        if not self.min_cell:
            return asdict(coding)
        # Any other marker's floor is half of one patient's value.
        part = "coding of a viral load" if coding.kind == "vl" else "coding"
        return allowed_keys(part, asdict(coding))

    def summary(self) -> dict[str, Any]:
        analysis = self.analysis
        return {
            "analysis": analysis.kind,
            "k": analysis.tree.k if analysis.tree else len(analysis.grouping.names),
            "patients_analysed": self.analysed,
            "patients_excluded": self.excluded,
            "notes": analysis.notes,
            "quality": self.quality,
            **{
                name: self.tables[name].frame.to_dicts()
                for name in _SUMMARISED
                if name in self.tables
            },
            "settings": self._settings(),
            "coding": {
                name: self._coding(courses.coding) for name, courses in analysis.courses.items()
            },
            "reading": self._reading(),
            "versions": {name: version(name) for name in _LIBRARIES},
        }


def _without(table: Table, *columns: str) -> Table:
    blanks = (table.frame[name].clear(len(table.frame)) for name in columns)
    return replace(table, frame=table.frame.with_columns(blanks))
