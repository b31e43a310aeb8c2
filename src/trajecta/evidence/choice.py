"""Choose the number of clusters. docs/trust.md states the rule and its reasons."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trajecta.evidence.clustering import MOST_SCORED, Clustering
from trajecta.evidence.stability import STABLE, bootstrap_stability
from trajecta.numerics.indices import separation, silhouette
from trajecta.runtime.arrays import Bools, Floats, Ints, sample_indices

CANDIDATES = range(2, 9)
LEAST_STABILITY = (0.9, 0.8, 0.95)
"""For clusters with a gap, for overlapping ones, and for two overlapping ones."""
LEAST_SEPARATION = (3**0.5, 1.2)
"""For the same first two. Slices of an even cloud have the root of 3."""
UNRESAMPLED_SEPARATION = 2.0
FEWEST_IN_A_CLASS = 5
FEWEST_OVERLAPPING = 10
TOO_FEW_DIFFER = "So few patients differ that no other number of clusters was tried."
ASIDE_FROM_OUTLIERS = ", leaving aside any that only split off a few outliers"


def fewest_in_a_cluster(patients: int) -> int:
    """Fewer patients than this are outliers, and not a cluster."""
    return 1 if patients < 10 else int(np.clip(patients // 10, 3, FEWEST_IN_A_CLASS))


def in_tiny_clusters(labels: Ints) -> Bools:
    return np.bincount(labels)[labels] < fewest_in_a_cluster(len(labels))


def only_adds_outliers(sizes: Sequence[Ints], fewest: int | None = None) -> bool:
    """Of the last of these partitions, by rising k.

    A few outliers are no reason for a larger k. But they must not crowd out a true cluster.
    """
    fewest = fewest or fewest_in_a_cluster(int(sizes[-1].sum()))
    *earlier, large = (int((one >= fewest).sum()) for one in sizes)
    return large < len(sizes[-1]) and large <= max([1, *earlier])


@dataclass(frozen=True, kw_only=True)
class Score:
    k: int
    sizes: Ints
    silhouette: float | None
    separation: float
    stability: float | None
    """That of the least stable cluster, if it was measured. Outliers' clusters do not count."""
    icl: float | None

    @property
    def is_clear(self) -> bool:
        """Whether its clusters are stable and separate enough to choose it for."""
        smallest = int(self.sizes[_not_tiny(self.sizes)].min())
        if self.stability is None:
            return self.separation >= UNRESAMPLED_SEPARATION and smallest >= FEWEST_IN_A_CLASS
        with_a_gap, overlapping, of_two = LEAST_STABILITY
        gap, overlap = LEAST_SEPARATION
        if self.stability >= with_a_gap and self.separation >= gap:
            return True
        # Even a single cloud splits in two quite repeatably, along its longest axis.
        is_repeatable = self.stability >= (of_two if self.k == 2 else overlapping)
        return is_repeatable and smallest >= FEWEST_OVERLAPPING and self.separation >= overlap


def _not_tiny(sizes: Ints) -> Bools:
    return sizes >= min(fewest_in_a_cluster(int(sizes.sum())), int(sizes.max()))


@dataclass(frozen=True)
class Choice:
    asked: int | None
    used: Score
    scores: list[Score]
    """Empty if the method has its own table of them."""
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
    own = clustering.own_choice()
    wanted = own.k if own else asked and min(asked, most)
    ks = set(own.icl) if own else {k for k in CANDIDATES if k <= min(most, count - 1)}
    ks = (ks | {wanted} if wanted else ks) or {most}
    partitions = {k: clustering.partition(k) for k in sorted(ks)}
    # A method may leave groups empty, and so repeat a smaller k.
    whole = {k: labels for k, labels in partitions.items() if labels.max() + 1 == k or k == wanted}
    partitions = whole or {min(ks): partitions[min(ks)]}
    pool = sample_indices(count, clustering.most_resampled, seed)
    resampled = {own.k: partitions[own.k]} if own else partitions
    stability = bootstrap_stability(clustering.refit, resampled, pool, resamples, seed)

    scored = sample_indices(count, MOST_SCORED, seed)
    distances = clustering.distances(scored)
    scores = {}
    for k, labels in partitions.items():
        _, of_scored = np.unique(labels[scored], return_inverse=True)
        sizes = np.bincount(labels)
        scores[k] = Score(
            k=k,
            sizes=sizes,
            silhouette=silhouette(distances, of_scored),
            separation=separation(distances, of_scored),
            stability=float(stability[k][_not_tiny(sizes)].min()) if k in stability else None,
            icl=own.icl.get(k) if own else None,
        )
    if wanted:
        used = scores[wanted]
        reason = own.reason if own and not asked else "It was set, not chosen from the data."
    else:
        used, reason = _best(list(scores.values()))
    return Choice(
        asked=asked,
        used=used,
        scores=[] if own and not own.icl else list(scores.values()),
        reason=reason,
        clustered=clustering.clustered,
        clusters=partitions[used.k],
        stability=stability.get(used.k),
        resampled=len(pool),
        resamples=resamples,
        seed=seed,
    )


def _best(scores: Sequence[Score]) -> tuple[Score, str]:
    """The largest clear k; else the largest stable one; else the least unstable."""
    if len(scores) == 1:
        return scores[0], TOO_FEW_DIFFER
    tried = f"from {scores[0].k} to {scores[-1].k}"
    is_resampled = scores[0].stability is not None
    sizes = [score.sizes for score in scores]
    eligible = [one for at, one in enumerate(scores, 1) if not only_adds_outliers(sizes[:at])]
    aside = ASIDE_FROM_OUTLIERS if 0 < len(eligible) < len(scores) else ""
    scores = eligible or scores
    criteria = "stable and well separated" if is_resampled else "well separated"
    if clear := [score for score in scores if score.is_clear]:
        return clear[-1], f"It was the largest number {tried} with {criteria} clusters{aside}."
    unclear = f"No number {tried} had {criteria} clusters"
    if stable := [score for score in scores if (score.stability or 0) >= STABLE]:
        return stable[-1], f"{unclear}; this was the largest at which all were stable{aside}."
    best = max(scores, key=lambda score: (score.stability or 0, score.silhouette or 0))
    merit = "weakest cluster was most stable" if is_resampled else "silhouette was highest"
    return best, f"{unclear}; this was the one whose {merit}{aside}."
