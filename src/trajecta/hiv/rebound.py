"""The chance that a patient's next viral load is 200 or more, from their results so far."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import expit

from trajecta.cohort.courses import Courses
from trajecta.cohort.days import DAYS_PER
from trajecta.cohort.piles import DETECTED_COPIES
from trajecta.hiv.clinical import sides_of_200
from trajecta.runtime.arrays import Bools, Floats, Ints
from trajecta.runtime.jit import kernel

BUILT_IN = Path(__file__).with_name("rebound_model.json")
TERMS = (
    "recent level",
    "highest level",
    "highest level since first under 200",
    "recent share of 200 or more",
    "results since the last of 200 or more",
    "quantified results",
    "results",
    "only one result",
    "year",
)
_LEVEL_MEMORY = 0.6
_SHARE_MEMORY = 0.88
"""A result counts for this much of the one after it."""


def history_terms(viral_load: Courses, at: Ints) -> Floats:
    """A row of TERMS for each of these sorted places, from that result and those before it."""
    copies = viral_load.copies()
    is_low, is_high = sides_of_200(viral_load.marker)
    levels = np.log10(copies.values + 10) - 1
    is_quantified = copies.values > DETECTED_COPIES
    terms = np.empty((len(at), len(TERMS)))
    _follow(levels, is_low, is_high, is_quantified, copies.offsets, at, terms)
    terms[:, -1] = viral_load.marker.times[at] / DAYS_PER["years"]
    return terms


@kernel
def _follow(
    levels: Floats,
    is_low: Bools,
    is_high: Bools,
    is_quantified: Bools,
    offsets: Ints,
    wanted: Ints,
    out: Floats,
) -> None:
    row = 0
    for patient in range(len(offsets) - 1):
        level = level_weight = share = share_weight = highest = highest_since = 0.0
        run = quantified = 0
        was_low = False
        for at in range(offsets[patient], offsets[patient + 1]):
            level = _LEVEL_MEMORY * level + levels[at]
            level_weight = _LEVEL_MEMORY * level_weight + 1
            share = _SHARE_MEMORY * share + is_high[at]
            share_weight = _SHARE_MEMORY * share_weight + 1
            was_low = was_low or is_low[at]
            highest = max(highest, levels[at])
            highest_since = max(highest_since, levels[at] * was_low)
            run = 0 if is_high[at] else run + 1
            quantified += is_quantified[at]
            if row < len(wanted) and wanted[row] == at:
                results = at - offsets[patient] + 1
                out[row, 0] = level / level_weight
                out[row, 1] = highest
                out[row, 2] = highest_since
                out[row, 3] = share / share_weight
                out[row, 4] = np.log(max(run, 1))
                out[row, 5] = np.log(1 + quantified)
                out[row, 6] = np.log(results)
                out[row, 7] = results == 1
                row += 1


@dataclass(frozen=True, kw_only=True)
class Outcomes:
    """Each result under 200 whose next one is known to be under 200 too, or not."""

    terms: Floats
    rebounded: Bools
    patients: Ints
    copies: Floats
    results_so_far: Ints
    is_latest: Bools
    """Whether the next result is the patient's last."""

    @classmethod
    def of(cls, viral_load: Courses) -> Outcomes:
        is_low, is_high = sides_of_200(viral_load.marker)
        copies = viral_load.copies()
        following = np.flatnonzero(copies.follows(is_low) & (is_low | is_high))
        patients = np.searchsorted(copies.offsets, following, side="right") - 1
        return cls(
            terms=history_terms(viral_load, following - 1),
            rebounded=is_high[following],
            patients=patients,
            copies=copies.values[following - 1],
            results_so_far=following - copies.offsets[patients],
            is_latest=following == copies.offsets[patients + 1] - 1,
        )


@dataclass(frozen=True)
class ReboundModel:
    """A logistic regression on TERMS."""

    intercept: float
    coefficients: list[float]

    @classmethod
    def fit(cls, terms: Floats, rebounded: Bools) -> ReboundModel:
        from sklearn.linear_model import LogisticRegression

        centres = terms.mean(axis=0)
        spreads = np.where(np.ptp(terms, axis=0) > 0, terms.std(axis=0), 1)
        # Its light ridge keeps terms that repeat each other, or part the outcomes, finite.
        fitted = LogisticRegression(solver="newton-cholesky", tol=1e-8)
        fitted.fit((terms - centres) / spreads, rebounded)
        coefficients = fitted.coef_[0] / spreads
        return cls(float(fitted.intercept_[0] - coefficients @ centres), coefficients.tolist())

    def log_odds(self, terms: Floats) -> Floats:
        return self.intercept + np.einsum("it,t->i", terms, self.coefficients)

    def risks(self, terms: Floats) -> Floats:
        return expit(self.log_odds(terms))


@cache
def built_in_model() -> ReboundModel:
    """Fitted on the cohort of Farooq et al., by scripts/fit_rebound_model.py."""
    stored = json.loads(BUILT_IN.read_bytes())
    return ReboundModel(stored["intercept"], [stored["coefficients"][term] for term in TERMS])
