"""From patients' results to the sums and censored rows that the likelihood takes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trajecta.cohort.courses import Courses
from trajecta.cohort.marker import Status
from trajecta.numerics.curves import Basis
from trajecta.numerics.mixed_model import Cases, add_squares
from trajecta.numerics.scales import from_real
from trajecta.runtime.arrays import Floats, offsets_of
from trajecta.runtime.errors import TrajectaError, option

_DEGREES: dict[str, int | None] = {"spline": None, "linear": 1, "quadratic": 2, "cubic": 3}
_FEWEST_FOR_QUANTILES = 20


@dataclass(frozen=True, kw_only=True)
class MarkerDesign:
    """The model is fitted to (value - centre) / spread, as a sum of the basis's terms."""

    basis: Basis
    centre: float
    spread: float

    @classmethod
    def of(cls, courses: Courses, curve: str) -> MarkerDesign:
        times = courses.series.times
        name = courses.marker.name
        if not len(times):
            raise TrajectaError(f"No patient has a usable {name} result. Leave that marker out.")
        degree = _DEGREES[curve]
        if degree and len(np.unique(times)) <= degree:
            raise TrajectaError(
                f"A {curve} curve needs results at {degree + 1} different times, and {name} has "
                f"fewer. Use {option('curve', 'spline')}, which adapts to them."
            )
        values, _ = values_and_sides(courses)
        spread = float(f"{values.std():.2g}") if np.ptp(values) else 1.0
        centre = round(float(values.mean()) / spread, 1) * spread
        # The quantiles of a few patients' times are their visits.
        basis = Basis.of(times, degree, evenly=len(courses.series) < _FEWEST_FOR_QUANTILES)
        return cls(basis=basis, centre=centre, spread=spread)

    def curve(self, coefficients: Floats, times: Floats) -> Floats:
        """On the marker's scale. The coefficients' last axis may be padded to another's length."""
        own = coefficients[..., : self.basis.terms]
        return self.centre + self.spread * own @ self.basis.at(times).T


def values_and_sides(courses: Courses) -> tuple[Floats, Floats]:
    """Each value or limit on the marker's scale; and 1 if it is under that, -1 if over, else 0."""
    marker = courses.marker
    values = marker.values
    is_under = marker.status <= Status.DETECTED_BELOW
    if courses.scale == "log10":  # With no limit of its own, or no logarithm, it takes the floor.
        has_number = values > 0
        is_under |= ~has_number
        values = np.where(has_number, values, courses.coding.floor or 1)
    else:  # With no limit, none was found.
        is_under &= ~np.isnan(values)
        values = np.nan_to_num(values)
    sides = np.where(is_under, 1.0, np.where(marker.status == Status.ABOVE, -1.0, 0.0))
    return from_real(values, courses.scale), sides


def cases_of(markers: Sequence[Courses], designs: Sequence[MarkerDesign]) -> Cases:
    count = len(markers[0].marker.counts)
    terms = max(design.basis.terms for design in designs)
    squares = np.zeros((count, len(markers), terms + 1, terms + 1))
    measured = np.zeros((count, len(markers)))
    owners = []
    censored = []
    for at, (courses, design) in enumerate(zip(markers, designs, strict=True)):
        values, sides = values_and_sides(courses)
        rows = np.zeros((len(values), terms + 2))
        rows[:, : design.basis.terms] = design.basis.at(courses.series.times)
        rows[:, terms] = (values - design.centre) / design.spread
        rows[:, terms + 1] = sides
        patients = np.repeat(np.arange(count), courses.marker.counts)
        is_measured = sides == 0
        own = np.zeros((count, terms + 1, terms + 1))
        add_squares(rows[is_measured, :-1], patients[is_measured], own)
        squares[:, at] = own
        measured[:, at] = np.bincount(patients[is_measured], minlength=count)
        owners.append(patients[~is_measured])
        censored.append(rows[~is_measured])
    owner = np.concatenate(owners)
    order = np.argsort(owner, kind="stable")
    return Cases(
        squares=squares,
        measured=measured,
        offsets=offsets_of(np.bincount(owner, minlength=count)),
        outcomes=np.repeat(np.arange(len(markers)), list(map(len, owners)))[order],
        rows=np.concatenate(censored)[order],
    )


def own_curves(cases: Cases) -> Floats:
    """Each patient's rough coefficients by marker, with limits for values. No class enters them."""
    count, markers, size, _ = cases.squares.shape
    squares = cases.squares.copy()
    owners = markers * np.repeat(np.arange(count), np.diff(cases.offsets)) + cases.outcomes
    add_squares(cases.rows[:, :-1].copy(), owners, squares.reshape(-1, size, size))
    # Each is drawn toward the cohort's curve: its level a little, and its bends more.
    ridge = np.diag(np.minimum(0.1 + 0.45 * np.arange(size - 1), 1))
    pooled = squares.sum(axis=0)
    overall = np.linalg.solve(pooled[:, :-1, :-1] + ridge, pooled[:, :-1, -1:])
    return np.linalg.solve(
        squares[..., :-1, :-1] + ridge, squares[..., :-1, -1:] + ridge @ overall
    )[..., 0]
