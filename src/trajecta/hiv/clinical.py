"""Clinical status, from the results as read. A pattern describes shape and is no status."""

import numpy as np
import polars as pl

from trajecta.cohort.days import DAYS_PER
from trajecta.cohort.marker import Marker, Status
from trajecta.hiv.definitions import first_label
from trajecta.numerics.series import SeriesSet
from trajecta.runtime.arrays import Floats

_WHO_COPIES, _CDC_COPIES = 1_000, 200
_RECENT_DAYS = 15 * DAYS_PER["months"]
_CDC_DAYS = 2 * DAYS_PER["years"]


def last_results(marker: Marker) -> tuple[pl.Series, pl.Series]:
    """Each patient's last result as a lab would write it, and its range."""
    last = marker.offsets[1:] - 1
    status, copies = marker.status[last], marker.values[last]
    number = pl.Series(copies, nan_to_null=True).round(1).cast(pl.String).str.strip_suffix(".0")
    prefix = pl.Series([None, "<", "detected <", ">", ""]).gather(status)
    unnumbered = pl.Series(["not detected", "below the limit", "detected, below the limit", "", ""])
    ranges = {
        "not detected": status == Status.NOT_DETECTED,
        "below a limit": status <= Status.DETECTED_BELOW,
        "under 200": copies < _CDC_COPIES,
        "200 to 999": copies < _WHO_COPIES,
    }
    return (prefix + number).fill_null(unnumbered.gather(status)), first_label(
        ranges, "1,000 or more"
    )


def clinical_status(
    marker: Marker, copies: SeriesSet, as_of: Floats, whole_day: bool
) -> dict[str, pl.Series]:
    """Each patient's status at their time `as_of`, or on the calendar day that starts then.

    No result comes after that day.
    """
    age = copies.spread(as_of) - marker.times
    years = (np.roll(age, 1) - age) / DAYS_PER["years"]
    age = np.maximum(np.ceil(age) if whole_day else age, 0) + 0.0
    status, values = marker.status, marker.values
    censored = status <= Status.DETECTED_BELOW
    # "<400" may or may not be under 200. A limit that is not named counts as a low one.
    unsure = censored & (status != Status.NOT_DETECTED) & (values > _CDC_COPIES)
    low = (censored & ~unsure) | ((status == Status.MEASURED) & (values < _CDC_COPIES))

    last = copies.offsets[1:] - 1
    since = age[last]
    who = {
        "no recent result": since > _RECENT_DAYS,
        "undetectable": status[last] == Status.NOT_DETECTED,
        "suppressed": (status[last] != Status.ABOVE) & ~(values[last] > _WHO_COPIES),
        "indeterminate": censored[last] | (values[last] < _WHO_COPIES),
    }
    recent = age <= _CDC_DAYS
    fails = (copies.sums(recent.astype(np.float64)) < 2) | copies.any(recent & ~low & ~unsure)
    durable = {"false": fails, "indeterminate": copies.any(recent & unsure)}
    last_high = copies.last_where(~censored & (values >= _WHO_COPIES))
    rebound = {
        "true": copies.first_where(low) < last_high,
        "indeterminate": copies.first_where(unsure) < last_high,
    }
    areas = (copies.values + np.roll(copies.values, 1)) / 2 * years
    areas[copies.offsets[:-1]] = 0  # Nothing comes before a first result.
    return {
        "days_since_last_result": pl.Series(since.round(2)),
        "who_status": first_label(who, "unsuppressed"),
        "durably_suppressed": first_label(durable, "true"),
        "observed_rebound": first_label(rebound, "false"),
        "copy_years": pl.Series(copies.sums(areas).round(6)),
    }
