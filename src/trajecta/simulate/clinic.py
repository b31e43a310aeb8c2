"""A simulated HIV clinic: who comes when, their true course, and what the lab reports."""

from dataclasses import astuple, dataclass
from datetime import date

import numpy as np
import polars as pl

from trajecta.cohort.days import days_since_1970
from trajecta.runtime.arrays import Floats, Ints, offsets_of
from trajecta.runtime.errors import check_count, option
from trajecta.runtime.memory import check_fits


@dataclass(frozen=True)
class _Course:
    share: float
    start: float
    """log10 copies/mL on the first day."""
    settled: float
    rebound: float
    """What is added late in follow-up."""
    cd4: float
    cd4_gain: float
    """The eventual change in the square root of CD4."""
    dropout: float
    """The chance that a visit is the last."""


_COURSES = {
    "DSVL": _Course(0.34, 0.3, 0.3, 0.0, 700, 1.0, 0.03),
    "SLVL": _Course(0.20, 1.9, 1.9, 0.0, 450, 0.5, 0.04),
    "HVLS": _Course(0.24, 4.9, 0.3, 0.0, 170, 6.0, 0.04),
    "RVL": _Course(0.14, 0.6, 0.6, 3.7, 480, 0.5, 0.05),
    "SHVL": _Course(0.08, 4.6, 4.6, 0.0, 260, -4.5, 0.10),
}
_OPENED, _NEW_ASSAY, _EXPORTED = (
    days_since_1970(day) for day in (date(2017, 1, 1), date(2020, 1, 1), date(2024, 12, 31))
)
_DAYS_BETWEEN_VISITS = 150
_BYTES_PER_PATIENT = 2_500


def simulate_cohort(patients: int = 500, seed: int = 0) -> pl.DataFrame:
    """Simulate a clinic's lab export, with irregular visits, drop-out, blips and assay limits.

    Parameters
    ----------
    patients : int, default=500
    seed : int, default=0

    Returns
    -------
    polars.DataFrame
        A row per visit: patient_id, collection_date, viral_load (as text), cd4_count, sex, age,
        site, and true_group, which is the course that the patient was simulated to follow.

    Examples
    --------
    >>> import trajecta as tj
    >>> tj.simulate_cohort(100, seed=1)["patient_id"].n_unique()
    100
    """
    check_count(option("patients"), patients, 1)
    check_count(option("seed"), seed, 0)
    check_fits(_BYTES_PER_PATIENT * patients, f"Simulating {patients:,} patients", "Ask for fewer.")
    rng = np.random.default_rng(seed)
    table = np.array([astuple(course) for course in _COURSES.values()])
    group = rng.choice(len(table), patients, p=table[:, 0])
    _, start, settled, rebound, cd4, cd4_gain, dropout = table[group].T
    patient, days, dates = _visits(rng, dropout)

    def personal(mean: Floats | float, spread: float) -> Floats:
        return rng.normal(mean, spread, patients)[patient]

    def noise(spread: float) -> Floats:
        return rng.normal(0, spread, len(patient))

    followed = days[offsets_of(np.bincount(patient))[1:] - 1]
    late = days - (followed * rng.uniform(0.35, 0.7, patients))[patient]
    rebounded = (rebound > 0)[patient] & (late > 0)
    level = personal(settled, 0.25) + (start - settled)[patient] * np.exp(-days / personal(110, 15))
    level += rebounded * personal(rebound, 0.4) + noise(0.3)
    level = np.where(rng.random(len(patient)) < 0.02, np.maximum(level, 1.8 + noise(0.3)), level)
    root = personal(np.sqrt(cd4), 1.7) + personal(cd4_gain, 1.0) * (1 - np.exp(-days / 500))
    root += noise(1.2) - rebounded * 6 * (1 - np.exp(-np.abs(late) / 300))
    counts = pl.Series(np.maximum(root, 1) ** 2).round().cast(pl.Int32)

    people = pl.DataFrame(
        {
            "patient_id": "SIM-"
            + pl.int_range(1, patients + 1, eager=True).cast(pl.String).str.zfill(7),
            "sex": pl.Series(["F", "M"]).gather(rng.integers(2, size=patients)),
            "age": np.clip(rng.normal(44 - 1.8 * start - rebound, 10), 18, 85).astype(np.int32),
            "site": pl.Series(["Central", "East", "West"]).gather(
                rng.choice(3, patients, p=[0.5, 0.3, 0.2])
            ),
            "true_group": pl.Series(list(_COURSES)).gather(group),
        }
    )[patient]
    return people.select(
        "patient_id",
        pl.Series("collection_date", dates, pl.Int32).cast(pl.Date),
        _reported(rng, level, dates).alias("viral_load"),
        counts.set(pl.Series(rng.random(len(patient)) < 0.12), None).alias("cd4_count"),
        pl.exclude("patient_id"),
    )


def _visits(rng: np.random.Generator, dropout: Floats) -> tuple[Ints, Ints, Ints]:
    """Each visit's patient, days since their first, and date."""
    enrolled = rng.integers(_OPENED, _EXPORTED - 900, len(dropout))
    planned = np.minimum(rng.geometric(dropout) + (rng.random(len(dropout)) < 0.9) * 3, 24)
    patient, first = np.repeat(np.arange(len(dropout)), planned), offsets_of(planned)[:-1]
    gaps = 1 + (_DAYS_BETWEEN_VISITS * rng.lognormal(0, 0.35, len(patient))).astype(np.int64)
    elapsed = np.cumsum(gaps)
    days = elapsed - elapsed[first][patient]
    dates = enrolled[patient] + days
    held = dates <= _EXPORTED
    return patient[held], days[held], dates[held]


def _reported(rng: np.random.Generator, level: Floats, dates: Ints) -> pl.Series:
    """Viral loads as the lab prints them. Its limit fell from 40 to 20 copies with a new assay."""
    lab = pl.DataFrame(
        {
            "copies": np.round(10**level).astype(np.int64),
            "limit": np.where(dates < _NEW_ASSAY, 40, 20),
            "failed": rng.random(len(level)) < 0.005,
        }
    )
    copies, limit = pl.col("copies"), pl.col("limit")
    text = (
        pl.when("failed")
        .then(pl.lit("Failed"))
        .when(copies < 4)
        .then(pl.lit("TND"))
        .when(copies < limit)
        .then("<" + limit.cast(pl.String))
        .when(copies > 750_000)
        .then(pl.lit(">750000"))
        .otherwise(copies.cast(pl.String))
    )
    return lab.select(text).to_series()
