"""Whether groups are more than slices of one cloud. docs/trust.md gives the rule and reasons."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from trajecta.cohort.intake import Patients
from trajecta.evidence.clustering import MOST_SCORED, Clustering
from trajecta.evidence.ungrouped import Ungrouped
from trajecta.numerics.valleys import Valleys
from trajecta.runtime import progress
from trajecta.runtime.arrays import Bools, Floats, Ints, sample_indices
from trajecta.runtime.tiles import map_tiles, using_threads

Support = Literal["distinct", "overlapping", "none"]

SIMULATIONS = 9
LEAST_DEPTH = 2.6
FEWEST_PARTED = int(np.ceil(LEAST_DEPTH**2))
"""Even an empty valley is not so deep beside a smaller group."""
CLEAR_GAP = 2.0
MOST_GROUPS = 20
_MOST_RESULTS = 200
_STANDARD_DEVIATIONS = 3
# Skew and heavy tails, which the simulations lack, seldom reach these.
_DEPTH_BY_CHANCE = 3.3
_SEPARATION_BY_CHANCE = 2.5
# A slice of a thin tail is far from the rest with no valley between, which counts for nothing.
_FAINT_DEPTH = 2.0
_NO_SEPARATION = 1.5


@dataclass(frozen=True, kw_only=True)
class Verdict:
    groups: int
    judged: Ints
    """The groups that have enough patients to tell."""
    valleys: Valleys
    depths_needed: Floats
    separations_needed: Floats
    patients: int
    """How many it rests on."""
    simulations: int
    """None are needed where no valley is deep enough to count."""

    @property
    def are_parted(self) -> Bools:
        depths = self.valleys.depths
        separations = self.valleys.separations
        is_deep = depths >= LEAST_DEPTH
        # A gap that is wider than one which beats chance does so too.
        wide_enough = separations[is_deep & (separations > self.separations_needed)]
        is_wide = separations >= wide_enough.min(initial=np.inf)
        return is_deep & ((depths > self.depths_needed) | is_wide)

    @property
    def support(self) -> Support:
        return self._support_by(np.ones(len(self.valleys.pairs), bool))

    def support_of(self, group: int) -> Support:
        return self._support_by((self.valleys.pairs == group).any(axis=1))

    def runs_into(self, group: int) -> list[int]:
        """The groups from which no valley parts it, unless they are far off and only few."""
        is_far = (self.valleys.separations >= 2 * CLEAR_GAP) & (self.valleys.depths > _FAINT_DEPTH)
        pairs = self.valleys.pairs[~self.are_parted & ~is_far]
        return [int(pair.sum() - group) for pair in pairs if group in pair]

    def _support_by(self, pairs: Bools) -> Support:
        are_parted = self.are_parted[pairs]
        if not are_parted.any():
            return "none"
        are_clear = are_parted & (self.valleys.separations[pairs] >= CLEAR_GAP)
        return "distinct" if are_clear.all() else "overlapping"


def judge(clustering: Clustering, labels: Ints, outliers: Bools | None, seed: int) -> Verdict:
    """`labels` and `outliers` are of all the analysed patients."""
    most = min(MOST_SCORED, clustering.most_resampled)
    drawn = clustering.clustered[sample_indices(len(clustering.clustered), most, seed)]
    if outliers is not None:  # A few of them would squeeze all the others into one spot.
        drawn = drawn[~outliers[drawn]]
    sizes = np.bincount(labels[drawn], minlength=1)
    largest = np.argsort(-sizes, kind="stable")[:MOST_GROUPS]
    judged = np.sort(largest[sizes[largest] >= FEWEST_PARTED])
    drawn = drawn[np.isin(labels[drawn], judged)]
    patients = _thinned(clustering.patients.take(drawn))
    k = len(judged)

    def in_a_simulation(draw: np.random.Generator) -> Valleys:
        with using_threads(1), progress.listening(progress.Listener()):
            simulated = ungrouped.simulate(draw)
            points = clustering.points_of(simulated)
            return Valleys.of(points, clustering.clusters_of(simulated, points, k))

    with using_threads(None), progress.task("Looking for gaps between the groups"):
        points = clustering.points_of(patients) if k > 1 else np.zeros((len(drawn), 1))
        valleys = Valleys.of(points, labels[drawn])
        by_chance = []
        if (valleys.depths >= LEAST_DEPTH).any():
            ungrouped = Ungrouped(patients)
            draws = [(draw,) for draw in np.random.default_rng(seed).spawn(SIMULATIONS)]
            by_chance = list(
                map_tiles(in_a_simulation, draws, "Simulating a cohort without groups")
            )
    depths = _beyond_chance(valleys.depths, [one.depths for one in by_chance])
    widths = _beyond_chance(_log_widths(valleys), list(map(_log_widths, by_chance)))
    return Verdict(
        groups=int(labels.max()) + 1,
        judged=judged,
        valleys=valleys,
        depths_needed=np.maximum(depths, _DEPTH_BY_CHANCE),
        separations_needed=np.maximum(_NO_SEPARATION * np.exp(widths), _SEPARATION_BY_CHANCE),
        patients=most if len(clustering.clustered) > most else len(labels),
        simulations=len(by_chance),
    )


def _thinned(patients: Patients) -> Patients:
    """Distances cost the square of a series' length, and each simulation needs its own."""
    courses = {name: own.thinned(_MOST_RESULTS) for name, own in patients.courses.items()}
    return replace(patients, courses=courses)


def _log_widths(valleys: Valleys) -> Floats:
    widths = np.log(np.maximum(valleys.separations / _NO_SEPARATION, 1))
    return np.where(valleys.depths >= _FAINT_DEPTH, widths, 0)


def _beyond_chance(found: Floats, simulated: Sequence[Floats]) -> Floats:
    """What each figure must beat: the largest is held to the simulations' largest, and so on."""
    if not simulated:
        return np.zeros(len(found))
    by_rank = np.zeros((len(simulated), len(found)))
    for row, figures in zip(by_rank, simulated, strict=True):
        row[: len(figures)] = np.sort(figures)[::-1][: len(found)]
    bars = by_rank.mean(axis=0) + _STANDARD_DEVIATIONS * by_rank.std(axis=0, ddof=1)
    return bars[np.argsort(np.argsort(-found, kind="stable"))]
