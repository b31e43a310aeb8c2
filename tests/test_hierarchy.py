import json

import naive
import numpy as np
import polars as pl
import pytest
from helpers import refused
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import cophenet, is_valid_linkage, leaves_list, linkage
from scipy.spatial.distance import pdist, squareform

import trajecta as tj
from trajecta.numerics import condensed, descriptors, sumt, ward
from trajecta.numerics.trees import cut, leaf_positions


def random_trees(leaves, seed, count=2):
    rng = np.random.default_rng(seed)
    return [linkage(rng.normal(size=(leaves, 2)), "complete") for _ in range(count)]


def average_linkage_loss(mean):
    return ((cophenet(linkage(mean, "average")) - mean) ** 2).sum()


@pytest.mark.parametrize("dimensions", [1, 2, 4, 12])
def test_ward_matches_scipy(dimensions, monkeypatch):
    monkeypatch.setattr(ward, "_MERGES_PER_CALL", 37)
    rng = np.random.default_rng(dimensions)
    points = rng.normal(size=(600, dimensions)).clip(-0.5)[rng.integers(600, size=900)]
    tree = tj.ward_linkage(points)
    assert is_valid_linkage(tree)
    np.testing.assert_allclose(cophenet(tree), cophenet(linkage(points, "ward")), atol=1e-9)


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=2, max_size=60))
def test_among_ties_each_ward_merge_is_a_cheapest_one(points):
    points = np.array(points) / 10
    clusters = {leaf: [leaf] for leaf in range(len(points))}
    for merge, (a, b, height, _) in enumerate(tj.ward_linkage(points)):
        centres = np.array([points[members].mean(axis=0) for members in clusters.values()])
        lightness = [[1 / len(members)] for members in clusters.values()]
        costs = pdist(centres) * np.sqrt(2 / pdist(lightness, lambda u, v: u[0] + v[0]))
        assert height == pytest.approx(costs.min(), abs=1e-9)
        clusters[len(points) + merge] = clusters.pop(a) + clusters.pop(b)


def test_a_cut_gives_exactly_k_through_ties():
    tree = linkage([[1], [2], [5], [6]], "complete")
    assert [len(set(cut(tree, k))) for k in (1, 2, 3, 4)] == [1, 2, 3, 4]


def test_descriptors_and_leaf_order_match_oracles():
    (tree,) = random_trees(25, 0, 1)
    assert np.array_equal(descriptors.cophenetic(tree), cophenet(tree))
    sizes = descriptors.describe(tree, descriptors.merge_values(tree, "membership"))
    assert np.array_equal(sizes, naive.membership(tree))
    assert np.array_equal(np.argsort(leaf_positions(tree)[:25]), leaves_list(tree))


def test_condensed_loops_match_the_square_matrix():
    rng = np.random.default_rng(0)
    pairs, subset, labels = rng.random(190), np.array([1, 4, 5, 19]), np.arange(20) % 3
    square = squareform(pairs)
    assert np.array_equal(
        squareform(condensed.among(pairs, subset)), square[np.ix_(subset, subset)]
    )
    expected = [
        [np.delete(square[i], i)[np.delete(labels, i) == c].mean() for c in range(3)]
        for i in range(20)
    ]
    np.testing.assert_allclose(condensed.mean_to_clusters(pairs, labels), expected)


@pytest.mark.parametrize("leaves", [2, 3, 10, 60, 200, 1_100])
def test_consensus_is_ultrametric_and_no_worse_than_average_linkage(leaves):
    trees = random_trees(leaves, leaves, 3)
    mean = np.average(
        [cophenet(tree) * s for tree, s in zip(trees, [1, 2, 3], strict=True)], 0, [3, 1, 1]
    )
    found = tj.consensus(trees, [1, 2, 3], weights=[3, 1, 1])
    assert is_valid_linkage(found.linkage)
    assert (np.diff(found.linkage[:, 2]) >= 0).all()
    assert found.loss == pytest.approx(((cophenet(found.linkage) - mean) ** 2).sum(), rel=1e-9)
    assert found.loss <= average_linkage_loss(mean) * (1 + 1e-9) + 1e-12


def test_consensus_usually_finds_the_optimum():
    hits = []
    for seed in range(150):
        trees = random_trees(4 + seed % 3, seed)
        best = naive.best_ultrametric_loss(squareform(sum(map(cophenet, trees)) / 2).tolist())
        hits.append(tj.consensus(trees, [1, 1]).loss == pytest.approx(best))
    assert np.mean(hits) >= 0.95


@pytest.mark.parametrize("options", [{}, {"descriptor": "membership"}, {"solver": "sumt"}])
def test_consensus_keeps_identical_leaves_together(options):
    rng = np.random.default_rng(1)
    twin = rng.integers(12, size=30)
    trees = [linkage(rng.normal(size=(12, 2))[twin], "ward") for _ in range(2)]
    heights = cophenet(tj.consensus(trees, **options).linkage)
    assert np.array_equal(heights == 0, pdist(twin[:, None]) == 0)


def test_automatic_scales_ignore_units_and_constant_markers():
    one, other = random_trees(30, 2)
    flat = linkage(np.zeros((30, 1)))
    found = tj.consensus([one, other * [1, 1, 1000, 1], flat])
    assert found.scale[0] == pytest.approx(np.mean(cophenet(one) ** 2) ** -0.5)
    assert found.scale[2] == 0
    assert found.loss == pytest.approx(tj.consensus([one, other, flat]).loss)


def test_sumt_penalty_and_gradient():
    pairs, gradient = np.random.default_rng(0).random(21), np.zeros(21)
    value = sumt.penalty(pairs, 7, gradient)
    assert value == pytest.approx(naive.ultrametric_penalty(squareform(pairs)))
    nudged = [naive.ultrametric_penalty(squareform(pairs + 1e-7 * step)) for step in np.eye(21)]
    np.testing.assert_allclose(gradient, (np.array(nudged) - value) / 1e-7, atol=1e-4)


def trees_of(frame, *columns):
    patients = frame.partition_by(frame.columns[0])
    return [
        linkage(tj.pairwise_distances([p[name] for p in patients]), "complete") for name in columns
    ]


@pytest.mark.parametrize(("solver", "tolerance"), [("local", 1e-9), ("sumt", 1e-3)])
def test_actg315_loss_is_no_worse_than_r(shared, solver, tolerance):
    losses = json.loads((shared / "expected" / "actg315.json").read_bytes())["consensus_loss"]
    trees = trees_of(
        pl.read_csv(shared / "data" / "actg315.csv").drop("Obs.No"), "CD4", "log10.RNA."
    )
    best = min(*losses["sumt_seeds_1_to_5"], losses["average_linkage"])
    assert tj.consensus(trees, [1, 300], solver=solver).loss <= best * (1 + tolerance)


def test_pbcseq_loss(shared):
    frame = pl.read_csv(shared / "data" / "pbcseq.csv", infer_schema_length=None)
    frame = frame.filter(pl.len().over("id") >= 4).with_columns(pl.col("bili").log10())
    assert tj.consensus(trees_of(frame, "bili", "albumin"), [1, 1]).loss <= 166_825


def test_bad_input():
    one, other = random_trees(5, 0)
    for points in ([[1.0]], [1, 2], [[1], [np.nan]], [["a"], ["b"]]):
        with refused("(n, d) array of finite numbers"):
            tj.ward_linkage(points)
    for tree in (one[::-1], one * [1, 1, 1, 2], one[:, :3], one * [1, 1, -1, 1]):
        with refused("SciPy linkage matrix"):
            tj.consensus([tree, other])
    with refused("same number of leaves"):
        tj.consensus([one, *random_trees(6, 0)])
    with refused("one number for each tree"):
        tj.consensus([one, other], [1])
    with refused("limited to 300 leaves"):
        tj.consensus(random_trees(301, 0), solver="sumt")
