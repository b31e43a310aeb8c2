"""The options of the pattern method."""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Literal

from trajecta.methods.options import MethodOptions
from trajecta.runtime.options import setting

Centre = Literal[
    "mean",
    "median",
    "bounding_box",
    "best_representative",
    "smallest_ball",
    "polyhedral",
    "push_pull",
]
SavedClassifier = Literal["knn5", "tree5", Centre]
Comparison = Literal["10-fold", "loo"]
CLASSIFIER_WORDS = {
    "mean": "Mean centres",
    "median": "Median centres",
    "bounding_box": "Bounding-box centres",
    "best_representative": "Best representatives",
    "smallest_ball": "Smallest balls",
    "polyhedral": "Polyhedral centres",
    "push_pull": "Push-and-pull centres",
    **{f"knn{count}": f"{count} nearest neighbours" for count in (3, 5, 7, 9)},
    "knn1": "The nearest neighbour",
    "svm": "Support vector machine",
    "tree": "Decision tree",
    "tree5": "Decision tree of depth 5",
    "adaboost": "AdaBoost",
    "random_forest": "Random forest",
    "logistic": "Logistic regression",
}
WITH_PATIENT_VALUES = ("knn5", "knn3", "knn1", "best_representative")


@dataclass(eq=False, repr=False)
class PatternOptions(MethodOptions):
    """Find viral-load patterns.

    The method is that of Farooq et al. (2018).
    """

    uses_executor: ClassVar[bool] = False

    k: int | None = setting(5, "The number of clusters.", least=1)
    _: KW_ONLY
    classifier: SavedClassifier | None = setting(
        None, "The model to save. By default, one that repeats the patterns."
    )
    compare: Comparison | None = setting(
        None,
        "Compare 15 classifiers.",
        switches={
            "--compare": ("10-fold", "Compare 15 classifiers in ten folds."),
            "--compare-loo": ("loo", "The same by leave-one-out, which is slower."),
        },
    )

    def private_model_option(self) -> str | None:
        return "classifier" if self.classifier in WITH_PATIENT_VALUES else None
