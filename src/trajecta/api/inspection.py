"""The work of `inspect`, which needs none of the analyses' slow imports."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from trajecta.cohort.account import Account
from trajecta.reading.questions import OpenQuestionsError
from trajecta.reading.read import read_cohort
from trajecta.runtime.errors import TrajectaError, option


def inspect_files(
    files: Sequence[str], save_plan: str | os.PathLike[str] | None, overwrite: bool, **options: Any
) -> Account:
    """Read the files. The plan is saved even with questions open, as a start for the answers."""
    if overwrite and not save_plan:
        raise TrajectaError(f"{option('overwrite')} does nothing without {option('save_plan')}.")
    if save_plan and Path(save_plan).suffix.lower() != ".toml":
        raise TrajectaError(f"{option('save_plan')} must end in .toml, and {save_plan} does not.")
    try:
        cohort = read_cohort(files, **options)
    except OpenQuestionsError as error:
        if save_plan and error.plan:
            error.plan.save(save_plan, overwrite=overwrite)
        raise
    if save_plan:
        cohort.plan.save(save_plan, overwrite=overwrite)
    return cohort.account
