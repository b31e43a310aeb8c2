import json

import naive
import numpy as np
import pytest
from helpers import frame_of, refused
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import Delaunay
from scipy.spatial.distance import cdist
from sklearn.ensemble import AdaBoostClassifier
from sklearn.metrics import f1_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import trajecta as tj
from trajecta.methods.patterns import centres, comparison
from trajecta.methods.patterns.boosting import boosted_classes
from trajecta.methods.patterns.classifiers import Neighbours, Tree, gini_tree
from trajecta.methods.patterns.features import FEATURES, Scale
from trajecta.methods.patterns.options import CLASSIFIER_WORDS
from trajecta.methods.patterns.unanimous import classify_many

POINTS = st.lists(st.tuples(*[st.integers(0, 4)] * 3), min_size=1, max_size=9).map(
    lambda rows: np.array(rows) / 4
)


@parametrize_with_checks([tj.RadialCentroidClassifier(centre) for centre in centres.CENTRES])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@given(POINTS)
def test_smallest_ball_and_best_representative_match_oracles(points):
    reach = cdist(points, [centres.smallest_ball(points), centres.best_representative(points)]).max(
        axis=0
    )
    assert reach == pytest.approx(
        [naive.smallest_ball_radius(points), cdist(points, points).max(axis=0).min()]
    )


def test_polyhedral_centre_is_that_of_a_triangulation():
    points = np.random.default_rng(0).exponential(size=(40, 3))
    cells = points[Delaunay(points).simplices]
    expected = np.average(cells.mean(axis=1), 0, np.abs(np.linalg.det(cells[:, 1:] - cells[:, :1])))
    np.testing.assert_allclose(centres.polyhedral(points), expected, atol=1e-8)
    np.testing.assert_allclose(
        centres.polyhedral(np.column_stack([points, points[:, 0]]))[:3], expected, atol=1e-8
    )
    np.testing.assert_allclose(centres.polyhedral(np.outer([0, 1, 2, 10], [1, 2])), [5, 10])
    with refused("too large to compute"):
        centres.polyhedral(np.random.default_rng(0).random((100, 12)))


def test_push_pull_comes_to_rest_where_the_forces_balance():
    others = np.random.default_rng(0).random((30, 2)) + 1
    centre = centres.push_pull(np.zeros(2), others, -1)
    away = centre - others
    np.testing.assert_allclose(
        (away / np.linalg.norm(away, axis=1)[:, None] ** 3).mean(axis=0), centre, atol=1e-5
    )


@pytest.mark.parametrize("centre", centres.CENTRES)
def test_single_points_duplicates_and_flat_classes(centre):
    points = np.array([[0, 0], [9, 9], [9, 9], [20, 0], [21, 0], [23, 0]])
    model = tj.RadialCentroidClassifier(centre).fit(points, list("abbccc"))
    assert model.predict(points).tolist() == list("abbccc")
    assert np.isfinite(tj.RadialCentroidClassifier(centre).fit([[1], [1]], [0, 1]).centers_).all()


def blobs(count):
    rng = np.random.default_rng(0)
    labels = np.append(rng.integers(3, size=count - 1), 3)
    return np.eye(4)[labels] * 0.4 + rng.normal(0, 0.2, (count, 4)), labels


def test_saved_forms_predict_as_scikit_learn_does():
    (points, labels), new = blobs(200), np.random.default_rng(1).random((500, 4))
    np.testing.assert_allclose(
        Tree.fit(points, labels).shares(new), gini_tree(5).fit(points, labels).predict_proba(new)
    )
    np.testing.assert_allclose(
        Neighbours.fit(points, labels).shares(new),
        KNeighborsClassifier(5).fit(points, labels).predict_proba(new),
    )


@pytest.mark.parametrize(("count", "rounds"), [(300, 1), (300, 7), (500, 60)])
def test_boosting_predicts_as_scikit_learn_does(count, rounds):
    points, labels = blobs(count)
    points[:, 1] = points[:, 1].round(1)  # Equal values are never parted.
    new = np.random.default_rng(1).normal(0.1, 0.3, (500, 4))
    expected = AdaBoostClassifier(n_estimators=rounds).fit(points, labels).predict(new)
    assert boosted_classes(points, labels, new, rounds).tolist() == expected.tolist()


def test_boosting_ends_with_a_perfect_stump_or_a_useless_one():
    points = np.array([[0.0], [1.0], [3.0]])
    assert boosted_classes(points, np.array([1, 1, 0]), points + 1.1, 9).tolist() == [1, 0, 0]
    assert boosted_classes(0 * points[:2], np.array([1, 0]), points, 9).tolist() == [0, 0, 0]


@pytest.mark.parametrize("seed", range(4))
def test_settling_crowds_of_points_changes_no_vote(seed):
    rng = np.random.default_rng(seed)
    axes = 1 + seed % 2
    exemplars = rng.random((40 * 10**axes, axes))
    labels = np.digitize(exemplars.mean(axis=1), [0.02, 0.3, 0.33, 0.7])
    labels[rng.integers(len(labels), size=10)] = 1
    points = rng.uniform(-0.1, 1.1, (60_000, axes))
    for k in (1, 5):
        expected = KNeighborsClassifier(k).fit(exemplars, labels).predict(points)
        assert (classify_many(Neighbours.fit(exemplars, labels, k), points) == expected).all()


@pytest.mark.parametrize("name", [*comparison.CLASSIFIERS[:11], "random_forest"])
def test_shortcuts_equal_plain_refitting(name):
    points, labels = blobs(50)
    plain = comparison.cross_predict(name, points, labels, np.arange(50), 0)
    agreement = (comparison.cross_predict(name, points, labels, None, 0) == plain).mean()
    # A forest is random, so its shortcut is exact in distribution only.
    assert agreement >= 0.9 if name == "random_forest" else agreement == 1


@pytest.mark.parametrize("name", comparison.CLASSIFIERS[:13])
def test_rochester_centres_and_scores(shared, rochester, name):
    expected = json.loads((shared / "expected" / "rochester.json").read_bytes())["classifiers"][
        name
    ]
    features, names = (
        rochester.assignments.select(FEATURES).to_numpy(order="c"),
        rochester.assignments["pattern"],
    )
    points, labels = Scale.fit(features).apply(features), np.unique(names, return_inverse=True)[1]
    if name in centres.CENTRES:
        model = tj.RadialCentroidClassifier(name).fit(points, names)
        np.testing.assert_allclose(
            model.centers_, [expected["centers"][c] for c in model.classes_], atol=1e-5
        )
        np.testing.assert_allclose(
            model.radii_, [expected["radii"][c] for c in model.classes_], atol=1e-5
        )
    score = f1_score(
        labels, comparison.cross_predict(name, points, labels, None, 0), average="macro"
    )
    assert score == pytest.approx(expected["loo_macro_f1"], abs=0.01 if "tree" in name else 0.001)


@pytest.mark.parametrize(("how", "each"), [("10-fold", 20), ("loo", 6)])
def test_the_comparison_covers_all_fifteen(how, each):
    """Two clear patterns, and one patient whose pattern no classifier can have seen."""
    rng = np.random.default_rng(0)
    courses = {f"low{at}": ["TND"] * 6 for at in range(each)}
    courses |= {f"high{at}": rng.integers(80_000, 90_000, 6) for at in range(each)}
    courses["alone"] = [900_000] + ["TND"] * 5
    result = tj.find_patterns(frame_of(courses), k=3, compare=how, resamples=0)
    table = result.tables["classifier_comparison"]
    assert table.filter(pattern="HVLS")["recall"].to_list() == [0] * 15
    # It is taken for one of the others, whose F1 then falls from 1.
    best = (1 + 2 * each / (2 * each + 1)) / 3
    scores = result.summary["quality"]["macro_f1"]
    assert [scores[name] for name in ("mean", "knn5", "svm")] == pytest.approx([best] * 3)
    drawn = result.figure("classifier_comparison").axes[0].lines[0]
    in_words = {CLASSIFIER_WORDS[name]: score for name, score in scores.items()}
    assert dict(zip(drawn.get_ydata(), drawn.get_xdata(), strict=True)) == in_words
