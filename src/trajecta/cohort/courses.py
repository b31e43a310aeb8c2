"""A marker's coded results for the analysed patients, on the scale that a method uses."""

import re
from dataclasses import dataclass, replace

import numpy as np

from trajecta.cohort.coding import Coding, coded_copies
from trajecta.cohort.cohort import Cohort
from trajecta.cohort.marker import Marker
from trajecta.numerics.scales import ValueScale
from trajecta.numerics.series import SeriesSet
from trajecta.runtime.arrays import Bools, Ints, places_in_runs, take_runs

_LABELS = {"vl": "Viral load", "cd4": "CD4 count", "cd4_percent": "CD4 percentage"}


def label_of(marker: Marker) -> str:
    return marker.plan.label or _LABELS.get(marker.name, marker.name)


def in_a_sentence(label: str) -> str:
    """Bilirubin loses its capital, but CD4 and HbA1c keep theirs."""
    is_a_word = re.match(r"[A-Z][a-z]{2,}\b", label)
    return label[0].lower() + label[1:] if is_a_word else label


def with_unit(label: str, marker: Marker) -> str:
    return f"{label} ({marker.plan.unit})" if marker.plan.unit else label


@dataclass(frozen=True)
class Courses:
    marker: Marker
    """The results in real units, with those under the coding's limits marked as such."""
    series: SeriesSet
    """The same on `scale`, with times from each patient's origin. It lacks those without any."""
    coding: Coding
    scale: ValueScale
    limit: float | None
    """For viral load: the lower limit that was stated or inferred, if any."""

    @classmethod
    def of(
        cls, cohort: Cohort, name: str, places: Ints, coding: Coding, scale: ValueScale
    ) -> Courses:
        marker = coding.censor(cohort.markers[name].take(places), cohort.lower_limit)
        times = marker.times - np.repeat(cohort.origins[places], marker.counts)
        series = SeriesSet(coding.scaled(marker, scale), times, _without_empty(marker.offsets))
        limit = max(cohort.lower_limit or 0, coding.limit or 0) if coding.kind == "vl" else 0
        return cls(marker, series, coding, scale, limit=limit or None)

    @property
    def label(self) -> str:
        return label_of(self.marker)

    @property
    def in_a_sentence(self) -> str:
        return in_a_sentence(self.label)

    @property
    def label_with_unit(self) -> str:
        return with_unit(self.label, self.marker)

    @property
    def floor(self) -> float | None:
        """The viral load that stands for all lower ones, on a scale that has no zero."""
        return self.coding.floor if self.coding.kind == "vl" and self.scale == "log10" else None

    @property
    def has_results(self) -> Bools:
        """Which of the patients are in `series`. Only a method that allows it lacks any."""
        return self.marker.counts > 0

    def copies(self) -> SeriesSet:
        """A viral load in copies/mL, with 0 for what was under a limit."""
        return replace(self.series, values=coded_copies(self.marker))

    def with_results(self, marker: Marker) -> Courses:
        """Other results at the same visits."""
        marker = self.coding.censor(marker)
        series = replace(self.series, values=self.coding.scaled(marker, self.scale))
        return replace(self, marker=marker, series=series)

    def thinned(self, most: int) -> Courses:
        """With at most so many results of each patient, evenly spaced."""
        offsets = self.marker.offsets
        step = np.repeat(-(-self.marker.counts // most), self.marker.counts)
        is_kept = places_in_runs(offsets) % step == 0
        marker = self.marker.keep(is_kept)
        values = self.series.values[is_kept]
        series = SeriesSet(values, self.series.times[is_kept], _without_empty(marker.offsets))
        return replace(self, marker=marker, series=series)

    def take(self, patients: Ints) -> Courses:
        at, offsets = take_runs(self.marker.offsets, patients)
        series = SeriesSet(self.series.values[at], self.series.times[at], _without_empty(offsets))
        return replace(self, marker=self.marker.take(patients), series=series)


def _without_empty(offsets: Ints) -> Ints:
    return offsets[np.append(True, np.diff(offsets) > 0)]
