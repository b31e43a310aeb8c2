"""Assign new patients by a model, without clustering again."""

from concurrent.futures import Executor
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from trajecta.analysis.clinical import add_clinical_status, add_follow_up
from trajecta.analysis.cluster_model import ClusterModel
from trajecta.analysis.courses import viral_courses
from trajecta.analysis.model_file import reference_model
from trajecta.analysis.outcome import Analysis, Grouping, Model, Request
from trajecta.analysis.shared_tables import add_shared_tables, check_request, sizes_table
from trajecta.analysis.tabulation import by_group
from trajecta.cohort.cohort import Cohort
from trajecta.cohort.cutting import known_by
from trajecta.patterns.naming import PATTERNS
from trajecta.runtime.errors import TrajectaError


@dataclass(frozen=True, kw_only=True)
class ClassifyRequest(Request):
    as_of: date | str | float | None = None
    resamples: int = 0


def classify_cohort(
    cohort: Cohort, model: Model, request: ClassifyRequest, executor: Executor | None
) -> Analysis:
    had_window = bool(cohort.window)
    if isinstance(model, ClusterModel):
        if request.as_of is not None:
            raise TrajectaError("--as-of applies to models of viral-load patterns only.")
        found = model.assign(cohort, executor)
        header, names, meanings = "cluster", model.classes, None
        settings: dict[str, Any] = {"model": "nearest exemplars", "distance": str(model.distance)}
    else:
        found = model.assign(known_by(cohort, request.as_of))
        known = {*model.classes, *found.assignments["pattern"].unique()}
        header, names = "pattern", [name for name in PATTERNS if name in known]
        meanings = [PATTERNS[name] for name in names]
        settings = {
            "model": "reference" if model is reference_model() else model.method,
            "unchecked": model.unchecked,
        }
    cohort, assigned = found.cohort, found.assignments
    check_request(cohort, request)
    codes = assigned[header].cast(pl.String).cast(pl.Enum(names)).to_physical()
    grouping = Grouping(header, names, codes.to_numpy().astype(np.int64))
    analysis = Analysis(
        kind="classify",
        cohort=cohort,
        request=request,
        selection=found.selection,
        grouping=grouping,
        assignments=assigned,
        courses=found.courses,
        model=None,
        settings=settings,
    )
    analysis.tables["groups"] = sizes_table(f"{header.title()}s", grouping, meanings)
    likeness = ["like those in training", "outside training"]
    outside = pl.Series(likeness, dtype=pl.Enum(likeness)).gather(
        assigned["outside_training"].cast(pl.UInt8)
    )
    analysis.tables["confidence"] = by_group(
        "Agreement with the model",
        grouping,
        {"confidence": assigned["confidence"], "likeness": outside},
        ("variable", "level"),
        "Confidence is agreement with the model, not clinical certainty. A patient outside "
        "training is unlike any that the model saw, so the label is an extrapolation.",
    )
    if header == "pattern":
        add_follow_up(analysis)
    # By default the status would be as of the batch's last date, and so depend on the batch.
    if cohort.as_of and not isinstance(model, ClusterModel):
        marker, copies, _ = viral_courses(cohort, found.selection.patients, model.coding)
        add_clinical_status(analysis, marker, copies)
    if str(model.window) != str(cohort.window):
        analysis.notes.append(
            f"The model was fitted on {model.window}, but this run used {cohort.window}."
        )
    elif model.window and not had_window:
        analysis.notes.append(f"As when the model was fitted, this run used {model.window}.")
    if not isinstance(model, ClusterModel) and model.unchecked:
        analysis.notes.append(
            "This model is of the first format, whose SLVL labels are kept even where results are "
            "high. outside_training marks those patients. Fit the model again to rename them."
        )
    add_shared_tables(analysis)
    return analysis
