"""How two labellings, or a labelling and some values, go together."""

import sys
from typing import Any

import numpy as np

from trajecta.runtime.arrays import Floats, Ints, cross_table


def external_scores(labels: Ints, truth: Ints) -> dict[str, float]:
    from sklearn.metrics import adjusted_rand_score, fowlkes_mallows_score

    return {
        "ari": float(adjusted_rand_score(truth, labels)),
        "fowlkes_mallows": float(fowlkes_mallows_score(truth, labels)),
        "purity": float(cross_table(labels, truth).max(axis=1).sum() / len(labels)),
    }


def independence_test(counts: Ints) -> dict[str, Any]:
    """Pearson's chi-square, with a caution where Cochran's rule for expected counts fails."""
    from scipy.stats import chi2_contingency

    test = chi2_contingency(counts, correction=False)
    is_sparse = test.expected_freq.min() < 1 or (test.expected_freq < 5).mean() > 0.2
    return {
        "chi_square": float(test.statistic),
        "correction": "none",
        "df": int(test.dof),
        "p": never_zero(test.pvalue) if test.dof else None,
        "caution": "small expected counts" if is_sparse else None,
    }


def never_zero(p: float) -> float:
    """A p-value that is too small for a float is given as the smallest."""
    return max(float(p), sys.float_info.min)


def explained_share(values: Floats, labels: Ints) -> float | None:
    """The share of the values' variance that lies between clusters."""
    if np.ptp(values) < 1e-12 * (np.abs(values).max() or 1):
        return None
    centred = values - values.mean()
    between = np.sum(np.bincount(labels, centred) ** 2 / np.bincount(labels))
    return float(between / np.sum(centred**2))
