"""The user's per-patient columns by group. No one patient's value is shown."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from trajecta.cohort.cohort import Cohort
from trajecta.cohort.headers import undated, undated_apart
from trajecta.cohort.intake import Patients
from trajecta.evidence.agreement import external_scores
from trajecta.results.membership import Membership
from trajecta.results.section import MEMBERS, Finding, Section
from trajecta.results.tables import EXCLUDED
from trajecta.results.tabulation import FEWEST_DESCRIBED, Characteristics, as_levels
from trajecta.runtime.errors import TrajectaError

_MOST_CODES = 6  # A column with so few values is a set of codes, and holds no names.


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


def characteristics_section(
    patients: Patients, membership: Membership, columns: Sequence[str]
) -> Section:
    """Those who were left out are a group too, since they are often the sickest."""
    cohort = patients.cohort
    groups = membership.groups
    others = np.setdiff1d(np.arange(len(cohort)), patients.places, assume_unique=True)
    everyone = Membership(
        labels=np.append(membership.labels, np.full(len(others), len(groups.names))),
        groups=replace(groups, colours={**groups.colours, EXCLUDED: "grey"}),
    )
    titles = undated_apart(columns)
    variables = {}
    for name, title in titles.items():
        values = cohort.column(name).gather(np.append(patients.places, others))
        is_text = values.dtype == pl.String
        is_codes = is_text or (values.n_unique() <= _MOST_CODES and (values % 1 == 0).all())
        variables[title] = _levels(values) if is_codes else values
    table = Characteristics.of("characteristics", "Characteristics", everyone, variables)

    notes = []
    changing = [title for name, title in titles.items() if name in cohort.patient_columns.varying]
    if changing:
        notes.append(f"The first value is used where one changes: {', '.join(changing)}.")
    if table.summaries:
        notes.append(f"Quartiles need at least {FEWEST_DESCRIBED} patients.")
    table = replace(table, note=" ".join(notes), public=(*table.public, "share"), overlaps=False)
    return Section(MEMBERS, [table])


def truth_section(patients: Patients, membership: Membership, column: str) -> Section:
    truth = patients.cohort.column(column).gather(patients.places)
    is_known = truth.is_not_null().to_numpy()
    if not is_known.any():
        raise TrajectaError(f"Column {column!r} is empty for all analysed patients.")
    codes = truth.drop_nulls().rank("dense").to_numpy() - 1
    scores = external_scores(membership.labels[is_known], codes)
    levels = {undated(column): _levels(truth)}
    table = Characteristics.of("truth", "Known labels", membership, levels)
    finding = Finding(
        "truth",
        scores,
        f"The adjusted Rand index against the known labels is {scores['ari']:.2f}.",
        public={"ari": scores["ari"]},
        rests_on=table,
    )
    return Section(MEMBERS, [finding, table], highlights=[finding])


def _levels(values: pl.Series) -> pl.Series:
    are_few = values.drop_nulls().n_unique() <= _MOST_CODES
    return as_levels(values, fewest=2 if are_few else FEWEST_DESCRIBED)
