"""Choose the number of clusters. docs/methods.md states the rule and its reasons."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from trajecta.hierarchy.trees import cut, distinct_count
from trajecta.runtime.arrays import Floats, Ints
from trajecta.validation.indices import separation, silhouette
from trajecta.validation.stability import STABLE

CANDIDATES = range(2, 9)
MOST_SCORED = 2_000
EVEN_CLOUD = 3**0.5


@dataclass(frozen=True)
class Score:
    k: int
    sizes: list[int]
    silhouette: float | None
    separation: float
    stability: float | None
    """That of the least stable cluster, if it was measured."""
    min_cell: int | None = None

    @property
    def support(self) -> str:
        """Either "distinct" groups, repeatable but "overlapping" ones, or "none"."""
        if self.stability is None:
            return "distinct" if self.separation >= 2 and self._all_have(5) else "none"
        if self.stability >= 0.9 and self.separation >= EVEN_CLOUD:
            return "distinct"
        # Even a single cloud splits in two quite repeatably, along its longest axis.
        repeatable = self.stability >= (0.95 if self.k == 2 else 0.8)
        is_overlapping = repeatable and self.separation >= 1.2 and self._all_have(10)
        return "overlapping" if is_overlapping else "none"

    def _all_have(self, patients: int) -> bool:
        # A cluster that is hidden as under 11, yet passes for having 10, has exactly 10.
        if self.min_cell == patients + 1:
            patients += 1
        return min(self.sizes) >= patients


def candidate_cuts(tree: Floats, asked: int | None) -> dict[int, Ints]:
    """The cuts worth scoring, with the one asked for, by their real number of clusters."""
    most = distinct_count(tree)
    ks = {k for k in CANDIDATES if k <= min(most, len(tree))} | (
        {min(asked, most)} if asked else set()
    )
    return {k: cut(tree, k) for k in sorted(ks or {most})}


def score_cuts(
    cuts: Mapping[int, Ints],
    stability: Mapping[int, Floats],
    pool: Ints,
    distances: Floats,
    min_cell: int | None,
) -> list[Score]:
    """`distances` are those among the patients in `pool`. `stability` may be empty."""
    scores = []
    for k, labels in cuts.items():
        pooled = np.unique(labels[pool], return_inverse=True)[1]
        least = float(stability[k].min()) if stability else None
        sizes = np.bincount(labels).tolist()
        scores.append(
            Score(
                k,
                sizes,
                silhouette(distances, pooled),
                separation(distances, pooled),
                least,
                min_cell,
            )
        )
    return scores


def choose(scores: Sequence[Score]) -> tuple[Score, str]:
    """The largest supported k; else the largest stable one; else the least unstable.

    The sentence says which it was, in words for a paper.
    """
    tried = f"from {scores[0].k} to {scores[-1].k}"
    is_resampled = scores[0].stability is not None
    if len(scores) == 1:
        return scores[0], "So few patients differ that no other number of clusters was tried."
    if supported := [score for score in scores if score.support != "none"]:
        criteria = "stability and separation" if is_resampled else "separation"
        return supported[-1], f"It was the largest number {tried} supported by {criteria}."
    unsupported = f"The data supported no number {tried}, so the clusters are descriptive only"
    if stable := [score for score in scores if (score.stability or 0) >= STABLE]:
        return stable[-1], f"{unsupported}; this was the largest at which all were stable."
    best = max(scores, key=lambda score: (score.stability or 0, score.silhouette or 0))
    merit = "weakest cluster was most stable" if is_resampled else "silhouette was highest"
    return best, f"{unsupported}; this was the one whose {merit}."
