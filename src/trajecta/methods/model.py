"""A model: what a fit leaves behind, to assign new patients."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from trajecta.cohort.intake import Intake, Patients
from trajecta.cohort.plan import ReadPlan
from trajecta.reading.read import CohortLike, as_cohort
from trajecta.results.membership import Membership
from trajecta.results.section import Section
from trajecta.runtime.arrays import Bools, Floats
from trajecta.runtime.errors import TrajectaError

MOST_EXEMPLARS = 2_000
LEAST_AGREEMENT = 0.95
"""The share of its own cohort's labels that a default model must repeat."""

KINDS: dict[str, type[Model]] = {}
"""Every kind of model that has been defined, in Trajecta or outside it."""


@dataclass(frozen=True, kw_only=True)
class Prediction:
    membership: Membership
    confidence: Floats
    """The model's support for each patient's group."""
    outside_training: Bools | None = None
    details: Mapping[str, Any] = field(default_factory=dict)
    """More columns for the patients' rows."""

    def columns(self) -> dict[str, Any]:
        columns = {
            self.membership.groups.header: self.membership.column(),
            **self.membership.title_column(),
            "confidence": self.confidence.round(6),
            "outside_training": self.outside_training,
            **self.details,
        }
        return {name: values for name, values in columns.items() if values is not None}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model:
    """Assigns new patients. `load_model` opens a saved one.

    For a method of your own, make a frozen dataclass of it, with a `kind` and `probabilities`.
    Its fields are saved in model.json, and may be numbers, text, lists, dicts and arrays.

    Examples
    --------
    >>> import trajecta as tj
    >>> model = tj.load_model()
    >>> isinstance(model, tj.Model), model.markers
    (True, {'vl': 'vl'})
    """

    kind: ClassVar[str]
    uses_executor: ClassVar[bool] = False

    intake: Intake
    names: dict[str, str] = field(default_factory=dict)
    """What the user called its groups."""

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            KINDS[cls.kind] = cls

    @property
    def holds_patient_values(self) -> bool:
        """Whether it must be kept as patient data. A model has to say so if it need not."""
        return True

    @property
    def settings(self) -> dict[str, Any]:
        """What the summary of the run that saved it says of it."""
        return {}

    @property
    def plan(self) -> ReadPlan:
        """How its cohort was read."""
        return self.intake.plan

    @property
    def markers(self) -> dict[str, str]:
        """The markers that it reads, as `read_cohort` takes them."""
        return {name: marker.kind for name, marker in self.plan.markers.items()}

    def predict(self, cohort: CohortLike) -> pl.DataFrame:
        """A row for each patient with enough results: their group, and the support for it.

        A frame or a file is read as the model's cohort was. The model's window applies, unless a
        `Cohort` was read with one. `classify` gives the same, and also lists the other patients.

        Examples
        --------
        >>> import polars as pl, trajecta as tj
        >>> new = pl.DataFrame({"id": "a", "day": [0, 180, 360], "vl": "TND"})
        >>> tj.load_model().predict(new)["pattern"].to_list()
        ['DSVL']
        """
        patients = self.intake.select_new(as_cohort(cohort, self.plan))
        return pl.DataFrame({"patient": patients.ids, **self.named_prediction(patients).columns()})

    def named_prediction(self, patients: Patients) -> Prediction:
        prediction = self.assign(patients)
        return replace(prediction, membership=prediction.membership.called(self.names))

    def probabilities(self, patients: Patients) -> Floats:
        """A row per patient and a column per group. No row may depend on another patient."""
        raise NotImplementedError("A model needs `probabilities` or `assign`.")

    def assign(self, patients: Patients) -> Prediction:
        probabilities = np.asarray(self.probabilities(patients), np.float64)
        is_matrix = probabilities.ndim == 2 and len(probabilities) == len(patients)
        if not is_matrix or not np.allclose(probabilities.sum(axis=1), 1):
            raise TrajectaError(
                f"{type(self).__name__}.probabilities must give a row for each patient and a "
                "column for each group. Every row must add up to 1, so none may hold NaN."
            )
        return Prediction(
            membership=Membership.most_probable(probabilities, has_posteriors=False),
            confidence=probabilities.max(axis=1),
        )

    def sections(self, patients: Patients, membership: Membership) -> list[Section]:
        """What it adds to the report of `classify`."""
        methods = "Patients were assigned to the groups of an earlier analysis by its model."
        return [Section(methods=[methods], settings={"model": self.kind})]

    def check(self) -> None:
        """Raise a ValueError if the fields, as they were read from a file, do not fit together."""

    @classmethod
    def from_version_1(cls, content: dict[str, Any]) -> dict[str, Any]:
        """A stored model of the first format, as the present format has it."""
        raise ValueError(f"The first format had no {cls.kind} model.")


@dataclass(frozen=True)
class ModelToSave:
    """A fit's model if it has one, and what its user must be told of it."""

    model: Model | None
    note: str
    fewest_described: int | None = field(default=None, kw_only=True)
    """The fewest patients behind any of its numbers, if that may be less than a whole group."""

    def called(self, names: dict[str, str]) -> Self:
        return replace(self, model=self.model and replace(self.model, names=names))

    def resting_on(self, fewest_patients: int) -> ModelToSave:
        """The method's best try at a model in which every number rests on so many patients."""
        return self
