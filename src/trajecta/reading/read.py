"""The way in: files or frames to a Cohort."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from trajecta.cohort.cohort import Cohort
from trajecta.reading.assemble import assemble
from trajecta.reading.extract import Extract, extract
from trajecta.reading.formats import open_table
from trajecta.reading.layouts import plan_table
from trajecta.reading.names import same_name
from trajecta.reading.options import ReadOptions
from trajecta.reading.overrides import load_result_map, with_censoring
from trajecta.runtime import progress
from trajecta.runtime.errors import TrajectaError, quoted


def read_cohort(*sources: Any, **options: Any) -> Cohort:
    """Read lab results from files or data frames, matched by patient id.

    Ordinary files need no option. What is ambiguous raises an error that names the option.

    Parameters
    ----------
    *sources : path, pandas or polars frame, or a list of them
        CSV or TSV (also gzipped), xlsx or Parquet.
    id, time : str, optional
        The columns of the patient's id and the sample's time.
    markers : dict of str to str, optional
        Each marker's column or test name, and its kind: "vl", "log10-vl", "cd4", "log" or
        "linear". By default, viral load and CD4 are found by name, and called "vl" and "cd4".
    test, result : str, optional
        In a table with a row per result, the columns of the test's name and of its result.
    time_unit : {"days", "weeks", "months", "years"}, optional
    date_order : {"dmy", "mdy", "ymd"}, optional
    decimal : {"point", "comma"}, optional
    id_case : {"same", "distinct"}, optional
        Whether ids that differ only in letter case are one patient's.
    sheet, encoding : str, optional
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
        Per-patient columns to keep, such as age; and those that are times, such as that of death.
        A dict gives each time's unit, as in ``keep_times={"futime": "days"}``.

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
    known = [option.name for option in fields(ReadOptions)]
    if unknown := sorted(set(options) - set(known)):
        raise TrajectaError(
            f"{quoted(unknown)} is no reading option. They are {quoted(known, 30)}."
        )
    settings = ReadOptions(**{name: value for name, value in options.items() if value is not None})
    inputs = [
        one for given in sources for one in (given if isinstance(given, list | tuple) else [given])
    ]
    if not inputs:
        raise TrajectaError("Give at least one file or data frame to read.")
    result_map = load_result_map(settings)
    with progress.task("Reading"):
        files, listings = zip(
            *(_read_one(source, settings, result_map, len(inputs) == 1) for source in inputs),
            strict=True,
        )
        _check_found(files, "".join(listings), settings)
        paths = [
            Path(source).expanduser().absolute()
            for source in (*inputs, settings.result_map)
            if isinstance(source, str | os.PathLike)
        ]
        cohort = assemble(files, settings, paths)
    _check_options_applied(files, cohort, settings)
    return cohort


def _read_one(
    source: Any, options: ReadOptions, result_map: Mapping[str, str], alone: bool
) -> tuple[Extract, str]:
    """What a file gives, and what else it holds, for messages."""
    table = open_table(source, options)
    plan = with_censoring(table, plan_table(table, options, alone), options, alone)
    tests = f" Its tests are {quoted(' '.join(test) for test in plan.tests)}." if plan.tests else ""
    listing = tests or (table.listing() if table.header else "")
    if not plan.feeds and (
        alone or not (options.markers or any(map(table.matching, options.patient_columns)))
    ):
        wanted = f"marker {quoted(options.markers)}" if options.markers else "viral load or CD4"
        raise table.error(f"no {wanted} was found. Name each with --marker NAME=KIND.{listing}")
    return extract(table, plan, options, result_map), listing if alone else ""


def _check_found(files: Sequence[Extract], listing: str, options: ReadOptions) -> None:
    """All that was asked for must be in some file."""
    labels = ", ".join(file.account.name for file in files)
    markers = {name for file in files for name in file.markers}
    if missing := [
        name for name in options.markers or ([] if markers else ["vl"]) if name not in markers
    ]:
        raise TrajectaError(
            f"{labels}: no marker {quoted(missing)} was found. Check --marker NAME=KIND.{listing}"
        )
    columns = {name for file in files for name in file.columns}
    if missing := [name for name in options.patient_columns if name not in columns]:
        raise TrajectaError(f"{labels}: there is no column {quoted(missing)}.{listing}")


def _check_options_applied(files: Sequence[Extract], cohort: Cohort, options: ReadOptions) -> None:
    """An option that could do nothing shows that the files are not what the user thinks."""
    formats = {file.format for file in files}
    kinds = {marker.kind for marker in cohort.markers.values()}
    needs = {
        "lower_limit": ("vl" in kinds, "a viral load"),
        "time_unit": (cohort.axis == "days", "times that are numbers"),
        "date_order": (cohort.axis == "dates", "dates"),
        "sheet": ("workbook" in formats, "a workbook"),
        "encoding": ("text" in formats, "a text file"),
    }
    for option, (is_met, subject) in needs.items():
        if getattr(options, option) is not None and not is_met:
            flag = "--" + option.replace("_", "-")
            raise TrajectaError(f"{flag} does nothing without {subject}. Leave it out.")
    # Among several files only some need have a column, but one must.
    named = {
        "--id": options.id,
        "--time": options.time,
        "--test": options.test,
        "--result": options.result,
        "--censor": options.censor and options.censor.rpartition(":")[0],
    }
    headers = {header for file in files for header in file.header}
    for flag, name in named.items():
        if name and not any(same_name(header, name) for header in headers):
            raise TrajectaError(f"No file has the column {name!r}, which {flag} names.")
