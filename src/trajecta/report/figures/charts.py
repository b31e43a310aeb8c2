"""Figures that draw one published table, and so show nothing that it hides."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.patches import Circle, FancyArrowPatch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from trajecta.analysis.tables import Table
from trajecta.cohort.days import DAYS_PER
from trajecta.report.colours import group_colours
from trajecta.report.display import HIDDEN, as_matrix
from trajecta.report.figures.canvas import (
    FAINT,
    INK,
    MOST_GROUPS,
    Picture,
    legend,
    panels,
    picture,
    plain,
    say,
)
from trajecta.report.publication import Publication
from trajecta.runtime.arrays import Floats
from trajecta.validation.choice import EVEN_CLOUD
from trajecta.validation.stability import BANDS, STABLE

_RAREST_ARROW = 0.02
_MOST_CROSS_TABLES = 15


def stability(publication: Publication) -> Picture:
    colours = group_colours(publication.analysis.grouping.names)
    frame = publication.tables.get("clusters", publication.tables["groups"]).frame.head(
        2 * MOST_GROUPS
    )
    keys = frame["name" if "name" in frame.columns else "cluster"]
    labels = [
        f"Cluster {n}" + ("" if key == str(n) else f": {key}")
        for n, key in zip(frame["cluster"], keys, strict=True)
    ]
    figure = picture(1.1 + 0.3 * len(frame))
    axes = figure.subplots()
    bars = axes.barh(
        labels,
        frame["stability"].fill_null(0),
        0.65,
        color=[colours.get(key, FAINT) for key in keys],
    )
    scores = ["not shown" if score is None else f"{score:.2f}" for score in frame["stability"]]
    axes.bar_label(bars, scores, padding=3, bbox={"color": "white", "pad": 1})
    for least, word in sorted(BANDS.items()):
        axes.axvline(least, color=FAINT, ls=":", lw=1, zorder=0)
        axes.text(
            least,
            1.0,
            f" {word}",
            transform=axes.get_xaxis_transform(),
            va="bottom",
            color="#555555",
        )
    axes.set(xlim=(0, 1.06), xlabel="Mean Jaccard similarity over resamples")
    axes.invert_yaxis()
    return figure


def choice_of_k(publication: Publication) -> Picture:
    frame = publication.all_tables["choice_of_k"].frame
    titles = {
        "stability": "Least stable cluster",
        "separation": "Least separation",
        "silhouette": "Mean silhouette",
    }
    guides = {"stability": STABLE, "separation": EVEN_CLOUD, "silhouette": 0}
    figure, grid = panels(len(titles), 3, 1.9)
    for axes, (name, title) in zip(grid, titles.items(), strict=True):
        axes.plot(frame["k"], frame[name], "o-", color=INK, ms=4, lw=1)
        used = frame.filter("used")
        axes.plot(used["k"], used[name], "o", ms=11, mfc="none", mec=INK)
        axes.axhline(guides[name], color=FAINT, ls=":", lw=1)
        axes.set(title=title, xlabel="Number of clusters", xticks=frame["k"].to_list())
        axes.margins(0.12)
        if not frame[name].count():
            say(axes, "not measured")
    return figure


def transitions(publication: Publication) -> Picture:
    table = publication.tables["transitions"]
    names, _, chances = as_matrix(table, table.frame, "probability")
    angles = np.pi / 2 - 2 * np.pi * np.arange(len(names)) / len(names)
    places = np.column_stack([1.5 * np.cos(angles), np.sin(angles)]) * (len(names) > 1)
    figure = picture(4.8)
    axes = figure.subplots()
    for a, (name, colour) in enumerate(group_colours(names).items()):
        node = axes.add_patch(Circle(places[a], 0.24, fc="white", ec=colour, lw=4, zorder=3))
        stays = "" if np.isnan(chances[a, a]) else f"\n{chances[a, a]:.0%} stay"
        axes.annotate(
            name + stays, places[a], ha="center", va="center", zorder=node.zorder + 1, fontsize=9
        )
        for b in np.flatnonzero((chances[a] >= _RAREST_ARROW) & (np.arange(len(names)) != a)):
            line = places[b] - places[a]
            along = line / np.linalg.norm(line)
            aside = 0.07 * np.array([along[1], -along[0]])
            start, end = places[a] + 0.27 * along + aside, places[b] - 0.27 * along + aside
            width = 1 + 7 * min(chances[a, b], 0.5)
            axes.add_patch(
                FancyArrowPatch(
                    start, end, arrowstyle="-|>", mutation_scale=13, lw=width, color=colour
                )
            )
            at = start + 0.36 * (end - start) + 0.3 * aside
            axes.annotate(
                f"{chances[a, b]:.0%}",
                at,
                ha="center",
                va="center",
                fontsize=9,
                bbox={"color": "white", "pad": 0.5},
            )
    axes.set(xlim=(-2, 2), ylim=(-1.3, 1.3), aspect="equal")
    axes.set_axis_off()
    return figure


def states_over_time(publication: Publication) -> Picture:
    table = publication.tables["states_over_time"]
    days, names, counts = as_matrix(table, table.frame, "patients")
    times, colours = np.array(days, float), group_colours(names)
    figure = picture(3.2)
    axes = figure.subplots()
    if not names:
        say(axes, "too few to show")
        return figure
    for name, column in zip(names, counts.T, strict=True):
        axes.plot(times, column, ".-", color=colours[name], lw=2, ms=4)
    axes.set(xlabel="Days since the first label", ylabel="Patients", ylim=(0, None))
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.yaxis.set_major_formatter("{x:,.0f}")
    legend(figure, colours)
    return figure


def _counts(
    axes: Axes, rows: Sequence[str], columns: Sequence[str], counts: Floats, shares: Floats
) -> None:
    axes.imshow(
        np.nan_to_num(shares), "Greys", vmin=0, vmax=1.25, aspect="auto", interpolation="none"
    )
    for (row, column), count in np.ndenumerate(counts):
        text, shade = (
            HIDDEN if np.isnan(count) else f"{count:,.0f}",
            "white" if shares[row, column] > 0.65 else INK,
        )
        axes.text(
            column, row, text, ha="center", va="center", color=shade, fontsize=8.5, in_layout=False
        )
    axes.set_yticks(range(len(rows)), rows)
    axes.set_xticks(range(len(columns)), columns)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def _blocks(table: Table) -> list[tuple[str, list[str], list[str], Floats]]:
    return [
        (block[0, 0], *as_matrix(table, block, "patients"))
        for block in table.frame.partition_by(str(table.block))
    ]


def _column_shares(counts: Floats) -> Floats:
    """Where hidden counts leave a column's total unknown, it is not shaded."""
    return counts / np.maximum(counts.sum(axis=0), 1)


def earlier_definitions(publication: Publication) -> Picture:
    blocks = _blocks(publication.tables["earlier_definitions"])
    rows = [f"{name}: {row}" for name, own, _, _ in blocks for row in own]
    counts = [block[3] for block in blocks]
    figure = picture(0.7 + 0.22 * len(rows))
    axes = figure.subplots()
    _counts(
        axes, rows, blocks[0][2], np.vstack(counts), np.vstack(list(map(_column_shares, counts)))
    )
    axes.xaxis.tick_top()
    for edge in np.cumsum([len(part) for part in counts[:-1]]):
        axes.axhline(edge - 0.5, color=INK, lw=0.8)
    return figure


def cross_tables(publication: Publication) -> Picture:
    blocks = _blocks(publication.tables["cross_tables"])[:_MOST_CROSS_TABLES]
    widest = min(MOST_GROUPS, max(max(block[3].shape) for block in blocks))
    most = max(np.nan_to_num(block[3]).max() for block in blocks)
    figure, grid = panels(
        len(blocks), 3 if widest * len(f"{most:,.0f}") <= 20 else 2, 1.2 + 0.3 * widest
    )
    for axes, (_, rows, columns, counts) in zip(grid, blocks, strict=False):
        counts = counts[:MOST_GROUPS, :MOST_GROUPS]
        numbers = ([str(at + 1) for at in range(size)] for size in counts.shape)
        _counts(axes, next(numbers), next(numbers), counts, _column_shares(counts))
        down, across = (
            plain(names[0].removesuffix("1").strip() or "final", 20) for names in (rows, columns)
        )
        axes.set(ylabel=f"{down} cluster", xlabel=f"{across} cluster")
    return figure


def classifier_comparison(publication: Publication) -> Picture:
    frame = publication.tables["classifier_comparison"].frame.sort("macro_f1", maintain_order=True)
    colours = group_colours(publication.analysis.grouping.names)
    figure = picture(4.4)
    axes = figure.subplots()
    overall = frame.unique("classifier", maintain_order=True)
    axes.plot(overall["macro_f1"], overall["classifier"].to_list(), "D", color=INK, zorder=3)
    for name, colour in colours.items():
        axes.plot(frame.filter(pattern=name)["f1"], range(len(overall)), "o", color=colour, ms=5)
    axes.grid(axis="y", color="#eeeeee")
    axes.set(xlabel="F1")
    legend(figure, {"Macro F1": INK} | colours)
    return figure


def survival(publication: Publication) -> Picture:
    grouping, frame = (
        publication.analysis.grouping,
        publication.tables["survival"].frame.drop_nulls(),
    )
    colours = group_colours(grouping.names)
    figure = picture(3.6)
    axes = figure.subplots()
    for name, colour in colours.items():
        curve = frame.filter(pl.col(grouping.header) == name)
        # Under --min-cell the points lie many events apart, and steps would overstate survival.
        style: dict[str, Any] = (
            {"marker": "o", "ms": 4} if publication.min_cell else {"drawstyle": "steps-post"}
        )
        axes.plot(curve["day"] / DAYS_PER["years"], curve["survival"], color=colour, lw=2, **style)
    axes.set(xlabel="Years since the origin", ylabel="Free of the event", ylim=(0, 1.03))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    legend(figure, colours, grouping.prefix)
    return figure
