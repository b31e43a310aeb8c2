"""Kaplan-Meier curves, cumulative incidence and a log-rank test by group, from a landmark."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl
from scipy.special import chdtrc

from trajecta.evidence.agreement import never_zero
from trajecta.evidence.follow_up import FollowUp
from trajecta.evidence.ratios import Z_95
from trajecta.results.figures import Chart
from trajecta.results.membership import Membership
from trajecta.results.section import EVENTS, FURTHER, Finding, Section
from trajecta.results.tables import AtRisk, CrossCounts, SurvivalCurve, SurvivalCurves, tidy_counts
from trajecta.runtime.arrays import Bools, Floats, Ints, cross_table
from trajecta.runtime.errors import quoted

_MOST_STEPS = 2_000

Steps = tuple[Floats, Floats, Floats]
"""The days on which an estimate changes, its values from then on, and their standard errors."""


def survival_sections(follow_up: FollowUp, membership: Membership) -> list[Section]:
    events = _events_table(follow_up, membership)
    if not follow_up.happened.any():
        none = "No event followed the landmark, so there are no survival curves."
        return [Section(EVENTS, [events], notes=[none, *_gaps(follow_up)])]

    at_risk = follow_up.at_risk
    test = _log_rank(
        follow_up.days[at_risk], follow_up.happened[at_risk], membership.labels[at_risk]
    )
    event = follow_up.event
    numbers = _at_risk_table(follow_up, membership, events)

    def chart(name: str, steps: Callable[[FollowUp, Bools], Steps], caption: str) -> Chart:
        return Chart(
            name=name,
            caption=f"{caption}, with 95% intervals. The landmark is "
            f"{follow_up.landmark_in_words}. Beneath are the numbers at risk.",
            kind="survival",
            tables=[_curves_table(name, steps, follow_up, membership), numbers],
            groups=membership.groups,
            guides={
                "estimate": name,
                "event": follow_up.name,
                "landmark": follow_up.landmark,
                "time_label": follow_up.timeline.label,
                "time_unit": follow_up.timeline.length,
            },
        )

    tested = " and compared by the log-rank test" if test.value else ""
    methods = [
        f"Time to {follow_up.name} ({event.definition}, with any other value censored) was "
        f"estimated in each group by the Kaplan-Meier method{tested}, among patients still at risk "
        f"after a landmark at {follow_up.landmark_in_words}. Intervals are Greenwood's, on the log "
        "scale."
    ]
    if event.competing is None:
        survival = chart("survival", _kaplan_meier, "Kaplan-Meier curves")
        return [Section(EVENTS, [survival, test, events], notes=_gaps(follow_up), methods=methods)]
    methods.append(
        f"With {event.competing_definition} as a competing risk, cumulative incidence was "
        "estimated by the Aalen-Johansen method."
    )
    incidence = chart("incidence", _aalen_johansen, f"Cumulative incidence of {follow_up.name}")
    survival = chart("survival", _kaplan_meier, "Kaplan-Meier curves that censor competing events")
    return [
        Section(EVENTS, [incidence, test, events], notes=_gaps(follow_up), methods=methods),
        Section(FURTHER, [survival]),
    ]


def _gaps(follow_up: FollowUp) -> list[Finding]:
    counts = {
        "have a blank or impossible time of event, and are left out of survival": int(
            np.isnan(follow_up.days).sum()
        ),
        "at risk have a blank status, and count as censored": int(
            (follow_up.lacks_a_status & follow_up.at_risk).sum()
        ),
    }
    gaps = [
        Finding(None, count, f"Some patients {what}: {count:,}.")
        for what, count in counts.items()
        if count
    ]
    if len(words := follow_up.censoring_words) > 1:
        gaps.append(Finding(None, words, f"These statuses count as censored: {quoted(words)}."))
    return gaps


def _events_table(follow_up: FollowUp, membership: Membership) -> CrossCounts:
    groups = membership.groups
    event = follow_up.event
    outcomes = {
        "event": follow_up.happened,
        **({} if event.competing is None else {"competing event": follow_up.competed}),
        "censored": follow_up.at_risk,
        "not at risk at the landmark": np.isfinite(follow_up.days),
    }
    if np.isnan(follow_up.days).any():
        outcomes["no possible time"] = np.isnan(follow_up.days)
    outcome = np.argmax(list(outcomes.values()), axis=0)
    counts = cross_table(outcome, membership.labels, (len(outcomes), len(groups.names)))
    competing = f", and a competing one {event.competing_definition}" if event.competing else ""
    return CrossCounts(
        name="events",
        words={"event": follow_up.name.removeprefix("the ")},
        title="Events after the landmark",
        frame=tidy_counts(counts, ("outcome", list(outcomes)), (groups.header, groups.names)),
        note=f"An event is {event.definition}{competing}; any other value is censored. A patient "
        f"whose follow-up ended by {follow_up.landmark_in_words} is not at risk.",
        public=("outcome", groups.header, "patients"),
        groups=(groups.header,),
        cross=("outcome", groups.header),
        members=[outcome * len(groups.names) + membership.labels],
    )


def _by_group(follow_up: FollowUp, membership: Membership) -> dict[int, Bools]:
    labels = np.unique(membership.labels[follow_up.at_risk])
    return {label: follow_up.at_risk & (membership.labels == label) for label in labels}


def _at_risk_table(follow_up: FollowUp, membership: Membership, events: CrossCounts) -> AtRisk:
    groups = membership.groups
    timeline = follow_up.timeline
    since = (follow_up.days - follow_up.landmark).round(8)
    marks = timeline.marks(0, np.quantile(since[follow_up.at_risk], 0.98))
    marks = marks[marks <= since[follow_up.at_risk].max()]
    rows = [
        {
            groups.header: groups.names[label],
            "day": follow_up.landmark + mark,
            "time": round(mark / timeline.length, 9),
            "patients": int((since[own] >= mark).sum()),
            "whole": membership.sizes[label],
            "block": "" if mark else groups.names[label],
        }
        for label, own in _by_group(follow_up, membership).items()
        for mark in marks
    ]
    frame = pl.DataFrame(rows)
    return replace(
        AtRisk.of("at_risk", frame.drop("whole", "block")),
        counts=events,
        blocks=np.array(frame["block"].to_list()),
        wholes=frame["whole"].to_numpy(),
    )


def _kaplan_meier(follow_up: FollowUp, own: Bools) -> Steps:
    from statsmodels.duration.survfunc import SurvfuncRight

    fitted = SurvfuncRight(follow_up.days[own], follow_up.happened[own])
    return fitted.surv_times, fitted.surv_prob, fitted.surv_prob_se


def _aalen_johansen(follow_up: FollowUp, own: Bools) -> Steps:
    from statsmodels.duration.survfunc import CumIncidenceRight

    if not follow_up.happened[own].any():
        return np.empty(0), np.empty(0), np.empty(0)
    causes = follow_up.happened[own] + 2 * follow_up.competed[own]
    with np.errstate(all="ignore"):  # The last patient's event leaves no variance to estimate.
        fitted = CumIncidenceRight(follow_up.days[own], causes)
    return fitted.times, fitted.cinc[0], fitted.cinc_se[0]


def _curves_table(
    name: str,
    steps_of: Callable[[FollowUp, Bools], Steps],
    follow_up: FollowUp,
    membership: Membership,
) -> SurvivalCurves:
    """A row for the landmark, and for each day on which anyone's follow-up ended."""
    groups = membership.groups
    is_censored = ~follow_up.happened & ~(follow_up.competed & (name == "incidence"))
    parts = []
    curves = {}
    for label, own in _by_group(follow_up, membership).items():
        ends = follow_up.days[own]
        days = np.append(follow_up.landmark, np.unique(ends))
        changes, values, errors = steps_of(follow_up, own)
        latest = np.searchsorted(changes, days, side="right")
        estimate = np.append(float(name == "survival"), values)[latest]
        error = np.append(0, errors)[latest]
        with np.errstate(all="ignore"):
            factor = np.exp(Z_95 * np.where(error == 0, 0, error / estimate))
        rows = {
            groups.header: groups.names[label],
            "day": days,
            name: estimate,
            "lower": estimate / factor,
            "upper": np.minimum(estimate * factor, 1),
            "censored": np.bincount(np.searchsorted(days, ends[is_censored[own]]), None, len(days)),
        }
        steps = pl.DataFrame(rows).fill_nan(None)
        curves[groups.names[label]] = SurvivalCurve(
            group_size=membership.sizes[label],
            days=ends,
            happened=follow_up.happened[own],
            steps=steps,
        )
        kept = np.linspace(0, len(days) - 1, min(len(days), _MOST_STEPS)).round().astype(int)
        parts.append(steps[kept])
    return SurvivalCurves(
        name=name,
        title=name.capitalize(),
        frame=pl.concat(parts),
        public=(groups.header, "day", name, "lower", "upper"),
        groups=(groups.header,),
        curves=curves,
    )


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
