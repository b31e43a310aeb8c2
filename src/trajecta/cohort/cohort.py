"""The cohort: all that an analysis knows of the patients."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from trajecta.cohort.account import Account
from trajecta.cohort.days import AsOf, TimeAxis, Window
from trajecta.cohort.marker import Marker, Status
from trajecta.cohort.plan import ReadPlan, TimeUnit
from trajecta.runtime.arrays import Bools, Floats
from trajecta.runtime.errors import TrajectaError, option, quoted


@dataclass(frozen=True)
class PatientColumns:
    """Columns such as age, with a row per patient."""

    values: pl.DataFrame
    timed: frozenset[str]
    """Those that are times on the cohort's axis."""
    from_origin: frozenset[str]
    """Those of the times that are days from each patient's origin, beside dated visits."""
    varying: frozenset[str]
    """Those that change within some patient."""
    identifying: Mapping[str, str]
    """Those that no report may show, and what each seems to hold."""
    histories: Mapping[str, pl.DataFrame]
    """For each column, rows of patient, time and text, in order of time within each patient."""


@dataclass(frozen=True)
class Inputs:
    """Where a cohort came from. It is never published."""

    folder: Path
    files: Sequence[str | os.PathLike[str]]
    """From `folder`. Saving must spare them."""
    read_again: Callable[[Cohort, Sequence[str], Sequence[str]], Cohort]

    @property
    def paths(self) -> list[Path]:
        return [self.folder / Path(file).expanduser() for file in self.files]


@dataclass(frozen=True, repr=False, eq=False)
class Cohort:
    """Patients and their lab results, as read. It is never changed.

    Make one with `read_cohort` or `Cohort.from_frame`.

    Attributes
    ----------
    ids : polars.Series
        Every patient id in the input, as text, sorted.
    markers : mapping of str to Marker
        Each marker's times, values and statuses, in flat arrays.
    columns : polars.DataFrame
        The per-patient columns named in ``keep`` and ``keep_times``.
    plan : ReadPlan
        How the files were understood, to save, edit or give to another reading.
    account : Account
        What became of every row.

    Examples
    --------
    >>> import trajecta as tj
    >>> tj.Cohort.from_frame(tj.simulate_cohort(50))
    <Cohort of 50 patients: cd4, vl>
    """

    ids: pl.Series
    markers: Mapping[str, Marker]
    axis: TimeAxis
    origins: Floats
    """Each patient's day 0 on the time axis, or NaN."""
    first_seen: Floats
    """The time of each patient's first row, even if its result could not be used; or NaN."""
    window: Window
    patient_columns: PatientColumns
    lower_limit: float | None
    min_results: int | None
    account: Account
    plan: ReadPlan
    inputs: Inputs
    origin_stated: bool
    set_aside: Mapping[str, Bools]
    """For each reason, the patients whom the user does not want counted."""
    unusable_times: Mapping[str, Floats]
    """Of each marker's cells that have words such as "Failed" in place of a result."""
    as_of: AsOf | None = None
    unwindowed: Cohort | None = None
    column_labels: Mapping[str, str] = field(default_factory=dict)
    shown_unit: TimeUnit | None = None

    @classmethod
    def from_frame(cls, frame: Any, **options: Any) -> Cohort:
        """Read a pandas or polars frame, with the options of `read_cohort`.

        Examples
        --------
        >>> import polars as pl, trajecta as tj
        >>> frame = pl.DataFrame({"id": "a", "day": [0, 90], "rna": ["5000", "<20"]})
        >>> tj.Cohort.from_frame(frame, id="id", time="day", markers={"rna": "vl"})
        <Cohort of 1 patients: rna>
        """
        from trajecta.reading.read import read_cohort

        return read_cohort(frame, **options)

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"<Cohort of {len(self):,} patients: {', '.join(self.markers)}>"

    @property
    def whole(self) -> Cohort:
        """The cohort with the results that its window leaves out."""
        return self if self.unwindowed is None else self.unwindowed

    @property
    def has_days(self) -> bool:
        return self.axis in ("dates", "days")

    def require_days(self, job: str) -> None:
        if not self.has_days:
            raise _no_days_error(self.axis, job)

    def viral_load(self) -> Marker:
        found = [marker for marker in self.markers.values() if marker.kind == "vl"]
        if len(found) != 1:
            raise TrajectaError(
                f"This needs exactly one viral-load marker, and {len(found)} of "
                f"{quoted(self.markers)} are. Name it with {option('markers', {'NAME': 'vl'})}."
            )
        return found[0]

    def at_highest(self) -> Cohort:
        """For a clinical status, where neither a mean nor a repeat may hide a high viral load."""
        markers = {
            name: own.at_highest(by_day=self.axis == "dates") if own.kind == "vl" else own
            for name, own in self.markers.items()
        }
        return replace(self, markers=markers)

    def marker_called(self, name: str) -> Marker | None:
        """By its own name, or by that of the one column that holds it."""
        sources = [source for table in self.plan.tables for source in table.results]
        names = {source.marker for source in sources if source.column == name}
        columns = {source.column for source in sources if source.marker in names}
        is_its_column = len(names) == len(columns) == 1
        return self.markers.get(names.pop() if is_its_column else name)

    @property
    def columns(self) -> pl.DataFrame:
        return self.patient_columns.values

    def column(self, name: str) -> pl.Series:
        """A per-patient column, which is read now if it was not kept."""
        return self.with_columns([name]).columns[name]

    def latest(self, name: str) -> pl.Series:
        """A per-patient column's text on the day `as_of`, such as a site after a transfer."""
        history = self.with_columns([name]).patient_columns.histories[name]
        if self.as_of:
            history = history.filter(~self.as_of.leaves_out(history["time"].to_numpy()))
        last = history.filter(pl.col("patient").is_last_distinct())
        column = pl.repeat(None, len(self), dtype=pl.String, eager=True).alias(name)
        return column.scatter(last["patient"], last["text"])

    def with_columns(self, names: Sequence[str], times: Sequence[str] = ()) -> Cohort:
        """The same cohort, with these per-patient columns and times too."""
        held = self.patient_columns
        if set(names) <= set(held.values.columns) and set(times) <= held.timed:
            return self
        timed = sorted({*held.timed, *times})
        keep = [name for name in (*held.values.columns, *names) if name not in timed]
        columns = self.inputs.read_again(self, keep, timed).patient_columns
        whole = self.unwindowed and replace(self.unwindowed, patient_columns=columns)
        return replace(self, patient_columns=columns, unwindowed=whole)

    def to_frame(self) -> pl.DataFrame:
        """A row per result: patient, marker, time, value and status.

        Examples
        --------
        >>> import polars as pl, trajecta as tj
        >>> frame = pl.DataFrame({"id": "a", "day": [0], "vl": ["<20"]})
        >>> tj.Cohort.from_frame(frame).to_frame().rows()
        [('a', 'vl', 0.0, 20.0, 'below a limit')]
        """
        labels = pl.Series([status.label for status in Status])
        return pl.concat(
            pl.DataFrame(
                {
                    "patient": self.ids.gather(np.repeat(np.arange(len(self)), marker.counts)),
                    "marker": pl.repeat(marker.name, len(marker.times), eager=True),
                    "time": marker.times,
                    "value": pl.Series(marker.values, nan_to_null=True),
                    "status": labels.gather(marker.status),
                }
            )
            for marker in self.markers.values()
        )


def _no_days_error(axis: TimeAxis, job: str) -> TrajectaError:
    if axis == "order":
        return TrajectaError(
            f"The input has no times, only the order of the visits, and {job} needs times. "
            f"Add dates or days to it, or use {option('cluster_trajectories')}, which needs only "
            "the order."
        )
    return TrajectaError(
        f"The input has no times in a known unit, and {job} needs days. If its numbers are "
        f"times, give {option('time_unit')} as days, weeks, months or years."
    )
