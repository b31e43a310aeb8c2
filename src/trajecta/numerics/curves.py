"""Smooth curves in time, as sums of terms: a constant, a line, and then bends."""

from dataclasses import dataclass, replace

import numpy as np

from trajecta.runtime.arrays import Floats

_KNOT_QUANTILES = (0, 0.25, 0.5, 0.75, 0.99)


@dataclass(frozen=True, kw_only=True)
class Basis:
    """A polynomial, or a natural cubic spline if it has knots."""

    terms: int
    knots: list[float]
    start: float
    end: float
    """Round times that enclose those it was made for."""
    whitening: Floats
    """Makes the terms uncorrelated over those times, and leaves the first two a line's."""

    @classmethod
    def of(cls, times: Floats, degree: int | None, evenly: bool = False) -> Basis:
        """With no `degree`, a spline, whose knots are at rounded quantiles or else lie `evenly`."""
        span = np.ptp(times) or 1.0
        unit = 10.0 ** np.floor(np.log10(span / 50))
        start = float(np.floor(times.min() / (10 * unit)) * 10 * unit)
        end = float(np.floor(times.max() / (10 * unit) + 1) * 10 * unit)
        knots = []
        if degree is None:
            quantiles = np.quantile(times, _KNOT_QUANTILES, method="nearest")
            knots = np.unique(np.round(quantiles / unit) * unit).tolist()
        if evenly:
            knots = np.linspace(start, end, len(knots)).tolist()
        terms = len(knots) if degree is None else degree + 1
        plain = cls(
            terms=terms,
            knots=knots,
            start=start,
            end=end,
            whitening=np.eye(terms),
        )
        values = plain.at(times)
        moments = np.einsum("ia,ib->ab", values, values) / len(times)
        factor = np.linalg.cholesky(moments + 1e-10 * np.eye(terms))
        # Rounded, so that the order in which the times were summed leaves no trace.
        return replace(
            plain, whitening=np.triu(np.linalg.inv(factor).T).astype(np.float32).astype(float)
        )

    @property
    def anchors(self) -> Floats:
        """As many times as there are terms. A curve's values at them fix it."""
        return np.array(self.knots) if self.knots else np.linspace(self.start, self.end, self.terms)

    def at(self, times: Floats) -> Floats:
        """A row of terms for each time."""
        span = self.end - self.start
        x = (times - self.start) / span
        if self.knots:
            knots = (np.array(self.knots) - self.start) / span
            columns = [np.ones(len(x)), x, *_bends(x, knots)][: self.terms]
        else:
            columns = [x**power for power in range(self.terms)]
        # Summed term by term: a matrix product rounds differently as the batch grows.
        return np.einsum("ai,ab->ib", np.array(columns), self.whitening)


def _bends(x: Floats, knots: Floats) -> list[Floats]:
    """Cubics that are straight beyond the last knot."""

    def cubed(knot: float) -> Floats:
        past = np.maximum(x - knot, 0)
        return past * past * past

    beyond = cubed(knots[-1])
    cubics = [(cubed(knot) - beyond) / (knots[-1] - knot) for knot in knots[:-1]]
    return [cubic - cubics[-1] for cubic in cubics[:-1]]
