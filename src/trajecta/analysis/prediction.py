"""What the two kinds of model share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from trajecta.analysis.courses import Courses
from trajecta.analysis.selection import Selection
from trajecta.cohort.cohort import Cohort
from trajecta.cohort.cutting import windowed
from trajecta.cohort.days import Window
from trajecta.cohort.marker import Marker
from trajecta.runtime.errors import TrajectaError

MOST_EXEMPLARS = 2_000
LEAST_AGREEMENT = 0.95
"""The share of its own cohort's labels that a default model must repeat."""


@dataclass(frozen=True)
class Prediction:
    cohort: Cohort
    """In the window that was applied."""
    selection: Selection
    assignments: pl.DataFrame
    courses: dict[str, Courses]


def in_model_window(cohort: Cohort, window: Window, first_of: Sequence[Marker]) -> Cohort:
    """Cut new patients' results as the model's were, unless the user gave a window.

    An origin alone moves the model's window. `first_of` are the markers that the model's
    cohort had, since its day 0 was the first result of those.
    """
    if cohort.window:
        return cohort
    if cohort.origin_stated:
        window = replace(window, origin=cohort.window.origin)
    if window.origin_column:
        try:
            cohort = cohort.with_columns([], times=[window.origin_column])
        except TrajectaError as error:
            raise TrajectaError(
                f"The model counts days from {window.origin!r}. Name the column that holds that "
                f"time as the origin. {error.template}"
            ) from None
    return windowed(cohort, window, first_of)
