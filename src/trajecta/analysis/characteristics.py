"""Per-patient columns by group: --describe and --truth. No one patient's value is shown."""

from dataclasses import replace

import numpy as np
import polars as pl

from trajecta.analysis.outcome import Analysis, Grouping
from trajecta.analysis.tabulation import QUARTILES, by_group
from trajecta.cohort.cohort import Cohort
from trajecta.cohort.headers import undated, undated_apart
from trajecta.runtime.arrays import cross_table
from trajecta.runtime.errors import TrajectaError
from trajecta.validation.agreement import external_scores

EXCLUDED, POOLED = "Excluded", "(other)"
_MOST_LEVELS = 30
_MOST_CODES = 6  # A column with so few values is a set of codes, and holds no names.
_FEWEST_DESCRIBED = 5


def check_shown(cohort: Cohort, name: str, as_labels: bool) -> None:
    values = cohort.column(name).drop_nulls()
    if what := cohort.patient_columns.identifying.get(name):
        raise TrajectaError(
            f"Column {name!r} seems to hold {what}, so a table of patients "
            "by it could identify them. Leave it out, or group its values under another header."
        )
    is_counted = as_labels or values.dtype == pl.String
    if is_counted and values.n_unique() > max(_MOST_CODES, len(values) / 2):
        raise TrajectaError(
            f"Column {name!r} has another value for almost every patient, so a table of it "
            "could identify them. Group its values first."
        )


def add_characteristics(analysis: Analysis) -> None:
    request, cohort, grouping = analysis.request, analysis.cohort, analysis.grouping
    analysed = analysis.selection.patients
    patients = np.append(analysed, np.setdiff1d(np.arange(len(cohort)), analysed, True))
    labels = np.append(grouping.labels, np.full(len(cohort) - len(analysed), len(grouping.names)))
    everyone = Grouping(grouping.header, [*grouping.names, EXCLUDED], labels)
    titles, variables = undated_apart(request.describe), {}
    for name, title in titles.items():
        values = cohort.column(name).gather(patients)
        is_codes = values.dtype == pl.String or (
            values.n_unique() <= _MOST_CODES and (values % 1 == 0).all()
        )
        variables[title] = _as_levels(values, request.min_cell) if is_codes else values
    table = by_group("Characteristics", everyone, variables, ("variable", "level"))

    notes, frame = [], table.frame
    if changing := [
        title for name, title in titles.items() if name in cohort.patient_columns.varying
    ]:
        notes.append(f"The first value is used where one changes: {', '.join(changing)}.")
    if table.summaries:
        notes.append(f"Quartiles need at least {_FEWEST_DESCRIBED} patients.")
        is_enough = pl.col("patients") >= _FEWEST_DESCRIBED
        frame = frame.with_columns(pl.when(is_enough).then(_rounded(name)) for name in QUARTILES)
    analysis.tables["characteristics"] = replace(
        table, frame=frame, note=" ".join(notes), overlaps=False
    )


def _rounded(name: str) -> pl.Expr:
    """A quartile may be one patient's value, and an age with all its digits is a date of birth."""
    value = pl.col(name)
    return pl.when(value.abs() >= 1).then(value.round(2)).otherwise(value.round_sig_figs(3))


def add_truth(analysis: Analysis, name: str) -> None:
    truth = analysis.cohort.column(name).gather(analysis.selection.patients)
    known = truth.is_not_null()
    if not known.any():
        raise TrajectaError(f"Column {name!r} is empty for all analysed patients.")
    codes = truth.drop_nulls().rank("dense").to_numpy() - 1
    groups = analysis.grouping.labels[known.to_numpy()]
    analysis.quality["truth"] = external_scores(cross_table(groups, codes))
    levels = {undated(name): _as_levels(truth, analysis.request.min_cell)}
    analysis.tables["truth"] = by_group(
        "Known labels", analysis.grouping, levels, ("variable", "level")
    )


def _as_levels(values: pl.Series, min_cell: int | None) -> pl.Series:
    """Text or codes as an Enum. Rare levels are pooled, since even their names may tell."""
    counts = values.drop_nulls().alias("level").value_counts()
    fewest = max(min_cell or 0, 2 if len(counts) <= _MOST_CODES else _FEWEST_DESCRIBED)
    ordered = counts.sort("count", "level", descending=[True, False])
    common = ordered.filter(pl.col("count") >= fewest).head(_MOST_LEVELS).to_series().sort()
    text, levels = (
        part.cast(pl.String).str.strip_suffix(".0" if values.dtype.is_float() else "")
        for part in (values, common)
    )
    text = text.set(~values.is_in(common.implode()).fill_null(True), POOLED)
    return text.cast(pl.Enum(list(dict.fromkeys([*levels, POOLED]))))
