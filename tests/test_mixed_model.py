"""The mixture's kernel, against the joint normal distribution written out in full."""

from functools import partial

import naive
import numpy as np
import pytest
from scipy.special import log_ndtr, logsumexp

from trajecta.mixed.objective import Objective, Structure
from trajecta.numerics.ascent import Ascent
from trajecta.numerics.curves import Basis
from trajecta.numerics.k_means import k_means
from trajecta.numerics.mixed_model import Cases, Parameters, add_squares, evaluate

TERMS = 3


def problem(seed, random, own, censored, markers=2, count=12):
    """Each patient's design, markers, values and sides; their cases; and a place to evaluate."""
    rng = np.random.default_rng(seed)
    structure = Structure(
        k=2,
        terms=(TERMS,) * markers,
        random=random,
        is_censored=np.full(markers, censored > 0),
        pooled_variances=np.ones(markers) if own else None,
    )
    position = rng.normal(0, 0.4, len(structure.prior[0]))
    squares = np.zeros((count, markers, TERMS + 1, TERMS + 1))
    measured = np.zeros((count, markers))
    patients, rows, outcomes, offsets = [], [], [], [0]
    for at in range(count):
        size = 1 + at % 7
        design = np.vander(rng.uniform(-1, 1, size), TERMS, increasing=True)
        which = rng.integers(markers, size=size)
        values = rng.normal(size=size)
        sides = rng.choice([0, 1, -1], size, p=[1 - censored, 0.8 * censored, 0.2 * censored])
        patients.append((design, which, values, sides))
        seen = sides == 0
        add_squares(np.column_stack([design, values])[seen], which[seen], squares[at])
        measured[at] = np.bincount(which[seen], minlength=markers)
        rows.append(np.column_stack([design, values, sides])[~seen])
        outcomes.append(which[~seen])
        offsets.append(offsets[-1] + (~seen).sum())
    cases = Cases(squares, measured, np.array(offsets), np.concatenate(outcomes), np.vstack(rows))
    return patients, cases, structure, position


@pytest.mark.parametrize("own", [False, True])
@pytest.mark.parametrize("random", [0, 1, 2])
@pytest.mark.parametrize(("censored", "tolerance"), [(0, 1e-9), (0.6, 0.01)])
def test_the_likelihood_matches_exact_normal_probabilities(random, own, censored, tolerance):
    patients, cases, structure, position = problem(random, random, own, censored)
    parameters = structure.parameters(position)
    joint = parameters.log_shares + [
        [
            naive.mixed_log_likelihood(
                *patient, beta=beta, variances=variances, covariance=parameters.covariance
            )
            for beta, variances in zip(parameters.coefficients, parameters.variances, strict=True)
        ]
        for patient in patients
    ]
    expected = logsumexp(joint, axis=1)
    _, posterior = evaluate(cases, parameters)
    np.testing.assert_allclose(posterior.log_likelihoods, expected, rtol=0, atol=tolerance)
    chances = np.exp(joint - expected[:, None])
    np.testing.assert_allclose(posterior.probabilities, chances, atol=tolerance + 1e-6)


@pytest.mark.parametrize("own", [False, True])
@pytest.mark.parametrize("random", [0, 1, 2])
@pytest.mark.parametrize("censored", [0, 0.6])
def test_the_gradient_is_the_likelihoods_slope(random, own, censored):
    _, cases, structure, position = problem(7, random, own, censored, count=30)
    at = partial(
        Objective, structure, lambda parameters: evaluate(cases, parameters, None, 1e-6)[0]
    )
    nudges = 1e-5 * np.eye(len(position))
    slopes = [(at(position + one).value - at(position - one).value) / 2e-5 for one in nudges]
    np.testing.assert_allclose(at(position).gradient, slopes, atol=1e-3)


def test_a_result_far_beyond_its_limit():
    limits = np.linspace(-60, 9, 500)
    rows = np.column_stack([np.ones(500), limits, np.ones(500)])
    cases = Cases(
        np.zeros((500, 1, 2, 2)), np.zeros((500, 1)), np.arange(501), np.zeros(500, int), rows
    )
    standard = Parameters(np.zeros(1), np.zeros((1, 1, 1)), np.ones((1, 1)), np.zeros((0, 0)))
    found = evaluate(cases, standard)[1].log_likelihoods
    np.testing.assert_allclose(found, log_ndtr(limits), rtol=0, atol=1e-7)


def test_a_spline_is_natural_and_cubic():
    from scipy.interpolate import CubicSpline

    basis = Basis.of(np.random.default_rng(0).exponential(300, 400), None)
    knots = np.array(basis.knots)
    inside = np.linspace(knots[0], knots[-1], 50)
    expected = CubicSpline(knots, basis.at(knots), bc_type="natural")(inside)
    np.testing.assert_allclose(basis.at(inside), expected, atol=1e-9)
    beyond = basis.at(knots[-1] + np.array([0, 100, 200]))
    np.testing.assert_allclose(np.diff(beyond, 2, axis=0), 0, atol=1e-9)


def test_the_ascent_follows_a_curved_valley():
    from scipy.optimize import rosen, rosen_der

    class Point:
        def __init__(self, position):
            self.position = position
            self.value = -rosen(position)
            self.gradient = -rosen_der(position)

        def scoring_step(self, gradient):
            return gradient / 200

    top = Ascent(Point, np.array([-1.2, 1.0])).climb(500, 1e-14).point
    np.testing.assert_allclose(top.position, 1, atol=1e-4)


def test_k_means_finds_clear_groups():
    rng = np.random.default_rng(0)
    truth = np.arange(90) % 3
    labels = k_means(rng.normal(100 * truth[:, None], 1, (90, 2)), 3, rng)
    assert len(set(zip(truth, labels, strict=True))) == len(set(labels)) == 3
