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


def check_event(cohort: Cohort, request: Request) -> None:
    if request.event is None or request.event_time is None:
        return
    if cohort.window.until_day is None:
        raise TrajectaError(
            "--event needs a landmark. Groups made from all results depend on how long each "
            "patient survived, so comparing their survival would be biased. Give --until-day, "
            "such as 730: only results up to it are used, and only patients still at risk then."
        )
    if request.event_time not in cohort.timed:
        raise TrajectaError(f"Read {request.event_time!r} as a time, with keep_times.")
    name = request.event.partition("=")[0]
    for column in cohort.varying & {name, request.event_time}:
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
    if cohort.as_of:  # What came later was not yet known.
        is_later = cohort.as_of.leaves_out(ends)
        ends, happened = np.where(is_later, cohort.as_of.day, ends), happened & ~is_later
    origins = cohort.origins[patients]
    days = ends - origins
    at_risk = is_after(landmark, ends, origins, cohort.axis == "dates")
    outcomes = ["event", "censored", "not at risk at the landmark"]
    counts = cross_table(np.where(at_risk, ~happened, 2), grouping.labels, (3, len(grouping.names)))
    header = grouping.header
    analysis.tables["events"] = Table(
        "Events after the landmark",
        tidy_counts(counts, ("outcome", outcomes), (header, grouping.names)),
        f"An event is {request.event}; any other value is censored. Patients whose follow-up "
        f"ended by day {landmark:g}, or has no time, are not counted.",
        count="patients",
        groups=(header,),
        cross=("outcome", header),
    )
    days, happened, labels = days[at_risk], happened[at_risk], grouping.labels[at_risk]
    if not happened.any():
        analysis.notes.append("No event followed the landmark, so there are no survival curves.")
        return
    curves = [
        _curve(days[labels == label], happened[labels == label], landmark, request.min_cell).select(
            pl.lit(grouping.names[label]).alias(header), pl.all()
        )
        for label in np.unique(labels)
    ]
    analysis.tables["survival"] = Table(
        "Kaplan-Meier estimates", pl.concat(curves), summaries=("day", "survival"), groups=(header,)
    )
    analysis.quality["log_rank"] = _log_rank(days, happened, labels)


def _curve(days: Floats, happened: Bools, landmark: float, min_cell: int | None) -> pl.DataFrame:
    from statsmodels.duration.survfunc import SurvfuncRight

    fitted = SurvfuncRight(days, happened)
    steps, survival = fitted.surv_times, fitted.surv_prob
    if min_cell:
        # A step is one patient's event, so take steps of many, on round days.
        shown, seen = [], 0.0
        for at, total in enumerate(np.cumsum(fitted.n_events)):
            if (
                total - seen >= min_cell
                and min(fitted.n_risk[at] - fitted.n_events[at], happened.sum() - total) >= min_cell
            ):
                shown.append(at)
                seen = total
        steps, survival = np.ceil(steps[shown] / 30) * 30, survival[shown].round(2)
    else:
        shown = np.unique(
            np.linspace(0, len(steps) - 1, min(len(steps), _MOST_STEPS)).astype(int)
        ).tolist()
        steps = np.append(steps[shown], days.max())
        survival = np.append(survival[shown], survival[-1] if shown else 1.0)
    return pl.DataFrame({"day": np.append(landmark, steps), "survival": np.append(1.0, survival)})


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
