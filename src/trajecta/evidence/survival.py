"""Kaplan-Meier curves and a log-rank test by group, from a landmark."""

import numpy as np
import polars as pl
from scipy.special import chdtrc

from trajecta.cohort.cohort import Cohort
from trajecta.cohort.days import is_after
from trajecta.cohort.intake import Patients
from trajecta.evidence.agreement import never_zero
from trajecta.results.figures import Chart
from trajecta.results.membership import Membership
from trajecta.results.section import EVENTS, Finding, Section
from trajecta.results.tables import (
    CrossCounts,
    SurvivalCurve,
    SurvivalCurves,
    curve_points,
    tidy_counts,
)
from trajecta.runtime.arrays import Bools, Floats, Ints, cross_table
from trajecta.runtime.errors import TrajectaError, option

_MOST_STEPS = 400
_OUTCOMES = ("event", "censored", "not at risk at the landmark")


def check_event(cohort: Cohort, event: str, time: str) -> None:
    if cohort.window.until_day is None:
        raise TrajectaError(
            f"{option('event')} needs a landmark. Groups made from all results depend on how long "
            "each patient survived, so comparing their survival would be biased. Read the cohort "
            f"with {option('until_day', 730)}, say: only results up to then are used, and only "
            "patients still at risk."
        )
    has_origin = cohort.origin_stated or cohort.window.origin_column
    if time in cohort.patient_columns.from_origin and not has_origin:
        raise TrajectaError(
            f"The visits have dates, and {time!r} is a length of time. Say where it starts, with "
            f"{option('origin', 'first')} or {option('origin', 'COL')}."
        )
    for column in cohort.patient_columns.varying & {event.partition("=")[0], time}:
        raise TrajectaError(
            f"Column {column!r} changes within patients. {option('event')} and "
            f"{option('event_time')} need each patient's final status and time on all their rows."
        )
    if not _happened(cohort, event).any():
        raise TrajectaError(f"No patient has {event}. Check the value in {option('event')}.")


def _happened(cohort: Cohort, event: str) -> Bools:
    name, _, listed = event.partition("=")
    column = cohort.column(name)
    wanted = pl.Series(listed.split(",")).str.strip_chars()
    if column.dtype == pl.String:
        column = column.str.to_lowercase()
        wanted = wanted.str.to_lowercase()
    wanted = wanted.cast(column.dtype, strict=False)
    return column.is_in(wanted.implode()).fill_null(False).to_numpy()


def survival_section(patients: Patients, membership: Membership, event: str, time: str) -> Section:
    groups = membership.groups
    landmark = patients.cohort.window.until_day or 0.0
    days, happened, at_risk = _follow_up(patients, event, time, landmark)
    outcome = np.where(at_risk, ~happened, 2)
    counts = cross_table(outcome, membership.labels, (len(_OUTCOMES), len(groups.names)))
    events = CrossCounts(
        name="events",
        title="Events after the landmark",
        frame=tidy_counts(counts, ("outcome", _OUTCOMES), (groups.header, groups.names)),
        note=f"An event is {event}; any other value is censored. Patients whose follow-up ended "
        f"by day {landmark:g}, or has no time, are not counted.",
        public=("outcome", groups.header, "patients"),
        groups=(groups.header,),
        cross=("outcome", groups.header),
        members=[outcome * len(groups.names) + membership.labels],
    )
    if not happened[at_risk].any():
        none = "No event followed the landmark, so there are no survival curves."
        return Section(EVENTS, [events], notes=[none])

    curves = {}
    for label in np.unique(membership.labels[at_risk]):
        own = at_risk & (membership.labels == label)
        curves[groups.names[label]] = _curve(days[own], happened[own], counts[:, label].sum())
    points = {name: _thinned(curve) for name, curve in curves.items()}
    estimates = SurvivalCurves(
        name="survival",
        title="Kaplan-Meier estimates",
        frame=curve_points(groups.header, landmark, points),
        public=(groups.header, "day", "survival"),
        groups=(groups.header,),
        landmark=landmark,
        curves=curves,
    )
    chart = Chart(
        name="survival",
        caption="Kaplan-Meier curves from the landmark.",
        kind="survival",
        tables=[estimates],
        groups=groups,
    )
    test = _log_rank(days[at_risk], happened[at_risk], membership.labels[at_risk])
    tested = " and compared by the log-rank test" if test.value else ""
    methods = (
        f"Time to event ({event}, with any other value censored) was estimated in each group by "
        f"the Kaplan-Meier method{tested}, among patients still at risk after a landmark on day "
        f"{landmark:g}."
    )
    return Section(EVENTS, [test, chart, events], methods=[methods])


def _follow_up(
    patients: Patients, event: str, time: str, landmark: float
) -> tuple[Floats, Bools, Bools]:
    """The days from each origin to the end, whether that was the event, and who is at risk."""
    cohort = patients.cohort
    ends = cohort.column(time).to_numpy()[patients.places]
    happened = _happened(cohort, event)[patients.places]
    origins = cohort.origins[patients.places]
    if time in cohort.patient_columns.from_origin:
        ends = origins + ends
    if cohort.as_of:  # What came later was not yet known.
        is_later = cohort.as_of.leaves_out(ends)
        ends = np.where(is_later, cohort.as_of.day, ends)
        happened &= ~is_later
    return ends - origins, happened, is_after(landmark, ends, origins, cohort.axis == "dates")


def _curve(days: Floats, happened: Bools, group_size: int) -> SurvivalCurve:
    from statsmodels.duration.survfunc import SurvfuncRight

    fitted = SurvfuncRight(days, happened)
    return SurvivalCurve(
        group_size, days, happened, steps=fitted.surv_times, survival=fitted.surv_prob
    )


def _thinned(curve: SurvivalCurve) -> tuple[Floats, Floats]:
    """Enough steps to draw, and then the end of follow-up."""
    count = len(curve.steps)
    shown = np.unique(np.linspace(0, count - 1, min(count, _MOST_STEPS)).astype(int))
    last = curve.survival[-1] if count else 1.0
    return np.append(curve.steps[shown], curve.days.max()), np.append(curve.survival[shown], last)


def _log_rank(days: Floats, happened: Bools, labels: Ints) -> Finding:
    from statsmodels.duration.survfunc import survdiff

    # A group that is gone before the first event adds nothing, and makes the test singular.
    counted = np.isin(labels, labels[days >= days[happened].min()])
    df = len(np.unique(labels[counted])) - 1
    if not df:
        return Finding("log_rank", None)
    try:
        statistic, _ = survdiff(days[counted], happened[counted], labels[counted])
    except np.linalg.LinAlgError:
        return Finding("log_rank", None)
    p = never_zero(chdtrc(df, statistic))  # statsmodels' own is 0 from 1e-16 on.
    test = {"statistic": float(statistic), "correction": "none", "df": df, "p": p}
    sentence = (
        f"Log-rank test, with no continuity correction: chi-square {statistic:.1f} on {df} df, "
        f"p {'< 0.001' if p < 0.001 else f'= {p:.3f}'}."
    )
    return Finding("log_rank", test, sentence, public=test)
