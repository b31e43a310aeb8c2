"""Classifiers that are plain arrays, so that they can be saved as JSON.

Classes are numbered in alphabetical order, so the first of tied classes wins.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Protocol

import msgspec
import numpy as np
from scipy.spatial import cKDTree

from trajecta.methods.patterns.centres import CENTRES, distances_to
from trajecta.runtime.arrays import (
    Bools,
    Floats,
    Ints,
    cross_table,
    distinct_rows,
    places_among_equals,
)
from trajecta.runtime.tiles import map_tiles, spans

NEIGHBOURS = 5
TREE_DEPTH = 5
_POINTS_PER_TILE = 50_000


class Classifier(Protocol):
    def shares(self, points: Floats) -> Floats:
        """Each point's support for each class; a row adds up to 1."""


def classify(classifier: Classifier, points: Floats) -> Ints:
    """Each point's likeliest class."""
    return in_tiles(lambda part: classifier.shares(part).argmax(axis=1), points)


def class_shares(classifier: Classifier, points: Floats) -> Floats:
    return in_tiles(classifier.shares, points)


def in_tiles(function: Callable[[Floats], Any], points: Floats) -> Any:
    tiles = [(points[start:stop],) for start, stop in spans(len(points), _POINTS_PER_TILE)]
    return np.concatenate(list(map_tiles(function, tiles, "Classifying")))


def vote(labels: Ints, classes: int) -> Floats:
    """The share of each class in each row of labels."""
    count, voters = labels.shape
    rows = np.repeat(np.arange(count), voters)
    return cross_table(rows, labels.ravel(), (count, classes)) / voters


class _Saved(msgspec.Struct, tag=True, eq=False):
    """In model.json, its class's name stands beside its fields."""


class Radial(_Saved):
    """A point goes to the class with the smallest distance / radius."""

    centres: Floats
    radii: Floats

    @classmethod
    def fit(cls, points: Floats, labels: Ints, centre: str) -> Radial:
        members = [labels == label for label in range(labels.max() + 1)]
        centres = np.array([CENTRES[centre](points[own], points[~own]) for own in members])
        radii = [
            distances_to(points[own], at).max() for own, at in zip(members, centres, strict=True)
        ]
        return cls(centres, np.array(radii))

    def ratios(self, points: Floats) -> Floats:
        # Classes of one point get the same tiny radius, so that the nearest of them wins.
        tiny = 1e-12 * (np.abs(self.centres).max() or 1.0)
        distances = np.column_stack([distances_to(points, centre) for centre in self.centres])
        return distances / np.maximum(self.radii, tiny)

    def shares(self, points: Floats) -> Floats:
        ratios = self.ratios(points) + 1e-100
        closeness = (ratios.min(axis=1, keepdims=True) / ratios) ** 2
        return closeness / closeness.sum(axis=1, keepdims=True)

    def outside(self, points: Floats) -> Bools:
        return self.ratios(points).min(axis=1) > 1 + 1e-9

    def coarse(self) -> Radial:
        """Balls that hold these, and whose edges no longer pass through a patient."""
        centres = self.centres.round(2)
        radii = self.radii + np.linalg.norm(centres - self.centres, axis=1)
        return Radial(centres, np.ceil(100 * radii) / 100)


class Neighbours(_Saved, dict=True):
    """The vote of the nearest exemplars."""

    exemplars: Floats
    labels: Ints
    k: int = NEIGHBOURS

    @classmethod
    def fit(cls, points: Floats, labels: Ints, k: int = NEIGHBOURS) -> Neighbours:
        # No vote sees more than k copies of a point, and a pile of them slows the search.
        _, rank = distinct_rows(np.column_stack([points, labels]))
        order = np.argsort(rank, kind="stable")
        kept = order[places_among_equals(rank[order]) < k]
        return cls(points[kept], labels[kept], min(k, len(kept)))

    @cached_property
    def index(self) -> Any:
        return cKDTree(self.exemplars, balanced_tree=False)

    def shares(self, points: Floats) -> Floats:
        nearest = self.index.query(points, self.k)[1].reshape(len(points), -1)
        return vote(self.labels[nearest], int(self.labels.max()) + 1)


class Tree(_Saved):
    """A decision tree. A leaf's children are -1."""

    children: Ints
    feature: Ints
    threshold: Floats
    class_shares: Floats

    @classmethod
    def fit(cls, points: Floats, labels: Ints, smallest_leaf: int = 1) -> Tree:
        unfitted = gini_tree(TREE_DEPTH).set_params(min_samples_leaf=smallest_leaf)
        tree = unfitted.fit(points, labels).tree_
        children = np.column_stack([tree.children_left, tree.children_right])
        return cls(
            children, np.maximum(tree.feature, 0), tree.threshold.copy(), tree.value[:, 0].copy()
        )

    def coarse(self) -> Tree:
        """The tree without its exact shares, which give counts, or its exact thresholds.

        A leaf keeps its winner, with a share of all, three quarters or a half.
        """
        classes = self.class_shares.shape[1]
        wins = np.eye(classes)[self.class_shares.argmax(axis=1)]
        best = np.maximum(np.round(4 * self.class_shares.max(axis=1, keepdims=True)) / 4, 0.5)
        shares = wins * best + (1 - wins) * (1 - best) / classes
        shares[self.children[:, 0] >= 0] = 0
        return msgspec.structs.replace(self, threshold=self.threshold.round(3), class_shares=shares)

    def leaves(self, points: Floats) -> Ints:
        points = points.astype(np.float32)  # As scikit-learn chose the thresholds.
        rows, node = np.arange(len(points)), np.zeros(len(points), np.int64)
        for _ in range(TREE_DEPTH):
            goes_right = points[rows, self.feature[node]] > self.threshold[node]
            child = self.children[node, goes_right.astype(np.int64)]
            node = np.where(child < 0, node, child)
        return node

    def shares(self, points: Floats) -> Floats:
        return self.class_shares[self.leaves(points)]


def gini_tree(depth: int | None) -> Any:
    from sklearn.tree import DecisionTreeClassifier

    return DecisionTreeClassifier(max_depth=depth, random_state=0)


class Logistic(_Saved):
    """Multinomial logistic regression on the features, their squares and their products."""

    coefficients: Floats
    intercepts: Floats

    @staticmethod
    def terms(points: Floats) -> Floats:
        a, b = np.triu_indices(points.shape[1])
        return np.column_stack([points, points[:, a] * points[:, b]])

    @classmethod
    def fit(cls, points: Floats, labels: Ints) -> Logistic:
        from sklearn.linear_model import LogisticRegression

        terms = cls.terms(points)
        if labels.max() == 0:
            return cls(np.zeros((1, terms.shape[1])), np.zeros(1))
        mean = terms.mean(axis=0)
        spread = np.where(np.ptp(terms, axis=0) > 0, terms.std(axis=0), 1)
        # Unstandardised, the penalty makes it call a steady 1,349 copies suppressed.
        model = LogisticRegression(alpha=0.01, solver="newton-cholesky", tol=1e-10, max_iter=1_000)
        model.fit((terms - mean) / spread, labels)
        coefficients = model.coef_ / spread
        intercepts = model.intercept_ - coefficients @ mean
        if len(intercepts) == 1:  # Of two classes, scikit-learn scores only the second.
            return cls(np.vstack([0 * coefficients, coefficients]), np.append(0, intercepts))
        return cls(coefficients, intercepts)

    def shares(self, points: Floats) -> Floats:
        # Summed term by term: a matrix product rounds differently as the batch grows.
        scores = np.tile(self.intercepts, (len(points), 1))
        for term, coefficients in zip(self.terms(points).T, self.coefficients.T, strict=True):
            scores += term[:, None] * coefficients
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)
