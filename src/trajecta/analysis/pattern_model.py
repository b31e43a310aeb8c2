"""A fitted model of viral-load patterns."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from trajecta.analysis.courses import viral_courses
from trajecta.analysis.prediction import Prediction, in_model_window
from trajecta.analysis.selection import Selection, select
from trajecta.cohort.coding import Coding
from trajecta.cohort.cohort import Cohort
from trajecta.cohort.days import Window
from trajecta.cohort.marker import Marker
from trajecta.cohort.plan import ReadPlan
from trajecta.cohort.series import SeriesSet
from trajecta.patterns.centres import CENTRES
from trajecta.patterns.classifiers import Logistic, Neighbours, Radial, Tree, class_shares
from trajecta.patterns.clinical import last_results
from trajecta.patterns.contradictions import fitting_patterns
from trajecta.patterns.features import FEATURES, FEWEST_RESULTS, Scale, course_features
from trajecta.patterns.naming import NAMES, named, places_of
from trajecta.runtime.arrays import Floats, Ints
from trajecta.runtime.errors import TrajectaError

SAVED_CLASSIFIERS = ("knn5", *CENTRES, "tree5")
WITH_PATIENT_VALUES = ("knn5", "best_representative")


@dataclass(frozen=True, eq=False, repr=False)
class PatternModel:
    """Gives new patients a viral-load pattern. `load_model` opens a saved one."""

    method: str
    classes: list[str]
    classifier: Neighbours | Radial | Tree | Logistic
    envelope: Radial
    """A ball around each class. A patient in none of them is unlike any seen."""
    scale: Scale
    marker: str
    coding: Coding
    min_results: int
    window: Window
    plan: ReadPlan
    """How its cohort was read. Any other marker in it is one that could open the window."""
    unchecked: list[str] = field(default_factory=list)
    """Names that stand even where the results contradict them."""

    def __repr__(self) -> str:
        return f"<PatternModel {self.method}: {', '.join(self.classes)}>"

    @property
    def holds_patient_values(self) -> bool:
        return isinstance(self.classifier, Neighbours) or self.method in WITH_PATIENT_VALUES

    @property
    def markers(self) -> dict[str, str]:
        """The markers that it needs, as `read_cohort` takes them."""
        return {name: marker.kind for name, marker in self.plan.markers.items()}

    @property
    def needs_origin(self) -> bool:
        return bool(self.window)

    def name(self, features: Floats, copies: SeriesSet) -> tuple[Ints, Floats]:
        """Each patient's pattern, as a place in NAMES, and the classifier's support for it."""
        shares = class_shares(self.classifier, self.scale.apply(features))
        places = places_of(self.classes)
        likeliest = places[shares.argmax(axis=1)]
        stands = np.isin(NAMES, self.unchecked)[likeliest]
        patterns = np.where(stands, likeliest, fitting_patterns(copies, likeliest))
        support = np.zeros((len(shares), len(NAMES)))
        support[:, places] = shares
        return patterns, support[np.arange(len(shares)), patterns]

    def predict(self, cohort: Cohort) -> pl.DataFrame:
        """The pattern, confidence and outside_training of each patient with enough results.

        The model's window applies, unless the cohort was read with one. `classify` gives the
        same, and also lists the other patients.

        Examples
        --------
        >>> import polars as pl, trajecta as tj
        >>> new = pl.DataFrame({"id": "a", "day": [0, 180, 360], "vl": "TND"})
        >>> tj.load_model().predict(tj.Cohort.from_frame(new))["pattern"].to_list()
        ['DSVL']
        """
        return self.assign(cohort).assignments

    def assign(self, cohort: Cohort) -> Prediction:
        if self.needs_origin:
            cohort = in_model_window(cohort, self.window, self._first_of(cohort.whole))
        selection = select_for_patterns(cohort, 1, self.min_results)
        self.coding.check_batch(cohort.viral_load(), cohort.lower_limit)
        marker, copies, courses = viral_courses(cohort, selection.patients, self.coding)
        features = course_features(copies)
        patterns, confidence = self.name(features, copies)
        outside = self.envelope.outside(self.scale.apply(features))
        if self.unchecked:
            outside |= fitting_patterns(copies, patterns) != patterns
        assignments = pl.DataFrame(
            {
                "patient": selection.ids,
                "pattern": named(patterns),
                "confidence": confidence.round(6),
                "outside_training": outside,
                **dict(zip(FEATURES, features.T, strict=True)),
                "results": copies.lengths,
                "last_result": last_results(marker)[0],
            }
        )
        return Prediction(cohort, selection, assignments, {marker.name: courses})

    def _first_of(self, cohort: Cohort) -> list[Marker]:
        # Viral load and CD4 are known by their kind, under whatever name they were read.
        kinds = {"vl", "cd4"} & set(self.markers.values())
        markers = cohort.markers.values()
        return [marker for marker in markers if marker.kind in kinds or marker.name in self.markers]


def select_for_patterns(
    cohort: Cohort, fewest_patients: int, needed: int = FEWEST_RESULTS
) -> Selection:
    marker = cohort.viral_load()
    cohort.require_days("the pattern method")
    if (cohort.min_results or needed) < FEWEST_RESULTS:
        raise TrajectaError(
            f"Patterns need {FEWEST_RESULTS} results, so --min-results cannot be less."
        )
    return select(cohort, [marker], cohort.min_results or needed, fewest_patients)
