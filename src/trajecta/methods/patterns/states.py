"""Each patient's pattern after each result, and the moves between patterns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from trajecta.cohort.intake import Patients
from trajecta.cohort.timeline import Timeline
from trajecta.methods.patterns.classifiers import Neighbours
from trajecta.methods.patterns.contradictions import fitting_patterns
from trajecta.methods.patterns.features import FEWEST_RESULTS, Scale, course_features
from trajecta.methods.patterns.naming import NAMES, PATTERNS, places_of
from trajecta.methods.patterns.training import Training
from trajecta.methods.patterns.unanimous import classify_many
from trajecta.numerics.series import SeriesSet
from trajecta.results.figures import Chart
from trajecta.results.membership import Groups
from trajecta.results.section import MOVES, Section, sample_note
from trajecta.results.tables import CountsOverTime, CrossCounts, tidy_counts, with_shares
from trajecta.runtime.arrays import (
    Floats,
    Ints,
    cross_table,
    offsets_of,
    places_in_runs,
    stratified_sample,
)

_MOST_STEPS = 60
_MOST_EXEMPLARS = 50_000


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
        cls, copies: SeriesSet, scale: Scale, classifier: Neighbours, classes: Sequence[str]
    ) -> States:
        last = np.flatnonzero(places_in_runs(copies.offsets) >= FEWEST_RESULTS - 1)
        features = course_features(copies, at_each_result=True)
        classified = places_of(classes)[classify_many(classifier, scale.apply(features))]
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


def states_section(patients: Patients, training: Training, groups: Groups) -> Section:
    ids = patients.ids
    labelled = training.labelled
    rows = stratified_sample(labelled.labels, _MOST_EXEMPLARS, training.seed)
    classifier = Neighbours.fit(labelled.points[rows], labelled.labels[rows])
    states = States.of(training.copies, labelled.scale, classifier, labelled.classes)
    patterns = pl.Series(NAMES, dtype=pl.Enum(NAMES))
    frame = pl.DataFrame(
        {
            "patient": ids.gather(np.repeat(np.arange(len(ids)), np.diff(states.offsets))),
            "result": places_in_runs(states.offsets) + FEWEST_RESULTS,
            "day": states.days.round(2),
            "pattern": patterns.gather(states.labels),
            "classifier_pattern": patterns.gather(states.classified),
        }
    )
    moves = _transitions(states, groups)
    sampled = sample_note("The classifier of states was fitted", len(rows), len(ids))
    return Section(
        MOVES,
        [moves, *moves.tables, _over_time(states, groups, Timeline.of(patients))],
        notes=sampled,
        methods=sampled,
        patient_files={"states": frame},
    )


def _transitions(states: States, groups: Groups) -> Chart:
    own = places_of(groups.names)
    counts = states.transitions(len(NAMES))[np.ix_(own, own)]
    moves = tidy_counts(counts, ("from", groups.names), ("to", groups.names), "count")
    table = CrossCounts(
        name="transitions",
        title="Transitions between patterns",
        frame=with_shares(moves, "from", count="count", name="probability"),
        note="A classifier labels each patient after every result from the third on, and its "
        "consecutive labels are counted.",
        public=("from", "to", "count", "probability"),
        count="count",
        derived=("probability",),
        cross=("from", "to"),
        groups=("from", "to"),
    )
    return Chart(
        name="transitions",
        caption="The chance of moving to another pattern at the next result, where it is 2% or "
        "more and its count is shown.",
        kind="transitions",
        tables=[table],
        groups=groups,
    )


def _over_time(states: States, groups: Groups, timeline: Timeline) -> Chart:
    days, counts = states.occupancy(len(NAMES))
    # On the way, a patient may have a pattern that nobody ends with.
    names = [name for at, name in enumerate(NAMES) if name in groups.names or counts[:, at].any()]
    frame = tidy_counts(counts[:, places_of(names)], ("day", days.tolist()), ("pattern", names))
    table = CountsOverTime(
        name="states_over_time",
        title="Patients in each state over time",
        frame=with_shares(frame, "day"),
        note="Days since each patient's first label, among those followed that long.",
        public=("day", "pattern", "patients"),
        cross=("day", "pattern"),
        groups=("pattern",),
        overlaps=True,
    )
    return Chart(
        name="states_over_time",
        caption="The share of patients in each state, among those followed that long.",
        kind="shares_over_time",
        tables=[table],
        groups=replace(PATTERNS, titles=groups.titles),
        guides={
            "time_label": replace(timeline, since="the first label").label,
            "time_unit": timeline.length,
        },
    )
