"""Who counts on the day, and what is said of the results that could not be used."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from trajecta.cohort.cohort import Cohort
from trajecta.cohort.headers import undated
from trajecta.cohort.intake import Patients
from trajecta.evidence.conditions import Condition
from trajecta.evidence.covariates import check_identifies_nobody
from trajecta.results.section import Finding
from trajecta.runtime.arrays import Ints


def without_leavers(cohort: Cohort, conditions: Sequence[Condition], known: Cohort) -> Cohort:
    """Set aside those whose latest `known` value meets any of these conditions."""
    set_aside = dict(cohort.set_aside)
    for condition in conditions:
        name = condition.column
        check_identifies_nobody(cohort, name)
        condition.check(
            _typed(cohort, name, cohort.patient_columns.histories[name]["text"]), "leave_out"
        )
        reason = f"left out by {undated(name)}"
        holds = condition.holds(_typed(cohort, name, known.latest(name)))
        set_aside[reason] = set_aside.get(reason, False) | holds
    whole = cohort.unwindowed and replace(cohort.whole, set_aside=set_aside)
    return replace(cohort, set_aside=set_aside, unwindowed=whole)


def _typed(cohort: Cohort, name: str, text: pl.Series) -> pl.Series:
    """In a column of codes, 1.0 is 1."""
    return text.cast(cohort.columns[name].dtype, strict=False)


def left_out(patients: Patients) -> tuple[pl.DataFrame, Ints]:
    """Those without a row, with the reasons; and the places of those who still need a test."""
    cohort = patients.cohort
    places = np.delete(np.arange(len(cohort)), patients.places)
    is_known = np.ones(len(places), bool)
    if cohort.as_of:  # Of those whose first row was still to come, nothing was known.
        is_known = ~cohort.as_of.leaves_out(cohort.first_seen[places])
    is_set_aside = np.any([own[places] for own in cohort.set_aside.values()], axis=0)
    return patients.excluded.filter(is_known), places[is_known & ~is_set_aside]


def unusable_results(cohort: Cohort, marker: str) -> list[Finding]:
    times = cohort.unusable_times[marker]
    times = times[np.isfinite(times)]
    count = len(times) - (int(cohort.as_of.leaves_out(times).sum()) if cohort.as_of else 0)
    sentence = (
        f"Viral loads that could not be used, such as 'Failed' or 'Detected' with no number: "
        f"{count:,}. The result before each one stands."
    )
    return [Finding(None, count, sentence)] if count else []
