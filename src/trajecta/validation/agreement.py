"""Agreement between two labellings, from their cross-table.

scikit-learn has these scores too, but takes a second to import and has no purity.
"""

import sys
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from trajecta.runtime.arrays import Floats, Ints


class ChiSquare(NamedTuple):
    statistic: float
    df: int
    p: float | None
    small_expected: bool
    """Cochran's rule fails: an expected count is under 1, or over a fifth are under 5."""


def external_scores(table: Ints) -> dict[str, float]:
    """Adjusted Rand index, Fowlkes-Mallows and purity of clusters (rows) against labels."""

    def pairs(counts: Ints) -> float:
        return float(np.sum(counts * (counts - 1.0)) / 2)

    both, by_row, by_column = pairs(table), pairs(table.sum(axis=1)), pairs(table.sum(axis=0))
    chance = by_row * by_column / max(pairs(table.sum()), 1)
    most = (by_row + by_column) / 2
    return {
        "ari": (both - chance) / (most - chance) if most != chance else 1.0,
        "fowlkes_mallows": both / (by_row * by_column) ** 0.5 if both else 0.0,
        "purity": float(table.max(axis=1).sum() / table.sum()),
    }


def chi_square(table: Ints) -> ChiSquare:
    """Pearson's test of independence, with no continuity correction."""
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    statistic = float(((table - expected) ** 2 / expected).sum())
    df = (table.shape[0] - 1) * (table.shape[1] - 1)
    small = bool(expected.min() < 1 or (expected < 5).mean() > 0.2)
    return ChiSquare(statistic, df, chi_square_p(statistic, df) if df else None, small)


def chi_square_p(statistic: float, df: int) -> float:
    """The upper tail. One too small for a float is given as the smallest, and never as 0."""
    return max(float(chdtrc(df, statistic)), sys.float_info.min)


def class_scores(table: Ints) -> tuple[Floats, Floats, Floats]:
    """Precision, recall and F1 per class, from counts of truth (rows) by prediction."""
    hits, true, predicted = np.diag(table), table.sum(axis=1), table.sum(axis=0)
    return (
        hits / np.maximum(predicted, 1),
        hits / np.maximum(true, 1),
        2 * hits / np.maximum(true + predicted, 1),
    )


def explained_share(values: Floats, labels: Ints) -> float | None:
    """The share of the values' variance that lies between clusters."""
    centred = values - values.mean()
    if np.ptp(values) < 1e-12 * (np.abs(values).max() or 1):
        return None
    return float(
        np.sum(np.bincount(labels, centred) ** 2 / np.bincount(labels)) / np.sum(centred**2)
    )
