"""A fitted model of viral-load patterns."""

from dataclasses import dataclass

import polars as pl

from trajecta.analysis.courses import viral_courses
from trajecta.analysis.prediction import MOST_EXEMPLARS, Prediction, in_model_window
from trajecta.analysis.selection import Selection, select
from trajecta.cohort.coding import Coding
from trajecta.cohort.cohort import Cohort
from trajecta.cohort.days import Window
from trajecta.cohort.marker import Marker
from trajecta.patterns.centres import CENTRES
from trajecta.patterns.classifiers import Logistic, Neighbours, Radial, Tree, classify
from trajecta.patterns.clinical import last_results
from trajecta.patterns.features import FEATURES, FEWEST_RESULTS, Scale, course_features
from trajecta.runtime.arrays import Floats, Ints, stratified_sample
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
    origin_markers: dict[str, str]
    """The other markers, and their kinds, whose first result could open the window."""

    def __repr__(self) -> str:
        return f"<PatternModel {self.method}: {', '.join(self.classes)}>"

    @property
    def holds_patient_values(self) -> bool:
        return self.method in WITH_PATIENT_VALUES

    @property
    def markers(self) -> dict[str, str]:
        """The markers that it needs, as `read_cohort` takes them."""
        return {self.marker: "vl", **self.origin_markers}

    @property
    def needs_origin(self) -> bool:
        return bool(self.window)

    def label(self, features: Floats) -> tuple[Ints, Floats]:
        return classify(self.classifier, self.scale.apply(features))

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
        points = self.scale.apply(features)
        labels, confidence = classify(self.classifier, points)
        assignments = pl.DataFrame(
            {
                "patient": selection.ids,
                "pattern": pl.Series(self.classes).gather(labels),
                "confidence": confidence.round(6),
                "outside_training": self.envelope.outside(points),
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


def fit_classifier(
    method: str, points: Floats, labels: Ints, seed: int
) -> Neighbours | Radial | Tree:
    if method == "knn5":
        rows = stratified_sample(labels, MOST_EXEMPLARS, seed)
        return Neighbours.fit(points[rows], labels[rows])
    return Tree.fit(points, labels) if method == "tree5" else Radial.fit(points, labels, method)
