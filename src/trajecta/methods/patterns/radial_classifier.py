"""The radial classifier as a scikit-learn estimator."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from trajecta.methods.patterns.centres import CENTRES
from trajecta.methods.patterns.classifiers import Radial
from trajecta.methods.patterns.options import Centre
from trajecta.runtime.arrays import Floats
from trajecta.runtime.errors import check_choice


class RadialCentroidClassifier(ClassifierMixin, BaseEstimator):
    """Assign each point to the class with the smallest distance / radius (Farooq et al. 2018).

    A class's radius reaches from its centre to its farthest member. Scale the features first.

    Parameters
    ----------
    center : str, default="polyhedral"
        "mean", "median", "bounding_box", "best_representative", "smallest_ball", "polyhedral"
        (the convex hull's centre of mass) or "push_pull".

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    centers_ : ndarray of shape (n_classes, n_features)
    radii_ : ndarray of shape (n_classes,)

    Examples
    --------
    >>> import trajecta as tj
    >>> model = tj.RadialCentroidClassifier("mean").fit([[0], [1], [4], [10]], list("aabb"))
    >>> model.radii_.tolist(), model.predict([[2]]).tolist()
    ([0.5, 3.0], ['b'])
    """

    def __init__(self, center: Centre = "polyhedral") -> None:
        self.center = center

    def fit(self, X: ArrayLike, y: ArrayLike) -> RadialCentroidClassifier:
        """Find each class's centre and radius."""
        check_choice("center", self.center, CENTRES)
        points, y = validate_data(self, X, y, dtype=np.float64, order="C")
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        radial = Radial.fit(points, labels, self.center)
        self.centers_, self.radii_ = radial.centres, radial.radii
        return self

    def ratios(self, X: ArrayLike) -> Floats:
        """Distance / radius for each class. Above 1, a point lies outside that class."""
        check_is_fitted(self)
        points = validate_data(self, X, dtype=np.float64, order="C", reset=False)
        return Radial(self.centers_, self.radii_).ratios(points)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The class of each point."""
        nearest = self.ratios(X).argmin(axis=1)
        return self.classes_[nearest]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # Its centres are pushed by a force whose strength assumes features between 0 and 1.
        tags.classifier_tags.poor_score = self.center == "push_pull"
        return tags
