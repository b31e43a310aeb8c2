"""Put the last result, the clinical status and the earlier definitions beside each group."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from trajecta.cohort.courses import Courses
from trajecta.cohort.days import DAYS_PER
from trajecta.cohort.export_end import export_end
from trajecta.cohort.intake import Patients
from trajecta.hiv.clinical import clinical_status, last_results
from trajecta.hiv.definitions import earlier_definitions
from trajecta.numerics.series import SeriesSet
from trajecta.results.figures import Chart
from trajecta.results.membership import Membership
from trajecta.results.section import MEMBERS, OVERVIEW, Finding, Section
from trajecta.results.tabulation import by_group
from trajecta.runtime.arrays import Floats

_WORDS = {
    "last_result": "Last result",
    "days_since_last_result": "Days since the last result",
    "who_status": "WHO status",
    "durably_suppressed": "Durably suppressed",
    "observed_rebound": "A rebound was seen",
    "copy_years": "Viraemia copy-years",
    "true": "yes",
    "false": "no",
    "greub": "Greub",
    "rose_omit": "Rose, missing omitted",
    "rose_failure": "Rose, missing as failure",
    "rose_closest": "Rose, closest result",
    "rose_regression": "Rose, regression",
    "terzian": "Terzian",
    "phillips": "Phillips",
}


def _median_follow_up(viral_load: Courses) -> float:
    return float(np.median(viral_load.series.change(viral_load.series.times)))


def follow_up_section(viral_load: Courses) -> Section:
    days = _median_follow_up(viral_load)
    finding = Finding("median_follow_up_days", round(days), public=round(days))
    caution = (
        "Median follow-up is under a year, so read the last results first: a patient who is "
        "responding but still falling has the pattern RVL."
    )
    return Section(items=[finding], notes=[caution] if days < DAYS_PER["years"] else [])


def status_sections(
    patients: Patients, membership: Membership, viral_load: Courses
) -> list[Section]:
    cohort = patients.cohort
    is_short = _median_follow_up(viral_load) < DAYS_PER["years"]
    notes = []
    # A status on a date rests on all results until then, of which a window holds only some.
    needs_whole = bool(cohort.as_of and cohort.window)
    known = (cohort.whole if needs_whole else cohort).at_highest()
    name = viral_load.marker.name
    if known.markers[name] is not cohort.markers[name]:
        viral_load = Courses.of(known, name, patients.places, viral_load.coding, viral_load.scale)
    if needs_whole:
        notes.append(
            f"The last result and the clinical status rest on all results to {cohort.as_of}, "
            "and the pattern on those in the window."
        )
    moments, when = _moments(patients, viral_load)
    on_dates = cohort.axis == "dates"
    moments = np.floor(moments) if on_dates else moments
    status = clinical_status(viral_load.marker, viral_load.copies(), moments, on_dates)
    last, ranges = last_results(viral_load.marker)
    last_table = by_group(
        "last_result",
        "Last viral load (copies/mL)",
        membership,
        {"last_result": ranges},
        words=_WORDS,
    )
    status_table = by_group(
        "clinical_status",
        "Clinical status",
        membership,
        status,
        words=_WORDS,
        note=f"As of {when}. WHO status is that of the last result within 15 months. Durable "
        "suppression is two or more results in two years, all under 200 copies/mL. A rebound is "
        "a result under 200, then one of 1,000 or more.",
    )
    return [
        Section(OVERVIEW if is_short else MEMBERS, [last_table], columns={"last_result": last}),
        Section(MEMBERS, [status_table], notes=notes, columns=_with_text(status)),
    ]


def _moments(patients: Patients, viral_load: Courses) -> tuple[Floats, str]:
    """When each patient's status is taken, and that in words."""
    cohort = patients.cohort
    if cohort.as_of:
        return np.full(len(patients), cohort.as_of.day), str(cohort.as_of)
    if cohort.axis == "dates" and not cohort.window:
        end = export_end(cohort)
        return np.full(len(patients), end.later_round or end.time), "the last date in the file"
    # A window hides later results, so their absence says nothing.
    return viral_load.marker.last_times(), "each patient's last result"


def definitions_section(membership: Membership, copies: SeriesSet) -> Section:
    definitions = earlier_definitions(copies)
    table = by_group(
        "earlier_definitions",
        "Earlier rule-based definitions",
        membership,
        definitions,
        headers=("definition", "label"),
        words=_WORDS,
        note="Each definition as Farooq et al. applied it.",
    )
    chart = Chart(
        name="earlier_definitions",
        caption="Patients by pattern under seven earlier rule-based definitions. Shading is the "
        "share of the pattern.",
        kind="stacked_counts",
        tables=[table],
        groups=membership.groups,
    )
    return Section("Earlier definitions", [chart], columns=_with_text(definitions))


def _with_text(columns: Mapping[str, pl.Series]) -> dict[str, pl.Series]:
    return pl.DataFrame(columns).with_columns(pl.col(pl.Enum).cast(pl.String)).to_dict()
