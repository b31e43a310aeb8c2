"""The verdict on the groups, and their descriptions."""

import numpy as np
import polars as pl
import pytest
from designs import Clinic, Continuum, Design, Falling, NearTheLimit, cohort_of
from helpers import frame_of, linear, viral_loads

import trajecta as tj
from trajecta.evidence.ungrouped import Ungrouped
from trajecta.evidence.verdict import LEAST_DEPTH
from trajecta.numerics.valleys import Valleys

METHODS = {
    "map": tj.ShapeClusters(resamples=0),
    "tree": tj.ShapeClusters(partition="tree", resamples=0),
    "mixture": tj.TrajectoryMixture(k=4, resamples=0, starts=2),
    "patterns": tj.ViralLoadPatterns(resamples=0),
}


def support(cohort, method):
    return tj.analyse(cohort, METHODS[method]).summary["quality"]["support"]


def test_an_empty_valley_is_as_deep_as_the_root_of_the_smaller_group():
    points = np.repeat([[0.0, 0], [3, 4]], [100, 16], axis=0)
    assert Valleys.of(points, np.repeat([0, 1], [100, 16])).depths.tolist() == [4]


@pytest.mark.parametrize("cloud", ["standard_normal", "standard_exponential", "random"])
def test_slices_of_a_cloud_have_no_valley(cloud):
    points = getattr(np.random.default_rng(0), cloud)((2_000, 3))
    slices = np.searchsorted(np.quantile(points[:, 0], [0.3, 0.6]), points[:, 0])
    assert Valleys.of(points, slices).depths.max() < LEAST_DEPTH


def test_the_cohort_without_groups_keeps_visits_limits_and_spread():
    cohort = cohort_of(Falling(patients=1_000), 0)
    patients = tj.TrajectoryMixture().intake(cohort).select(cohort)
    real = patients.courses["vl"]
    again = Ungrouped(patients).simulate(np.random.default_rng(0)).courses["vl"]
    assert again.series.times.tolist() == real.series.times.tolist()
    assert (again.series.values != real.series.values).mean() > 0.5

    def outline(courses):
        by_visit = courses.series.values.reshape(-1, 7)
        is_censored = courses.marker.status.reshape(-1, 7) != 0
        together = np.corrcoef(by_visit[:, 0], by_visit[:, 1])[0, 1]
        return [*by_visit.mean(axis=0), *by_visit.std(axis=0), *is_censored.mean(axis=0), together]

    np.testing.assert_allclose(outline(again), outline(real), atol=0.08)


@pytest.mark.parametrize("method", ["map", "mixture", "patterns"])
def test_rochesters_groups_have_support(shared, method):
    assert support(tj.read_cohort(shared / "data" / "rochester.csv"), method) != "none"


@pytest.mark.parametrize("method", METHODS)
def test_an_uneven_clinics_groups_have_support(method):
    assert support(cohort_of(Clinic(with_cd4=False), 500), method) != "none"


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("design", [Continuum(levels="skewed"), NearTheLimit()], ids=str)
def test_skew_and_limits_are_no_groups(design, method):
    assert support(cohort_of(design, 500), method) == "none"


@pytest.mark.parametrize("method", ["map", "tree", "mixture"])
def test_uneven_attendance_is_no_groups(shared, method):
    path = shared / "faults" / "small" / "attendance.csv"
    marker = pl.read_csv(path).columns[-1]
    assert support(tj.read_cohort(path, markers={marker: "linear"}), method) == "none"


def test_each_group_is_judged():
    rng = np.random.default_rng(0)
    levels = [*rng.normal(0, 1, 300), *rng.normal(12, 0.5, 60)]
    cohort = linear({at: rng.normal(level, 0.2, 4).round(3) for at, level in enumerate(levels)})
    result = tj.cluster_trajectories(cohort, 3, resamples=0)
    assert result.summary["quality"]["support"] == "overlapping"
    verdicts = result.tables["groups"]["verdict"].to_list()
    assert verdicts == ["runs into cluster 2", "runs into cluster 1", "stands apart"]
    assert "Cluster 3 stands apart; the others overlap." in result.notes
    assert result.tables["gaps"]["parted"].to_list() == [False, True, True]


def test_stable_slices_are_explained():
    result = tj.cluster_trajectories(cohort_of(Continuum(), 500), 2, resamples=20)
    assert result.tables["groups"]["stability"].max() > 0.75
    assert "Stability says only that a cut falls in much the same place" in result.notes[0]
    assert "stable" not in " ".join(result.tables["groups"]["verdict"]).replace("unstable", "")


def test_descriptions_tell_a_rebound_whenever_it_comes():
    courses = {f"low {at}": ["<50"] * 7 for at in range(30)}
    for at in range(20):
        courses[f"rebound {at}"] = [80_000 if visit == 1 + at % 5 else "<50" for visit in range(7)]
    courses |= {f"falling {at}": [50_000, 900, *["<50"] * 5] for at in range(10)}
    groups = tj.cluster_trajectories(viral_loads(courses), 3, resamples=0).tables["groups"]
    assert groups["description"].to_list() == [
        "viral load stays at <=50 copies/mL",
        "viral load rises from <=50 to 80,000, then falls to <=50 copies/mL",
        "viral load falls from 50,000 to <=50 copies/mL",
    ]


@pytest.mark.parametrize("k", [8, 20])
def test_no_two_groups_share_a_description(k):
    cohort = Design(1, noise=0.02).draw(2).drop("cd4")
    assert (
        tj.cluster_trajectories(cohort, k, resamples=0)
        .tables["groups"]["description"]
        .is_unique()
        .all()
    )


def described(*courses, noise=0.5, typo=None):
    rng = np.random.default_rng(0)
    patients = [
        rng.normal(one, noise).round(2) for at, one in enumerate(courses) for _ in range(90 - at)
    ]
    patients[0][1] = typo or patients[0][1]
    result = tj.cluster_trajectories(linear(dict(enumerate(patients))), len(courses), resamples=0)
    return result.tables["groups"]["description"].to_list()


def test_descriptions_withstand_a_typing_error():
    assert described([50] * 4, [50, 57, 63, 70], typo=50_120) == [
        "x stays near 50",
        "x rises from 50 to 70",
    ]


def test_descriptions_have_the_digits_and_the_turns_that_they_need():
    _, rising = described([140] * 4, [140, 143, 143, 146], noise=0.02)
    assert rising == "x rises from 140 to 146"
    assert described([50, 50, 80, 80, 20, 20, 50, 50], [50, 50, 20, 20, 80, 80, 50, 50]) == [
        "x rises from 50 to 80, then falls to 20, then rises to 50",
        "x falls from 50 to 20, then rises to 80, then falls to 50",
    ]


def test_the_widest_gap_counts_if_narrower_ones_do():
    rng = np.random.default_rng(0)
    courses = {at: rng.normal(rng.normal(20 + at % 3 * 30), 1, 8).round(2) for at in range(30)}
    groups = tj.cluster_trajectories(linear(courses), 3, resamples=0).tables["groups"]
    assert set(groups["support"]) == {"distinct"}


def test_a_k_at_its_cap_is_said_to_be():
    courses = {at: [at % 10 * 20 + at / 100] * 3 for at in range(200)}
    notes = tj.cluster_trajectories(linear(courses), resamples=0).notes
    assert "No more than 8 groups were tried" in " ".join(notes)


@pytest.mark.parametrize("seed", range(3))
def test_the_steps_of_a_score_are_no_groups(seed):
    rng = np.random.default_rng(seed)
    levels = rng.normal(1, 0.6, 600)
    scores = [rng.normal(one, 0.3, rng.integers(6, 11)).round().clip(0) for one in levels]
    assert support(linear(dict(enumerate(scores))), "map") == "none"


def test_noise_is_no_trough_in_a_group_that_is_noisier_than_the_cohort():
    rng = np.random.default_rng(0)
    courses = {f"low{at}": ["TND"] * 9 for at in range(200)}
    courses |= {f"high{at}": (10 ** rng.normal(4.4, 0.4, 9)).round() for at in range(60)}
    groups = tj.cluster_trajectories(frame_of(courses), 2, resamples=0).tables["groups"]
    assert "stays near" in groups["description"][1]
