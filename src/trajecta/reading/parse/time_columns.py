"""Put a per-patient time, such as that of an event, on the visits' axis."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from trajecta.cohort.days import DAYS_PER, TimeAxis
from trajecta.cohort.marker import Marker
from trajecta.reading.options import ReadOptions
from trajecta.reading.parse.extract import Extract
from trajecta.runtime.errors import TrajectaError, option

# The nearest units, weeks and months, differ by a factor of 4.3.
_MUCH_LONGER, _MUCH_SHORTER = 3, 0.5
_LONG_FOLLOW_UP = 0.9


def on_the_axis(
    times: pl.Series,
    extracts: Sequence[Extract],
    axis: TimeAxis,
    markers: Iterable[Marker],
    options: ReadOptions,
) -> tuple[pl.Series, bool]:
    """The times, and whether they are days from each patient's origin, beside dated visits."""
    name = times.name
    own = {extract.column_axes[name] for extract in extracts if name in extract.column_axes}
    is_origin = name not in options.keep_times
    if own <= {axis}:
        return times, False
    if own == {"days"} and axis == "dates" and not is_origin:
        return times, True
    units = {extract.accounts[0].time_unit for extract in extracts if extract.axes}
    if own == {"numbers"} and len(units) == 1 and units <= set(DAYS_PER):
        unit = units.pop()
        _check_scale(times * DAYS_PER[unit], unit, markers, is_origin)
        return times * DAYS_PER[unit], False
    remedy = "Give dates everywhere, or numbers everywhere with their units."
    if "numbers" in own and not is_origin:
        remedy = _unit_remedy(name)
    raise TrajectaError(
        f"The times are not on one axis: the visits have {' and '.join(sorted(units))}, and "
        f"{name!r} has {'dates' if 'dates' in own else 'numbers'}. {remedy}"
    )


def _check_scale(times: pl.Series, unit: str, markers: Iterable[Marker], is_origin: bool) -> None:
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
        remedy = "" if is_origin else f"{_unit_remedy(times.name)} "
        raise TrajectaError(
            f"The unit of {times.name!r} is not known. Its numbers run to about "
            f"{own / DAYS_PER[unit]:,.0f}, and the visits to about {visits / DAYS_PER[unit]:,.0f} "
            f"{unit}. {remedy}A header such as '{times.name}_days' says it too."
        )


def _unit_remedy(column: str) -> str:
    giving = option("keep_times", {column: "UNIT"})
    return f"Give its unit (days, weeks, months or years) with {giving}."
