"""A finished run, from its result or its folder: who is in which group."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from trajecta.api.result import Result
from trajecta.render.output import read_ids
from trajecta.runtime.errors import TrajectaError

RunLike = Result | str | os.PathLike[str]
_HEADERS = ("pattern", "cluster")


@dataclass(frozen=True, kw_only=True)
class Run:
    name: str
    patients: pl.DataFrame
    """With the columns patient and group."""
    titles: Mapping[str, str]
    """For each group that has patients, in order."""
    excluded: pl.Series
    min_cell: int | None
    files: list[Path]

    @classmethod
    def of(cls, run: RunLike) -> Run:
        if isinstance(run, Result):
            name = f"{run.summary['analysis']}, k = {run.summary['k']}"
            return cls._from(name, run.assignments, run.excluded, run.summary, [])
        if not isinstance(run, str | os.PathLike):
            raise TrajectaError(f"Expected a result or its folder, not a {type(run).__name__}.")
        folder = Path(run).expanduser().resolve()
        files = [folder / name for name in ("assignments.csv", "excluded.csv", "summary.json")]
        try:
            summary = json.loads(files[2].read_bytes())
            return cls._from(folder.name, read_ids(files[0]), read_ids(files[1]), summary, files)
        except TrajectaError:
            raise
        except OSError, ValueError, KeyError, TypeError, pl.exceptions.PolarsError:
            raise TrajectaError(
                f"{run} is not the folder of a finished run. It needs assignments.csv, "
                "excluded.csv and summary.json, as they were written."
            ) from None

    @classmethod
    def _from(
        cls,
        name: str,
        rows: pl.DataFrame,
        excluded: pl.DataFrame,
        summary: Mapping[str, Any],
        files: list[Path],
    ) -> Run:
        header = next((one for one in _HEADERS if one in summary["groups"][0]), None)
        if header is None:
            raise TrajectaError(f"{name!r} found no groups of its own, so it cannot be compared.")
        patients = rows.select("patient", group=pl.col(header).cast(pl.String))
        present = set(patients["group"].unique())
        order = [str(group[header]) for group in summary["groups"] if str(group[header]) in present]
        if patients["patient"].is_duplicated().any() or len(order) < len(present):
            raise TrajectaError(f"The assignments.csv of {name!r} was edited. Make the run again.")
        given = summary["settings"].get("names") or {}
        titles = {one: given.get(one, f"Cluster {one}" if one.isdigit() else one) for one in order}
        return cls(
            name=name,
            patients=patients,
            titles=titles,
            excluded=excluded["patient"],
            min_cell=summary["settings"].get("min_cell"),
            files=files,
        )
