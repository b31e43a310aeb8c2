"""Put the last result and the clinical status beside each patient's pattern."""

import numpy as np
import polars as pl

from trajecta.analysis.courses import viral_courses
from trajecta.analysis.outcome import Analysis
from trajecta.analysis.tabulation import by_group
from trajecta.cohort.days import DAYS_PER
from trajecta.cohort.marker import Marker
from trajecta.cohort.series import SeriesSet
from trajecta.patterns.clinical import clinical_status, last_results


def add_clinical_status(analysis: Analysis, marker: Marker, copies: SeriesSet) -> None:
    cohort, grouping = analysis.cohort, analysis.grouping
    on_dates = cohort.axis == "dates"
    if cohort.as_of and cohort.window:
        # A status on a date rests on all results until then, of which a window holds only some.
        (courses,) = analysis.courses.values()
        marker, copies, _ = viral_courses(cohort.whole, analysis.selection.patients, courses.coding)
        analysis.notes.append(
            f"The last result and the clinical status rest on all results to {cohort.as_of}, "
            "and the pattern on those in the window."
        )
    last = copies.last(marker.times)
    if cohort.as_of:
        moment, when = np.full(len(last), cohort.as_of.day), str(cohort.as_of)
    elif on_dates and not cohort.window:
        latest = max(other.times.max(initial=-np.inf) for other in cohort.markers.values())
        moment, when = np.full(len(last), latest), "the last date in the file"
    else:  # A window hides later results, so their absence says nothing.
        moment, when = last, "each patient's last result"
    status = clinical_status(marker, copies, np.floor(moment) if on_dates else moment, on_dates)
    text, ranges = last_results(marker)
    analysis.assignments = analysis.assignments.with_columns(
        last_result=text, **status
    ).with_columns(pl.col(pl.Enum).cast(pl.String))
    analysis.tables["last_result"] = by_group(
        "Last viral load (copies/mL)", grouping, {"last_result": ranges}, ("variable", "level")
    )
    analysis.tables["clinical_status"] = by_group(
        "Clinical status",
        grouping,
        status,
        ("variable", "level"),
        f"As of {when}. WHO status is that of the last result within 15 months. Durable "
        "suppression is two or more results in two years, all under 200 copies/mL. A rebound is "
        "a result under 200, then one of 1,000 or more.",
    )


def add_follow_up(analysis: Analysis) -> None:
    (courses,) = analysis.courses.values()
    series = courses.series
    follow_up = float(np.median(series.change(series.times)))
    analysis.quality["median_follow_up_days"] = round(follow_up)
    if follow_up < DAYS_PER["years"]:
        analysis.notes.append(
            "Median follow-up is under a year, so read the last results first: a patient who is "
            "responding but still falling has the pattern RVL."
        )
