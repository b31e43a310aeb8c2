"""What an analysis is asked for, and what it gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import polars as pl

from trajecta.analysis.cluster_model import ClusterModel
from trajecta.analysis.courses import Courses
from trajecta.analysis.pattern_model import PatternModel
from trajecta.analysis.selection import Selection
from trajecta.analysis.tables import Table
from trajecta.cohort.cohort import Cohort
from trajecta.runtime.arrays import Floats, Ints
from trajecta.runtime.errors import TrajectaError, check_count

Model = PatternModel | ClusterModel


@dataclass(frozen=True, kw_only=True)
class Request:
    """The options that all analyses share."""

    describe: Sequence[str] = ()
    truth: str | None = None
    event: str | None = None
    event_time: str | None = None
    min_cell: int | None = None
    resamples: int = 100
    seed: int = 0

    def __post_init__(self) -> None:
        if isinstance(self.describe, str):
            object.__setattr__(self, "describe", [self.describe])
        check_count("--resamples", self.resamples, 0)
        check_count("--seed", self.seed, 0)
        if self.min_cell is not None:
            check_count("--min-cell", self.min_cell, 2)
        if (self.event is None) != (self.event_time is None):
            raise TrajectaError("--event and --event-time go together. Give both.")
        if self.event is not None and not all(self.event.partition("=")):
            raise TrajectaError(
                f"--event must look like status=2 or status=1,2, not {self.event!r}."
            )

    def columns_of(self, cohort: Cohort) -> Cohort:
        """The cohort, with the per-patient columns that are asked for here."""
        return cohort.with_columns(self.columns, [self.event_time] if self.event_time else [])

    @property
    def columns(self) -> list[str]:
        """The per-patient columns that the cohort must keep, apart from `event_time`."""
        named = [*self.describe, self.truth, self.event and self.event.partition("=")[0]]
        return [name for name in named if name]


@dataclass(frozen=True)
class Grouping:
    """Each analysed patient's group, as an index into `names`."""

    header: str
    names: list[str]
    labels: Ints

    @property
    def prefix(self) -> str:
        """What goes before a name that is only a number."""
        return "Cluster " if self.names[0].isdigit() else ""


@dataclass(frozen=True)
class Dendrogram:
    linkage: Floats
    leaves: Ints
    """Which of the analysed patients each leaf is."""
    k: int


@dataclass
class Analysis:
    """Arrays over patients follow the rows of `assignments`."""

    kind: Literal["patterns", "cluster", "classify"]
    cohort: Cohort
    request: Request
    selection: Selection
    grouping: Grouping
    assignments: pl.DataFrame
    courses: dict[str, Courses]
    model: Model | None
    settings: dict[str, Any]
    tables: dict[str, Table] = field(default_factory=dict)
    quality: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """Sentences for the reader. They hold no counts, which --min-cell could not hide."""
    sampling: list[str] = field(default_factory=list)
    """Those of the notes that belong in a methods paragraph too."""
    tree: Dendrogram | None = None
    marker_groupings: dict[str, Grouping] = field(default_factory=dict)
    marker_trees: dict[str, Dendrogram] = field(default_factory=dict)
    states: pl.DataFrame | None = None
    report_tables: dict[str, Callable[[], Table]] = field(default_factory=dict)
    """Tables that are made only for a report, as they would slow a quick run by half or more."""

    def dated(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The frame with the date of --as-of, since it may be passed on by itself."""
        as_of = self.cohort.as_of
        return frame.with_columns(as_of=pl.lit(str(as_of))) if as_of else frame

    def note_sample(self, what: str, used: int) -> None:
        """Say so, if a step used fewer than all the analysed patients."""
        if used < len(self.assignments):
            self.sampling.append(f"{what} on a seeded sample of {used:,} patients.")
            self.notes.append(self.sampling[-1])
