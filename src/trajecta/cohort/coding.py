"""Turn results into numbers. What is learnt to do so is kept in the model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from trajecta.cohort.marker import Marker, Status
from trajecta.cohort.piles import (
    DETECTED_COPIES,
    LOG_ROUNDING,
    older_limits,
    piles,
    unflagged_limit,
)
from trajecta.numerics.scales import ValueScale, from_real
from trajecta.runtime.arrays import Floats
from trajecta.runtime.errors import TrajectaError, option

MOST_COPIES = 1e7
_DEFAULT_FLOOR = 50.0


def _censored(marker: Marker, limit: float | None, stated: bool) -> Marker:
    """Mark the results at or under `limit` as below it."""
    if not limit or marker.kind != "vl":
        return marker
    affected = marker.status == Status.MEASURED
    if stated:
        affected |= marker.status == Status.DETECTED_BELOW
    affected &= marker.values <= limit * (LOG_ROUNDING if marker.read_as_log10 else 1)
    status = np.where(affected, np.int8(Status.BELOW), marker.status)
    return replace(marker, status=status, values=np.where(affected, limit, marker.values))


def _censored_at(marker: Marker, limits: Sequence[float]) -> Marker:
    """Mark the results that equal one of these limits as below it."""
    if not limits:
        return marker
    affected = (marker.status == Status.MEASURED) & np.isin(marker.values, limits)
    return replace(marker, status=np.where(affected, np.int8(Status.BELOW), marker.status))


def _commonest(limits: dict[float, int]) -> float:
    return max(limits, key=lambda limit: (limits[limit], limit), default=_DEFAULT_FLOOR)


@dataclass(frozen=True)
class Coding:
    """How one marker's results become numbers."""

    kind: str
    limit: float | None = None
    """Viral loads at or under it are below it. Zero says that there is no such limit."""
    inferred: bool = False
    floor: float | None = None
    """Viral load's floor, or what stands for zero in a marker of the kind "log"."""
    older_limits: Sequence[float] = ()
    """Limits that were stored as plain numbers, beside a newer assay's lower results."""

    @classmethod
    def fit(cls, marker: Marker, lower_limit: float | None) -> Coding:
        if marker.kind == "log":
            positive = marker.values[marker.values > 0]
            return cls("log", floor=float(positive.min()) / 2 if len(positive) else 1.0)
        if marker.kind != "vl":
            return cls(marker.kind)
        if lower_limit:
            return cls("vl", float(lower_limit), floor=float(lower_limit))
        pile = unflagged_limit(marker) if lower_limit is None else None
        older = older_limits(marker, above=pile) if lower_limit is None else []
        limits = _censored_at(_censored(marker, pile, stated=False), older).lower_limits()
        return cls("vl", pile or lower_limit, pile is not None, _commonest(limits), older)

    def with_low_piles(self, marker: Marker) -> Coding:
        """Also take piles up to 48 copies as limits. Only a likelihood can tell the difference."""
        low = [pile for pile in piles(marker) if pile <= DETECTED_COPIES * LOG_ROUNDING]
        if self.kind != "vl" or not low:
            return self
        coding = replace(self, older_limits=[*low, *self.older_limits])
        return replace(coding, floor=_commonest(coding.censor(marker).lower_limits()))

    def with_round_floor(self) -> Coding:
        """What stands for zero on a log scale is otherwise half of one patient's value."""
        if self.kind == "vl" or not self.floor:
            return self
        return replace(self, floor=float(f"{self.floor:.1g}"))

    def censor(self, marker: Marker, lower_limit: float | None = None) -> Marker:
        """Apply the fitted limit, and one stated for this batch. Nothing is inferred here."""
        marker = _censored(marker, self.limit, stated=not self.inferred)
        marker = _censored_at(marker, self.older_limits)
        return _censored(marker, lower_limit, stated=True)

    def check_batch(self, marker: Marker, lower_limit: float | None) -> None:
        """Stop at a pile of results that looks like a limit which the model does not know."""
        if lower_limit is not None or self.limit == 0:
            return
        lowest = unflagged_limit(marker)
        for pile in filter(None, [*reversed(older_limits(marker, above=lowest)), lowest]):
            is_known = np.isclose(pile, self.older_limits, LOG_ROUNDING - 1).any()
            if pile > (self.limit or 0) * LOG_ROUNDING and not is_known:
                as_limit = option("lower_limit", float(f"{pile:.4g}"))
                raise TrajectaError(
                    f"Many viral loads equal {pile:.4g} copies/mL, which looks like an assay's "
                    f"limit that the model does not know. Give {as_limit} if it is one, or "
                    f"{option('lower_limit', 0)} if they are measured values."
                )

    def scaled(self, marker: Marker, scale: ValueScale) -> Floats:
        """A censored marker's values, on the scale where patients are compared."""
        if self.kind != "vl":
            values = np.nan_to_num(marker.values)
        elif scale == "log10":
            is_quantified = marker.status >= Status.ABOVE
            values = np.maximum(np.where(is_quantified, marker.values, 0), self.floor or 1)
        else:
            values = coded_copies(marker)
        if scale == "log10":
            values = np.where(values > 0, values, self.floor or 1)
        return from_real(values, scale)


def coded_copies(marker: Marker) -> Floats:
    """A censored marker's viral loads as Farooq et al. coded them, whatever the lab's wording."""
    copies = np.where(marker.status >= Status.DETECTED_BELOW, marker.values, 0.0)
    detected = marker.status == Status.DETECTED_BELOW
    copies[detected] = np.fmin(copies[detected], DETECTED_COPIES)
    return np.minimum(copies, MOST_COPIES, out=copies)
