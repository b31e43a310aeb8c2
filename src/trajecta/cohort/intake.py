"""The one way in which patients are selected and coded, for a fit and later for its model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from trajecta.cohort.coding import Coding
from trajecta.cohort.cohort import Cohort
from trajecta.cohort.courses import Courses
from trajecta.cohort.cutting import windowed
from trajecta.cohort.days import Window
from trajecta.cohort.marker import Marker
from trajecta.cohort.plan import ReadPlan
from trajecta.numerics.scales import ValueScale
from trajecta.runtime.arrays import Ints
from trajecta.runtime.errors import TrajectaError, option, quoted

Timing = Literal["order", "intervals", "origin"]
"""What a method uses of the times: their order, the days between them, or the days since day 0."""

USUAL_SCALES: dict[str, ValueScale] = {
    "vl": "log10",
    "log": "log10",
    "cd4": "root",
    "root": "root",
}
_KNOWN_BY_KIND = ("vl", "cd4")


@dataclass(frozen=True)
class Patients:
    """Those of a cohort who can be analysed, in its order."""

    cohort: Cohort
    intake: Intake
    places: Ints
    """In the cohort."""
    courses: dict[str, Courses]
    excluded: pl.DataFrame
    """Every other patient, with the reason."""

    def __len__(self) -> int:
        return len(self.places)

    @property
    def ids(self) -> pl.Series:
        return self.cohort.ids.gather(self.places)

    @property
    def markers_in_words(self) -> str:
        return " and ".join(courses.in_a_sentence for courses in self.courses.values())

    def take(self, subset: Ints) -> Patients:
        courses = {name: own.take(subset) for name, own in self.courses.items()}
        return replace(self, places=self.places[subset], courses=courses)


@dataclass(frozen=True)
class Intake:
    """What a method needs of a patient, and what it learnt to turn their results into numbers."""

    codings: dict[str, Coding]
    scales: dict[str, ValueScale]
    min_results: int
    """Of each marker. With 0, one result of any marker is enough."""
    timing: Timing
    window: Window
    plan: ReadPlan
    """How the cohort was read. Any other marker in it is one that could mark day 0."""

    @classmethod
    def learn(
        cls,
        cohort: Cohort,
        scales: Mapping[str, ValueScale] | None = None,
        *,
        min_results: int = 3,
        timing: Timing = "order",
    ) -> Intake:
        """`scales` names the markers to use. By default they all are, on their usual scales."""
        usual = {name: USUAL_SCALES.get(own.kind, "linear") for name, own in cohort.markers.items()}
        scales = dict(scales or usual)
        uses_origin = bool(cohort.window) or timing == "origin"
        starts_with_any = uses_origin and cohort.window.origin == "first"
        others = [name for name in cohort.markers if name not in scales and starts_with_any]
        return cls(
            codings={name: Coding.fit(cohort.markers[name], cohort.lower_limit) for name in scales},
            scales=scales,
            min_results=cohort.min_results or min_results,
            timing=timing,
            window=cohort.window,
            plan=cohort.plan.for_model(list(scales), optional=others),
        )

    @property
    def uses_origin(self) -> bool:
        return bool(self.window) or self.timing == "origin"

    def select(self, cohort: Cohort, fewest_patients: int = 1) -> Patients:
        """The patients who have enough results of every marker."""
        if self.timing != "order":
            cohort.require_days("this method")
        markers = self._matching(cohort)
        needed = cohort.min_results or self.min_results
        places, excluded = _with_enough(cohort, list(markers.values()), needed, fewest_patients)
        courses = {
            marker.name: Courses.of(
                cohort, marker.name, places, self.codings[own], self.scales[own]
            )
            for own, marker in markers.items()
        }
        return Patients(cohort, self, places, courses=courses, excluded=excluded)

    def select_new(self, cohort: Cohort, fewest_patients: int = 1) -> Patients:
        """The same for another cohort, whose results are first cut as the fitted ones were."""
        if self.uses_origin and not cohort.window:
            cohort = self._in_window(cohort)
        patients = self.select(cohort, fewest_patients)
        for name, courses in patients.courses.items():
            courses.coding.check_batch(cohort.markers[name], cohort.lower_limit)
        return patients

    def _matching(self, cohort: Cohort) -> dict[str, Marker]:
        """The cohort's marker for each of ours. For viral load and CD4, the kind is enough."""
        kinds = [coding.kind for coding in self.codings.values()]
        found = {}
        for name, kind in zip(self.codings, kinds, strict=True):
            alike = [marker for marker in cohort.markers.values() if marker.kind == kind]
            named = [marker for marker in alike if marker.name == name]
            named += [marker for marker in alike if marker.name.casefold() == name.casefold()]
            is_only = kind in _KNOWN_BY_KIND and len(alike) == kinds.count(kind) == 1
            if not named and not is_only:
                raise TrajectaError(
                    f"The model needs the marker {name!r} of kind {kind}, and the cohort has "
                    f"{quoted(cohort.markers)}. Read it with {option('markers', {name: kind})}."
                )
            found[name] = (named or alike)[0]
        return found

    def _in_window(self, cohort: Cohort) -> Cohort:
        window = self.window
        if cohort.origin_stated:  # An origin alone moves the window.
            window = replace(window, origin=cohort.window.origin)
        if window.origin_column:
            try:
                cohort = cohort.with_columns([], times=[window.origin_column])
            except TrajectaError as error:
                raise TrajectaError(
                    f"The model counts days from {window.origin!r}. Name the column that holds "
                    f"that time as the origin. {error.template}"
                ) from None
        # Day 0 was the first result of the markers that the fitted cohort had, and of no others.
        others = {name: own for name, own in self.plan.markers.items() if name not in self.codings}
        kinds = {own.kind for own in others.values()}.intersection(_KNOWN_BY_KIND)
        first_of = list(self._matching(cohort.whole).values())
        for marker in cohort.whole.markers.values():
            if marker.name in others or marker.kind in kinds:
                first_of.append(marker)
        return windowed(cohort, window, first_of)


def _with_enough(
    cohort: Cohort, markers: Sequence[Marker], needed: int, fewest_patients: int
) -> tuple[Ints, pl.DataFrame]:
    within = " in the window" if cohort.window else ""
    if cohort.as_of:
        within += f" by {cohort.as_of}"
    reasons = dict(cohort.set_aside)
    if cohort.window.origin_column:
        reasons[f"no {cohort.window.origin} to count days from"] = np.isnan(cohort.origins)
    if not needed:
        reasons[f"no usable result{within}"] = ~np.any([one.counts for one in markers], axis=0)
    for marker in markers if needed else ():
        reasons[f"no usable {marker.name} result{within}"] = marker.counts == 0
    for marker in markers:
        why = f"fewer than {needed} {marker.name} results at distinct times{within}"
        reasons[why] = marker.counts < needed
    reason = np.select(list(reasons.values()), range(len(reasons)), -1)
    places = np.flatnonzero(reason < 0)
    if len(places) < fewest_patients:
        names = (" and of " if needed else " or ").join(repr(marker.name) for marker in markers)
        results = f"{needed} results of {names} at distinct times" if needed else f"any {names}"
        raise TrajectaError(
            f"Too few patients: {len(places):,} of {len(cohort):,} have {results}{within}, and "
            f"this needs {fewest_patients}. "
            f"{option('cohort.account')} shows how the file was read, and {option('markers')} "
            "chooses the markers."
        )
    others = np.flatnonzero(reason >= 0)
    why_not = pl.Series(list(reasons)).gather(reason[others])
    return places, pl.DataFrame({"patient": cohort.ids.gather(others), "reason": why_not})
