"""A mixture of multivariate t distributions, fitted by EM (Peel and McLachlan 2000).

Heavy tails keep stray points from dragging a cluster. Each array may have a leading axis of starts,
which then climb together.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import entr

from trajecta.runtime.arrays import Floats, Ints
from trajecta.runtime.tiles import spans

FREEDOM = 5.0
POOLED_POINTS = 30.0
"""Each cluster's scatter is drawn toward the pooled one, as if by so many more points."""
RIDGE = 0.005
"""Added to every variance, so that identical points make no spike. Variances are near 1."""

_MOST_STEPS = 300
_POINTS_AT_ONCE = 4_096


@dataclass(frozen=True, kw_only=True)
class Effort:
    starts: int
    first_steps: int
    finalists: int
    """So many starts climb on after the first steps."""
    settled: float
    """The gain per point and step at which they stop."""


THOROUGH = Effort(starts=30, first_steps=20, finalists=4, settled=1e-5)
QUICK = Effort(starts=3, first_steps=6, finalists=1, settled=3e-4)


@dataclass(frozen=True, kw_only=True)
class TMixture:
    log_shares: Floats
    centres: Floats
    scatters: Floats

    def __getitem__(self, at: Ints | int) -> TMixture:
        """Some of the starts; or, with no such axis, some of the clusters."""
        return TMixture(
            log_shares=self.log_shares[at], centres=self.centres[at], scatters=self.scatters[at]
        )

    def probabilities(self, points: Floats) -> Floats:
        """A row per point."""
        parts = (points[start:stop] for start, stop in spans(len(points), _POINTS_AT_ONCE))
        return np.vstack([_Expectation.of(self, _terms(part)).probabilities.T for part in parts])

    def strayness(self, points: Floats) -> Floats:
        """Each point's Mahalanobis distance from the nearest centre, per axis. Near 1 is usual."""
        parts = (points[start:stop] for start, stop in spans(len(points), _POINTS_AT_ONCE))
        squares = np.hstack([_squared_distances(self, _terms(part)).min(axis=0) for part in parts])
        return np.sqrt(squares.clip(0) / points.shape[1])


@dataclass(frozen=True, kw_only=True)
class Fitted:
    mixture: TMixture
    log_likelihood: float
    """Without the constant that all mixtures of these points share."""
    probabilities: Floats
    """By cluster and point."""

    @property
    def labels(self) -> Ints:
        return self.probabilities.argmax(axis=0)

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.labels, minlength=len(self.probabilities))

    @property
    def icl(self) -> float:
        """Lower is better. A scatter that is partly pooled counts for a quarter of its terms."""
        k, axes = self.mixture.centres.shape
        parameters = k * (1 + axes + axes * (axes + 1) / 8)
        bic = parameters * np.log(self.probabilities.shape[1]) - 2 * self.log_likelihood
        return float(bic + 2 * entr(self.probabilities).sum())


def best_of(points: Floats, partitions: Ints, k: int, *, fewest: int, effort: Effort) -> Fitted:
    """Climb from each row of labels. The likeliest wins, unless a cluster has under `fewest`."""
    terms = _terms(points)
    members = (partitions[:, None] == np.arange(k)[:, None]).astype(float)
    mixtures = _maximised(members, members, terms)
    mixtures, state = _climb(mixtures, terms, effort.first_steps, effort.settled)
    finalists = mixtures[_ranked(state, fewest)[: effort.finalists]]
    mixtures, state = _climb(finalists, terms, _MOST_STEPS, effort.settled)
    best = _ranked(state, fewest)[0]
    return Fitted(
        mixture=mixtures[best],
        log_likelihood=float(state.log_likelihood[best]),
        probabilities=state.probabilities[best],
    )


def refined(mixture: TMixture, points: Floats) -> Fitted:
    """Climb on from one mixture, with other points."""
    mixture, state = _climb(mixture, _terms(points), _MOST_STEPS, THOROUGH.settled)
    return Fitted(
        mixture=mixture,
        log_likelihood=float(state.log_likelihood),
        probabilities=state.probabilities,
    )


@cache
def _pairs(size: int) -> tuple[Ints, ...]:
    return np.triu_indices(size)


def _terms(points: Floats) -> Floats:
    """Each point's products of (1, x) in pairs. Both steps are then one matrix product."""
    with_one = np.vstack([np.ones(len(points)), points.T])
    rows, columns = _pairs(len(with_one))
    return with_one[rows] * with_one[columns]


@dataclass(frozen=True)
class _Expectation:
    log_likelihood: Floats
    probabilities: Floats
    weights: Floats
    """The probabilities, lowered for points that lie far out."""

    @classmethod
    def of(cls, mixture: TMixture, terms: Floats) -> _Expectation:
        axes = mixture.centres.shape[-1]
        stretch = 1 + _squared_distances(mixture, terms) / FREEDOM
        log_peaks = mixture.log_shares - np.linalg.slogdet(mixture.scatters)[1] / 2
        log_densities = log_peaks[..., None] - (FREEDOM + axes) / 2 * np.log(stretch)
        highest = log_densities.max(axis=-2, keepdims=True)
        probabilities = np.exp(log_densities - highest)
        total = probabilities.sum(axis=-2, keepdims=True)
        probabilities /= total
        return cls(
            log_likelihood=(highest + np.log(total)).sum(axis=(-2, -1)),
            probabilities=probabilities,
            weights=probabilities * (1 + axes / FREEDOM) / stretch,
        )


def _squared_distances(mixture: TMixture, terms: Floats) -> Floats:
    """Mahalanobis's, as a quadratic form in (1, x)."""
    centres = mixture.centres[..., None]
    identity = np.broadcast_to(np.eye(centres.shape[-2]), mixture.scatters.shape)
    centring = np.concatenate([-centres, identity], axis=-1)
    form = centring.swapaxes(-1, -2) @ np.linalg.solve(mixture.scatters, centring)
    rows, columns = _pairs(form.shape[-1])
    return (form[..., rows, columns] * np.where(rows == columns, 1, 2)) @ terms


def _maximised(probabilities: Floats, weights: Floats, terms: Floats) -> TMixture:
    size = int((2 * len(terms)) ** 0.5)
    rows, columns = _pairs(size)
    moments = np.empty((*weights.shape[:-1], size, size))
    moments[..., rows, columns] = moments[..., columns, rows] = weights @ terms.T
    sums = moments[..., 0, 1:]
    centres = sums / (moments[..., 0, :1] + 1e-12)
    squares = moments[..., 1:, 1:] - centres[..., :, None] * sums[..., None, :]
    pooled = squares.sum(axis=-3, keepdims=True) / terms.shape[1]
    members = probabilities.sum(axis=-1) + 1e-12
    scatters = (squares + POOLED_POINTS * pooled) / (members[..., None, None] + POOLED_POINTS)
    return TMixture(
        log_shares=np.log(members / terms.shape[1]),
        centres=centres,
        scatters=scatters + RIDGE * np.eye(size - 1),
    )


def _climb(
    mixture: TMixture, terms: Floats, steps: int, settled: float
) -> tuple[TMixture, _Expectation]:
    state = _Expectation.of(mixture, terms)
    for _ in range(steps):
        before = state.log_likelihood
        mixture = _maximised(state.probabilities, state.weights, terms)
        state = _Expectation.of(mixture, terms)
        if np.abs(state.log_likelihood - before).max() < settled * terms.shape[1]:
            break
    return mixture, state


def _ranked(state: _Expectation, fewest: int) -> Ints:
    k = state.probabilities.shape[1]
    sizes = np.array([np.bincount(one, minlength=k) for one in state.probabilities.argmax(axis=1)])
    return np.lexsort((-state.log_likelihood, sizes.min(axis=1) < fewest, (sizes == 0).sum(axis=1)))
