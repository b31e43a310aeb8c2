"""The two workflows, for any method: fit and judge groups, or assign patients by a model."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import TYPE_CHECKING

import polars as pl

from trajecta.api.request import Request
from trajecta.api.result import Result
from trajecta.cohort.cohort import Cohort
from trajecta.cohort.courses import label_of, with_unit
from trajecta.cohort.cutting import known_by
from trajecta.cohort.headers import undated, undated_apart
from trajecta.cohort.intake import Patients
from trajecta.cohort.labels import labelled, labelled_as
from trajecta.evidence.accounting import inferred_limits, intake_in_words, reading_section
from trajecta.evidence.characteristics import characteristics_section, truth_section
from trajecta.evidence.classification import confidence_section, window_notes
from trajecta.evidence.covariates import check_covariates, check_shown, covariates_of
from trajecta.evidence.curves import curves_section, mean_curves
from trajecta.evidence.descriptions import described
from trajecta.evidence.follow_up import Event, FollowUp
from trajecta.evidence.hazards import hazards_sections
from trajecta.evidence.predictors import predictors_section
from trajecta.evidence.profiles import panels_section, profiles_section, visits_section
from trajecta.evidence.survival import survival_sections
from trajecta.evidence.trust import (
    choice_in_words,
    judged_sizes,
    outliers_section,
    sizes_table,
    trust_sections,
)
from trajecta.evidence.verdict import judge
from trajecta.evidence.verdict_words import verdict_methods, verdict_section
from trajecta.methods.model import Model, ModelToSave
from trajecta.publish.analysis import Analysis
from trajecta.results.membership import Membership
from trajecta.results.section import Section
from trajecta.results.tables import Sizes
from trajecta.runtime.errors import TrajectaError, option
from trajecta.runtime.options import refuse_idle
from trajecta.runtime.tiles import using_threads

if TYPE_CHECKING:
    from trajecta.methods.base import Fit, Method


def fit_and_judge(
    cohort: Cohort, method: Method, request: Request, executor: Executor | None
) -> Result:
    if request.min_cell and (name := method.private_model_option()):
        raise TrajectaError(
            f"That {option(name)} holds patients' values, which {option('min_cell')} forbids. "
            "Leave it out."
        )
    check_executor(method.uses_executor, executor)
    with using_threads(method.jobs, executor):
        candidates = method.candidates(_checked(_prepared(cohort, request), request))
        choice = candidates.choice()
        fit = _named(candidates.fit(choice.used.k), request)
        patients = fit.patients
        membership = fit.membership.without_empty()
        verdict = judge(candidates, membership.labels, fit.outliers, method.seed)
        sizes = described(judged_sizes(membership, choice, verdict), patients, membership)
        sections = [
            verdict_section(verdict, sizes, membership.groups),
            *trust_sections(choice, sizes, verdict, membership),
            panels_section(patients, membership),
            profiles_section(patients, membership),
            Section(notes=inferred_limits(patients)),
            *method.sections(fit, choice),
            outliers_section(fit.outliers),
            choice_in_words(choice, len(patients)),
            Section(methods=verdict_methods(verdict, len(patients))),
            curves_section(patients, membership, method.curves(fit)),
            visits_section(patients),
        ]
        return _result(
            patients,
            membership,
            request,
            name=method.name,
            title=method.title,
            k=len(choice.used.sizes),
            sizes=sizes,
            sections=sections,
            to_save=fit.to_save,
        )


def assign_by_model(
    cohort: Cohort, model: Model, request: Request, executor: Executor | None, jobs: int | None
) -> Result:
    check_executor(model.uses_executor, executor)
    with using_threads(jobs, executor):
        patients = model.intake.select_new(_prepared(labelled_as(cohort, model.plan), request))
        _checked(patients.cohort, request)
        prediction = model.named_prediction(patients)
        membership = prediction.membership.called(request.names or {})
        sections = [
            Section(columns=replace(prediction, membership=membership).columns()),
            panels_section(patients, membership),
            Section(notes=window_notes(model.intake.window, cohort.window, patients.cohort.window)),
            confidence_section(membership, prediction.confidence, prediction.outside_training),
            *model.sections(patients, membership),
            curves_section(patients, membership, mean_curves(patients, membership)),
        ]
        return _result(
            patients,
            membership,
            request,
            name="classify",
            title="Classification of new patients",
            k=len(membership.groups.names),
            sizes=sizes_table(membership),
            sections=sections,
            to_save=None,
        )


def check_executor(uses_executor: bool, executor: object) -> None:
    if executor and not uses_executor:
        refuse_idle({"executor": "for this method, which has no work to spread"}, ["executor"])


def _prepared(cohort: Cohort, request: Request) -> Cohort:
    times = [request.event_time] if request.event_time else []
    cohort = cohort.with_columns(request.columns(cohort.marker_called), times)
    return known_by(labelled(cohort, request.labels or {}, request.time_in), request.as_of)


def _checked(cohort: Cohort, request: Request) -> Cohort:
    """Refuse now what would otherwise fail after the long work."""
    for name in request.describe:
        if not cohort.marker_called(name):
            check_shown(cohort, name, as_labels=name in request.categories)
    for names in (request.predictor, request.adjust):
        check_covariates(cohort, names, request.categories)
    if request.truth:
        check_shown(cohort, request.truth, as_labels=True)
    if event := _event(request):
        event.check(cohort)
    return cohort


def _event(request: Request) -> Event | None:
    if not request.event or not request.event_time:
        return None
    return Event(definition=request.event, time=request.event_time, competing=request.competing)


def _named(fit: Fit, request: Request) -> Fit:
    if not request.names:
        return fit
    membership = fit.membership.called(request.names)
    to_save = fit.to_save.called(dict(membership.groups.titles))
    return replace(fit, membership=membership, to_save=to_save)


def _outcomes(patients: Patients, membership: Membership, request: Request) -> list[Section]:
    lists = {
        name: getattr(request, name) for name in ("describe", "predictor", "adjust", "category")
    }
    settings = {name: list(undated_apart(own).values()) for name, own in lists.items()} | {
        "truth": request.truth and undated(request.truth),
        "event": request.event,
        "event_time": request.event_time,
        "competing": request.competing,
        "names": dict(membership.groups.titles),
    }
    sections = [Section(settings=settings)]
    if request.truth:
        sections.append(truth_section(patients, membership, request.truth))
    if len(request.predictor):
        predictors = covariates_of(patients, request.predictor, request.categories)
        sections.append(predictors_section(membership, predictors))
    if event := _event(request):
        follow_up = FollowUp.of(patients, event)
        adjust = covariates_of(patients, request.adjust, request.categories)
        sections += survival_sections(follow_up, membership)
        sections += hazards_sections(follow_up, membership, adjust)
    return sections


def _result(
    patients: Patients,
    membership: Membership,
    request: Request,
    *,
    name: str,
    title: str,
    k: int,
    sizes: Sizes,
    sections: Sequence[Section],
    to_save: ModelToSave | None,
) -> Result:
    cohort = patients.cohort
    first = [intake_in_words(patients)]
    if len(request.describe):  # It goes early, to be Table 1.
        first.append(
            characteristics_section(patients, membership, request.describe, request.categories)
        )
    sections = [
        *first,
        *sections,
        *_outcomes(patients, membership, request),
        reading_section(patients),
    ]
    columns = {"patient": patients.ids}
    for section in sections:
        columns |= section.columns
    columns.setdefault(membership.groups.header, membership.column())
    columns |= membership.title_column()
    analysis = Analysis(
        name=name,
        title=title,
        k=k,
        groups=membership.groups,
        sizes=sizes,
        sections=sections,
        assignments=pl.DataFrame(columns),
        excluded=patients.excluded,
        to_save=to_save,
        account=cohort.account,
        codings={marker: courses.coding for marker, courses in patients.courses.items()},
        marker_labels={name: with_unit(label_of(own), own) for name, own in cohort.markers.items()},
        has_own_labels=any(own.marker.plan.label for own in patients.courses.values()),
        as_of=str(cohort.as_of) if cohort.as_of else None,
    )
    return Result(analysis, cohort.plan, cohort.inputs.paths, min_cell=request.min_cell)
