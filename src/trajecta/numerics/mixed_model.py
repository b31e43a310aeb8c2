"""The likelihood of a mixture of linear mixed models with censoring, and its derivatives.

For a case in class g, each outcome m is ``y = x . beta[g, m] + z . b[m] + noise``, where z is the
first few terms of x, and b ~ N(0, D) over all outcomes. Measured values enter through their sums of
squares. A censored one enters by expectation propagation (Minka 2001): a Gaussian site in ``z . b``
stands for its probability, and is refitted until the sites agree. Nothing is kept between calls, so
a case's likelihood depends only on its own values and the parameters.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

from trajecta.runtime.arrays import Bools, Floats, Ints, take_runs
from trajecta.runtime.jit import kernel

_NEGLIGIBLE = 14.0  # A class this far under a case's best, in log-likelihood, is not refined.
_MOST_SWEEPS = 20
# How little a sweep must change the sites to be the last. The likelihood's error is far smaller.
FINE = 3e-3
ROUGH = 1e-1
_LOG_2_PI = math.log(2 * math.pi)
_LOWEST_Z = -30.0
_HIGHEST_Z = 7.0
_Z_STEP = 1 / 64
# The columns of a site.
_PRECISION, _SHIFT, _CONSTANT, _LIMIT, _NOISE_SCORE, _NOISE_WEIGHT = range(6)


class Cases(NamedTuple):
    squares: Floats
    """For each case and outcome, [x y]' [x y] over its measured values."""
    measured: Floats
    """How many those are."""
    offsets: Ints
    """Case i's censored values are ``offsets[i]:offsets[i + 1]`` of the following."""
    outcomes: Ints
    rows: Floats
    """x, then the limit, then 1 for a value under it or -1 for one over it."""

    def take(self, cases: Ints) -> Cases:
        at, offsets = take_runs(self.offsets, cases)
        return Cases(
            self.squares[cases], self.measured[cases], offsets, self.outcomes[at], self.rows[at]
        )

    def span(self, start: int, stop: int) -> Cases:
        own = slice(self.offsets[start], self.offsets[stop])
        offsets = self.offsets[start : stop + 1] - own.start
        cases = slice(start, stop)
        return Cases(
            self.squares[cases], self.measured[cases], offsets, self.outcomes[own], self.rows[own]
        )


class Parameters(NamedTuple):
    log_shares: Floats
    coefficients: Floats
    """By class, outcome and term."""
    variances: Floats
    """Of the noise, by class and outcome."""
    covariance: Floats
    """D: each outcome's random effects in turn."""


class Totals(NamedTuple):
    """Sums over cases, each weighted by its probability of the class."""

    log_likelihood: Floats
    members: Floats
    score: Floats
    """The derivative by each class's coefficients, X' V^-1 (y - X beta)."""
    information: Floats
    """X' V^-1 X."""
    noise_score: Floats
    """The derivative by the logarithm of each variance."""
    noise_information: Floats
    effect_scores: Floats
    """The outer product of Z' V^-1 (y - X beta), over all classes."""


class Posterior(NamedTuple):
    log_likelihoods: Floats
    probabilities: Floats
    effects: Floats
    """The expected random effects, in each case's likeliest class."""


def evaluate(
    cases: Cases, parameters: Parameters, labels: Ints | None = None, settled: float = FINE
) -> tuple[Totals, Posterior]:
    """With `labels`, each case is known to be of that class."""
    count = len(cases.measured)
    classes, outcomes, terms = parameters.coefficients.shape
    effects = len(parameters.covariance)
    totals = Totals(
        log_likelihood=np.zeros(1),
        members=np.zeros(classes),
        score=np.zeros((classes, outcomes * terms)),
        information=np.zeros((classes, outcomes * terms, outcomes * terms)),
        noise_score=np.zeros((classes, outcomes)),
        noise_information=np.zeros((classes, outcomes)),
        effect_scores=np.zeros((effects, effects)),
    )
    posterior = Posterior(np.empty(count), np.empty((count, classes)), np.empty((count, effects)))
    longest = int(np.diff(cases.offsets).max())
    work = _Work(
        settled=settled,
        log_variances=np.log(parameters.variances),
        joint=np.empty(classes),
        is_waiting=np.empty(classes, np.bool_),
        spread=np.empty((classes, effects, effects)),
        mean=np.empty((classes, effects)),
        residual=np.empty((classes, outcomes, terms + 1)),
        sites=np.empty((classes, longest, 6)),
        column=np.empty(effects),
        weighted=np.empty((outcomes, terms, terms)),
        score=np.empty((outcomes, terms)),
    )
    known = np.full(count, -1) if labels is None else labels
    is_shared = bool((parameters.variances == parameters.variances[0]).all())
    _evaluate(cases, parameters, known, is_shared, work, totals, posterior)
    return totals, posterior


class _Work(NamedTuple):
    """One case's state in each class, and some scratch space."""

    settled: float
    log_variances: Floats
    joint: Floats
    """The log share plus the log-likelihood."""
    is_waiting: Bools
    spread: Floats
    mean: Floats
    """With `spread`, the distribution of b given the case's values."""
    residual: Floats
    """x' r and then r' r over its measured values, where r = y - x . beta."""
    sites: Floats
    column: Floats
    weighted: Floats
    score: Floats


@kernel
def _evaluate(
    cases: Cases,
    parameters: Parameters,
    known: Ints,
    is_shared: bool,
    work: _Work,
    totals: Totals,
    posterior: Posterior,
) -> None:
    classes = len(parameters.log_shares)
    joint = work.joint
    is_waiting = work.is_waiting
    for case in range(len(known)):
        _measured(cases, parameters, case, known[case], is_shared, work)
        censored = cases.offsets[case + 1] - cases.offsets[case]
        if censored:
            # A censored value only lowers a likelihood, so a hopeless class can be given up early.
            best = -np.inf
            for g in range(classes):
                is_waiting[g] = True
            for _ in range(classes):
                likeliest = -1
                for g in range(classes):
                    if is_waiting[g] and (likeliest < 0 or joint[g] > joint[likeliest]):
                        likeliest = g
                is_waiting[likeliest] = False
                room = joint[likeliest] - best + _NEGLIGIBLE
                if room > 0:
                    joint[likeliest] += _propagate(cases, parameters, case, likeliest, room, work)
                    best = max(best, joint[likeliest])

        likeliest = 0
        for g in range(classes):
            if joint[g] > joint[likeliest]:
                likeliest = g
        best = joint[likeliest]
        total = 0.0
        for g in range(classes):
            joint[g] = math.exp(joint[g] - best) if joint[g] > best - _NEGLIGIBLE else 0.0
            total += joint[g]
        posterior.log_likelihoods[case] = best + math.log(total)
        totals.log_likelihood[0] += posterior.log_likelihoods[case]
        for effect in range(work.mean.shape[1]):
            posterior.effects[case, effect] = work.mean[likeliest, effect]
        for g in range(classes):
            posterior.probabilities[case, g] = joint[g] / total
            if joint[g] > 0:
                _add_derivatives(cases, parameters, case, g, joint[g] / total, work, totals)


@kernel
def _measured(
    cases: Cases,
    parameters: Parameters,
    case: int,
    known: int,
    is_shared: bool,
    work: _Work,
) -> None:
    """Start each class's state from the case's measured values."""
    squares, spread, mean, joint = cases.squares, work.spread, work.mean, work.joint
    beta, residual, column = parameters.coefficients, work.residual, work.column
    classes, outcomes, terms = beta.shape
    effects = len(column)
    random = effects // outcomes
    log_determinant = 0.0
    for g in range(classes):
        if known >= 0 and g != known:
            joint[g] = -np.inf
            continue
        if is_shared and g > 0 and known < 0:
            for a in range(effects):
                for b in range(effects):
                    spread[g, a, b] = spread[0, a, b]
        else:
            for a in range(effects):
                for b in range(effects):
                    spread[g, a, b] = parameters.covariance[a, b]
            # Z'Z is the sum of the squares of its Cholesky columns, each like one observation.
            determinant = 1.0
            for m in range(outcomes if random else 0):
                if not cases.measured[case, m]:
                    continue
                level = math.sqrt(squares[case, m, 0, 0])
                slope = squares[case, m, 0, 1] / level if random > 1 else 0.0
                precision = 1 / parameters.variances[g, m]
                for _ in range(random):
                    variance = _project(spread, g, m * random, random, level, slope, column)
                    determinant *= 1 + precision * variance
                    _narrow(spread, g, column, precision / (1 + precision * variance))
                    if random > 1:
                        slope = math.sqrt(max(squares[case, m, 1, 1] - slope * slope, 0.0))
                        level = 0.0
            log_determinant = math.log(determinant)

        deviance = log_determinant
        for m in range(outcomes):
            squared = squares[case, m, terms, terms]
            for a in range(terms):
                product = squares[case, m, a, terms]
                for b in range(terms):
                    product -= squares[case, m, a, b] * beta[g, m, b]
                residual[g, m, a] = product
                squared -= beta[g, m, a] * (squares[case, m, a, terms] + product)
            residual[g, m, terms] = squared
            precision = 1 / parameters.variances[g, m]
            deviance += squared * precision
            deviance += cases.measured[case, m] * (_LOG_2_PI + work.log_variances[g, m])
            for a in range(random):
                column[m * random + a] = residual[g, m, a] * precision
        for a in range(effects):
            expected = 0.0
            for b in range(effects):
                expected += spread[g, a, b] * column[b]
            mean[g, a] = expected
            deviance -= expected * column[a]
        joint[g] = parameters.log_shares[g] - deviance / 2


@kernel
def _project(
    spread: Floats, g: int, first: int, random: int, level: float, slope: float, column: Floats
) -> float:
    """The variance of z . b, where z is (level, slope). Its covariance with b goes in `column`."""
    last = first + random - 1
    for a in range(len(column)):
        column[a] = spread[g, a, first] * level + spread[g, a, last] * slope
    return column[first] * level + column[last] * slope


@kernel
def _narrow(spread: Floats, g: int, column: Floats, gain: float) -> None:
    for a in range(len(column)):
        scaled = gain * column[a]
        for b in range(len(column)):
            spread[g, a, b] -= scaled * column[b]


@kernel
def _propagate(
    cases: Cases, parameters: Parameters, case: int, g: int, room: float, work: _Work
) -> float:
    """The log probability of the censored values given the measured, or any bound under -room."""
    rows, sites, spread, mean, column = cases.rows, work.sites, work.spread, work.mean, work.column
    _, outcomes, terms = parameters.coefficients.shape
    random = len(column) // outcomes
    start = cases.offsets[case]
    count = cases.offsets[case + 1] - start
    log_probability = 0.0
    for sweep in range(_MOST_SWEEPS):
        unsettled = 0.0
        for site in range(count):
            row = start + site
            m = cases.outcomes[row]
            if sweep == 0:
                limit = rows[row, terms]
                for a in range(terms):
                    limit -= rows[row, a] * parameters.coefficients[g, m, a]
                sites[g, site, _LIMIT] = limit
                sites[g, site, _PRECISION] = sites[g, site, _SHIFT] = 0.0
                sites[g, site, _CONSTANT] = 0.0
            precision = sites[g, site, _PRECISION]
            shift = sites[g, site, _SHIFT]
            centre = variance = 0.0
            if random:
                level = rows[row, 0]
                slope = rows[row, 1] if random > 1 else 0.0
                variance = _project(spread, g, m * random, random, level, slope, column)
                centre = mean[g, m * random] * level + mean[g, (m + 1) * random - 1] * slope

            # The cavity: the distribution of z . b without this site.
            widening = 1 / max(1 - precision * variance, 1e-12)
            cavity_variance = variance * widening
            cavity_centre = (centre - shift * variance) * widening
            noise = parameters.variances[g, m]
            inverse_sd = 1 / math.sqrt(cavity_variance + noise)
            side = rows[row, terms + 1]
            z = side * (sites[g, site, _LIMIT] - cavity_centre) * inverse_sd
            log_cdf, ratio = _normal_tail(z)
            gradient = -side * ratio * inverse_sd
            curvature = min(ratio * (ratio + z), 1.0) * inverse_sd * inverse_sd
            new_precision = curvature / (1 - curvature * cavity_variance)
            new_shift = gradient * (1 + new_precision * cavity_variance)
            new_shift += new_precision * cavity_centre

            log_probability += log_cdf - sites[g, site, _CONSTANT]
            if sweep:
                log_probability -= _log_overlap(cavity_centre, cavity_variance, precision, shift)
            elif log_probability < -room:
                return log_probability
            overlap = _log_overlap(cavity_centre, cavity_variance, new_precision, new_shift)
            sites[g, site, _CONSTANT] = log_cdf - overlap
            sites[g, site, _PRECISION] = new_precision
            sites[g, site, _SHIFT] = new_shift
            sites[g, site, _NOISE_SCORE] = noise * (gradient * gradient - curvature)
            sites[g, site, _NOISE_WEIGHT] = min(1.0, noise * curvature * (1 + z * z))

            added = new_precision - precision
            gain = 1 / (1 + added * variance)
            pull = (new_shift - shift - added * centre) * gain
            for a in range(len(column)):
                mean[g, a] += pull * column[a]
            _narrow(spread, g, column, added * gain)
            unsettled = max(unsettled, pull * pull * variance + (added * variance) ** 2)
        # Without random effects, or with one site, the first sweep is exact.
        # An unlikely class needs less care, in proportion.
        lead = min(room + log_probability - _NEGLIGIBLE, 0.0)
        if count == 1 or unsettled * math.exp(lead) < work.settled**2:
            break
    return log_probability


def _tail_table() -> Floats:
    """log Phi, and its first three derivatives, on a grid of z."""
    z = np.arange(_LOWEST_Z, _HIGHEST_Z + _Z_STEP, _Z_STEP)
    ratio = np.exp(-(z * z + _LOG_2_PI) / 2 - log_ndtr(z))
    second = -ratio * (ratio + z)
    return np.column_stack([log_ndtr(z), ratio, second, -second * (2 * ratio + z) - ratio])


_TAIL = _tail_table()


@kernel
def _normal_tail(z: float) -> tuple[float, float]:
    """log Phi(z), and phi(z) / Phi(z). Taylor's series from a table is far quicker than erfc."""
    if z >= _HIGHEST_Z:
        return 0.0, 0.0
    if not z > _LOWEST_Z:
        ratio = -z / (1 - 1 / z**2 + 3 / z**4)
        return -(z * z + _LOG_2_PI) / 2 - math.log(ratio), ratio
    at = int((z - _LOWEST_Z) / _Z_STEP + 0.5)
    h = z - (_LOWEST_Z + at * _Z_STEP)
    first, second, third = _TAIL[at, 1], _TAIL[at, 2], _TAIL[at, 3]
    log_cdf = _TAIL[at, 0] + h * (first + h * (second / 2 + h * third / 6))
    return log_cdf, first + h * (second + h * third / 2)


@kernel
def _log_overlap(centre: float, variance: float, precision: float, shift: float) -> float:
    """The logarithm of the mean of a site, exp(shift f - precision f^2 / 2), for a normal f."""
    widened = 1 + precision * variance
    exponent = shift * shift * variance + 2 * shift * centre - precision * centre * centre
    return (exponent / widened - math.log(widened)) / 2


@kernel
def _add_derivatives(
    cases: Cases,
    parameters: Parameters,
    case: int,
    g: int,
    weight: float,
    work: _Work,
    totals: Totals,
) -> None:
    """Sites count as observations of their own precision, so the Gaussian formulas hold."""
    squares, rows, sites = cases.squares, cases.rows, work.sites
    spread, mean, residual, column = work.spread, work.mean, work.residual, work.column
    weighted, score, information = work.weighted, work.score, totals.information
    _, outcomes, terms = parameters.coefficients.shape
    random = len(column) // outcomes
    totals.members[g] += weight
    for m in range(outcomes):
        precision = 1 / parameters.variances[g, m]
        for a in range(terms):
            score[m, a] = residual[g, m, a] * precision
            for b in range(terms):
                weighted[m, a, b] = squares[case, m, a, b] * precision
        squared_noise = residual[g, m, terms]
        for a in range(random):
            one = m * random + a
            squared_noise -= 2 * mean[g, one] * residual[g, m, a]
            for b in range(random):
                other = m * random + b
                moment = spread[g, one, other] + mean[g, one] * mean[g, other]
                squared_noise += squares[case, m, a, b] * moment
        measured = cases.measured[case, m]
        totals.noise_score[g, m] += weight * (squared_noise * precision - measured) / 2
        totals.noise_information[g, m] += weight * measured / 2

    for site in range(cases.offsets[case + 1] - cases.offsets[case]):
        row = cases.offsets[case] + site
        m = cases.outcomes[row]
        totals.noise_score[g, m] += weight * sites[g, site, _NOISE_SCORE] / 2
        totals.noise_information[g, m] += weight * sites[g, site, _NOISE_WEIGHT] / 2
        for a in range(terms):
            score[m, a] += sites[g, site, _SHIFT] * rows[row, a]
            scaled = sites[g, site, _PRECISION] * rows[row, a]
            for b in range(terms):
                weighted[m, a, b] += scaled * rows[row, b]

    # Take away what the random effects explain. Only the lower triangle is filled.
    for m in range(outcomes):
        for a in range(terms):
            term = m * terms + a
            for effect in range(len(column)):
                column[effect] = 0.0
            for b in range(random):
                score[m, a] -= weighted[m, a, b] * mean[g, m * random + b]
                for effect in range(len(column)):
                    column[effect] += weighted[m, a, b] * spread[g, m * random + b, effect]
            totals.score[g, term] += weight * score[m, a]
            for other in range(m + 1):
                for b in range(a + 1 if other == m else terms):
                    value = weighted[m, a, b] if other == m else 0.0
                    for c in range(random):
                        value -= column[other * random + c] * weighted[other, b, c]
                    information[g, term, other * terms + b] += weight * value
    for m in range(outcomes):
        for a in range(random):
            column[m * random + a] = score[m, a]
    for a in range(len(column)):
        for b in range(len(column)):
            totals.effect_scores[a, b] += weight * column[a] * column[b]


@kernel
def add_squares(rows: Floats, cases: Ints, squares: Floats) -> None:
    """Add each row's outer product to the matrix of its case."""
    for row in range(len(rows)):
        for a in range(rows.shape[1]):
            for b in range(rows.shape[1]):
                squares[cases[row], a, b] += rows[row, a] * rows[row, b]
