"""The way in: files or frames to a Cohort."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from trajecta.cohort.cohort import Cohort, Inputs
from trajecta.cohort.plan import (
    KINDS,
    DateOrder,
    DecimalMark,
    IdRule,
    MarkerPlan,
    ReadPlan,
    TablePlan,
    TimeUnit,
)
from trajecta.reading.detect.draft import Draft, Wanted, wanted_markers
from trajecta.reading.detect.earlier import closest_plan
from trajecta.reading.detect.tables import ask_for_markers, detect_table, is_of_patients
from trajecta.reading.options import ReadOptions
from trajecta.reading.parse.assemble import assemble
from trajecta.reading.parse.context import Reading
from trajecta.reading.parse.extract import Extract, extract
from trajecta.reading.parse.numbering import number_patients
from trajecta.reading.parse.result_map import load_result_map
from trajecta.reading.parse.unreadable import check_unreadable
from trajecta.reading.questions import OpenQuestionsError, Questions
from trajecta.reading.requests import check_found, check_options_applied
from trajecta.reading.sources.formats import Loaded, load_inputs
from trajecta.reading.sources.stacking import can_stack, open_tables
from trajecta.reading.sources.table import Table
from trajecta.runtime import progress
from trajecta.runtime.errors import TrajectaError
from trajecta.runtime.options import naming_slips, options_from

_MOST_BYTES_KEPT = 2**24

CohortLike = Cohort | pl.DataFrame | str | os.PathLike[str] | Any
"""A cohort, or what `read_cohort` takes. Any is for a pandas frame, as pandas is optional."""


@naming_slips
def read_cohort(
    *sources: Any,
    plan: ReadPlan | str | os.PathLike[str] | None = None,
    id: str | Sequence[str] | None = None,
    time: str | None = None,
    markers: Sequence[str] | Mapping[str, str | None] | None = None,
    test: str | None = None,
    result: str | None = None,
    use: Sequence[str] | None = None,
    ignore: Sequence[str] | None = None,
    units: Mapping[str, float] | None = None,
    time_unit: TimeUnit | None = None,
    date_order: DateOrder | None = None,
    decimal: DecimalMark | None = None,
    id_case: IdRule | None = None,
    id_zeros: IdRule | None = None,
    sheet: str | Sequence[str] | None = None,
    encoding: str | None = None,
    lower_limit: float | None = None,
    min_results: int | None = None,
    censor: str | None = None,
    result_map: str | os.PathLike[str] | Mapping[str, str] | None = None,
    origin: str | None = None,
    from_day: float | str | None = None,
    until_day: float | str | None = None,
    keep: Sequence[str] | None = None,
    keep_times: Sequence[str] | Mapping[str, TimeUnit | None] | None = None,
) -> Cohort:
    """Read lab results from files or data frames, matched by patient id.

    Ordinary files need no option: what is None is found from them.
    One error lists all that is ambiguous, and how to settle it.

    Parameters
    ----------
    *sources : path, pandas or polars frame, or a list of them
        Text (also zipped), xlsx, Parquet, Stata, SPSS or SAS.
    plan : ReadPlan or path, optional
        How an earlier reading went, such as ``cohort.plan`` or ``model.plan``. The other options
        override it.
    id : str or list of str, optional
        The column of the patient's id, or the columns that make it up.
    time : str, optional
        The column of the sample's time.
    markers : list of str, or dict of str to str, optional
        Each marker's column or test name, and perhaps its kind: "vl", "log10-vl", "ln-vl", "cd4",
        "sqrt-cd4", "cd4-percent", "ct", "log", "root" or "linear". By default, viral load and CD4
        are found by name, and called "vl" and "cd4".
    test, result : str, optional
        In a table with a row per result, the columns of the test's name and of its result.
    use, ignore : list of str, optional
        Tests, columns or spellings that an error asked about, to read or to pass over.
    units : dict of str to float, optional
        What a result in each of these units is multiplied by, as in ``{"IU/mL": 0.6}``.
    time_unit : {"days", "weeks", "months", "years"}, optional
    date_order : {"dmy", "mdy", "ymd"}, optional
    decimal : {"point", "comma"}, optional
    id_case, id_zeros : {"same", "distinct"}, optional
        Whether ids that differ only in letter case, or in leading zeros, are one patient's.
    sheet : str or list of str, optional
    encoding : str, optional
    lower_limit : float, optional
        Viral loads at or under it are below it. 0 only stops a limit from being inferred.
    min_results : int, optional
        How many results of each marker a patient needs.
    censor : str, optional
        A column of censoring codes, as in "cens:1=below,2=above".
    result_map : path or dict, optional
        Your own spellings of results, and the known ones that they stand for.
    origin : "first", "zero" or a column, optional
    from_day, until_day : float or str, optional
        Keep only the results in this window, counted from `origin`: days, or "24w", "6m", "2y".
    keep, keep_times : list of str, optional
        Per-patient columns to read now, such as age; and those that are times, such as that of
        death. An analysis reads any others that it needs. A dict gives each time's unit, as in
        ``keep_times={"futime": "days"}``.

    Returns
    -------
    Cohort

    Examples
    --------
    >>> import trajecta as tj
    >>> tj.simulate_cohort(50).write_csv("labs.csv")
    >>> tj.read_cohort("labs.csv", markers={"viral_load": "vl"}, until_day=730)
    <Cohort of 50 patients: viral_load>
    """
    stated = {name: value for name, value in locals().items() if value is not None}
    settings = options_from(ReadOptions, stated)
    given = [
        one for some in sources for one in (some if isinstance(some, list | tuple) else [some])
    ]
    if not given:
        raise TrajectaError("Give at least one file or data frame to read.")
    here = Path.cwd()
    with progress.task("Reading"):
        loaded = load_inputs(given)
        others = (plan, settings.result_map)
        paths = [one for one in (*given, *others) if isinstance(one, str | os.PathLike)]
        settings = _with_options_in_plan(settings)
        # A frame is held as it was. Small files are too, and large ones are read again if need be.
        is_small = (
            sum(len(one.data) for one in loaded if isinstance(one, Loaded)) <= _MOST_BYTES_KEPT
        )
        kept = [
            one if is_small or isinstance(one, Table) else here / Path(path).expanduser()
            for one, path in zip(loaded, given, strict=True)
        ]
        return _read(loaded, settings, Inputs(here, paths, _Rereader(kept, settings)))


def as_cohort(data: CohortLike, plan: ReadPlan | None = None) -> Cohort:
    if isinstance(data, Cohort):
        return data
    try:
        return read_cohort(data, plan=plan)
    except OpenQuestionsError as error:
        remedy = "Give these options to read_cohort, and pass on the Cohort that it returns."
        raise TrajectaError(f"{error.template}\n{remedy}") from None


@dataclass(frozen=True)
class _Rereader:
    """Reads the same inputs again, for per-patient columns that were not asked for at first."""

    inputs: Sequence[Loaded | Table | Path]
    options: ReadOptions

    def __call__(self, cohort: Cohort, keep: Sequence[str], keep_times: Sequence[str]) -> Cohort:
        loaded = [load_inputs([one])[0] if isinstance(one, Path) else one for one in self.inputs]
        origin = self.options.window.origin_column
        units = {name: self.options.unit_of(name) for name in keep_times if name != origin}
        options = replace(self.options, keep=keep, keep_times=units)
        again = _read(loaded, options, cohort.inputs)
        if [file.sha256 for file in again.account.files] != [
            file.sha256 for file in cohort.account.files
        ]:
            raise TrajectaError("A file has changed since the cohort was read. Read it again.")
        return again


def _with_options_in_plan(options: ReadOptions) -> ReadOptions:
    """The plan with what the options override in it, and the options with what only it says."""
    plan = options.plan
    plan = plan.changed(
        sheet=list(options.sheet) or plan.sheet,
        encoding=options.encoding or plan.encoding,
        id_case=options.id_case or plan.id_case,
        id_zeros=options.id_zeros or plan.id_zeros,
        ignore=list(dict.fromkeys([*plan.ignore, *options.ignore])),
    )
    return replace(options, plan=plan, result_map=load_result_map(options))


def _read(loaded: Sequence[Loaded | Table], options: ReadOptions, inputs: Inputs) -> Cohort:
    if can_stack(loaded):
        tables = open_tables(loaded, options, stack=True)
        try:
            return _read_tables(tables, options, inputs)
        except TrajectaError:
            # Files with one header may yet differ in their order of dates, or in their scale.
            if all(len(table.files) == 1 for table in tables):
                raise
            with suppress(TrajectaError):
                return _read_tables(open_tables(loaded, options, stack=False), options, inputs)
            raise
    return _read_tables(open_tables(loaded, options, stack=False), options, inputs)


def _read_tables(tables: Sequence[Table], options: ReadOptions, inputs: Inputs) -> Cohort:
    questions = Questions()
    wanted = [_with_options(one, options) for one in wanted_markers(options)]
    drafts, plans = _detect(tables, options, wanted, questions)
    is_default = not options.markers and not options.plan.markers
    if is_default and not questions.open and not _have_results(plans):
        # A cohort of children may have CD4 percentages and nothing else.
        percent = Wanted("cd4_percent", KINDS["cd4-percent"][0], by_meaning="cd4_percent")
        percent = _with_options(percent, options)
        percent_drafts, percent_plans = _detect(tables, options, [percent], Questions())
        if _have_results(percent_plans):
            wanted = [percent]
            drafts = percent_drafts
            plans = percent_plans
    for draft, own in zip(drafts, plans, strict=True):
        has_columns = any(map(draft.table.find, options.patient_columns))
        is_needed = len(tables) > 1 and (has_columns or not is_default)
        if draft.found or draft.has_asked_about_markers or is_needed:
            continue
        if not (_have_results(plans) and is_of_patients(draft, own)):
            ask_for_markers(draft)

    markers = {one.name: one.plan for one in wanted}
    extracts: list[Extract] = []
    try:
        for table, own in zip(tables, plans, strict=True):
            if own is not None:
                extracts.append(extract(Reading(table, own, markers, options, questions)))
                table.release()
        if not questions.open:
            check_found(extracts, markers, options)
    except TrajectaError:
        if not questions.open:  # Otherwise an open question may be its cause.
            raise
    for name in sorted({name for part in extracts for name in part.markers}):
        check_unreadable(name, extracts, questions)
    plan = _settled_plan(options.plan, markers, [part.plan for part in extracts])
    numbered = number_patients(extracts, plan, questions) if extracts else None
    if questions.open or numbered is None:
        raise OpenQuestionsError(questions.open, plan)
    cohort = assemble(extracts, numbered, plan, options, inputs)
    check_options_applied(tables, cohort, options)
    return cohort


def _detect(
    tables: Sequence[Table], options: ReadOptions, wanted: Sequence[Wanted], questions: Questions
) -> tuple[list[Draft], list[TablePlan | None]]:
    drafts = [
        Draft(
            table, options, wanted, closest_plan(table, options.plan), questions, len(tables) == 1
        )
        for table in tables
    ]
    return drafts, list(map(detect_table, drafts))


def _have_results(plans: Sequence[TablePlan | None]) -> bool:
    return any(plan and plan.results for plan in plans)


def _with_options(wanted: Wanted, options: ReadOptions) -> Wanted:
    plan = wanted.plan
    spellings = options.result_map if isinstance(options.result_map, Mapping) else {}
    plan = plan.changed(
        spellings=plan.spellings | dict(spellings), units=plan.units | dict(options.units)
    )
    if options.lower_limit is not None and plan.analyte == "hiv_rna":
        plan = plan.changed(lower_limit=float(options.lower_limit))
    return replace(wanted, plan=plan)


def _settled_plan(
    given: ReadPlan, markers: Mapping[str, MarkerPlan], tables: Sequence[TablePlan]
) -> ReadPlan:
    distinct = [table for at, table in enumerate(tables) if table not in tables[:at]]
    found = {source.marker for table in tables for source in table.results}
    markers = {name: marker.changed(optional=name not in found) for name, marker in markers.items()}
    return given.changed(markers=markers, tables=distinct)
