"""The five patterns' names, and how clusters come by them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from trajecta.results.membership import PALETTE, Groups
from trajecta.runtime.arrays import Floats, Ints, cross_table

PATTERNS = Groups(
    header="pattern",
    colours={
        "DSVL": PALETTE["blue"],
        "SLVL": PALETTE["sky"],
        "HVLS": PALETTE["green"],
        "RVL": PALETTE["orange"],
        "SHVL": PALETTE["red"],
    },
    meanings={
        "DSVL": "durably suppressed",
        "SLVL": "sustained low",
        "HVLS": "high, then suppressed",
        "RVL": "rebounding or still changing",
        "SHVL": "sustained high",
    },
)
NAMES = PATTERNS.names
MIXED = "mixed"
_NAMING_SHARE = 0.9


def places_of(names: Sequence[str]) -> Ints:
    return np.array([NAMES.index(name) for name in names])


def named(patterns: Ints) -> pl.Series:
    """The names at these places in NAMES."""
    return pl.Series(NAMES).gather(patterns)


@dataclass(frozen=True)
class Naming:
    cluster_names: list[str]
    cluster_shares: Floats
    """The share of each cluster that has its commonest reference label."""
    patterns: Ints
    """Each patient's pattern, as a place in NAMES."""


def name_clusters(clusters: Ints, suggested: Ints) -> Naming:
    """A cluster takes the name that nearly all its members have; else each keeps their own.

    Another cohort need not hold all five patterns, so names are never forced one to one.
    """
    counts = cross_table(clusters, suggested)
    shares = counts.max(axis=1) / counts.sum(axis=1)
    commonest = counts.argmax(axis=1)
    is_clear = shares >= _NAMING_SHARE
    names = np.where(is_clear, np.array(NAMES)[commonest], MIXED).tolist()
    return Naming(names, shares, np.where(is_clear[clusters], commonest[clusters], suggested))
