"""Make one result of a patient's several at the same time."""

from collections import Counter

import numpy as np
import polars as pl

from trajecta.cohort.marker import Status
from trajecta.cohort.plan import MarkerPlan

_SAME = ["patient", "time"]


def _sorted(results: pl.DataFrame) -> pl.DataFrame:
    """The patient, a whole day and the row fit into one integer, which sorts much faster."""
    patients = results["patient"].to_numpy()
    days = results["time"].to_numpy() - results["time"].to_numpy().min()
    row_bits = len(results).bit_length()
    day_bits = int(days.max()).bit_length()
    patient_bits = int(patients.max()).bit_length()
    if patient_bits + day_bits + row_bits > 63 or (days != np.floor(days)).any():
        return results.sort(_SAME)
    keys = patients.astype(np.int64) << day_bits | days.astype(np.int64)
    keys = keys << row_bits | np.arange(len(results))
    keys.sort()
    rows = keys & (2**row_bits - 1)
    return results[rows.astype(np.uint32)]


def merge_repeats(
    results: pl.DataFrame, marker: MarkerPlan
) -> tuple[pl.DataFrame, Counter[str], int]:
    """Sort by patient and time and merge repeats; count the rows that went, and the conflicts.

    If a merged viral load is under one of its parts, highest_value and highest_status are added.
    """
    patient, time = results["patient"].to_numpy(), results["time"].to_numpy()
    if np.any(
        (patient[1:] < patient[:-1]) | ((patient[1:] == patient[:-1]) & (time[1:] < time[:-1]))
    ):
        results = _sorted(results)
        patient, time = results["patient"].to_numpy(), results["time"].to_numpy()
    follows = np.zeros(len(results), bool)
    follows[1:] = (patient[1:] == patient[:-1]) & (time[1:] == time[:-1])
    if not follows.any():
        return results, Counter(), 0
    leads = ~follows & np.append(follows[1:], False)
    repeats = results.filter(follows | leads)
    different = repeats.unique()

    # A sample's copies beat its logarithm, which is rounded.
    rank = pl.col("status") + len(Status) * (~pl.col("log10")).cast(pl.Int8)
    best = different.filter(rank == rank.max().over(_SAME)).sort(*_SAME, "value")
    if marker.analyte == "cd4":  # Beside a count, so small a number is the sample's percentage.
        count = pl.col("value")
        best = best.filter(~((count <= 100) & (4 * count < count.max().over(_SAME))))
    value, status = pl.col("value").fill_nan(None), pl.col("status").first()
    mean = value.log().mean().exp() if marker.scale == "log10" else value.mean()
    merged = best.group_by(_SAME, maintain_order=True).agg(
        value=pl.when((status == Status.MEASURED) & (pl.len() > 1))
        .then(mean)
        .when(status == Status.ABOVE)
        .then(value.max())
        .otherwise(value.min())
        .fill_null(np.nan),
        status=status,
        log10=pl.col("log10").first(),
    )
    results = results.filter(~follows)
    at = np.flatnonzero(leads[~follows])
    columns = [results[name].scatter(at, merged[name]) for name in ("value", "status", "log10")]
    gone = Counter(
        {
            "copy of another row": len(repeats) - len(different),
            "merged with a result at the same time": len(different) - len(merged),
        }
    )
    conflicts = different.filter(pl.len().over(*_SAME, "log10") > 1).n_unique(_SAME)
    if marker.kind == "vl":
        highest = _highest(different, merged)
        if not highest.equals(merged.select("value", "status")):
            columns += [
                own.clone().scatter(at, highest[own.name]).alias(f"highest_{own.name}")
                for own in columns[:2]
            ]
    return results.with_columns(columns), gone, conflicts


def _highest(results: pl.DataFrame, merged: pl.DataFrame) -> pl.DataFrame:
    """For each merged result, the value and status of the most copies found at its time."""
    same_form = [*_SAME, "log10"]
    quantified = results.filter(pl.col("status") >= int(Status.ABOVE))
    by_height = quantified.sort("value", pl.col("status") == int(Status.ABOVE))
    most = by_height.unique(same_form, keep="last")
    joined = merged.join(most, same_form, how="left", maintain_order="left")
    return joined.select(
        pl.coalesce(f"{name}_right", name).alias(name) for name in ("value", "status")
    )
