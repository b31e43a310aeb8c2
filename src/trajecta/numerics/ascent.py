"""Maximise by scoring steps, corrected by L-BFGS for what the scoring leaves out."""

from collections import deque
from collections.abc import Callable
from typing import Protocol

import numpy as np

from trajecta.runtime.arrays import Floats

_MEMORY = 20
_LONGEST_STEP = 2.0
_MOST_RETREATS = 6


class Point(Protocol):
    position: Floats
    value: float
    gradient: Floats

    def scoring_step(self, gradient: Floats) -> Floats:
        """The gradient, divided by an approximate information matrix."""


class Ascent[P: Point]:
    """One climb, which can be paused. Parameters should be on scales where 1 is a large step."""

    def __init__(self, evaluate: Callable[[Floats], P], start: Floats) -> None:
        self._evaluate = evaluate
        self._history: deque[tuple[Floats, Floats, float]] = deque(maxlen=_MEMORY)
        self._stretch = 1.0
        self.point = evaluate(start)
        self.expected_gain = np.inf
        """What the last step promised. It falls to 0 at a maximum."""
        self.is_stuck = not np.isfinite(self.point.value)

    def refine(self, evaluate: Callable[[Floats], P]) -> None:
        """Go on with a more exact function, and with all that was learnt of its shape."""
        self._evaluate = evaluate
        self.point = evaluate(self.point.position)
        self.is_stuck = not np.isfinite(self.point.value)

    def climb(self, steps: int, tolerance: float) -> Ascent[P]:
        for _ in range(steps):
            if self.is_stuck:
                break
            direction = self._direction()
            self.expected_gain = float(direction @ self.point.gradient) / 2
            if self.expected_gain < tolerance:
                break
            self._step(direction * self._stretch)
        return self

    def _direction(self) -> Floats:
        gradient = self.point.gradient.copy()
        weights = []
        for move, change, product in reversed(self._history):
            weights.append(move @ gradient / product)
            gradient -= weights[-1] * change
        direction = self.point.scoring_step(gradient)
        for (move, change, product), weight in zip(self._history, reversed(weights), strict=True):
            direction += (weight - change @ direction / product) * move
        return direction

    def _step(self, move: Floats) -> None:
        here = self.point
        move = move / max(1.0, np.abs(move).max() / _LONGEST_STEP)
        for _ in range(_MOST_RETREATS):
            there = self._evaluate(here.position + move)
            if there.value > here.value:
                break
            move = 0.25 * move
        else:  # The history may mislead. Without one, there is nothing left to try.
            self.is_stuck = not self._history
            self._history.clear()
            self._stretch = 1.0
            return
        change = here.gradient - there.gradient
        product = float(move @ change)
        # On a plateau the slope does not ease, and longer steps are the way across.
        is_easing = product > 1e-3 * (move @ here.gradient)
        self._stretch = 1.0 if is_easing else 2 * self._stretch
        if is_easing:
            self._history.append((move, change, product))
        self.point = there
