"""What odds ratios and hazard ratios share: their designs, their rows, and what went wrong."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.special import ndtr, ndtri

from trajecta.evidence.agreement import never_zero
from trajecta.evidence.covariates import MOST_CODES, Covariate, Term
from trajecta.numerics.newton import Estimates
from trajecta.results.numbers import listed
from trajecta.results.section import Finding
from trajecta.results.tables import CrossCounts, Ratios
from trajecta.runtime.arrays import Bools, Floats
from trajecta.runtime.errors import TrajectaError

Z_95 = float(ndtri(0.975))
FEWEST_PER_TERM = 10
_MOST_GROUPS = 20
_LARGEST_ERROR = 3.0
"""Of a log ratio, per level or per standard deviation. Its interval spans five powers of ten."""
_LARGEST_LOG_RATIO = np.log(1e5)

_EXPLAINED = {
    "constant": "is the same for all patients in the model",
    "collinear": "cannot be told apart from the other terms",
    "separation": "would have a ratio of zero or infinity: alone or with other terms, it parts the "
    "outcomes completely, as where a level has no events",
    "too few events": "is in a model with no more events than terms",
    "imprecise": "is too poorly known to give",
}


@dataclass(frozen=True)
class Design:
    """One model's terms, for the patients who have all of them."""

    covariates: Sequence[Covariate]
    is_used: Bools

    @classmethod
    def of(cls, covariates: Sequence[Covariate], is_eligible: Bools) -> Design:
        return cls(covariates, np.all([is_eligible, *(one.is_known for one in covariates)], axis=0))

    @property
    def terms(self) -> list[tuple[Covariate, Term]]:
        return [(covariate, term) for covariate in self.covariates for term in covariate.terms]

    def spread(self, term: Term) -> float:
        values = term.values[self.is_used]
        return 1.0 if term.against or not np.ptp(values) else float(values.std())

    def matrix(self) -> Floats:
        """Centred, and with a spread near 1."""
        columns = np.array(
            [term.values[self.is_used] / self.spread(term) for _, term in self.terms]
        )
        return (columns - columns.mean(axis=1, keepdims=True)).T

    def figures(self, term: Term, estimates: Estimates, at: int, ratio: str) -> dict[str, Any]:
        """The ratio with Wald's interval and test; or else why there is none."""
        spread = self.spread(term)
        log_ratio = estimates.coefficients[at] / spread
        error = estimates.errors[at] / spread
        faults = {
            "constant": not np.ptp(term.values[self.is_used]),
            "collinear": estimates.is_aliased[at],
            "separation": estimates.is_infinite[at],
            "imprecise": not 0 < estimates.errors[at] < _LARGEST_ERROR
            or abs(log_ratio) + Z_95 * error > _LARGEST_LOG_RATIO,
        }
        if fault := next((name for name, holds in faults.items() if holds), None):
            return {"remark": fault}
        return {
            ratio: np.exp(log_ratio),
            "lower": np.exp(log_ratio - Z_95 * error),
            "upper": np.exp(log_ratio + Z_95 * error),
            "p": never_zero(2 * ndtr(-abs(log_ratio) / error)),
        }

    def fewest_behind(self, covariate: Covariate, is_counted: Bools) -> int:
        """Of the patients who count, the fewest in any of the covariate's levels."""
        is_counted = is_counted & self.is_used
        total = int(is_counted.sum())
        counts = [int(term.is_telling[is_counted].sum()) for term in covariate.terms]
        return min(*counts, total - sum(counts)) if covariate.terms[0].against else counts[0]


def check_groups(count: int) -> None:
    if count > _MOST_GROUPS:
        raise TrajectaError(
            f"A regression may have {_MOST_GROUPS} groups, not {count:,}. Give a smaller k."
        )


def term_cells(covariate: Covariate, term: Term) -> dict[str, Any]:
    """What a row says of its term. `named` is how many patients its levels' names point to."""
    known = term.values[covariate.is_known]
    in_reference = len(known) - sum(one.values[covariate.is_known].sum() for one in covariate.terms)
    named = min(known.sum(), in_reference or known.sum()) if term.against else len(known)
    return {"term": term.name, "against": term.against, "per": term.per, "named": int(named)}


def ratios_table(
    rows: Sequence[dict[str, Any]],
    covariates: Sequence[Covariate],
    *,
    ratio: str,
    header: str,
    title: str,
    note: str,
    counts: CrossCounts | None = None,
) -> Ratios:
    figures = dict.fromkeys((ratio, "lower", "upper", "p"), pl.Float64)
    is_of_odds = ratio == "odds_ratio"
    schema: dict[str, Any] = {
        **dict.fromkeys((header, "term", "model"), pl.String),
        **({"corrected": pl.Boolean} if is_of_odds else {}),
        **figures,
        **dict.fromkeys(("patients",) if is_of_odds else ("patients", "events"), pl.Int64),
        "against": pl.String,
        "per": pl.Float64,
        "remark": pl.String,
    }
    frame = pl.DataFrame([{name: row.get(name) for name in schema} for row in rows], schema)
    if frame["remark"].str.starts_with("few").any():
        few = "patients in a group" if is_of_odds else "events"
        note += f" † Under {FEWEST_PER_TERM} {few} for each term of the model."
    hidden = [*figures, "patients", "events", "remark"]
    return Ratios(
        name=f"{ratio}s",
        title=title,
        frame=frame,
        note=note,
        in_summary=True,
        public=frame.columns,
        groups=(header,),
        summaries=hidden,
        derived=hidden,
        described=np.array([row["described"] for row in rows]),
        words={term.name: term.label for covariate in covariates for term in covariate.terms},
        named=np.array([row["named"] for row in rows]),
        counts=counts,
        wholes=np.array([row["whole"] for row in rows]),
        blocks=np.array([row.get("block", "") for row in rows]),
    )


def cautions(table: Ratios, what: str, covariates: Sequence[Covariate]) -> list[Finding]:
    """Each of these tells of a few patients, so a public report has only the table's remarks."""
    sentences = []
    for remark, explained in _EXPLAINED.items():
        terms = table.frame.filter(remark=remark)["term"].unique(maintain_order=True)
        if len(terms):
            named = listed([repr(table.words[term]) for term in terms])
            which = named if len(terms) == 1 else f"each of {named}"
            sentences.append(f"Some {what} are not given ({remark}): {which} {explained}.")
    for remark in table.frame["remark"].unique().drop_nulls():
        if remark.startswith("few"):
            sentences.append(
                f"Some {what} rest on {remark}: under {FEWEST_PER_TERM} for each term of their "
                "model. Those can be far too large or too small."
            )
    for covariate in covariates:
        term = covariate.terms[0]
        values = np.unique(term.values[covariate.is_known])
        if term.per == 1 and 2 < len(values) <= MOST_CODES and not (values % 1).any():
            sentences.append(
                f"{covariate.label!r} entered the {what} as a number. If its values are codes, "
                "declare it a category."
            )
    return [Finding(None, True, sentence) for sentence in sentences]


def missing_note(covariates: Sequence[Covariate], is_eligible: Bools, what: str) -> list[Finding]:
    lacking = {one.label: int((is_eligible & ~one.is_known).sum()) for one in covariates}
    total = int(is_eligible.sum() - Design.of(covariates, is_eligible).is_used.sum())
    each = listed([f"{label}: {count:,}" for label, count in lacking.items() if count] or [""])
    sentence = (
        f"{total:,} patient{' lacks' if total == 1 else 's lack'} a covariate of the {what} "
        f"({each}), and {'is' if total == 1 else 'are'} left out of each model that needs it."
    )
    return [Finding(None, total, sentence)] if total else []
