"""A method from outside the package, which builds no tree: k-means on patients' mean levels."""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.special import softmax

import trajecta as tj


def levels(patients):
    series = [courses.series for courses in patients.courses.values()]
    return np.column_stack([one.means(one.values) for one in series])


@dataclass(frozen=True)
class LevelModel(tj.Model):
    kind = "levels"
    holds_patient_values = False

    centres: np.ndarray

    def probabilities(self, patients):
        apart = levels(patients)[:, None] - self.centres
        return softmax(-(apart**2).sum(axis=2), axis=1)


class Levels(tj.Method):
    title = "Mean levels"

    def fit_model(self, patients, k):
        points = levels(patients)
        starts = [points[0]]
        while len(starts) < k:  # Each start is the point that is farthest from the earlier ones.
            apart = np.linalg.norm(points[:, None] - starts, axis=2).min(axis=1)
            starts.append(points[apart.argmax()])
        centres, _ = kmeans2(points, np.unique(starts, axis=0), minit="matrix")
        return LevelModel(centres.round(2), intake=patients.intake)
