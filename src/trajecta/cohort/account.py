"""The account of a reading: what was taken for what, and what became of every row."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from trajecta.cohort.marker import Marker, Status
from trajecta.cohort.piles import piles, unflagged_limit


@dataclass
class FileAccount:
    name: str
    sha256: str | None
    layout: str
    rows: int
    id_column: str
    time_columns: list[str]
    time_unit: str
    markers: dict[str, str] = field(default_factory=dict)
    """Where each marker's results were found, and how they were read."""
    unreadable: list[dict[str, Any]] = field(default_factory=list)
    """The column, row and text of the first cells that could not be understood."""


@dataclass
class MarkerAccount:
    kind: str
    analyte: str
    unit: str | None
    transform: str | None
    rows_read: int
    results_used: int
    left_out: dict[str, int]
    by_status: dict[str, int]
    conflicts: int
    """Times at which one patient had results that disagreed."""
    lower_limits: list[float]
    upper_limits: list[float]
    unflagged_limit: float | None
    at_unflagged_limit: int
    piles: list[float]
    """Usual assay limits, or any marker's extremes, at which measured results pile up."""
    zeros_replaced: int
    """For the kind "log": results that have no logarithm, and take half the smallest that has."""
    results_per_patient: dict[str, float]

    @classmethod
    def of(cls, marker: Marker, left_out: Counter[str], conflicts: int) -> MarkerAccount:
        pile = unflagged_limit(marker)
        piled = marker.values[marker.status == Status.MEASURED] == pile if pile else []
        spread = np.percentile(marker.counts, [0, 50, 100]).tolist()
        return cls(
            kind=marker.kind,
            analyte=marker.plan.analyte,
            unit=marker.plan.unit,
            transform=marker.plan.scale,
            rows_read=len(marker.times) + left_out.total(),
            results_used=len(marker.times),
            left_out=dict(left_out),
            by_status={
                status.label: int(np.count_nonzero(marker.status == status.value))
                for status in reversed(Status)
            },
            conflicts=conflicts,
            lower_limits=list(marker.lower_limits()),
            upper_limits=np.unique(marker.values[marker.status == Status.ABOVE]).tolist(),
            unflagged_limit=pile,
            at_unflagged_limit=int(np.sum(piled)),
            piles=piles(marker),
            zeros_replaced=int(np.sum(~(marker.values > 0))) if marker.kind == "log" else 0,
            results_per_patient=dict(zip(("fewest", "median", "most"), spread, strict=True)),
        )


@dataclass
class Account:
    """A row counts once for each marker or visit that it holds, so that the figures add up."""

    files: list[FileAccount]
    markers: dict[str, MarkerAccount]
    other_rows: dict[str, int]
    """Rows that belong to no marker, by reason."""
    patients: int
    shared_ids: int
    """Ids with two sexes or birth dates, too few to be more than slips."""

    @property
    def rows_read(self) -> int:
        return sum(m.rows_read for m in self.markers.values()) + sum(self.other_rows.values())

    @property
    def results_used(self) -> int:
        return sum(marker.results_used for marker in self.markers.values())

    @property
    def left_out(self) -> dict[str, int]:
        counts = (Counter(marker.left_out) for marker in self.markers.values())
        return dict(sum(counts, Counter(self.other_rows)))

    def to_dict(self) -> dict[str, Any]:
        totals = {name: getattr(self, name) for name in ("rows_read", "results_used", "left_out")}
        return totals | asdict(self)
