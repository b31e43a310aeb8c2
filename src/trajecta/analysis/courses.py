"""A marker's coded results for the analysed patients, on the scale that an analysis uses."""

from dataclasses import dataclass

import numpy as np

from trajecta.cohort.coding import Coding, coded_copies
from trajecta.cohort.cohort import Cohort
from trajecta.cohort.marker import Marker
from trajecta.cohort.series import SeriesSet
from trajecta.runtime.arrays import Floats, Ints

_LABELS = {"vl": "Viral load", "cd4": "CD4 count", "cd4_percent": "CD4 percentage"}


@dataclass(frozen=True)
class Courses:
    """Times count from each patient's origin."""

    series: SeriesSet
    coding: Coding
    scale: str
    """One of "linear", "root", "log10", or "log10 + 10" for the patterns' log10(copies + 10)."""
    limit: float | None
    """For viral load: the lower limit that was stated or inferred, if any."""
    unit: str | None
    label: str

    def to_real(self, values: Floats) -> Floats:
        if self.scale.startswith("log10"):
            return np.maximum(10**values - (10 if self.scale != "log10" else 0), 0)
        return values**2 if self.scale == "root" else values

    def from_real(self, values: Floats) -> Floats:
        if self.scale.startswith("log10"):
            return np.log10(values + (10 if self.scale != "log10" else 0))
        return np.sqrt(values) if self.scale == "root" else values


def _courses(
    cohort: Cohort, marker: Marker, series: SeriesSet, coding: Coding, scale: str
) -> Courses:
    limit = max(cohort.lower_limit or 0, coding.limit or 0) if coding.kind == "vl" else 0
    label = marker.plan.label or _LABELS.get(marker.name, marker.name)
    return Courses(series, coding, scale, limit=limit or None, unit=marker.plan.unit, label=label)


def _since_origin(cohort: Cohort, marker: Marker, patients: Ints) -> Floats:
    return marker.times - np.repeat(cohort.origins[patients], marker.counts)


def viral_courses(
    cohort: Cohort, patients: Ints, coding: Coding
) -> tuple[Marker, SeriesSet, Courses]:
    """For the patterns: the censored results, their coded copies, and the courses."""
    marker = coding.censor(cohort.viral_load().take(patients), cohort.lower_limit)
    copies = SeriesSet(
        coded_copies(marker), _since_origin(cohort, marker, patients), marker.offsets
    )
    levels = SeriesSet(np.log10(copies.values + 10), copies.times, copies.offsets)
    return marker, copies, _courses(cohort, marker, levels, coding, "log10 + 10")


def shape_courses(
    cohort: Cohort, marker: Marker, patients: Ints, coding: Coding, root_cd4: bool
) -> Courses:
    marker = coding.censor(marker.take(patients), cohort.lower_limit)
    values = coding.scaled(marker, root_cd4)
    scale = {"vl": "log10", "log": "log10", "root": "root", "cd4": "root" if root_cd4 else "linear"}
    series = SeriesSet(values, _since_origin(cohort, marker, patients), marker.offsets)
    return _courses(cohort, marker, series, coding, scale.get(coding.kind, "linear"))


def coding_notes(name: str, coding: Coding) -> list[str]:
    piles = [*([coding.limit] if coding.inferred else []), *coding.older_limits]
    return [
        f"Many results of {name} equal {pile:.4g} copies/mL, so they were taken as below an "
        "assay's limit. --lower-limit 0 keeps them as measured."
        for pile in piles
    ]
