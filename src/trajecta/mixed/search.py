"""Find the best maximum for each k, from many starts."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import entr

from trajecta.mixed.objective import Objective, Structure
from trajecta.numerics.ascent import Ascent
from trajecta.numerics.indices import relative_entropy
from trajecta.numerics.k_means import k_means
from trajecta.numerics.mixed_model import FINE, ROUGH, Cases, Parameters, Totals, evaluate
from trajecta.numerics.trees import by_falling_size
from trajecta.runtime import progress
from trajecta.runtime.arrays import Floats, Ints
from trajecta.runtime.tiles import map_tiles, using_threads

MOST_STEPS = 500
_STEPS_WITH_LABELS = 3
_STEPS_PER_ROUND = 5
_ROUGHLY_PER_PATIENT = 2e-5
_FOR_LABELS = 0.2
_SAME_MAXIMUM = 0.1
_FEWEST_FOR_THREADS = 500


@dataclass(frozen=True, kw_only=True)
class Maximum:
    structure: Structure
    position: Floats
    log_likelihood: float
    probabilities: Floats
    has_converged: bool
    starts: int = 1
    reached: int = 1
    """How many of the starts came to it."""

    @property
    def parameters(self) -> Parameters:
        return self.structure.parameters(self.position)

    @property
    def labels(self) -> Ints:
        return self.probabilities.argmax(axis=1)

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.labels, minlength=self.structure.k)

    @property
    def bic(self) -> float:
        penalty = self.structure.parameter_count * np.log(len(self.probabilities))
        return float(penalty - 2 * self.log_likelihood)

    @property
    def icl(self) -> float:
        return self.bic + 2 * float(entr(self.probabilities).sum())

    @property
    def entropy(self) -> float:
        return relative_entropy(self.probabilities)

    def by_falling_size(self) -> Maximum:
        order = np.lexsort((-self.parameters.log_shares, -self.sizes))
        position = self.position.copy()
        for part in self.structure.parts[: 3 if self.structure.has_own_variances else 2]:
            position[part] = position[part].reshape(len(order), -1)[order].ravel()
        return replace(self, position=position, probabilities=self.probabilities[:, order])


def ascent_from(
    position: Floats, structure: Structure, totals_at: Callable[[Parameters], Totals]
) -> Ascent[Objective]:
    return Ascent(partial(Objective, structure, totals_at), position)


def converge(ascent: Ascent[Objective]) -> bool:
    """Climb to the top, which the approximation for censored results blurs a little."""
    patients = ascent.point.totals.members.sum()
    is_exact = not ascent.point.structure.is_censored.any()
    tolerance = min(patients * (1e-9 if is_exact else 1e-7), 0.01)
    ascent.climb(MOST_STEPS, tolerance)
    return bool(ascent.expected_gain < (1e-3 + 1e-5 * patients if ascent.is_stuck else tolerance))


@dataclass(frozen=True)
class Search:
    cases: Cases
    own_curves: Floats
    """Rough ones, for the starts."""

    def take(self, patients: Ints) -> Search:
        return Search(self.cases.take(patients), self.own_curves[patients])

    def totals(
        self, parameters: Parameters, labels: Ints | None = None, settled: float = ROUGH
    ) -> Totals:
        return evaluate(self.cases, parameters, labels, settled)[0]

    def one_class(self, structure: Structure) -> Maximum:
        markers = len(structure.terms)
        start = Parameters(
            log_shares=np.zeros(1),
            coefficients=self.own_curves.mean(axis=0)[None],
            variances=np.full((1, markers), 0.5),
            covariance=np.diag(np.tile([0.5, 0.1][: structure.random], markers)),
        )
        return self.finish({ascent_from(structure.position(start), structure, self.totals): 1})

    def one_more_class(
        self,
        fewer: Maximum,
        structure: Structure,
        starts: int,
        draw: np.random.Generator,
        others: Mapping[Ascent[Objective], int] | None = None,
    ) -> Maximum:
        """From each way to split a class of `fewer`, from fresh partitions, and from `others`."""
        partitions: list[tuple[Ints, Ints | None]] = []
        for label in np.flatnonzero(fewer.sizes > 1):
            members = np.flatnonzero(fewer.labels == label)
            labels = fewer.labels
            halves = k_means(self._points(structure, 1)[members], 2, draw)
            labels[members[halves == 1]] = structure.k - 1
            partitions.append((labels, np.append(np.arange(structure.k - 1), label)))
        for start in range(starts):
            labels = k_means(self._points(structure, start), structure.k, draw)
            partitions.append((labels, None))
        # Where classes are clear, many starts are one partition, which need be climbed only once.
        alike = defaultdict(list)
        for partition in partitions:
            alike[by_falling_size(partition[0]).tobytes()].append(partition)
        tiles = [(fewer, structure, *same[0]) for same in alike.values()]
        ascents = dict(
            zip(self._each(self.start_from, tiles), map(len, alike.values()), strict=True)
        )
        return self.finish(dict(others or {}) | ascents)

    def labels_again(self, found: Maximum, draw: np.random.Generator) -> Ints:
        """For a resample. A fresh start competes, as `found` alone would be too easy to repeat."""
        structure = found.structure
        if structure.k == 1:
            return np.zeros(len(self.own_curves), np.int64)
        fresh = k_means(self._points(structure, draw.integers(2)), structure.k, draw)
        ascents = [
            ascent_from(found.position, structure, self.totals),
            self.start_from(found, structure, fresh),
        ]
        with using_threads(1):  # The resamples have the threads.
            best = self.race(ascents, _FOR_LABELS)
        return evaluate(self.cases, best.point.parameters, None, ROUGH)[1].probabilities.argmax(
            axis=1
        )

    def _points(self, structure: Structure, start: int | np.integer) -> Floats:
        """Every other start plays down the levels, which random effects can account for."""
        points = self.own_curves.copy()
        if start % 2 and structure.random:
            points[..., 0] *= 0.3
        return points.reshape(len(points), -1)

    def start_from(
        self, near: Maximum, structure: Structure, labels: Ints, parents: Ints | None = None
    ) -> Ascent[Objective]:
        """Fit a partition. Each class begins as its parent in `near`, or else as its mean."""
        earlier = near.parameters
        sizes = np.bincount(labels, minlength=structure.k)
        if parents is None:
            members = labels == np.arange(structure.k)[:, None]
            shares = members / np.maximum(sizes, 1)[:, None]
            coefficients = np.einsum("gi,imt->gmt", shares, self.own_curves)
            variances = np.tile(np.exp(earlier.log_shares) @ earlier.variances, (structure.k, 1))
        else:
            coefficients = earlier.coefficients[parents]
            variances = earlier.variances[parents]
        log_shares = np.log((sizes + 1) / (sizes + 1).sum())
        start = structure.position(
            Parameters(log_shares, coefficients, variances, earlier.covariance)
        )
        labelled = ascent_from(start, structure, partial(self.totals, labels=labels))
        labelled.climb(_STEPS_WITH_LABELS, _FOR_LABELS)
        return ascent_from(labelled.point.position, structure, self.totals)

    def race(self, ascents: Sequence[Ascent[Objective]], tolerance: float) -> Ascent[Objective]:
        """Climb all in rounds, and give up on those too slow to catch the leader."""
        running = list(ascents)
        for _ in range(MOST_STEPS // _STEPS_PER_ROUND):
            before = [ascent.point.value for ascent in running]
            self._each(Ascent.climb, [(one, _STEPS_PER_ROUND, tolerance) for one in running])
            lead = max(ascent.point.value for ascent in ascents)
            running = [
                ascent
                for ascent, value in zip(running, before, strict=True)
                if ascent.expected_gain >= tolerance
                and not ascent.is_stuck
                and lead - ascent.point.value <= 2 * (ascent.point.value - value)
            ]
            if not running:
                break
        return max(ascents, key=lambda ascent: ascent.point.value)

    def finish(self, ascents: Mapping[Ascent[Objective], int]) -> Maximum:
        """Each ascent comes with the number of starts that it stands for."""
        tolerance = _ROUGHLY_PER_PATIENT * len(self.own_curves)
        best = self.race(list(ascents), tolerance)
        margin = max(_SAME_MAXIMUM, 10 * tolerance)
        reached = sum(
            starts for one, starts in ascents.items() if best.point.value - one.point.value < margin
        )
        best.refine(partial(Objective, best.point.structure, partial(self.totals, settled=FINE)))
        has_converged = converge(best)
        top = best.point
        return Maximum(
            structure=top.structure,
            position=top.position,
            log_likelihood=top.log_likelihood,
            probabilities=evaluate(self.cases, top.parameters)[1].probabilities,
            has_converged=has_converged,
            starts=sum(ascents.values()),
            reached=reached,
        ).by_falling_size()

    def _each(
        self, function: Callable[..., Ascent[Objective]], tiles: Sequence[tuple[Any, ...]]
    ) -> list[Ascent[Objective]]:
        # With few patients the work is mostly Python's, which threads would only fight over.
        if len(self.own_curves) < _FEWEST_FOR_THREADS:
            return [function(*tile) for tile in tiles]
        with progress.listening(progress.Listener()):
            return list(map_tiles(function, tiles, "Climbing"))
