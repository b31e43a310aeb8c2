"""What is maximised: the log-likelihood with weak priors, over one vector of free parameters."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trajecta.numerics.mixed_model import Parameters, Totals
from trajecta.runtime.arrays import Bools, Floats, Ints

# The priors' standard deviations, in units of a marker's spread. They move no ordinary fit, but a
# class that is always under a limit has no maximum without them.
_VAGUE = 50.0
_CENSORED = 5.0
_OWN_LOG_VARIANCE = 2.0
_LEAST_VARIANCE = 0.005**2
_LEAST_OWN_SHARE = 0.05**2


@dataclass(frozen=True, kw_only=True)
class Structure:
    """The vector holds the classes' logits, coefficients and log variances, then D's root."""

    k: int
    terms: tuple[int, ...]
    """Of each marker's curve. In the vector, all are padded to the longest."""
    random: int
    is_censored: Bools
    pooled_variances: Floats | None = None
    """If classes have their own variances, the shared ones that those are held near."""

    @property
    def has_own_variances(self) -> bool:
        return self.pooled_variances is not None

    @property
    def parameter_count(self) -> int:
        return (
            len(self.prior[0]) - 1 - self.k * (len(self.terms) * max(self.terms) - sum(self.terms))
        )

    @cached_property
    def parts(self) -> list[slice]:
        markers = len(self.terms)
        variances = markers * (self.k if self.has_own_variances else 1)
        sizes = [self.k, self.k * markers * max(self.terms), variances, len(self.lower[0])]
        ends = np.cumsum(sizes).tolist()
        return [slice(end - size, end) for size, end in zip(sizes, ends, strict=True)]

    @cached_property
    def lower(self) -> tuple[Ints, Ints]:
        return np.tril_indices(len(self.terms) * self.random)

    @cached_property
    def effect_terms(self) -> Ints:
        """Which of a class's coefficients also have a random effect."""
        starts = max(self.terms) * np.arange(len(self.terms))
        return np.add.outer(starts, np.arange(self.random)).ravel()

    @cached_property
    def least_variances(self) -> Floats | float:
        """A variance could otherwise collapse onto tied results."""
        if self.pooled_variances is None:
            return _LEAST_VARIANCE
        return np.maximum(_LEAST_OWN_SHARE * self.pooled_variances, _LEAST_VARIANCE)

    @cached_property
    def prior(self) -> tuple[Floats, Floats]:
        """The centre and precision of each parameter."""
        _, coefficients, variances, root = self.parts
        centre = np.zeros(root.stop)
        sd = np.full(root.stop, _VAGUE)
        by_marker = np.where(self.is_censored, _CENSORED, _VAGUE)
        sd[coefficients] = np.tile(np.repeat(by_marker, max(self.terms)), self.k)
        sd[root] = np.repeat(by_marker, self.random)[self.lower[0]]
        if self.pooled_variances is not None:
            centre[variances] = np.tile(np.log(self.pooled_variances), self.k)
            sd[variances] = _OWN_LOG_VARIANCE
        return centre, 1 / sd**2

    def root(self, position: Floats) -> Floats:
        root = np.zeros((len(self.effect_terms), len(self.effect_terms)))
        root[self.lower] = position[self.parts[3]]
        return root

    def parameters(self, position: Floats) -> Parameters:
        logits, coefficients, variances, _ = (position[part] for part in self.parts)
        markers = len(self.terms)
        root = self.root(position)
        noise = np.empty((self.k, markers))
        noise[:] = self.least_variances + np.exp(variances).reshape(-1, markers)
        return Parameters(
            log_shares=logits - np.logaddexp.reduce(logits),
            coefficients=coefficients.reshape(self.k, markers, -1),
            variances=noise,
            covariance=root @ root.T,
        )

    def position(self, parameters: Parameters) -> Floats:
        """Near these parameters, but off the bounds, which no gradient would lead away from."""
        variances = parameters.variances if self.has_own_variances else parameters.variances[:1]
        lift = 0.01 * np.repeat(parameters.variances.mean(axis=0), self.random)
        root = np.linalg.cholesky(parameters.covariance + np.diag(lift))
        parts = [
            parameters.log_shares,
            parameters.coefficients,
            np.log(variances),
            root[self.lower],
        ]
        return np.concatenate([part.ravel() for part in parts])


class Objective:
    """Its value and gradient at one position."""

    def __init__(
        self, structure: Structure, totals_at: Callable[[Parameters], Totals], position: Floats
    ) -> None:
        self.structure = structure
        self.position = position
        self.parameters = structure.parameters(position)
        self.totals = totals = totals_at(self.parameters)
        self.log_likelihood = float(totals.log_likelihood[0])
        centre, precision = structure.prior
        pull = precision * (position - centre)
        self.value = self.log_likelihood - float(pull @ (position - centre)) / 2

        # The kernel fills one triangle.
        self._information = totals.information + np.tril(totals.information, -1).transpose(0, 2, 1)
        effects = structure.effect_terms
        self._effect_information = self._information.sum(axis=0)[effects][:, effects]
        self._root = structure.root(position)
        self._excess = totals.effect_scores - self._effect_information
        self._free_share = 1 - structure.least_variances / self.parameters.variances
        self._expected = totals.members.sum() * np.exp(self.parameters.log_shares)
        gradients = [
            totals.members - self._expected,
            totals.score.ravel(),
            self._by_variance(totals.noise_score * self._free_share),
            (self._excess @ self._root)[structure.lower],
        ]
        self.gradient = np.concatenate(gradients) - pull

    def _by_variance(self, by_class: Floats) -> Floats:
        return by_class.ravel() if self.structure.has_own_variances else by_class.sum(axis=0)

    def scoring_step(self, gradient: Floats) -> Floats:
        """As if each patient's class were known, so that the information falls into blocks."""
        logits, coefficients, variances, root = self.structure.parts
        _, precision = self.structure.prior
        k, size = self.totals.score.shape
        step = np.empty(len(gradient))
        members = np.maximum(self._expected, self.totals.members)
        step[logits] = gradient[logits] / (members + precision[logits])
        blocks = self._information + np.diag(precision[coefficients][:size])
        step[coefficients] = np.linalg.solve(
            blocks, gradient[coefficients].reshape(k, size, 1)
        ).ravel()
        noise = self._by_variance(self.totals.noise_information * self._free_share)
        step[variances] = gradient[variances] / (noise + precision[variances])
        if self.structure.random:
            block = self._root_information() + np.diag(precision[root])
            step[root] = np.linalg.solve(block, gradient[root])
        return step

    def _root_information(self) -> Floats:
        """Fisher's for patients who are all alike, plus the curvature that is left where D is 0."""
        rows, columns = self.structure.lower
        information = self._effect_information
        once = information @ self._root
        twice = self._root.T @ once
        crossed = once[rows][:, columns]
        fisher = information[rows][:, rows] * twice[columns][:, columns] + crossed * crossed.T
        values, vectors = np.linalg.eigh(self._excess)
        bend = (vectors * np.abs(values)) @ vectors.T
        return fisher / self.totals.members.sum() + bend[rows][:, rows] * (
            columns == columns[:, None]
        )
