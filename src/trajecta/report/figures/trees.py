"""Dendrograms, with colour bars or a heat map beneath."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array

from trajecta.analysis.outcome import Dendrogram, Grouping
from trajecta.hierarchy.trees import leaf_positions, node_sizes
from trajecta.patterns.features import FEATURES, Scale
from trajecta.report.colours import group_colours, level_colours
from trajecta.report.figures.canvas import FAINT, Picture, legend, picture, plain, say
from trajecta.report.publication import Publication
from trajecta.runtime.arrays import Ints

_MOST_MERGES, _MOST_COLUMNS = 250, 1_000


@dataclass(frozen=True)
class _Layout:
    """The top of a tree, spread over x from 0 to 1."""

    tree: Dendrogram
    merges: int
    patients: Ints
    """In drawn order."""
    starts: Ints
    sizes: Ints
    tips: list[int]
    even: bool
    """Whether all tips get one width, since their sizes must not show."""

    @classmethod
    def of(cls, tree: Dendrogram, even: bool) -> "_Layout":
        leaves, starts = len(tree.leaves), leaf_positions(tree.linkage)
        merges = tree.k - 1 if even else min(leaves - 1, max(_MOST_MERGES, tree.k))
        sizes = node_sizes(tree.linkage).astype(np.int64)
        lowest = 2 * leaves - 1 - merges
        below = tree.linkage[leaves - 1 - merges :, :2].astype(np.int64).ravel()
        tips = sorted(below[below < lowest].tolist(), key=lambda node: starts[node]) or [
            2 * leaves - 2
        ]
        return cls(
            tree, merges, tree.leaves[np.argsort(starts[:leaves])], starts, sizes, tips, even
        )

    def members(self, node: int) -> Ints:
        return self.patients[self.starts[node] : self.starts[node] + self.sizes[node]]

    def columns(self) -> list[Ints]:
        """The patients behind each column of a bar under the tree."""
        if self.even:
            return [self.members(tip) for tip in self.tips]
        edges = np.linspace(0, len(self.patients), min(len(self.patients), _MOST_COLUMNS) + 1)
        return np.split(self.patients, edges.round().astype(int)[1:-1])


def _draw_tree(axes: Axes, layout: _Layout, grouping: Grouping, colours: Mapping[str, str]) -> None:
    linkage, leaves = layout.tree.linkage, len(layout.patients)
    x = {
        tip: (at + 0.5) / len(layout.tips)
        if layout.even
        else (layout.starts[tip] + layout.sizes[tip] / 2) / leaves
        for at, tip in enumerate(layout.tips)
    }
    y, lines, shades = dict.fromkeys(x, 0.0), [], []
    first_above_cut = 2 * leaves - layout.tree.k
    for merge in range(leaves - 1 - layout.merges, leaves - 1):
        node, children = leaves + merge, linkage[merge, :2].astype(int).tolist()
        x[node] = (x[children[0]] + x[children[1]]) / 2
        # A height, with the two clusters' means, would give their sizes. So only the order shows.
        y[node] = max(y.values()) + 1 if layout.even else linkage[merge, 2]
        for child in children:
            lines.append([(x[child], y[child]), (x[child], y[node]), (x[node], y[node])])
            if child >= first_above_cut:
                shades.append(FAINT)
            else:
                shades.append(
                    colours[
                        grouping.names[np.bincount(grouping.labels[layout.members(child)]).argmax()]
                    ]
                )
    axes.add_collection(LineCollection(lines, colors=shades, lw=2 if layout.merges < 30 else 1))
    axes.set(xlim=(0, 1), ylim=(0, 1.03 * max(y.values()) or 1), xticks=[], ylabel="Height")
    if layout.even:
        axes.set(yticks=[], ylabel="Order of merging")
    axes.spines["bottom"].set_visible(False)
    if linkage[-1, 2] == 0 and not layout.even:
        say(axes, "all patients are identical")


def _draw_bar(
    axes: Axes, layout: _Layout, name: str, grouping: Grouping, colours: Mapping[str, str]
) -> None:
    commonest = [np.bincount(grouping.labels[column]).argmax() for column in layout.columns()]
    shades = to_rgba_array([colours[group] for group in grouping.names])[commonest]
    axes.imshow(shades[None], aspect="auto", extent=(0, 1, 0, 1), interpolation="none")
    _label_rows(axes, [plain(name, 16)])


def _label_rows(axes: Axes, names: list[str]) -> None:
    axes.set_yticks(np.arange(len(names)) + 0.5, names)
    axes.set_xticks([])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def dendrogram(publication: Publication, tree: Dendrogram, marker: str | None = None) -> Picture:
    """The final tree, with a bar for each marker's own clusters; or one marker's tree."""
    analysis, layout = publication.analysis, _Layout.of(tree, bool(publication.min_cell))
    own = {
        name: (found, level_colours(found.names))
        for name, found in analysis.marker_groupings.items()
    }
    grouping, colours = (
        own[marker] if marker else (analysis.grouping, group_colours(analysis.grouping.names))
    )
    bars = [(marker or grouping.header, grouping, colours)]
    if not marker and not layout.even and len(own) > 1:
        bars += [(name, *found) for name, found in own.items()]
    figure = picture(3.0 + 0.35 * len(bars))
    top, *rest = figure.subplots(1 + len(bars), height_ratios=[10] + [1] * len(bars))
    _draw_tree(top, layout, grouping, colours)
    for axes, bar in zip(rest, bars, strict=True):
        _draw_bar(axes, layout, *bar)
    legend(figure, colours, grouping.prefix)
    return figure


def feature_heat_map(publication: Publication, tree: Dendrogram) -> Picture:
    analysis, layout = publication.analysis, _Layout.of(tree, bool(publication.min_cell))
    grouping, colours = analysis.grouping, group_colours(analysis.grouping.names)
    features = analysis.assignments.select(FEATURES).to_numpy()
    scaled = Scale.fit(features).apply(features)
    means = [
        scaled[column].mean(axis=0)
        if len(column) >= (publication.min_cell or 1)
        else np.full(len(FEATURES), np.nan)
        for column in layout.columns()
    ]
    figure = picture(4.2)
    top, bar, heat = figure.subplots(3, height_ratios=[7, 1, 8])
    _draw_tree(top, layout, grouping, colours)
    _draw_bar(bar, layout, "pattern", grouping, colours)
    image = heat.imshow(
        np.transpose(means).round(2),
        "cividis",
        vmin=0,
        vmax=1,
        aspect="auto",
        extent=(0, 1, len(FEATURES), 0),
        interpolation="none",
    )
    _label_rows(heat, list(FEATURES))
    figure.colorbar(image, ax=heat, label="Scaled feature", aspect=10, pad=0.02)
    legend(figure, colours)
    return figure
