"""The patterns in the space of their features."""

from itertools import combinations

import numpy as np
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D

from trajecta.patterns.features import FEATURES
from trajecta.report.colours import group_colours
from trajecta.report.figures.canvas import INK, Picture, legend, panels
from trajecta.report.publication import Publication
from trajecta.runtime.arrays import sample_indices

_MOST_POINTS = 3_000


def feature_pairs(publication: Publication) -> Picture:
    analysis, least = publication.analysis, publication.min_cell
    grouping, colours = analysis.grouping, group_colours(analysis.grouping.names)
    features = analysis.assignments.select(FEATURES).to_numpy()
    drawn = sample_indices(len(features), _MOST_POINTS, 0)
    shades = to_rgba_array(list(colours.values()))[grouping.labels[drawn]]
    quartiles = {
        name: np.quantile(features[grouping.labels == label], [0.25, 0.5, 0.75], axis=0).round(2)
        for label, name in enumerate(grouping.names)
        if least and name not in publication.hidden.small
    }
    correlations = publication.tables["feature_correlations"].frame["correlation"]
    figure, grid = panels(len(correlations), 3, 2.5)
    for axes, (a, b), r in zip(
        grid, combinations(range(len(FEATURES)), 2), correlations, strict=True
    ):
        if not least:
            size = 25 if len(drawn) < 100 else 5
            axes.scatter(
                features[drawn, a],
                features[drawn, b],
                size,
                shades,
                lw=0,
                alpha=0.7,
                rasterized=True,
            )
        for name, (low, middle, high) in quartiles.items():
            axes.plot(
                [low[a], high[a]],
                [middle[b]] * 2,
                [middle[a]] * 2,
                [low[b], high[b]],
                color=colours[name],
                lw=3,
            )
        axes.set(xlabel=FEATURES[a], ylabel=FEATURES[b], title="" if r is None else f"r = {r:.3f}")
        axes.locator_params(nbins=4)
    legend(figure, colours)
    return figure


def rules(publication: Publication) -> Picture:
    """Each pattern's ball, beside the rule that covers most of the pattern."""
    analysis, tables = publication.analysis, publication.all_tables
    names, colours = analysis.grouping.names, group_colours(analysis.grouping.names)
    best = {row["pattern"]: row for row in reversed(tables["rules"].frame.to_dicts())}
    figure, grid = panels(len(FEATURES), 4, 1 + 0.4 * len(names), sharey=True)
    for axes, feature in zip(grid, FEATURES, strict=True):
        values = analysis.assignments[feature].to_numpy()
        low, high = np.floor(10 * values.min() - 0.01) / 10, np.ceil(10 * values.max() + 0.01) / 10
        for at, ball in enumerate(tables["centres"].frame.to_dicts()):
            centre, radius = ball[f"{feature}_centre"], ball[f"{feature}_radius"]
            if centre is not None:
                axes.barh(
                    at - 0.12,
                    2 * radius,
                    0.35,
                    centre - radius,
                    color=colours[names[at]],
                    alpha=0.6,
                )
                axes.plot(centre, at - 0.12, "o", color=colours[names[at]], mec=INK, ms=5)
            if rule := best.get(names[at]):
                above, most = rule[f"{feature}_above"], rule[f"{feature}_at_most"]
                ends = [low if above is None else above, high if most is None else most]
                axes.plot(ends, [at + 0.22] * 2, color=INK, lw=1.5)
        axes.set(xlabel=feature, xlim=(low, high))
        axes.locator_params("x", nbins=4)
    grid[0].set_yticks(range(len(names)), names)
    grid[0].set_ylim(len(names) - 0.5, -0.5)
    keys = [
        Line2D([], [], color="#aaaaaa", lw=7, marker="o", mec=INK, ms=5),
        Line2D([], [], color=INK),
    ]
    figure.legend(
        keys, ["Centre and radius", "Range of the main rule"], loc="outside upper center", ncols=2
    )
    return figure
