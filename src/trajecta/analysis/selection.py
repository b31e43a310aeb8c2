"""Who can be analysed, and why the others cannot."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from trajecta.cohort.cohort import Cohort
from trajecta.cohort.marker import Marker
from trajecta.runtime.arrays import Ints
from trajecta.runtime.errors import TrajectaError


@dataclass(frozen=True)
class Selection:
    patients: Ints
    """The analysed patients' places in the cohort, in order."""
    ids: pl.Series
    excluded: pl.DataFrame


def select(
    cohort: Cohort, markers: Sequence[Marker], needed: int, fewest_patients: int
) -> Selection:
    """Keep the patients with `needed` results of every marker."""
    within = " in the window" if cohort.window else ""
    if cohort.as_of:
        within += f" by {cohort.as_of}"
    reasons = {}
    if cohort.window.origin_column:
        reasons[f"no {cohort.window.origin} to count days from"] = np.isnan(cohort.origins)
    for marker in markers:
        reasons[f"no usable {marker.name} result{within}"] = marker.counts == 0
    for marker in markers:
        why = f"fewer than {needed} {marker.name} results at distinct times{within}"
        reasons[why] = marker.counts < needed
    reason = np.select(list(reasons.values()), range(len(reasons)), -1)
    patients, others = np.flatnonzero(reason < 0), np.flatnonzero(reason >= 0)
    if len(patients) < fewest_patients:
        names = " and of ".join(repr(marker.name) for marker in markers)
        raise TrajectaError(
            f"Too few patients: {len(patients):,} of {len(cohort):,} have {needed} results of "
            f"{names} at distinct times{within}, and this needs {fewest_patients}. "
            "`trajecta inspect` shows how the file was read, and --marker chooses the markers."
        )
    excluded = pl.DataFrame(
        {
            "patient": cohort.ids.gather(others),
            "reason": pl.Series(list(reasons)).gather(reason[others]),
        }
    )
    return Selection(patients, cohort.ids.gather(patients), excluded)


def check_k(option: str, k: int, patients: int) -> None:
    if k > patients:
        raise TrajectaError(
            f"{option} is {k:,}, but only {patients:,} patients can be clustered. Give a "
            f"smaller {option}."
        )


def fewer_clusters_note(asked: int, found: int) -> list[str]:
    if found >= asked:
        return []
    return [
        "There are fewer clusters than were asked for, because too few patients differ, "
        "and identical ones are never split."
    ]
