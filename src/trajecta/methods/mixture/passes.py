"""Passes over any number of patients, in tiles that stay with the threads or workers."""

import numpy as np

from trajecta.numerics.mixed_model import Cases, Parameters, Posterior, Totals, evaluate
from trajecta.runtime.tiles import Resident, spans

_FEWEST_PER_TILE = 500
_MOST_PER_TILE = 5_000


class Passes:
    def __init__(self, cases: Cases) -> None:
        # The tiles do not depend on the threads, so neither does the rounding of their sum.
        count = len(cases.measured)
        size = int(np.clip(count // 16, _FEWEST_PER_TILE, _MOST_PER_TILE))
        self._tiles = Resident([cases.span(*span) for span in spans(count, size)])

    def totals(self, parameters: Parameters) -> Totals:
        by_field = zip(*self._tiles.map(_totals, parameters), strict=True)
        return Totals(*(np.sum(parts, axis=0) for parts in by_field))

    def posterior(self, parameters: Parameters) -> Posterior:
        by_field = zip(*self._tiles.map(_posterior, parameters), strict=True)
        return Posterior(*map(np.concatenate, by_field))


def _totals(cases: Cases, parameters: Parameters) -> Totals:
    return evaluate(cases, parameters)[0]


def _posterior(cases: Cases, parameters: Parameters) -> Posterior:
    return evaluate(cases, parameters)[1]
