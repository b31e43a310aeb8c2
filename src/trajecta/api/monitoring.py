"""A programme analyst's monthly job."""

import os
from collections.abc import Sequence
from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl

from trajecta.api.analyses import load_model
from trajecta.api.request import Publishing
from trajecta.api.result import Result
from trajecta.cohort.cohort import Cohort
from trajecta.cohort.cutting import known_by
from trajecta.cohort.days import AsOf
from trajecta.cohort.headers import undated
from trajecta.cohort.intake import Patients
from trajecta.evidence.accounting import exclusions_table, reading_notes
from trajecta.evidence.conditions import Condition
from trajecta.methods.model import Model
from trajecta.methods.patterns.model import PatternModel
from trajecta.methods.patterns.naming import PATTERNS
from trajecta.monitoring.change import NO_RESULT_YET, moves_section, trend_section
from trajecta.monitoring.follow_up_list import follow_up_list
from trajecta.monitoring.in_care import left_out, unusable_results, without_leavers
from trajecta.monitoring.indicators import indicators
from trajecta.monitoring.options import MonitorOptions
from trajecta.monitoring.overview import STATUSES, overview_section, status_membership, status_sizes
from trajecta.monitoring.places import places_sections, strata_of
from trajecta.monitoring.risk import rebound_risks
from trajecta.monitoring.state import (
    NO_PATTERN,
    Schedule,
    last_day,
    patterns,
    statuses,
    viral_load_of,
    with_a_result,
)
from trajecta.publish.analysis import Analysis
from trajecta.reading.read import CohortLike, as_cohort
from trajecta.results.section import READING, Section
from trajecta.runtime import progress
from trajecta.runtime.errors import TrajectaError, option
from trajecta.runtime.options import naming_slips, options_from
from trajecta.runtime.tiles import using_threads


@naming_slips
def monitor(
    cohort: CohortLike,
    *,
    as_of: date | str | float | None = None,
    by: Sequence[str] = (),
    leave_out: Sequence[str] = (),
    since: date | str | float | None = None,
    model: Model | str | os.PathLike[str] | None = None,
    test_every: str | float = MonitorOptions.test_every,
    retest_after: str | float = MonitorOptions.retest_after,
    risk_from: float = MonitorOptions.risk_from,
    min_cell: int | None = None,
    jobs: int | None = None,
) -> Result:
    """Say who is unsuppressed, overdue for a test or likely to rebound, and where.

    It is for programme follow-up, and not for deciding one patient's care. The result's
    `assignments` have every patient with a usable viral load, and its `follow_up` those to see to.

    Parameters
    ----------
    cohort : Cohort, frame or file
    as_of : date, str or float, optional
        Use nothing later than this date, or this day if the file has no dates. By default, the
        last one in the file.
    by : list of str, optional
        Columns such as site, sex or age. Each patient's latest value counts, and ages are banded.
    leave_out : list of str, optional
        Patients who are no longer in care, by their latest value, as in "outcome=Died,Moved".
    since : date, str or float, optional
        Also show who has moved between statuses and patterns since then.
    model : Model or path, optional
        A saved model of viral-load patterns. By default, the built-in one.
    test_every, retest_after : str or float
        When a test is due: as a rule, and after a result over 1,000. In days, or like "6m".
    risk_from : float, default=0.2
        The risk of rebound that counts as high.
    min_cell, jobs
        As in `classify`.

    Examples
    --------
    >>> import trajecta as tj
    >>> result = tj.monitor(tj.simulate_cohort(300), as_of="2024-12-31", by=["site"])
    >>> result.tables["by_site"]["level"].to_list()
    ['Central', 'East', 'West']
    >>> result.follow_up["reason"][0]
    'confirmed failure'
    """
    options = options_from(MonitorOptions, locals())
    least = Publishing(min_cell=min_cell).min_cell
    model = pattern_model(model)
    cohort = as_cohort(cohort, model.plan)
    with using_threads(jobs):
        analysis = _state(cohort, model, options)
    return Result(analysis, cohort.plan, cohort.inputs.paths, min_cell=least)


def pattern_model(given: Model | str | os.PathLike[str] | None) -> Model:
    model = given if isinstance(given, Model) else load_model(given)
    if model.kind != PatternModel.kind:
        raise TrajectaError(
            f"{option('model')} must be of viral-load patterns, and this one is a {model.kind} "
            "model. Leave it out, for the built-in one."
        )
    return model


def _state(whole: Cohort, model: Model, options: MonitorOptions) -> Analysis:
    whole.require_days("monitoring")
    schedule = Schedule.of(options)
    leavers = list(map(Condition.parse, options.leave_out))
    whole = whole.with_columns([*options.by, *(one.column for one in leavers)])
    cohort, notes = _on_the_day(whole, options)
    # A death is often recorded after the last test, and so after the default day.
    cohort = without_leavers(cohort, leavers, cohort if options.as_of is not None else whole)
    patients = with_a_result(cohort, model)
    excluded, untested = left_out(patients)
    strata = strata_of(patients.cohort, np.append(patients.places, untested), list(options.by))
    viral_load = viral_load_of(patients)
    named = PATTERNS.called(model.names)
    with progress.task("Judging each patient"):
        risks, risk_sections = rebound_risks(viral_load)
        rows = statuses(patients, schedule).with_columns(
            patterns(cohort, model, patients, named.names), risks
        )
    rows = rows.insert_column(0, patients.ids.alias("patient"))
    if named.titles:
        rows = rows.with_columns(named.titles_of(rows["pattern"]))
    # Those who were never tested count in coverage, and need following up.
    never_tested = cohort.ids.gather(untested).to_frame("patient")
    levels = indicators(pl.concat([rows, never_tested], how="diagonal"), options.risk_from)
    membership = status_membership(rows["who_status"]).without_empty()
    sections = [
        overview_section(levels, len(rows), schedule, options.risk_from, named),
        *places_sections(strata, levels, named),
        trend_section(viral_load, cohort.as_of) if cohort.as_of else Section(),
        *risk_sections,
        _settings(options, schedule, list(strata), model),
    ]
    if options.since is not None:
        since, earlier = _earlier(whole, model, patients, options, schedule)
        pairs = {
            "status": (
                earlier["earlier_status"],
                rows["who_status"].cast(pl.String).cast(pl.Enum(STATUSES.names)),
            ),
            "pattern": (earlier["earlier_pattern"], levels["pattern"].head(len(rows))),
        }
        has_pattern = pl.col("earlier_pattern") != NO_PATTERN
        sections.append(moves_section(pairs, since, named.titles))
        rows = rows.hstack(earlier).with_columns(pl.when(has_pattern).then("earlier_pattern"))

    # A user's column may have the name of one of ours.
    taken = {*rows.columns, "as_of", "priority", "reason"}
    own = {f"by_{name}" if name in taken else name: one for name, one in strata.items()}
    everyone = pl.concat([rows, never_tested], how="diagonal").with_columns(**own)
    everyone = everyone.with_columns(pl.col(pl.Enum).cast(pl.String))
    sections.append(
        Section(
            READING,
            [exclusions_table(replace(patients, excluded=excluded))],
            notes=[
                *notes,
                *unusable_results(cohort, viral_load.marker.name),
                *reading_notes(cohort.account),
            ],
            patient_files={"follow_up": follow_up_list(everyone, list(own), options.risk_from)},
        )
    )
    return Analysis(
        name="monitor",
        title="Programme monitoring",
        k=len(membership.groups.names),
        groups=membership.groups,
        sizes=status_sizes(membership),
        sections=sections,
        assignments=everyone.head(len(rows)),
        excluded=excluded,
        to_save=None,
        account=None,
        codings={viral_load.marker.name: viral_load.coding},
        marker_labels={},
        has_own_labels=False,
        as_of=str(cohort.as_of) if cohort.as_of else None,
    )


def _on_the_day(whole: Cohort, options: MonitorOptions) -> tuple[Cohort, list[str]]:
    """The cohort as it then stood, and what a reader must know of that."""
    notes = []
    if whole.window or whole.min_results:
        notes.append("The window and the least number of results apply to the patterns alone.")
    if options.as_of is not None:
        return known_by(whole, options.as_of), notes
    day = last_day(whole)
    if day and any(day.leaves_out(own.times).any() for own in whole.whole.markers.values()):
        notes.append(
            "A few results are dated long after all the others, and were left out as slips. If "
            "they are right, give the date to report on."
        )
        return known_by(whole, str(day) if day.dated else day.day), notes
    unwindowed = whole.unwindowed and replace(whole.whole, as_of=day)
    return replace(whole, as_of=day, unwindowed=unwindowed), notes


def _earlier(
    whole: Cohort, model: Model, patients: Patients, options: MonitorOptions, schedule: Schedule
) -> tuple[AsOf, pl.DataFrame]:
    """Each patient's status and pattern, as a run on that day would have had them."""
    since = AsOf.parse(options.since or 0, whole.axis, "since")
    as_of = patients.cohort.as_of
    if as_of is None or since.day >= as_of.day:
        now = f"before {as_of}" if as_of else f"given with {option('as_of')}"
        raise TrajectaError(f"{option('since')} must be {now}.")
    cohort = known_by(whole, options.since)
    then = with_a_result(cohort, model, fewest_patients=0)
    names = [*STATUSES.names, NO_RESULT_YET]
    status = pl.repeat(NO_RESULT_YET, len(cohort), eager=True)
    if len(then):
        status.scatter(then.places, statuses(then, schedule)["who_status"].cast(pl.String))
    pattern = patterns(cohort, model, patients, PATTERNS.names).cast(pl.String)
    columns = {
        "earlier_status": status.gather(patients.places).cast(pl.Enum(names)),
        "earlier_pattern": pattern.fill_null(NO_PATTERN).cast(
            pl.Enum([*PATTERNS.names, NO_PATTERN])
        ),
    }
    return since, pl.DataFrame(columns)


def _settings(options: MonitorOptions, schedule: Schedule, by: list[str], model: Model) -> Section:
    window = f", from {model.intake.window}" if model.intake.window else ""
    methods = (
        f"Patients with three or more results were given a pattern of Farooq et al. (2018)"
        f"{window}, by a fixed model, so that a label changes only with new results."
    )
    left = "; ".join(map(undated, options.leave_out))
    counted = "Everyone in the file counts, whether or not they are still in care."
    if left:
        counted = f"Patients whose latest record had {left} were left out."
    settings = {
        "by": by,
        "leave_out": list(map(undated, options.leave_out)),
        "since": options.since and str(options.since),
        "test_every": schedule.routine,
        "retest_after": schedule.after_high,
        "risk_from": options.risk_from,
        **model.settings,
    }
    return Section(methods=[counted, methods], settings=settings)
