"""Choose the number of clusters. docs/methods.md states the rule and its reasons."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trajecta.evidence.clustering import MOST_SCORED, Clustering
from trajecta.evidence.stability import STABLE, bootstrap_stability
from trajecta.numerics.indices import separation, silhouette
from trajecta.runtime.arrays import Floats, Ints, sample_indices

CANDIDATES = range(2, 9)
EVEN_CLOUD = 3**0.5
FEWEST_IN_A_CLASS = 5
"""A likelihood does not choose a k for the sake of a smaller class."""
_FEWEST_OVERLAPPING = 10
_FEWEST_NOT_RESAMPLED = 5


@dataclass(frozen=True)
class Score:
    k: int
    sizes: list[int]
    silhouette: float | None
    separation: float
    stability: float | None
    """That of the least stable cluster, if it was measured."""
    is_of_a_model: bool
    """A likelihood cuts even a skewed cloud at much the same place, so it must be steadier."""

    @property
    def support(self) -> str:
        """Either "distinct" groups, repeatable but "overlapping" ones, or "none"."""
        if self.stability is None:
            is_distinct = self.separation >= 2 and min(self.sizes) >= _FEWEST_NOT_RESAMPLED
            return "distinct" if is_distinct else "none"
        if self.is_of_a_model and self.stability < (0.97 if self.k == 2 else 0.95):
            return "none"
        if self.stability >= 0.9 and self.separation >= EVEN_CLOUD:
            return "distinct"
        # Even a single cloud splits in two quite repeatably, along its longest axis.
        is_repeatable = self.stability >= (0.95 if self.k == 2 else 0.8)
        are_large = min(self.sizes) >= _FEWEST_OVERLAPPING
        are_apart = self.separation >= (1.0 if self.is_of_a_model else 1.2)
        return "overlapping" if is_repeatable and are_large and are_apart else "none"

    @property
    def known_least(self) -> int:
        """A size that the support, or the choice, says all clusters reach."""
        if self.support == "overlapping":
            return _FEWEST_OVERLAPPING
        if self.is_of_a_model and self.k == 2:
            return FEWEST_IN_A_CLASS
        return _FEWEST_NOT_RESAMPLED if self.support == "distinct" and not self.stability else 0


@dataclass(frozen=True)
class Choice:
    asked: int | None
    used: Score
    scores: list[Score]
    reason: str
    """How k came about, in words for a paper."""
    clustered: Ints
    clusters: Ints
    """At the k that is used, for the patients in `clustered`."""
    stability: Floats | None
    """Of each of those clusters."""
    resampled: int
    """How many patients the resamples were drawn from."""
    resamples: int
    seed: int

    def stability_of(self, labels: Ints) -> Floats | None:
        """For groups of the analysed patients, which may span clusters: their patients' mean."""
        if self.stability is None:
            return None
        own = labels[self.clustered]
        totals = np.bincount(own, self.stability[self.clusters])
        return totals / np.bincount(own)


def choose_k(clustering: Clustering, asked: int | None, resamples: int, seed: int) -> Choice:
    """Score each likely k, and use the one that was asked for or else the best."""
    count = len(clustering.clustered)
    most = clustering.most_groups
    ks = {k for k in CANDIDATES if k <= min(most, count - 1)}
    wanted = asked and min(asked, most)
    own_reason = ""
    if clustering.own_choice:
        ks.clear()
        wanted, own_reason = clustering.own_choice
    if wanted:
        ks.add(wanted)
    ks = ks or {most}
    partitions = {k: clustering.partition(k) for k in sorted(ks)}
    # A method may leave groups empty, and so repeat a smaller k.
    whole = {k: labels for k, labels in partitions.items() if labels.max() + 1 == k or k == wanted}
    partitions = whole or {min(ks): partitions[min(ks)]}
    pool = sample_indices(count, clustering.most_resampled, seed)
    stability = bootstrap_stability(clustering.refit, partitions, pool, resamples, seed)

    scored = sample_indices(count, MOST_SCORED, seed)
    distances = clustering.distances(scored)
    scores = {}
    for k, labels in partitions.items():
        _, own = np.unique(labels[scored], return_inverse=True)
        scores[k] = Score(
            k=k,
            sizes=np.bincount(labels).tolist(),
            silhouette=silhouette(distances, own),
            separation=separation(distances, own),
            stability=float(stability[k].min()) if stability else None,
            is_of_a_model=bool(clustering.own_choice),
        )
    used, reason = _best(list(scores.values()))
    if wanted:
        used = scores[wanted]
        reason = "It was set, not chosen from the data." if asked else own_reason
    return Choice(
        asked=asked,
        used=used,
        scores=list(scores.values()),
        reason=reason,
        clustered=clustering.clustered,
        clusters=partitions[used.k],
        stability=stability.get(used.k),
        resampled=len(pool),
        resamples=resamples,
        seed=seed,
    )


def _best(scores: Sequence[Score]) -> tuple[Score, str]:
    """The largest supported k; else the largest stable one; else the least unstable."""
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
