"""The commands' work, from files to files."""

import io
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from trajecta.analysis.model_file import load_model
from trajecta.analysis.outcome import Model, Request
from trajecta.api.analyses import check_uses_executor, classify, cluster_trajectories, find_patterns
from trajecta.api.result import Result
from trajecta.reading.options import ReadOptions
from trajecta.reading.read import read_cohort
from trajecta.report.folder import check_destination, staged, staged_file
from trajecta.report.output import write_csv
from trajecta.runtime.errors import TrajectaError
from trajecta.runtime.remote import scheduler_executor
from trajecta.simulate.clinic import simulate_cohort

Destination = str | os.PathLike[str]

_DEMO_PATIENTS = 600


def analyse_files(
    command: str, files: Sequence[str], out: Destination, overwrite: bool, **options: Any
) -> Result:
    """Read the files with the reading options, and analyse them with the others."""
    check_destination(out, overwrite)
    options = {name: value for name, value in options.items() if value not in (None, (), {})}
    reading = {f.name: options.pop(f.name) for f in fields(ReadOptions) if f.name in options}
    request = Request(**{f.name: options[f.name] for f in fields(Request) if f.name in options})
    reading["keep"] = request.columns
    unit = options.pop("event_time_unit", None)
    if request.event_time:
        reading["keep_times"] = {request.event_time: unit}
    elif unit:
        raise TrajectaError("--event-time-unit does nothing without --event-time. Leave it out.")
    if command == "classify":
        model = load_model(options.get("model"))
        check_uses_executor(model, "scheduler" in options)
        reading = _reading_for(model, reading) | reading
        options["model"] = model
    analyses: dict[str, Callable[..., Result]] = {
        "patterns": find_patterns,
        "cluster": cluster_trajectories,
        "classify": classify,
    }
    with scheduler_executor(options.pop("scheduler", None)) as executor:
        remote = {"executor": executor} if executor else {}
        return analyses[command](read_cohort(files, **reading), **options, **remote)


def _reading_for(model: Model, given: Mapping[str, Any]) -> dict[str, Any]:
    """The reading options that a model needs, beside those that the user gave."""
    needed: dict[str, Any] = {"plan": model.plan}
    has_window = "from_day" in given or "until_day" in given
    if model.needs_origin and model.window.origin_column and not has_window:
        needed["origin"] = model.window.origin
    return needed


def write_simulation(out: Destination, patients: int, seed: int, overwrite: bool) -> None:
    if Path(out).suffix.lower() not in (".csv", ".parquet"):
        raise TrajectaError(f"--out must end in .csv or .parquet, and {out} does not.")
    with staged_file(out, overwrite) as path:
        export = simulate_cohort(patients, seed)
        if path.suffix.lower() == ".csv":
            write_csv(export, path)
        else:
            packed = io.BytesIO()  # On a full disk, polars would blame the format.
            export.write_parquet(packed)
            path.write_bytes(packed.getbuffer())


def run_demo(out: Destination, overwrite: bool) -> dict[str, Result]:
    """Simulate an export, and save both analyses of it in folders of their own."""
    with staged(out, overwrite) as folder:
        export = folder / "simulated_labs.csv"
        write_csv(simulate_cohort(_DEMO_PATIENTS), export)
        described = ["age", "sex", "site"]
        cohort = read_cohort(export, keep=[*described, "true_group"])
        results = {
            "patterns": find_patterns(cohort, describe=described, truth="true_group"),
            "cluster": cluster_trajectories(cohort, describe=described, truth="true_group"),
        }
        for name, result in results.items():
            result.save(folder / name)
    return results
