"""Each patient's pattern after each result, and the moves between patterns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trajecta.cohort.series import SeriesSet
from trajecta.patterns.classifiers import Classifier, classify
from trajecta.patterns.contradictions import fitting_patterns
from trajecta.patterns.features import FEWEST_RESULTS, Scale, course_features
from trajecta.patterns.naming import places_of
from trajecta.runtime.arrays import Floats, Ints, cross_table, offsets_of, places_in_runs

_MOST_STEPS = 60


@dataclass(frozen=True)
class States:
    """A pattern for each result from a patient's third on, in flat arrays of places in NAMES."""

    labels: Ints
    classified: Ints
    """The classifier's own labels, as in the paper, before any contradicted one is replaced."""
    days: Floats
    offsets: Ints

    @classmethod
    def of(
        cls, copies: SeriesSet, scale: Scale, classifier: Classifier, classes: Sequence[str]
    ) -> "States":
        starts = copies.spread(copies.offsets[:-1])
        last = np.flatnonzero(places_in_runs(copies.offsets) >= FEWEST_RESULTS - 1)
        features = course_features(copies, starts[last], last + 1)
        classified = places_of(classes)[classify(classifier, scale.apply(features))]
        return cls(
            labels=fitting_patterns(copies, classified, last),
            classified=classified,
            days=copies.times[last],
            offsets=offsets_of(copies.lengths - FEWEST_RESULTS + 1),
        )

    def transitions(self, classes: int) -> Ints:
        """How often each of the classifier's labels (a row) is followed by each (a column)."""
        labels = self.classified
        within = np.delete(np.arange(len(labels) - 1), self.offsets[1:-1] - 1)
        return cross_table(labels[within], labels[within + 1], (classes, classes))

    def occupancy(self, classes: int) -> tuple[Floats, Ints]:
        """Days since the first label, and the patients in each state among those still followed."""
        since = self.days - np.repeat(self.days[self.offsets[:-1]], np.diff(self.offsets))
        step = 30 * np.ceil(since.max() / (30 * _MOST_STEPS)) if since.max() > 420 else 7
        grid = np.arange(0, since.max() + 1e-9, step)
        # A label holds until the next one; the last holds on its own day only.
        begins = np.searchsorted(grid, since)
        ends = np.roll(begins, -1)
        last = self.offsets[1:] - 1
        ends[last] = np.searchsorted(grid, since[last], side="right")
        shape = (len(grid) + 1, classes)
        change = cross_table(begins, self.labels, shape) - cross_table(ends, self.labels, shape)
        return grid, change.cumsum(axis=0)[:-1]
