"""The first screen: how many are unsuppressed, overdue and at risk."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from trajecta.evidence.trust import sizes_table
from trajecta.monitoring.indicators import WORDS
from trajecta.monitoring.state import Schedule
from trajecta.results.membership import PALETTE, Groups, Membership
from trajecta.results.numbers import cell
from trajecta.results.section import OVERVIEW, Derived, Section
from trajecta.results.tables import Counts, Sizes, with_shares

STATUSES = Groups(
    header="who_status",
    colours={
        "unsuppressed": PALETTE["red"],
        "suppressed": PALETTE["sky"],
        "undetectable": PALETTE["blue"],
        "indeterminate": PALETTE["sand"],
        "no recent result": "#bbbbbb",
    },
    meanings={
        "unsuppressed": "over 1,000 copies/mL",
        "suppressed": "up to 1,000",
        "undetectable": "not detected",
        "indeterminate": "beyond a limit on the other side of 1,000",
        "no recent result": "none in 15 months",
    },
)
INTENDED_USE = "This is for programme follow-up, and not for deciding one patient's care."
_WHO = (
    "World Health Organization. The role of HIV viral suppression in improving individual health "
    "and reducing transmission: policy brief. Geneva, 2023."
)


def status_membership(statuses: pl.Series) -> Membership:
    labels = statuses.cast(pl.String).cast(pl.Enum(STATUSES.names)).to_physical().to_numpy()
    return Membership(labels.astype(np.int64), STATUSES)


def status_sizes(membership: Membership) -> Sizes:
    sizes = sizes_table(membership)
    return replace(sizes, title="Status by the last result", words={"who_status": "Status"})


def overview_section(
    levels: pl.DataFrame, with_a_result: int, schedule: Schedule, risk_from: float, patterns: Groups
) -> Section:
    """`levels` ends with the patients who have no result, who count only in coverage."""
    columns = [one if one.name == "tested" else one.head(with_a_result) for one in levels[:, 1:]]
    titles = {name: f"{patterns.title(name)}: {own}" for name, own in patterns.meanings.items()}
    parts = [
        pl.DataFrame(
            {
                "indicator": column.name,
                "level": (names := column.dtype.categories),  # type: ignore[attr-defined]
                "patients": np.bincount(column.to_physical(), minlength=len(names)),
            }
        )
        for column in columns
    ]
    table = Counts(
        name="indicators",
        title="All patients",
        frame=with_shares(pl.concat(parts), "indicator"),
        note="Coverage counts patients who have no usable result too.",
        in_summary=True,
        public=("indicator", "level", "patients", "share"),
        derived=("share",),
        block="indicator",
        members=[column.to_physical().to_numpy().astype(np.int64) for column in columns],
        words=WORDS | titles,
    )
    methods = [
        "Each patient's status is that of their last viral load within 15 months, by the WHO's "
        f"bands. A test is overdue after {schedule.routine:g} days, or {schedule.after_high:g} "
        "days after a result over 1,000 copies/mL. Confirmed failure is a last result over 1,000 "
        "that ends an unbroken run of such results over at least 90 days."
    ]
    notes = [INTENDED_USE]
    if "overdue" not in levels.columns:
        notes.append(
            "These days seem to count from each patient's own start, so the status is as of their "
            "last result, and nobody can be called overdue. If all share one calendar, give the "
            "day to report on."
        )
    key = Derived(table, partial(_key_figures, risk_from))
    return Section(OVERVIEW, [table], leads=[key], notes=notes, methods=methods, references=[_WHO])


def _key_figures(risk_from: float, frame: pl.DataFrame) -> str:
    words = {
        "confirmed_failure": "In confirmed failure when last tested",
        "overdue": "Overdue for a test",
        "at_risk": f"Last seen under 200, with a risk of rebound of {risk_from:.0%} or more",
    }
    found = {row["indicator"]: row for row in frame.filter(level="yes").to_dicts()}
    sentences = []
    for name in filter(found.get, words):
        count, share = found[name]["patients"], found[name]["share"]
        figure = "not shown" if count is None else f"{count:,} ({cell('share', share)})"
        sentences.append(f"{words[name]}: {figure}.")
    return " ".join(sentences)
