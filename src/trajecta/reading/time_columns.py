"""Per-patient times, such as that of an event, whose header may not give their unit."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from trajecta.cohort.days import DAYS_PER
from trajecta.cohort.marker import Marker
from trajecta.runtime.errors import TrajectaError

# The nearest units, weeks and months, differ by a factor of 4.3.
_MUCH_LONGER, _MUCH_SHORTER = 3, 0.5
_LONG_FOLLOW_UP = 0.9


def check_scale(times: pl.Series, unit: str, markers: Iterable[Marker], is_origin: bool) -> None:
    """Stop if times that were given the visits' `unit` look like times in another."""
    last_visits = np.fmax.reduce([marker.last_times() for marker in markers])
    both = pl.DataFrame({"own": times, "visits": last_visits}).drop_nans().drop_nulls()
    own, visits = both.select(pl.all().abs().quantile(_LONG_FOLLOW_UP)).row(0)
    if not visits:
        return
    too_long = unit != "days" and own > _MUCH_LONGER * visits
    # An origin lies near the start of follow-up, so small numbers say nothing of its unit.
    too_short = unit != "years" and not is_origin and own < _MUCH_SHORTER * visits
    if too_long or too_short:
        option = "" if is_origin else "Give --event-time-unit days, weeks, months or years. "
        raise TrajectaError(
            f"The unit of {times.name!r} is not known. Its numbers run to about "
            f"{own / DAYS_PER[unit]:,.0f}, and the visits to about {visits / DAYS_PER[unit]:,.0f} "
            f"{unit}. {option}A header such as '{times.name}_days' says it too."
        )
