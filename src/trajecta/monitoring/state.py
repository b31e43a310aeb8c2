"""Each patient's status, schedule and pattern on one day."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from trajecta.cohort.cohort import Cohort
from trajecta.cohort.courses import Courses
from trajecta.cohort.cutting import first_times
from trajecta.cohort.days import AsOf, Window, parse_day
from trajecta.cohort.export_end import export_end
from trajecta.cohort.intake import Patients
from trajecta.cohort.marker import Status
from trajecta.hiv.clinical import clinical_status, confirmed_failure, is_over_1000, last_results
from trajecta.methods.model import Model
from trajecta.monitoring.options import MonitorOptions
from trajecta.runtime.arrays import Floats
from trajecta.runtime.errors import TrajectaError, option

COVERED_DAYS = 365
NO_PATTERN = "too few results"


@dataclass(frozen=True)
class Schedule:
    routine: float
    after_high: float

    @classmethod
    def of(cls, options: MonitorOptions) -> Schedule:
        days = {name: parse_day(option(name), getattr(options, name)) for name in _INTERVALS}
        for name, own in days.items():
            if own <= 0:
                raise TrajectaError(f"{option(name)} must be over 0 days, not {own:g}.")
        return cls(*days.values())


_INTERVALS = ("test_every", "retest_after")


def last_day(cohort: Cohort) -> AsOf | None:
    """The day of the export; or None, if each patient's days count from a start of their own."""
    end = export_end(cohort)
    is_dated = cohort.axis == "dates"
    if not is_dated:
        firsts = first_times(cohort.whole.markers.values())
        firsts = firsts[np.isfinite(firsts)]
        if np.quantile(np.abs(firsts), 0.75) <= 0.02 * np.abs(end.time):
            return None
    day = AsOf(np.floor(end.time), dated=is_dated)
    if end.later_round:
        later = AsOf(np.floor(end.later_round), dated=is_dated)
        raise TrajectaError(
            f"Results cease on {day}, but for a few that lie together up to {later}. They may be a "
            f"new round of tests, or mistyped. Give the one to report on with {option('as_of')}."
        )
    return day


def with_a_result(cohort: Cohort, model: Model, fewest_patients: int = 1) -> Patients:
    """Everyone with a usable viral load, coded by the model's limits and in no window."""
    intake = replace(model.intake, min_results=1, window=Window())
    return intake.select_new(replace(cohort.whole.at_highest(), min_results=None), fewest_patients)


def viral_load_of(patients: Patients) -> Courses:
    (viral_load,) = patients.courses.values()
    return viral_load


def statuses(patients: Patients, schedule: Schedule) -> pl.DataFrame:
    """A row per patient. With no day for them all, nobody can be called overdue."""
    cohort = patients.cohort
    viral_load = viral_load_of(patients)
    marker = viral_load.marker
    is_dated = cohort.axis == "dates"
    moments = np.full(len(patients), cohort.as_of.day) if cohort.as_of else marker.last_times()
    status = clinical_status(marker, viral_load.copies(), moments, whole_day=True)
    last = marker.offsets[1:] - 1
    copies = np.where(marker.status[last] == Status.NOT_DETECTED, 0, marker.values[last])
    days = status["days_since_last_result"].cast(pl.Int64)
    allowed = np.where(is_over_1000(marker, last), schedule.after_high, schedule.routine)
    late = (days - pl.Series(np.floor(allowed)).cast(pl.Int64)).clip(lower_bound=0)
    frame = pl.DataFrame(
        {
            "who_status": status["who_status"],
            "last_result": last_results(marker)[0],
            "last_viral_load": pl.Series(copies, nan_to_null=True).round(1),
            "last_result_date" if is_dated else "last_result_day": _when(
                marker.times[last], is_dated
            ),
            "days_since_last_result": days,
            "overdue": late > 0,
            "days_overdue": late,
            "last_over_1000": is_over_1000(marker, last),
            "confirmed_failure": confirmed_failure(marker, viral_load.series),
            "results": marker.counts,
        }
    )
    if cohort.as_of:
        return frame
    return frame.with_columns(pl.when(False).then(pl.col("^days_.*$", "overdue")).name.keep())


def _when(times: Floats, is_dated: bool) -> pl.Series:
    if is_dated:
        return pl.Series(np.floor(times)).cast(pl.Int32).cast(pl.Date)
    return pl.Series(times).round(2)


def patterns(cohort: Cohort, model: Model, everyone: Patients, names: list[str]) -> pl.Series:
    """For each of `everyone`, or null if they have too few results in the model's window."""
    found = pl.repeat(None, len(cohort), dtype=pl.Enum(names), eager=True).alias("pattern")
    patients = model.intake.select_new(cohort, fewest_patients=0)
    if len(patients):
        labels = model.assign(patients).membership.labels
        found.scatter(patients.places, pl.Series(names, dtype=found.dtype).gather(labels))
    return found.gather(everyone.places)
