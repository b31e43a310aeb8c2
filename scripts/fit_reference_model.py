"""Fit the built-in reference model on Farooq et al.'s public file.

Usage: python scripts/fit_reference_model.py DataS1.csv
"""

import sys

import numpy as np

import trajecta as tj
from trajecta.cohort.coding import Coding
from trajecta.cohort.days import Window
from trajecta.cohort.intake import Intake
from trajecta.cohort.plan import MarkerPlan, ReadPlan
from trajecta.methods.model_file import model_text
from trajecta.methods.patterns.classifiers import Logistic, Radial
from trajecta.methods.patterns.features import FEATURES, FEWEST_RESULTS, LEVELS, Scale
from trajecta.methods.patterns.model import REFERENCE, PatternModel
from trajecta.numerics.trees import cut

# The paper gives each pattern's size, and no two are equal.
PAPER_SIZES = {442: "DSVL", 535: "SLVL", 316: "HVLS", 237: "RVL", 46: "SHVL"}


def labelled_features(path):
    """The features, and the paper's name for each patient's Ward cluster."""
    features = tj.viral_load_features(tj.read_cohort(path)).select(FEATURES).to_numpy(order="c")
    clusters = cut(tj.ward_linkage(Scale.fit(features).apply(features)), len(PAPER_SIZES))
    return features, np.array([PAPER_SIZES[size] for size in np.bincount(clusters)])[clusters]


def fit(features, names):
    classes, labels = np.unique(names, return_inverse=True)
    scale = Scale.fit(features)
    points = scale.apply(features)
    intake = Intake(
        codings={"vl": Coding("vl", floor=50.0)},
        scales={"vl": LEVELS},
        min_results=FEWEST_RESULTS,
        timing="intervals",
        window=Window(),
        plan=ReadPlan(markers={"vl": MarkerPlan(analyte="hiv_rna")}),
    )
    return PatternModel(
        intake=intake,
        method="reference",
        classes=classes.tolist(),
        classifier=Logistic.fit(points, labels),
        envelope=Radial.fit(points, labels, "polyhedral"),
        scale=scale,
    )


if __name__ == "__main__":
    REFERENCE.write_text(model_text(fit(*labelled_features(sys.argv[1]))), encoding="utf-8")
