"""Kaplan-Meier curves and a log-rank test by group, from a landmark."""

import numpy as np
import polars as pl

from trajecta.analysis.outcome import Analysis, Request
from trajecta.analysis.tables import Table, tidy_counts
from trajecta.cohort.cohort import Cohort
from trajecta.cohort.days import is_after
from trajecta.runtime.arrays import Bools, Floats, Ints, cross_table
from trajecta.runtime.errors import TrajectaError
from trajecta.validation.agreement import chi_square_p

_MOST_STEPS = 400
_DAYS_PER_STEP = 30
_LARGE_GROUP = 200


def check_event(cohort: Cohort, request: Request) -> None:
    if request.event is None or request.event_time is None:
        return
    if cohort.window.until_day is None:
        raise TrajectaError(
            "--event needs a landmark. Groups made from all results depend on how long each "
            "patient survived, so comparing their survival would be biased. Give --until-day, "
            "such as 730: only results up to it are used, and only patients still at risk then."
        )
    has_origin = cohort.origin_stated or cohort.window.origin_column
    if request.event_time in cohort.patient_columns.from_origin and not has_origin:
        raise TrajectaError(
            f"The visits have dates, and {request.event_time!r} is a length of time. Say where it "
            "starts, with --origin first or --origin COL."
        )
    name = request.event.partition("=")[0]
    for column in cohort.patient_columns.varying & {name, request.event_time}:
        raise TrajectaError(
            f"Column {column!r} changes within patients. --event and --event-time need each "
            "patient's final status and time on all of their rows."
        )
    if not _happened(cohort, request.event).any():
        raise TrajectaError(f"No patient has {request.event}. Check the value in --event.")


def _happened(cohort: Cohort, event: str) -> Bools:
    name, _, listed = event.partition("=")
    column = cohort.column(name)
    wanted = pl.Series(listed.split(",")).str.strip_chars()
    if column.dtype == pl.String:
        column, wanted = column.str.to_lowercase(), wanted.str.to_lowercase()
    return (
        column.is_in(wanted.cast(column.dtype, strict=False).implode()).fill_null(False).to_numpy()
    )


def add_survival(analysis: Analysis) -> None:
    cohort, request, grouping = analysis.cohort, analysis.request, analysis.grouping
    patients, landmark = analysis.selection.patients, cohort.window.until_day or 0.0
    ends = cohort.column(str(request.event_time)).to_numpy()[patients]
    happened = _happened(cohort, str(request.event))[patients]
    origins = cohort.origins[patients]
    if request.event_time in cohort.patient_columns.from_origin:
        ends = origins + ends
    if cohort.as_of:  # What came later was not yet known.
        is_later = cohort.as_of.leaves_out(ends)
        ends, happened = np.where(is_later, cohort.as_of.day, ends), happened & ~is_later
    days = ends - origins
    at_risk = is_after(landmark, ends, origins, cohort.axis == "dates")
    outcomes = ["event", "censored", "not at risk at the landmark"]
    outcome = np.where(at_risk, ~happened, 2)
    counts = cross_table(outcome, grouping.labels, (3, len(grouping.names)))
    header = grouping.header
    analysis.tables["events"] = Table(
        "Events after the landmark",
        tidy_counts(counts, ("outcome", outcomes), (header, grouping.names)),
        f"An event is {request.event}; any other value is censored. Patients whose follow-up "
        f"ended by day {landmark:g}, or has no time, are not counted.",
        count="patients",
        groups=(header,),
        cross=("outcome", header),
        members=(outcome * len(grouping.names) + grouping.labels,),
    )
    days, happened, labels = days[at_risk], happened[at_risk], grouping.labels[at_risk]
    if not happened.any():
        analysis.notes.append("No event followed the landmark, so there are no survival curves.")
        return
    curves = []
    for label in np.unique(labels):
        own = labels == label
        if request.min_cell:
            size = int(counts[:, label].sum())
            steps, survival = _coarse_curve(days[own], happened[own], request.min_cell, size)
        else:
            steps, survival = _curve(days[own], happened[own])
        points = {"day": np.append(landmark, steps), "survival": np.append(1.0, survival)}
        curves.append(pl.DataFrame({header: grouping.names[label], **points}))
    analysis.tables["survival"] = Table(
        "Kaplan-Meier estimates",
        pl.concat(curves),
        derived=("day", "survival"),
        groups=(header,),
        rows_vary=True,
    )
    analysis.quality["log_rank"] = _log_rank(days, happened, labels)


def _kaplan_meier(days: Floats, happened: Bools) -> tuple[Floats, Floats]:
    from statsmodels.duration.survfunc import SurvfuncRight

    fitted = SurvfuncRight(days, happened)
    return fitted.surv_times, fitted.surv_prob


def _curve(days: Floats, happened: Bools) -> tuple[Floats, Floats]:
    steps, survival = _kaplan_meier(days, happened)
    shown = np.unique(np.linspace(0, len(steps) - 1, min(len(steps), _MOST_STEPS)).astype(int))
    last = survival[-1] if len(survival) else 1.0
    return np.append(steps[shown], days.max()), np.append(survival[shown], last)


def _coarse_curve(days: Floats, happened: Bools, least: int, size: int) -> tuple[Floats, Floats]:
    """A step is one patient's event, so take steps of many, on round days.

    In a small group, even a percentage would tell how many were at risk.
    """
    steps, survival = _kaplan_meier(days, happened)
    round_days = np.unique(np.ceil(steps / _DAYS_PER_STEP)) * _DAYS_PER_STEP
    events = np.searchsorted(np.sort(days[happened]), round_days, side="right")
    followed = len(days) - np.searchsorted(np.sort(days), round_days, side="right")
    shown, seen = [], 0
    for day, so_far, left in zip(round_days, events, followed, strict=True):
        if min(so_far - seen, happened.sum() - so_far, left) >= least:
            shown.append(day)
            seen = so_far
    parts = 100 if size >= _LARGE_GROUP else 20
    values = survival[np.searchsorted(steps, shown, side="right") - 1]
    return np.array(shown), np.round(parts * values) / parts


def _log_rank(days: Floats, happened: Bools, labels: Ints) -> dict[str, float | str] | None:
    from statsmodels.duration.survfunc import survdiff

    # A group that is gone before the first event adds nothing, and makes the test singular.
    counted = np.isin(labels, labels[days >= days[happened].min()])
    groups = len(np.unique(labels[counted]))
    if groups < 2:
        return None
    try:
        statistic, _ = survdiff(days[counted], happened[counted], labels[counted])
    except np.linalg.LinAlgError:
        return None
    return {
        "statistic": float(statistic),
        "correction": "none",
        "df": groups - 1,
        "p": chi_square_p(statistic, groups - 1),
    }
