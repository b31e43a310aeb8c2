"""Which patients each part of a class's curve rests on."""

import numpy as np

from trajecta.cohort.courses import Courses
from trajecta.mixed.design import values_and_sides
from trajecta.numerics.curves import Basis
from trajecta.runtime.arrays import Bools, Floats, Ints

_FEWEST_FOR_A_BOUND = 6  # So many all fall on one side of their mean with a chance under 2.5%.


def patients_per_term(courses: Courses, labels: Ints, basis: Basis) -> Ints:
    """For each class and each of the basis's anchors, the patients with a result near it."""
    times = courses.series.times
    ends = [-np.inf, *basis.anchors, np.inf]
    counts = [
        _patients_with(courses, labels, (times > before) & (times < after))
        for before, after in zip(ends, ends[2:], strict=False)
    ]
    return np.column_stack(counts)


def bounds_from_limits(
    courses: Courses, labels: Ints, basis: Basis, days: Floats
) -> tuple[Floats, Floats]:
    """The least and the most that each class's curve can be, on days when nothing was measured.

    There the likelihood is flat on one side, so an interval from its curvature is far too wide.
    """
    values, sides = values_and_sides(courses)
    inner = basis.anchors[1:-1]
    period = np.searchsorted(inner, courses.series.times)
    least = np.full((labels.max() + 1, len(inner) + 1), -np.inf)
    most = np.full(least.shape, np.inf)
    label_of = np.repeat(labels, courses.marker.counts)
    for at in range(len(inner) + 1 if sides.any() else 0):
        is_in = period == at
        are_enough = _patients_with(courses, labels, is_in) >= _FEWEST_FOR_A_BOUND
        for label in np.flatnonzero(are_enough):
            own = is_in & (label_of == label)
            if (sides[own] > 0).all():
                most[label, at] = values[own].max()
            elif (sides[own] < 0).all():
                least[label, at] = values[own].min()
    on_days = np.searchsorted(inner, days)
    return least[:, on_days], most[:, on_days]


def _patients_with(courses: Courses, labels: Ints, results: Bools) -> Ints:
    having = labels[courses.has_results][courses.series.any(results)]
    return np.bincount(having, minlength=labels.max() + 1)
