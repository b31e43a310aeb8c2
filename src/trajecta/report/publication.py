"""An analysis as it may be shown. The terminal, CSV, JSON and HTML all read from here."""

from dataclasses import asdict
from functools import cached_property
from importlib.metadata import version
from typing import Any

from trajecta.analysis.outcome import Analysis
from trajecta.analysis.shared_tables import EXCLUDED
from trajecta.analysis.tables import Table
from trajecta.report.display import cell
from trajecta.report.suppression import Hidden, hidden_groups, suppress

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
        self.analysed, self.excluded = self._shown(analysed), self._shown(excluded)
        self.patients = None if None in (self.analysed, self.excluded) else analysed + excluded
        self.hidden = Hidden()
        if self.min_cell:
            also = {EXCLUDED} if self.excluded is None else set()
            self.hidden = hidden_groups(analysis.tables, self.min_cell, also)
        self.tables = {name: self._published(table) for name, table in analysis.tables.items()}

    def _shown(self, count: int) -> int | None:
        return None if 0 < count < (self.min_cell or 0) else count

    def _published(self, table: Table) -> Table:
        return suppress(table, self.min_cell, self.hidden) if self.min_cell else table

    @cached_property
    def all_tables(self) -> dict[str, Table]:
        """With those that only a report has."""
        later = self.analysis.report_tables
        return self.tables | {name: self._published(make()) for name, make in later.items()}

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
        # A share of patients, times their number, is a count.
        if "truth" in quality:
            quality["truth"] = {"ari": round(quality["truth"]["ari"], 2)}
        if "macro_f1" in quality:
            quality["macro_f1"] = {name: round(f1, 2) for name, f1 in quality["macro_f1"].items()}
        return {name: value for name, value in quality.items() if name != "model_agreement"}

    def summary(self) -> dict[str, Any]:
        analysis, cohort = self.analysis, self.analysis.cohort
        reading = cohort.account.to_dict()
        if self.min_cell:
            files = [
                {k: v for k, v in file.items() if k not in ("rows", "unreadable")}
                for file in reading["files"]
            ]
            reading = {"files": files, "rows": self.tables["reading"].frame.to_dicts()}
        shared = ("describe", "truth", "event", "event_time", "min_cell", "resamples", "seed")
        settings = analysis.settings | {name: getattr(analysis.request, name) for name in shared}
        settings |= {"window": asdict(cohort.window), "lower_limit": cohort.lower_limit}
        settings["as_of"] = cohort.as_of and str(cohort.as_of)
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
            "settings": settings,
            "coding": {name: asdict(courses.coding) for name, courses in analysis.courses.items()},
            "reading": reading,
            "versions": {name: version(name) for name in _LIBRARIES},
        }
