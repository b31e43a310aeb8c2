"""AdaBoost on stumps, by the SAMME rule of Zhu et al. (2009).

It gives what scikit-learn's does, which spends nearly all its time between the stumps, and so
takes minutes when it is refitted for each patient.
"""

import numpy as np

from trajecta.runtime.arrays import Floats, Ints
from trajecta.runtime.jit import kernel

_LIGHTEST = float(np.finfo(float).eps)
_LEAST_GAP = 1e-7  # Values closer than this are never parted.


def boosted_classes(points: Floats, labels: Ints, new: Floats, rounds: int) -> Ints:
    """The classes of the `new` points, by so many stumps fitted on the others."""
    features = np.ascontiguousarray(points.T)
    order = np.argsort(features, axis=1)
    votes = np.zeros((len(new), labels.max() + 1))
    _boost(features, order, labels, np.ascontiguousarray(new.T), rounds, votes)
    return votes.argmax(axis=1)


@kernel
def _boost(
    features: Floats, order: Ints, labels: Ints, new: Floats, rounds: int, votes: Floats
) -> None:
    classes = votes.shape[1]
    weights = np.full(len(labels), 1 / len(labels))
    is_wrong = np.empty(len(labels), np.bool_)
    for done in range(rounds):
        feature, threshold, below, above = _best_stump(features, order, labels, weights, classes)
        error = 0.0
        for row in range(len(labels)):
            is_wrong[row] = labels[row] != (below if features[feature, row] <= threshold else above)
            error += weights[row] * is_wrong[row]
        is_useless = error >= 1 - 1 / classes
        if is_useless and done > 0:
            return
        is_last = is_useless or error == 0
        odds = np.e if is_last else (classes - 1) * (1 - error) / error
        for row in range(len(votes)):
            votes[row, below if new[feature, row] <= threshold else above] += np.log(odds)
        if is_last:
            return
        total = 1 - error + error * odds
        for row in range(len(labels)):
            weights[row] = max(weights[row] * (odds if is_wrong[row] else 1.0) / total, _LIGHTEST)


@kernel
def _best_stump(
    features: Floats, order: Ints, labels: Ints, weights: Floats, classes: int
) -> tuple[int, float, int, int]:
    """The split of least Gini impurity, and the heaviest class on each side of it."""
    whole = np.zeros(classes)
    for row in range(len(labels)):
        whole[labels[row]] += weights[row]
    best_feature, best_threshold, best_purity = 0, np.inf, 0.0
    below = np.empty(classes)
    for feature in range(len(features)):
        below[:] = 0
        weight_below, weight_above = 0.0, whole.sum()
        squares_below, squares_above = 0.0, (whole * whole).sum()
        for place in range(len(labels) - 1):
            row = order[feature, place]
            label, weight = labels[row], weights[row]
            squares_below += weight * (2 * below[label] + weight)
            squares_above -= weight * (2 * (whole[label] - below[label]) - weight)
            below[label] += weight
            weight_below += weight
            weight_above -= weight
            value = features[feature, row]
            following = features[feature, order[feature, place + 1]]
            if following <= value + _LEAST_GAP:
                continue
            # The whole weight, less both sides' weighted impurities. Rounding must not lift a
            # side's term over its weight, where that is next to nothing.
            purity = squares_below / weight_below + min(squares_above / weight_above, weight_above)
            if purity > best_purity:
                best_feature, best_threshold, best_purity = feature, (value + following) / 2, purity
    below[:] = 0
    for row in range(len(labels)):
        below[labels[row]] += weights[row] * (features[best_feature, row] <= best_threshold)
    return best_feature, best_threshold, int(below.argmax()), int((whole - below).argmax())
