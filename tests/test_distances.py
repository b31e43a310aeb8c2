import itertools
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import naive
import numpy as np
import polars as pl
import pytest
from helpers import refused
from hypothesis import given
from hypothesis import strategies as st

import trajecta as tj
from trajecta.numerics import distances
from trajecta.numerics.condensed import among
from trajecta.numerics.nearest import nearest_exemplars
from trajecta.numerics.series import SeriesSet
from trajecta.runtime.arrays import offsets_of

SETTINGS = [
    {**metric, "band": band}
    for metric in (
        {},
        {"normalize": True},
        {"step": "symmetric1"},
        {"metric": "frechet"},
        {"metric": "frechet", "time_scale": 0.7},
    )
    for band in (None, 0, 2)
]


def ragged(count, seed=0, longest=9):
    rng = np.random.default_rng(seed)
    return [rng.normal(size=rng.integers(1, longest)) for _ in range(count)]


def three(x, y, **options):
    forms = [{}, {"step": "symmetric1"}, {"metric": "frechet"}]
    return tuple(tj.pairwise_distances([x, y], **form, **options)[0] for form in forms)


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_every_option_matches_the_oracle_on_any_threads(settings, monkeypatch):
    monkeypatch.setattr(distances, "_CELLS_PER_TILE", 1)
    series = ragged(70)
    expected = [naive.distance(x, y, **settings) for x, y in itertools.combinations(series, 2)]
    one, two = (tj.pairwise_distances(series, jobs=jobs, **settings) for jobs in (1, 2))
    np.testing.assert_allclose(one, expected, rtol=1e-12)
    assert np.array_equal(one, two)


def test_euclidean_matches_the_oracle():
    series = np.random.default_rng(0).normal(size=(70, 6))
    expected = [naive.distance(x, y, "euclidean") for x, y in itertools.combinations(series, 2)]
    np.testing.assert_allclose(tj.pairwise_distances(series, "euclidean"), expected)


@given(st.lists(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=8), min_size=2, max_size=2))
def test_distances_are_symmetric_and_zero_to_self(pair):
    x, y = pair
    assert three(x, y) == three(y, x)
    assert three(x, x) == (0, 0, 0)


def test_conventions():
    assert three([6, 3, 2, 2], [4, 1, 3]) == (7, 5, 2)


def test_a_gap_is_a_dropped_visit():
    assert three([6, np.nan, 2, 2], [4, 1, 3]) == (6, 4, 2)


def test_the_band_widens_to_the_difference_in_lengths():
    x, y = [1, 2, 3], [1, 1, 1, 2, 2, 4]
    assert three(x, y, band=1) == three(y, x, band=1) == (2, 1, 1)


def test_small_read_only_and_strided_arrays():
    x, y = np.full(3, 3, np.uint8), np.full(6, 5, np.uint8)[::2]
    x.flags.writeable = False
    assert three(x, y) == (10, 6, 2)
    assert (x.tolist(), y.tolist()) == ([3] * 3, [5] * 3)


def test_one_series_has_no_pairs():
    assert tj.pairwise_distances([[1.0]]).shape == (0,)


@pytest.mark.skipif(os.name == "nt", reason="A file of 20 GB must be sparse.")
def test_pair_indices_pass_two_to_the_31():
    """The kernels write and read the last pair of 70,000 series, in a matrix that is a hole."""
    count = 70_000
    pairs = np.memmap("pairs", np.float64, "w+", shape=count * (count - 1) // 2)
    last = SeriesSet(np.array([1.0, 4.0]), np.zeros(2), np.arange(3))
    starts = distances.row_start(count, np.array([count - 2])) - 1
    distances.Distance().fill(last.span(0, 1), last, np.array([1]), starts, True, np.asarray(pairs))
    assert (len(pairs) > 2**31, pairs[-1]) == (True, 3)
    assert among(np.asarray(pairs), np.array([0, count - 2, count - 1])).tolist() == [0, 0, 3]
    Path("pairs").unlink()


def test_memory_is_checked_before_it_is_taken():
    with refused("GiB of memory"):
        tj.pairwise_distances(np.zeros((1_000_000, 1)))


def test_an_executor_gives_the_same(monkeypatch):
    monkeypatch.setattr(distances, "_CELLS_PER_REMOTE_TILE", 1)
    series = ragged(150)
    with ThreadPoolExecutor(2) as executor:
        assert np.array_equal(
            tj.pairwise_distances(series, executor=executor), tj.pairwise_distances(series)
        )


def test_nearest_exemplars_match_the_oracle():
    def packed(series):
        values = np.concatenate(series)
        return SeriesSet(values, values.copy(), offsets_of(np.array(list(map(len, series)))))

    patients, exemplars = [ragged(40, 1), ragged(40, 2)], [ragged(70, 3), ragged(70, 4)]
    views = [
        np.array([[naive.distance(x, y) for y in known] for x in own])
        for own, known in zip(patients, exemplars, strict=True)
    ]
    views.append(np.sqrt(2 * views[0] ** 2 + 3 * views[1] ** 2))
    found, least = nearest_exemplars(
        list(map(packed, patients)),
        list(map(packed, exemplars)),
        distances.Distance(),
        np.array([2, 3]),
        4,
    )
    np.testing.assert_allclose(least, np.sort(views)[..., :4])
    np.testing.assert_allclose(np.take_along_axis(np.array(views), found, 2), least)


def test_actg315_matches_r(shared):
    patients = (
        pl.read_csv(shared / "data" / "actg315.csv").sort("Patid", "Day").partition_by("Patid")
    )
    vl, cd4, days = (
        [patient[name] for patient in patients] for name in ("log10.RNA.", "CD4", "Day")
    )
    found = {
        "vl_dtw": tj.pairwise_distances(vl),
        "vl_dtw_normalized": tj.pairwise_distances(vl, normalize=True),
        "vl_dtw_symmetric1": tj.pairwise_distances(vl, step="symmetric1"),
        "vl_frechet": tj.pairwise_distances(vl, "frechet"),
        "vl_frechet_time_0.1": tj.pairwise_distances(vl, "frechet", time_scale=0.1, times=days),
        "cd4_dtw": tj.pairwise_distances(cd4),
    }
    for column in pl.read_csv(shared / "expected" / "actg315_distances.csv").drop("a", "b"):
        np.testing.assert_allclose(found[column.name], column, rtol=0, atol=1e-8)


@pytest.mark.parametrize(
    ("arrays", "options", "message"),
    [
        ([], {}, "1-D arrays of finite numbers"),
        ([[1, np.inf], [1]], {}, "1-D arrays of finite numbers"),
        ([[[1]], [[1]]], {}, "1-D arrays of finite numbers"),
        ([[1], [np.nan]], {}, "Series 1 has 0 values"),
        ([[1], np.zeros(20_001)], {}, "from 1 to 20,000"),
        ([[1], [1, 2]], {"metric": "euclidean"}, "series of one length"),
        ([[1, np.nan], [1, 2]], {"metric": "euclidean"}, "cannot skip"),
        ([[1], [1]], {"times": [[1], [1, 2]]}, "one time for each value"),
        ([[1], [1]], {"time_scale": 1}, "applies to frechet only"),
        ([[1], [1]], {"metric": "frechet", "normalize": True}, "applies to dtw only"),
        ([[1], [1]], {"band": -1}, "band must be a whole number"),
        ([[1], [1]], {"time_scale": np.nan}, "finite number"),
    ],
)
def test_bad_input(arrays, options, message):
    with refused(message):
        tj.pairwise_distances(arrays, **options)
