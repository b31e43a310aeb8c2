"""How far several groupings of the same patients agree."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise

import numpy as np
import polars as pl
from scipy.optimize import linear_sum_assignment

from trajecta.evidence.agreement import external_scores
from trajecta.evidence.trust import sizes_table
from trajecta.results.figures import Chart, Figure
from trajecta.results.membership import PALETTE, Groups, Membership
from trajecta.results.section import OVERVIEW, Finding, Section
from trajecta.results.tables import CrossCounts, Measures, Sizes, Table, tidy_counts
from trajecta.runtime.arrays import Ints, cross_table, distinct_rows

ABSENT = -1
_GREY = "#bbbbbb"
_MOVED = "moved"
_NOT_IN_ALL = "not in every run"


@dataclass(frozen=True, kw_only=True)
class Grouping:
    """One run's groups, of all the patients who are in any run."""

    run: str
    names: list[str]
    titles: list[str]
    labels: Ints
    """ABSENT for a patient whom it did not analyse."""

    @property
    def keys(self) -> list[str]:
        """Names that no other run's groups have, and one more for any absent patients."""
        keys = [f"{self.run}: {name}" for name in self.names]
        return [*keys, f"{self.run}: (absent)"] if (self.labels == ABSENT).any() else keys

    @property
    def words(self) -> dict[str, str]:
        return dict(zip(self.keys, [*self.titles, "Not in this run"], strict=False))

    @property
    def places(self) -> Ints:
        """In `keys`."""
        return np.where(self.labels == ABSENT, len(self.names), self.labels)

    def matched_to(self, other: Grouping) -> Grouping:
        """With its groups in the order of the other's that they share most with."""
        counts = _shared(other, self)
        rows, columns = linear_sum_assignment(-counts)
        rank = counts.argmax(axis=0) + 0.5
        rank[columns] = rows
        order = np.argsort(rank, kind="stable")
        return replace(
            self,
            names=[self.names[at] for at in order],
            titles=[self.titles[at] for at in order],
            labels=np.append(np.argsort(order), ABSENT)[self.labels],
        )


def _shared(one: Grouping, other: Grouping) -> Ints:
    in_both = (one.labels != ABSENT) & (other.labels != ABSENT)
    shape = len(one.names), len(other.names)
    return cross_table(one.labels[in_both], other.labels[in_both], shape)


def matched(groupings: Sequence[Grouping]) -> list[Grouping]:
    found = [groupings[0]]
    for grouping in groupings[1:]:
        found.append(grouping.matched_to(found[-1]))
    return found


def cores(groupings: Sequence[Grouping]) -> tuple[Membership, Sizes]:
    """The patients who stay together in every run.

    A core has one group of each run, and is the commonest such path through one of those groups.
    """
    labels = np.column_stack([one.labels for one in groupings])
    firsts, paths = distinct_rows(labels)
    sizes = np.bincount(paths)
    by_size = np.argsort(-sizes, kind="stable")
    whole = by_size[(labels[firsts[by_size]] != ABSENT).all(axis=1)]
    commonest = {at for own in labels[firsts[whole]].T for at in np.unique(own, True)[1]}
    # Someone who is with nobody else stays together with nobody.
    chosen = [path for path in whole[sorted(commonest)] if sizes[path] > 1]

    number = np.full(len(sizes), len(chosen) + 1)
    number[whole] = len(chosen)
    number[chosen] = np.arange(len(chosen))
    colours = dict(Groups.numbered(len(chosen)).colours)
    meanings = {
        name: "; ".join(
            f"{one.titles[label]} of {one.run}"
            for one, label in zip(groupings, labels[firsts[path]], strict=True)
        )
        for name, path in zip(colours, chosen, strict=True)
    }
    meanings[_MOVED] = "with other patients in different runs"
    meanings[_NOT_IN_ALL] = "left out of some, or not in their files"
    titles = {name: name.capitalize() for name in (_MOVED, _NOT_IN_ALL)}
    groups = Groups("core", colours | dict.fromkeys(titles, _GREY), meanings, titles)
    membership = Membership(number[paths], groups).without_empty()
    return membership, replace(sizes_table(membership), title="Patients who stay together")


def comparison_sections(groupings: Sequence[Grouping]) -> list[Section]:
    pairs = list(combinations(groupings, 2))
    crossed = _cross_tables(pairs)
    agreement = Measures(
        name="agreement",
        title="Agreement between the runs",
        frame=pl.DataFrame([_agreement(one, other) for one, other in pairs]),
        note="Of the patients who are in both. The adjusted Rand index (ARI) is 1 for the same "
        "groups and 0 for chance. The share is of patients in matched groups, one to one.",
        in_summary=True,
        public=("run", "against", "ari", "same_share"),
        rests_on=dict.fromkeys(("ari", "same_share"), crossed),
        words={"same_share": "In matched groups", "in_both": "Patients in both"},
    )
    flow = Chart(
        name="flow",
        caption="Patients' groups from one run to the next. A ribbon's width is its number of "
        "patients.",
        kind="flows",
        tables=[crossed],
        groups=Groups.numbered(0),
        guides={
            "runs": [one.run for one in groupings],
            "pairs": [_pair_name(*pair) for pair in pairwise(groupings)],
            "bars": [one.keys for one in groupings],
            "colours": _colours(groupings),
        },
    )
    lowest = min(agreement.frame["ari"])
    which = "The" if len(pairs) == 1 else "The lowest"
    sentence = f"{which} adjusted Rand index between the runs is {lowest:.2f}."
    headline = Finding("ari", lowest, sentence, public=lowest, rests_on=crossed)
    methods = [
        f"We compared {len(groupings)} groupings by the adjusted Rand index, among the patients in "
        "each two. Groups were matched one to one so that they shared the most patients. A core "
        "is a set of patients who share a group in every run, and is the largest such set within "
        "at least one of those groups."
    ]
    items: list[Finding | Table | Figure] = [
        replace(headline, sentence=""),
        flow,
        agreement,
        crossed,
    ]
    return [
        Section(OVERVIEW, items, highlights=[agreement], notes=[headline], methods=methods),
        Section(OVERVIEW, [_run_sizes(groupings)]),
    ]


def _pair_name(one: Grouping, other: Grouping) -> str:
    return f"{one.run} (rows) against {other.run} (columns)"


def _agreement(one: Grouping, other: Grouping) -> dict[str, object]:
    in_both = (one.labels != ABSENT) & (other.labels != ABSENT)
    counts = _shared(one, other)
    return {
        "run": one.run,
        "against": other.run,
        "in_both": int(in_both.sum()),
        "ari": external_scores(one.labels[in_both], other.labels[in_both])["ari"],
        "same_share": counts[linear_sum_assignment(-counts)].sum() / in_both.sum(),
    }


def _cross_tables(pairs: Sequence[tuple[Grouping, Grouping]]) -> CrossCounts:
    frames = []
    members = []
    for one, other in pairs:
        counts = cross_table(one.places, other.places, (len(one.keys), len(other.keys)))
        cells = tidy_counts(counts, ("row", one.keys), ("column", other.keys))
        frames.append(cells.select(pl.lit(_pair_name(one, other)).alias("runs"), pl.all()))
        members.append(one.places * len(other.keys) + other.places)
    return CrossCounts(
        name="cross_tables",
        title="Patients by their groups in each two runs",
        frame=pl.concat(frames),
        note="Each run's groups are in the order of those that they match in the run before.",
        public=("runs", "row", "column", "patients"),
        groups=("row", "column"),
        cross=("row", "column"),
        block="runs",
        members=members,
        words={key: word for pair in pairs for one in pair for key, word in one.words.items()},
    )


def _run_sizes(groupings: Sequence[Grouping]) -> Sizes:
    frames = [
        pl.DataFrame({"run": one.run, "group": one.keys, "patients": np.bincount(one.places)})
        for one in groupings
    ]
    return Sizes(
        name="runs",
        title="Sizes of each run's groups",
        frame=pl.concat(frames),
        public=("run", "group", "patients"),
        groups=("group",),
        block="run",
        members=[one.places for one in groupings],
        words={key: word for one in groupings for key, word in one.words.items()},
    )


def _colours(groupings: Sequence[Grouping]) -> dict[str, str]:
    """A group has the colour of the one that it matches in the run before, or else a new one."""
    palette = list(PALETTE.values())
    colours = {key: _GREY for one in groupings for key in one.keys}
    used = 0
    for before, one in zip([None, *groupings], groupings, strict=False):
        inherited = {}
        if before:
            rows, columns = linear_sum_assignment(-_shared(before, one))
            inherited = {
                at: colours[before.keys[row]] for row, at in zip(rows, columns, strict=True)
            }
        for at, key in enumerate(one.keys[: len(one.names)]):
            colours[key] = inherited.get(at, palette[used % len(palette)])
            used += at not in inherited
    return colours
