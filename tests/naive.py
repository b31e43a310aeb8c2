"""Slow, plain oracles. They share no code with the package."""

import itertools
import math
from functools import cache

import numpy as np


def distance(
    x, y, metric="dtw", step="symmetric2", normalize=False, band=None, time_scale=0.0, times=None
):
    if metric == "euclidean":
        return math.dist(x, y)
    s, t = times or (range(len(x)), range(len(y)))
    width = math.inf if band is None else max(band, abs(len(x) - len(y)))
    g = {}
    for i, j in itertools.product(range(len(x)), range(len(y))):
        if abs(i - j) > width:
            continue
        d = math.hypot(x[i] - y[j], time_scale * (s[i] - t[j]))
        left, up, diagonal = (g.get(c, math.inf) for c in [(i, j - 1), (i - 1, j), (i - 1, j - 1)])
        if i == j == 0:
            g[i, j] = d
        elif metric == "frechet":
            g[i, j] = max(d, min(left, up, diagonal))
        else:
            g[i, j] = min(left + d, up + d, diagonal + (2 * d if step == "symmetric2" else d))
    return g[len(x) - 1, len(y) - 1] / (len(x) + len(y) if normalize else 1)


def features(days, copies):
    t = np.array(days, float)
    y = np.log10(np.minimum(copies, 1e7) + 10)
    area = np.trapezoid(y - 1, t) / ((math.log10(1e7 + 10) - 1) * (t[-1] - t[0]))
    recent = np.average(y, weights=1 / (np.sqrt(t[-1] - t) + 1))
    deviation = abs(recent - y)
    wrr = 1 / (np.median(deviation) + 1)
    drop = min(recent - y[deviation.argmax()], 0) * wrr
    return [area, wrr, drop, np.percentile(y, 75) - np.percentile(y, 25)]


def clusters_of(tree):
    """The leaves under each merge of a linkage matrix."""
    nodes = [{leaf} for leaf in range(len(tree) + 1)]
    for left, right, _, _ in tree:
        nodes.append(nodes[int(left)] | nodes[int(right)])
    return nodes[len(tree) + 1 :]


def membership(tree):
    pairs = itertools.combinations(range(len(tree) + 1), 2)
    clusters = clusters_of(tree)
    return np.array([min(len(c) for c in clusters if {a, b} <= c) for a, b in pairs], float)


def _partitions(items):
    if not items:
        yield []
        return
    for rest in _partitions(items[1:]):
        yield [(items[0],), *rest]
        for at, part in enumerate(rest):
            yield [*rest[:at], (items[0], *part), *rest[at + 1 :]]


def best_ultrametric_loss(square):
    """Try every tree, with any number of children at a node, at its mean heights.

    The optimum is among them, since a binding order constraint just fuses two nodes.
    """

    @cache
    def trees(leaves):
        if len(leaves) == 1:
            return [(0.0, 0.0)]
        found = []
        for parts in _partitions(leaves):
            if len(parts) == 1:
                continue
            cross = [
                square[a][b] for p, q in itertools.combinations(parts, 2) for a in p for b in q
            ]
            height = sum(cross) / len(cross)
            loss = sum((height - value) ** 2 for value in cross)
            for part in parts:
                below = [cost for top, cost in trees(part) if top <= height + 1e-12]
                loss += min(below, default=math.inf)
            found.append((height, loss))
        return found

    return min(loss for _, loss in trees(tuple(range(len(square)))))


def ultrametric_penalty(square):
    total = 0.0
    for a, b, c in itertools.combinations(range(len(square)), 3):
        _, middle, top = sorted([square[a][b], square[a][c], square[b][c]])
        total += (top - middle) ** 2
    return total


def dunn(square, labels):
    pairs = list(itertools.combinations(range(len(labels)), 2))
    apart = min(square[a][b] for a, b in pairs if labels[a] != labels[b])
    return apart / max(square[a][b] for a, b in pairs if labels[a] == labels[b])


def smallest_ball_radius(points):
    """Try the ball through every subset of up to d + 1 points."""
    best = math.inf
    for size in range(1, points.shape[1] + 2):
        for subset in itertools.combinations(points, size):
            edges = np.array(subset) - subset[0]
            centre = subset[0] + np.linalg.pinv(edges) @ ((edges**2).sum(axis=1) / 2)
            best = min(best, np.linalg.norm(points - centre, axis=1).max())
    return best


def fitting_names(copies):
    """The patterns that docs/methods.md allows for these results."""
    first, last, peak, lowest = copies[0], copies[-1], max(copies), min(copies)

    def share_from(bound):
        return sum(value >= bound for value in copies) / len(copies)

    fall = peak / last if last else math.inf
    allowed = {
        "DSVL": last < 200 and share_from(200) < 0.5 and peak < 10_000,
        "SLVL": lowest < 1_000 and share_from(10_000) < 0.5 and 0 < peak < 100_000,
        "HVLS": peak >= 500 and last < 2_000 and fall >= (10 if last < 1_000 else 100),
        "RVL": peak >= 200 and peak >= 3 * lowest,
        "SHVL": first >= 50 and last >= 200 and share_from(1_000) >= 0.5,
    }
    return {name for name, fits in allowed.items() if fits}


def mixed_log_likelihood(design, outcomes, values, sides, *, beta, variances, covariance):
    """One patient in one class, from the joint normal of all their results.

    A side is 0 for a measured value, 1 for one under that value, and -1 for one over it.
    """
    from scipy.stats import multivariate_normal

    random = len(covariance) // len(beta)
    z = np.zeros((len(values), len(covariance)))
    for row, outcome in enumerate(outcomes):
        z[row, outcome * random : (outcome + 1) * random] = design[row, :random]
    mean = (design * beta[outcomes]).sum(axis=1)
    spread = z @ covariance @ z.T + np.diag(variances[outcomes])
    seen, unseen = np.flatnonzero(sides == 0), np.flatnonzero(sides)
    total = 0.0
    centre, rest = mean[unseen], spread[np.ix_(unseen, unseen)]
    if len(seen):
        among_seen = spread[np.ix_(seen, seen)]
        total += multivariate_normal(mean[seen], among_seen).logpdf(values[seen])
        gain = spread[np.ix_(unseen, seen)] @ np.linalg.inv(among_seen)
        centre = centre + gain @ (values[seen] - mean[seen])
        rest = rest - gain @ spread[np.ix_(seen, unseen)]
    if len(unseen):
        signs = sides[unseen]
        normal = multivariate_normal(signs * centre, rest * np.outer(signs, signs), seed=0)
        total += math.log(max(normal.cdf(signs * values[unseen]), 1e-300))
    return total
