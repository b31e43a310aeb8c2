"""The tables that every analysis has, or can be asked for."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from trajecta.analysis.characteristics import add_characteristics, add_truth, check_shown
from trajecta.analysis.outcome import Analysis, Grouping, Request
from trajecta.analysis.survival import add_survival, check_event
from trajecta.analysis.tables import Table, with_shares
from trajecta.cohort.cohort import Cohort
from trajecta.runtime.arrays import Floats
from trajecta.validation.choice import Score
from trajecta.validation.stability import verdict

K_WAS_SET = "It was set, not chosen from the data."


def check_request(cohort: Cohort, request: Request) -> None:
    """Refuse now what would otherwise fail after the long work."""
    for name in request.describe:
        check_shown(cohort, name, as_labels=False)
    if request.truth:
        check_shown(cohort, request.truth, as_labels=True)
    check_event(cohort, request)


def stability_columns(stability: Floats | None) -> dict[str, pl.Series]:
    if stability is None:
        return {}
    return {"stability": pl.Series(stability), "verdict": pl.Series(map(verdict, stability))}


def sizes_table(
    title: str,
    grouping: Grouping,
    meanings: Sequence[str] | None = None,
    stability: Floats | None = None,
) -> Table:
    frame = pl.DataFrame({grouping.header: grouping.names})
    if meanings is not None:
        frame = frame.with_columns(description=pl.Series(meanings))
    sizes = np.bincount(grouping.labels, minlength=len(grouping.names))
    frame = with_shares(frame.with_columns(patients=sizes))
    frame = frame.with_columns(**stability_columns(stability))
    return Table(
        title,
        frame,
        count="patients",
        derived=("share", "stability"),
        summaries=("description", "verdict"),
        groups=(grouping.header,),
        sizes=True,
        members=(grouping.labels,),
    )


def choice_table(scores: Sequence[Score], k: int, how: str) -> Table:
    frame = pl.DataFrame(
        {
            "k": [score.k for score in scores],
            "sizes": [", ".join(map(str, score.sizes)) for score in scores],
            **{
                name: pl.Series([getattr(score, name) for score in scores], dtype=pl.Float64)
                for name in ("silhouette", "separation", "stability")
            },
            "support": [score.support for score in scores],
            "used": [score.k == k for score in scores],
        }
    )
    return Table(
        "Scores for each number of clusters",
        frame,
        "Stability is that of the least stable cluster. A separation above 1.73 means a gap "
        f"between the closest two. Here k is {k}. {how}",
    )


def add_shared_tables(analysis: Analysis) -> None:
    request, selection = analysis.request, analysis.selection
    reasons = (
        selection.excluded.group_by("reason").agg(patients=pl.len().cast(pl.Int64)).sort("reason")
    )
    analysis.tables["exclusions"] = Table("Patients left out", reasons, count="patients")
    _add_reading(analysis)
    if request.describe:
        add_characteristics(analysis)
    if request.truth:
        add_truth(analysis, request.truth)
    if request.event:
        add_survival(analysis)


def _add_reading(analysis: Analysis) -> None:
    account = analysis.cohort.account
    fates = [
        (name, fate, count)
        for name, marker in account.markers.items()
        for fate, count in [
            *((f"used: {status}", count) for status, count in marker.by_status.items()),
            *((f"left out: {why}", count) for why, count in marker.left_out.items()),
        ]
        if count
    ]
    fates += [("(none)", f"left out: {why}", count) for why, count in account.other_rows.items()]
    analysis.tables["reading"] = Table(
        "What became of each row",
        pl.DataFrame(fates, ["marker", "fate", "rows"], orient="row"),
        "A row counts once for each marker or visit that it holds.",
        count="rows",
        block="marker",
        overlaps=True,
    )
    left_out = account.left_out
    if left_out.get("unreadable result") or left_out.get("unreadable time"):
        analysis.notes.append(
            "A few cells were not understood, and were left out. `trajecta inspect` lists them."
        )
    if left_out.get("date far from all others"):
        analysis.notes.append(
            "A few dates lie years from all others, and were left out as slips. `trajecta inspect` "
            "lists them."
        )
    if account.shared_ids:
        analysis.notes.append(
            "A few ids have two sexes or birth dates. Check that each is one person's."
        )
    if left_out.get("no time") or left_out.get("no patient id"):
        analysis.notes.append("Some rows have no time or no patient id, and were left out.")
