"""Leave-one-out predictions, without refitting what a left-out point cannot change."""

from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from trajecta.methods.patterns import centres
from trajecta.methods.patterns.classifiers import Radial, vote
from trajecta.runtime.arrays import Floats, Ints, others_among
from trajecta.runtime.tiles import map_tiles, spans

_POINTS_PER_TILE = 50


def neighbours(points: Floats, labels: Ints, k: int) -> Ints:
    """One query for k + 1 neighbours serves every point."""
    k = min(k, len(points) - 1)
    nearest = cKDTree(points).query(points, k + 1)[1]
    voters = nearest[others_among(nearest)].reshape(-1, k)
    return vote(labels[voters], int(labels.max()) + 1).argmax(axis=1)


def radial(points: Floats, labels: Ints, centre: str) -> Ints:
    """Only the left-out point's class changes, except under push-pull."""
    whole = Radial.fit(points, labels, centre)
    members = [np.flatnonzero(labels == label) for label in range(len(whole.radii))]
    own = [points[rows] for rows in members]
    others = [np.delete(points, rows, axis=0) for rows in members]
    means = [rows.mean(axis=0) for rows in own]
    moves_centre = np.zeros(len(points), bool)
    for rows, part in zip(members, own, strict=True):
        moves_centre[rows[_centre_holders(part, centre)]] = True

    def predict(point: int) -> int:
        found, radii = whole.centres.copy(), whole.radii.copy()
        present = np.ones(len(radii), bool)
        for label, rows in enumerate(members):
            place, rest = int(np.searchsorted(rows, point)), own[label]
            if label == labels[point]:
                rest = np.delete(rest, place, axis=0)
                present[label] = len(rest) > 0
                if present[label] and moves_centre[point]:
                    found[label] = centres.CENTRES[centre](rest, others[label])
            elif centre == "push_pull":
                found[label] = centres.push_pull(means[label], others[label], point - place)
            else:
                continue
            radii[label] = centres.distances_to(rest, found[label]).max(initial=0)
        ratios = Radial(found[present], radii[present]).ratios(points[[point]])
        return int(np.flatnonzero(present)[ratios.argmin()])

    tiles = spans(len(points), _POINTS_PER_TILE)
    parts = map_tiles(
        lambda *span: [predict(p) for p in range(*span)], tiles, f"Leaving out: {centre}"
    )
    return np.concatenate(list(parts))


def _centre_holders(points: Floats, centre: str) -> Ints:
    """The members without which a class's centre may differ."""
    if centre == "polyhedral":
        return centres.hull_centre(points)[1]
    if centre == "smallest_ball":
        return centres.ball_support(points)[0]
    if centre == "bounding_box":
        return np.concatenate([points.argmin(axis=0), points.argmax(axis=0)])
    return np.arange(len(points))


def forest(model: Any, points: Floats, labels: Ints) -> Ints:
    """The trees whose bootstrap missed a point are a random forest grown without it.

    So one larger forest serves all points: each is judged by its first such trees.
    """
    wanted = model.n_estimators
    # A point is missed by 37% of the trees, so four times as many leave enough.
    model.set_params(n_estimators=4 * wanted, max_samples=len(points) - 1).fit(points, labels)
    shares, judges = np.zeros((len(points), labels.max() + 1)), np.zeros(len(points))
    for tree, drawn in zip(model.estimators_, model.estimators_samples_, strict=True):
        judging = judges < wanted
        judging[drawn] = False
        shares[judging] += tree.predict_proba(points)[judging]
        judges += judging
    return shares.argmax(axis=1)
