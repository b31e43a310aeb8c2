"""Which figures an analysis has, with their names and captions."""

import re
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import matplotlib.style

from trajecta.report.colours import group_colours, level_colours
from trajecta.report.figures import charts, features, trajectories, trees
from trajecta.report.figures.canvas import INK, MOST_GROUPS, STYLE, Picture
from trajecta.report.publication import Publication
from trajecta.runtime import progress
from trajecta.runtime.errors import check_choice

_FOOTER_INCHES = 0.14
_DRAWING = threading.RLock()  # Matplotlib has one set of settings for all threads.
Entry = tuple[Callable[[Publication], Picture], str]

# A figure is drawn wherever the table that it needs exists.
_OF_TABLES: dict[str, tuple[str, Entry]] = {
    "survival": ("survival", (charts.survival, "Kaplan-Meier curves from the landmark.")),
    "choice_of_k": (
        "choice_of_k",
        (charts.choice_of_k, "Scores for each number of clusters. The one used is ringed."),
    ),
    "successive_results": (
        "centres",
        (
            trajectories.successive_results,
            "Each viral load against the next. Steady patients lie on the diagonal, "
            "rebounds above it.",
        ),
    ),
    "feature_pairs": (
        "centres",
        (features.feature_pairs, "Pairs of features by pattern, with their correlations."),
    ),
    "rules": (
        "rules",
        (features.rules, "Each pattern's centre and radius, and its main rule, in unscaled units."),
    ),
    "classifier_comparison": (
        "classifier_comparison",
        (
            charts.classifier_comparison,
            "How well each classifier recovers the patterns. This is agreement with the "
            "clusters, not clinical truth.",
        ),
    ),
    "transitions": (
        "transitions",
        (
            charts.transitions,
            "The chance of moving to another pattern at the next result, where it is 2% or more "
            "and its count is shown.",
        ),
    ),
    "states_over_time": (
        "states_over_time",
        (charts.states_over_time, "Patients in each state, among those followed that long."),
    ),
    "earlier_definitions": (
        "earlier_definitions",
        (
            charts.earlier_definitions,
            "Patients by pattern under seven earlier rule-based definitions. Shading is the "
            "share of the pattern.",
        ),
    ),
    "cross_tables": (
        "cross_tables",
        (
            charts.cross_tables,
            "Patients by pairs of clusterings. Shading is the share of the column.",
        ),
    ),
}


def catalogue(publication: Publication) -> dict[str, Entry]:
    analysis = publication.analysis
    entries: dict[str, Entry] = {}
    grouping, tree = analysis.grouping, analysis.tree
    marks = (
        "The band holds the middle half of patients, and the dark line is their median"
        if publication.min_cell
        else "Each line is a patient; large groups are shaded by density. "
        "The dark line is a loess fit"
    )
    key = f"{marks}. A dashed line is any known assay limit or floor."
    if len(grouping.names) > MOST_GROUPS:
        key += f" Only the {MOST_GROUPS} largest groups are drawn."
    slugs = _slugs(list(analysis.courses))
    for marker, slug in slugs.items():
        draw = partial(
            trajectories.trajectories,
            marker=marker,
            grouping=grouping,
            colours=group_colours(grouping.names),
        )
        entries[f"trajectories_{slug}"] = (
            draw,
            f"{analysis.courses[marker].label} over time in each group. {key}",
        )
    if tree:
        bars = " The lower bars show each marker's own clusters, from low (light) to high (dark)."
        has_bars = len(analysis.marker_trees) > 1 and not publication.min_cell
        entries["dendrogram"] = (
            partial(trees.dendrogram, tree=tree),
            "The top of the tree, coloured by group." + bars * has_bars,
        )
        if analysis.request.resamples:
            entries["stability"] = (
                charts.stability,
                "How well each cluster is found again when patients are resampled.",
            )
        if analysis.kind == "patterns":
            entries["feature_heat_map"] = (
                partial(trees.feature_heat_map, tree=tree),
                "The scaled features under the tree.",
            )
    for marker, own in analysis.marker_groupings.items() if len(slugs) > 1 else ():
        draw = partial(trees.dendrogram, tree=analysis.marker_trees[marker], marker=marker)
        entries[f"marker_{slugs[marker]}_tree"] = (draw, f"The tree of {marker} alone.")
        draw = partial(
            trajectories.trajectories, marker=marker, grouping=own, colours=level_colours(own.names)
        )
        entries[f"marker_{slugs[marker]}_groups"] = (
            draw,
            f"The clusters of {marker} alone, by rising level.",
        )
    tables = {*publication.tables, *analysis.report_tables}
    return entries | {name: entry for name, (table, entry) in _OF_TABLES.items() if table in tables}


def _slugs(markers: list[str]) -> dict[str, str]:
    """A safe, distinct part of a file name for each marker."""
    slugs = [re.sub(r"[^a-z0-9]+", "_", marker.lower()).strip("_")[:40] for marker in markers]
    is_clear = all(slugs) and len(set(slugs)) == len(slugs)
    return {
        marker: slugs[at] if is_clear else f"{at + 1}{slugs[at]}"
        for at, marker in enumerate(markers)
    }


@contextmanager
def _styled() -> Iterator[None]:
    with _DRAWING, matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        # The caption has a marker's name in full, whatever letters the bundled font lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def draw_figure(publication: Publication, name: str) -> Picture:
    entries = catalogue(publication)
    check_choice("The figure's name", name, entries)
    with _styled():
        return _dated(entries[name][0](publication), publication)


def _dated(figure: Picture, publication: Publication) -> Picture:
    if as_of := publication.analysis.cohort.as_of:
        footer = _FOOTER_INCHES / figure.get_figheight()
        figure.set_layout_engine("constrained", rect=(0, footer, 1, 1 - footer))
        figure.text(0.995, 0.005, f"As of {as_of}", ha="right", va="bottom", size=7.5, color=INK)
    return figure


def save_figures(publication: Publication, folder: Path) -> dict[str, str]:
    """Write each figure as PNG and SVG, and give their captions."""
    entries = catalogue(publication)
    folder.mkdir()
    with _styled(), progress.task("Drawing the report", len(entries)) as advance:
        for name, (draw, _) in entries.items():
            figure = _dated(draw(publication), publication)
            # Laid out once; each save would otherwise draw everything twice.
            if engine := figure.get_layout_engine():
                engine.execute(figure)
            figure.set_layout_engine(None)
            figure.savefig(folder / f"{name}.png")
            figure.savefig(folder / f"{name}.svg", metadata={"Date": None})
            advance(1)
    return {name: caption for name, (_, caption) in entries.items()}
