"""Which model may be saved beside a public report."""

import math
from dataclasses import replace

from trajecta.methods.model import Model, ModelToSave
from trajecta.runtime.arrays import Ints

_PRIVATE = "A run with no smallest cell saves a private one."


def public_model(to_save: ModelToSave, sizes: Ints, least: int) -> ModelToSave:
    if sizes.min() < least:
        too_few = (
            "No model is saved: a group has too few patients to describe in public, and a "
            "model without it would misname others."
        )
        return ModelToSave(None, f"{too_few} {_PRIVATE}")
    offered = to_save.resting_on(least)
    if offered.model is None:
        return ModelToSave(None, f"{offered.note} {_PRIVATE}")
    if offered.model.holds_patient_values:
        return ModelToSave(
            None, f"No model is saved, as it would hold patients' values. {_PRIVATE}"
        )
    return ModelToSave(_with_round_floors(offered.model), offered.note)


def _with_round_floors(model: Model) -> Model:
    """What stands for zero on a log scale is half of one patient's value."""
    codings = dict(model.intake.codings)
    for name, coding in codings.items():
        if coding.kind != "vl" and coding.floor:
            codings[name] = replace(coding, floor=10.0 ** math.floor(math.log10(coding.floor)))
    return replace(model, intake=replace(model.intake, codings=codings))
