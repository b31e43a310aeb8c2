"""Standard errors from the observed information, and the delta method."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from trajecta.mixed.objective import Objective
from trajecta.mixed.search import Maximum
from trajecta.numerics.mixed_model import Cases, Parameters, Totals, evaluate
from trajecta.runtime.arrays import Floats, sample_indices
from trajecta.runtime.tiles import map_tiles

MOST_MEASURED = 20_000
_NUDGE = 0.01  # Of a parameter's rough standard error.
_FLAT = 1e-4
_SADDLE = -0.05


@dataclass(frozen=True)
class Uncertainty:
    maximum: Maximum
    covariance: Floats | None
    """Of the free parameters. There is none if the likelihood still bends upward somewhere."""

    @classmethod
    def of(cls, maximum: Maximum, cases: Cases, seed: int) -> Uncertainty:
        """The information is the slope of the exact gradient, scaled up if it is of a sample."""
        count = len(cases.measured)
        sample = cases.take(sample_indices(count, MOST_MEASURED, seed))
        times = count / len(sample.measured)

        def totals(parameters: Parameters) -> Totals:
            return Totals(*(times * total for total in evaluate(sample, parameters)[0]))

        def at(position: Floats) -> Objective:
            return Objective(maximum.structure, totals, position)

        top = at(maximum.position)
        units = np.eye(len(top.position))
        rough = np.sqrt(np.abs(np.diag([top.scoring_step(unit) for unit in units])))
        nudged = [(top.position + nudge,) for nudge in np.diag(_NUDGE * rough)]
        gradients = [point.gradient for point in map_tiles(at, nudged, "Finding standard errors")]
        information = (top.gradient - np.array(gradients)) * rough / _NUDGE
        values, vectors = np.linalg.eigh((information + information.T) / 2)
        if values.min() < _SADDLE:
            return cls(maximum, None)
        # Some directions change nothing, such as adding one number to all the logits.
        inverse = (vectors / np.maximum(np.abs(values), _FLAT)) @ vectors.T
        return cls(maximum, inverse * np.outer(rough, rough))

    def estimate(self, quantities: Callable[[Parameters], Floats]) -> tuple[Floats, Floats]:
        """Their values, and their standard errors or NaN."""
        structure = self.maximum.structure
        position = self.maximum.position
        values = quantities(self.maximum.parameters)
        if self.covariance is None:
            return values, np.full(values.shape, np.nan)
        nudges = 1e-6 * np.eye(len(position))
        moved = np.array([quantities(structure.parameters(position + one)) for one in nudges])
        slopes = (moved - values).reshape(len(position), -1) / 1e-6
        variances = np.einsum("ai,ai->i", slopes, self.covariance @ slopes)
        return values, np.sqrt(np.maximum(variances, 0)).reshape(values.shape)
