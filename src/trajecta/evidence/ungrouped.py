"""The cohort as it would be without groups: one mixed model, at each patient's own visits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from trajecta.cohort.courses import Courses
from trajecta.cohort.intake import Patients
from trajecta.cohort.marker import Marker, Status
from trajecta.mixed.design import MarkerDesign, cases_of, own_curves, values_and_sides
from trajecta.mixed.objective import Structure
from trajecta.mixed.search import Search
from trajecta.numerics.mixed_model import Parameters
from trajecta.numerics.scales import from_real, to_real
from trajecta.runtime.arrays import Floats
from trajecta.runtime.tiles import spans

_MARKERS_AT_ONCE = 4
_PILE = 0.05
_MOST_STEPS = 15
_LARGEST_LOG = 100


class Ungrouped:
    def __init__(self, patients: Patients) -> None:
        self.patients = patients
        markers = [courses for courses in patients.courses.values() if len(courses.series)]
        # The cost of a joint model grows steeply with its markers.
        parts = spans(len(markers), _MARKERS_AT_ONCE)
        self.models = [_OneClass.of(markers[start:stop]) for start, stop in parts]

    def simulate(self, draw: np.random.Generator) -> Patients:
        courses = dict(self.patients.courses)
        for model in self.models:
            for marker in model.simulate(draw):
                courses[marker.name] = courses[marker.name].with_results(marker)
        return replace(self.patients, courses=courses)


@dataclass(frozen=True, kw_only=True)
class _OneClass:
    reported: Sequence[Courses]
    censored: Sequence[Courses]
    designs: Sequence[MarkerDesign]
    parameters: Parameters

    @classmethod
    def of(cls, markers: Sequence[Courses]) -> _OneClass:
        censored = list(map(_with_piles_censored, markers))
        designs = [MarkerDesign.of(courses, "spline") for courses in censored]
        cases = cases_of(censored, designs)
        # A patient may lack all of these markers, and have only later ones.
        cases = cases.take(np.flatnonzero(sum(one.marker.counts for one in markers)))
        terms = tuple(design.basis.terms for design in designs)
        structure = Structure(
            k=1,
            terms=terms,
            random=min(2, *terms),
            is_censored=np.bincount(cases.outcomes, minlength=len(markers)) > 0,
        )
        maximum = Search(cases, own_curves(cases)).one_class(structure)
        return cls(
            reported=markers, censored=censored, designs=designs, parameters=maximum.parameters
        )

    def simulate(self, draw: np.random.Generator) -> list[Marker]:
        covariance = self.parameters.covariance
        patients = len(self.reported[0].marker.counts)
        effects = draw.multivariate_normal(
            np.zeros(len(covariance)), covariance, patients, check_valid="ignore", method="eigh"
        ).reshape(patients, len(self.designs), -1)
        markers = []
        for at, (courses, design) in enumerate(zip(self.censored, self.designs, strict=True)):
            terms = design.basis.at(courses.series.times)
            own = np.repeat(effects[:, at], courses.marker.counts, axis=0)
            departures = (own * terms[:, : own.shape[1]]).sum(axis=1)
            variance = self.parameters.variances[0, at]
            # Sheppard's correction: the fitted noise holds the rounding, which is done again.
            unrounded = variance - _rounding_variance(courses) / design.spread**2
            departures += draw.normal(0, max(unrounded, variance / 10) ** 0.5, len(terms))
            mean = design.curve(self.parameters.coefficients[0, at], courses.series.times)
            values = mean + design.spread * departures
            markers.append(_as_reported(values, courses, self.reported[at].marker, draw))
        return markers


def _with_piles_censored(courses: Courses) -> Courses:
    """A pile of results at either end is a limit too, whether or not the file says so."""
    marker = courses.marker
    if marker.kind == "vl":
        coding = courses.coding.with_low_piles(marker)
        courses = replace(courses, marker=coding.censor(marker), coding=coding, scale="log10")
    marker = courses.marker
    status = marker.status.copy()
    measured = marker.values[status == Status.MEASURED]
    if len(np.unique(measured)) > 2 and not _is_a_score(measured):
        for end, side in ((measured.min(), Status.BELOW), (measured.max(), Status.ABOVE)):
            is_at_end = (status == Status.MEASURED) & (marker.values == end)
            if is_at_end.sum() >= max(3, _PILE * len(status)):
                status[is_at_end] = side
    return replace(courses, marker=replace(marker, status=status))


def _is_a_score(values: Floats) -> bool:
    """With so few steps, every one is a pile."""
    return _are_whole(values) and 0 < len(np.unique(values)) <= _MOST_STEPS


def _are_whole(values: Floats) -> bool:
    return bool((values == values.round()).all())


def _rounding_variance(courses: Courses) -> float:
    """What whole numbers add to the noise, on the marker's scale."""
    measured = courses.marker.values[courses.marker.status == Status.MEASURED]
    if not len(measured) or not _are_whole(measured):
        return 0.0
    middles = measured if courses.scale == "linear" else measured.clip(min=1)
    steps = from_real(middles + 0.5, courses.scale) - from_real(middles - 0.5, courses.scale)
    return float(np.mean(steps**2) / 12)


def _as_reported(
    simulated: Floats, censored: Courses, reported: Marker, draw: np.random.Generator
) -> Marker:
    """In real units, as whole numbers if the lab's are, and cut off at each result's limits."""
    observed, sides = values_and_sides(censored)
    is_log = censored.scale == "log10"
    values = to_real(simulated.clip(max=_LARGEST_LOG) if is_log else simulated, censored.scale)
    if censored.scale == "root":
        values = values.clip(min=0)
    measured = reported.values[sides == 0]
    if _are_whole(measured):
        values = values.round()
    if _is_a_score(measured) and not sides.any():
        values = values.clip(measured.min(), measured.max())
    status = np.full(len(values), Status.MEASURED, np.int8)
    for side in (1, -1):
        beyond = np.flatnonzero(sides == side)
        if not len(beyond):
            continue
        # A measured result does not state its limit, so it borrows one that it is not beyond.
        like = np.where(sides == side, np.arange(len(sides)), draw.choice(beyond, len(sides)))
        limits = side * observed[like]
        is_cut = (side * simulated < limits) & (side * observed >= limits)
        values[is_cut] = reported.values[like[is_cut]]
        status[is_cut] = reported.status[like[is_cut]]
    return replace(reported, values=values, status=status)
