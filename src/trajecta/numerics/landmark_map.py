"""A map on which every case is placed by its distances to a few landmarks, marker by marker."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import squareform

from trajecta.numerics.distances import Distance, condensed_distances, cross_distances
from trajecta.numerics.joint import inverse_rms
from trajecta.numerics.lottery import Tickets, waiting_times
from trajecta.numerics.scaling import LANDMARKS, Scaling
from trajecta.numerics.series import SeriesSet, StoredSeries
from trajecta.runtime.arrays import Bools, Floats, Ints
from trajecta.runtime.tiles import given_executor, map_tiles, spans

AXES_PER_MARKER = 4
MOST_AXES = 12
REMOTE = 2.0
"""A case is remote if no landmark is within this many of their usual distances from each other."""

_SCOUTS = 16
_ANY_DIFFERENCE = 1e9
_FEWEST_WITH_OUTLIERS = 10
_CELLS_PER_TILE = 1e9
_CASES_AT_ONCE = 1_024
_MOST_PER_TILE = 16_384


@dataclass(frozen=True, kw_only=True)
class MarkerMap:
    landmarks: StoredSeries
    scale: float
    """1 / the root mean square of the landmarks' distances, or 0 if the marker does not count."""
    scaling: Scaling


@dataclass(frozen=True)
class Places:
    by_marker: Floats
    """By marker, axis and case."""
    nearest: Floats
    """By marker and case: the distance to the nearest landmark."""

    def take(self, cases: Ints) -> Places:
        return Places(self.by_marker[..., cases], self.nearest[:, cases])


@dataclass(frozen=True, kw_only=True)
class LandmarkMap:
    markers: list[MarkerMap]
    rotation: Floats
    """By marker, its axis, and the map's axis. It holds the markers' weights."""

    def place(self, sets: Sequence[SeriesSet], distance: Distance) -> Places:
        landmarks = [marker.landmarks.series() for marker in self.markers]
        for own, known in zip(sets, landmarks, strict=True):
            distance.check_lengths(own, known)
        cells = sum(len(a.values) * len(b.values) for a, b in zip(sets, landmarks, strict=True))
        size = int(np.clip(_CELLS_PER_TILE * len(sets[0]) / cells, 64, _MOST_PER_TILE))
        tiles = [
            ([series.span(*span) for series in sets], self.markers, distance)
            for span in spans(len(sets[0]), size)
        ]
        parts = list(map_tiles(_place_tile, tiles, "Placing patients", given_executor()))
        return Places(
            by_marker=np.concatenate([part.by_marker for part in parts], axis=-1),
            nearest=np.concatenate([part.nearest for part in parts], axis=-1),
        )

    def points(self, places: Places) -> Floats:
        """A row per case."""
        return np.ascontiguousarray(np.einsum("mab,mai->bi", self.rotation, places.by_marker).T)

    def remoteness(self, places: Places) -> Floats:
        """By the marker on which each case is least like any landmark, of those that count."""
        scales = np.array([marker.scale for marker in self.markers])
        return (scales[:, None] * places.nearest).max(axis=0)


def draw_map(
    sets: Sequence[SeriesSet],
    tickets: Tickets,
    distance: Distance,
    *,
    scales: Sequence[float | None],
    weights: Sequence[float],
) -> LandmarkMap:
    """From cases in the order of their tickets. A scale of None is automatic."""
    counted = [series for series, weight in zip(sets, weights, strict=True) if weight]
    chosen = _landmarks(counted, tickets, distance)
    markers = []
    blocks = []
    for series, given, weight in zip(sets, scales, weights, strict=True):
        between = squareform(condensed_distances(series.take(chosen), distance))
        kept = np.flatnonzero(~_isolated(between))
        between = between[np.ix_(kept, kept)]
        own = series.take(chosen[kept])
        automatic = inverse_rms(np.sum(between**2), between.size)
        marker = MarkerMap(
            landmarks=StoredSeries.of(own, timed=bool(distance.time_scale)),
            # A marker that is constant has no scale, yet a new patient may differ in it alone.
            scale=(automatic or _ANY_DIFFERENCE) if weight and given != 0 else 0.0,
            scaling=Scaling.of(between, AXES_PER_MARKER),
        )
        markers.append(marker)
        # Coordinates grow as distances to the power 3/4.
        factor = weight**0.5 * (automatic if given is None else given) ** 0.75
        blocks.append((factor, factor * marker.scaling.place(between).std(axis=1)))
    return LandmarkMap(markers=markers, rotation=_widest_axes(blocks))


def _landmarks(sets: Sequence[SeriesSet], tickets: Tickets, distance: Distance) -> Ints:
    """Half the chance goes by distance from the crowd, so that rare courses get landmarks too."""
    chances = np.full(len(tickets), 1 / len(tickets))
    for series in sets:
        distance.check_lengths(series)
        if len(tickets) > LANDMARKS:
            apart = np.median(cross_distances(series.span(0, _SCOUTS), series, distance), axis=0)
            chances += apart / (apart.sum() or 1) / len(sets)
    return np.sort(np.argsort(waiting_times(tickets, 1)[0] / chances)[:LANDMARKS])


def _isolated(between: Floats) -> Bools:
    """Those far from the crowd, with at most one companion. They would take over the axes."""
    if len(between) < _FEWEST_WITH_OUTLIERS:
        return np.zeros(len(between), bool)
    to_second = np.sort(between, axis=1)[:, 2]
    crowd = np.argsort(to_second, kind="stable")[: -2 - len(between) // 30]
    usual = np.sqrt(np.mean(between[np.ix_(crowd, crowd)] ** 2))
    is_far = (to_second > REMOTE * usual) & (usual > 0)
    return is_far & (to_second > np.median(between, axis=1) / 2)


def _widest_axes(blocks: Sequence[tuple[float, Floats]]) -> Floats:
    """Pick and scale the markers' axes, from each marker's factor and its axes' spreads."""
    factors = np.array([factor for factor, _ in blocks])
    spreads = np.array([spread for _, spread in blocks])
    count = int(np.clip(np.count_nonzero(spreads), 1, max(MOST_AXES, len(blocks))))
    widest = np.argsort(-spreads.ravel(), kind="stable")[:count]
    marker, axis = np.unravel_index(widest, spreads.shape)
    # The marker that weighs most has a variance of a half, whatever the units.
    unit = np.sqrt(2 * np.sum(spreads**2, axis=1).max()) or 1.0
    rotation = np.zeros((*spreads.shape, count))
    rotation[marker, axis, np.arange(count)] = factors[marker] / unit
    return rotation


def _place_tile(
    sets: Sequence[SeriesSet], markers: Sequence[MarkerMap], distance: Distance
) -> Places:
    count = len(sets[0])
    places = Places(np.empty((len(sets), AXES_PER_MARKER, count)), np.empty((len(sets), count)))
    for at, (series, marker) in enumerate(zip(sets, markers, strict=True)):
        landmarks = marker.landmarks.series()
        # The cases fill the kernel's lanes, and waste none if they are of one length.
        by_length = np.argsort(series.lengths, kind="stable")
        for start, stop in spans(count, _CASES_AT_ONCE):
            cases = by_length[start:stop]
            apart = cross_distances(landmarks, series.take(cases), distance)
            places.by_marker[at][:, cases] = marker.scaling.place(apart)
            places.nearest[at, cases] = apart.min(axis=0)
    return places
