"""Each group's results over time."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, LogNorm, PowerNorm

from trajecta.numerics.scales import ValueScale, to_real
from trajecta.numerics.series import SeriesSet
from trajecta.publish.drawings import BINS, MOST_LINES, CoursePanel, CoursesDrawing, DensityDrawing
from trajecta.render.figures.canvas import FAINT, INK, Canvas, plain, say, set_real_axis
from trajecta.runtime.arrays import sample_indices

_MOST_SMOOTHED = 3_000
_MOST_OVERLAID = 30


def trajectories(canvas: Canvas, drawing: CoursesDrawing) -> None:
    """A panel for each group; or all groups together, on the one axes that a user gave."""
    count = len(drawing.panels)
    if len(canvas.given) == 1:
        axes = canvas.axes(0)
        for panel in drawing.panels:
            _draw_group(axes, panel, drawing, is_alone=False)
        canvas.legend({panel.title: panel.colour for panel in drawing.panels})
    else:
        grid = canvas.panels(count, 3 if count in (5, 6, 9) else 4, 2.5, share=True)
        for axes, panel in zip(grid, drawing.panels, strict=True):
            _draw_group(axes, panel, drawing, is_alone=True)
            axes.set_title(plain(panel.title, 24))
            say(axes, panel.remark)
    for axes in canvas.grid:
        if drawing.limit:
            axes.axhline(drawing.limit, color=FAINT, ls="--", lw=0.9)
        axes.set_xlim(drawing.time.ends)
        set_real_axis(axes, "y", drawing.value)
    canvas.label(plain(drawing.time.label, 80), plain(drawing.value.label, 32))


def _draw_group(axes: Axes, panel: CoursePanel, drawing: CoursesDrawing, is_alone: bool) -> None:
    scale = drawing.value.scale
    middle_colour = INK if is_alone else panel.colour
    if panel.band is not None:
        times = panel.band[0]
        low, middle, high = to_real(panel.band[1:], scale)
        axes.fill_between(times, low, high, color=panel.colour, alpha=0.5 if is_alone else 0.2)
        axes.plot(times, middle, color=middle_colour, lw=1.8)
    if panel.lines is None:
        return
    if not is_alone:
        some = panel.lines.take(sample_indices(len(panel.lines), _MOST_OVERLAID, 0))
        _lines(axes, some, scale, panel.colour, alpha=0.15)
    elif len(panel.lines) > MOST_LINES:
        _density(axes, panel.lines, drawing, panel.colour)
    else:
        alpha = min(0.9, 0.15 + 4 / len(panel.lines))
        _lines(axes, panel.lines, scale, panel.colour, alpha=alpha)
    _loess(axes, panel.lines, drawing, middle_colour)


def _lines(axes: Axes, series: SeriesSet, scale: ValueScale, colour: str, alpha: float) -> None:
    points = np.column_stack([series.times, to_real(series.values, scale)])
    lines = np.split(points, series.offsets[1:-1])
    axes.add_collection(LineCollection(lines, color=colour, lw=0.9, alpha=alpha))
    axes.plot(*points[series.offsets[:-1]].T, ".", ms=2, color=colour)


def _density(axes: Axes, series: SeriesSet, drawing: CoursesDrawing, colour: str) -> None:
    """Shade by the patients' lines, not their points, so that sparse visits leave no stripes."""
    times = np.linspace(*drawing.time.ends, 2 * BINS + 1)
    edges = np.linspace(*drawing.value.ends, BINS + 1)
    middles = (times[:-1] + times[1:]) / 2
    counts = np.column_stack([np.histogram(series.values_at(time), edges)[0] for time in middles])
    darkest = np.quantile(counts[counts > 0], 0.97) if counts.any() else 1
    axes.pcolormesh(
        times,
        to_real(edges, drawing.value.scale),
        counts,
        cmap=LinearSegmentedColormap.from_list("", ["white", colour]),
        norm=PowerNorm(0.6, 0, darkest, clip=True),
        rasterized=True,
    )


def _loess(axes: Axes, series: SeriesSet, drawing: CoursesDrawing, colour: str) -> None:
    from statsmodels.nonparametric.smoothers_lowess import lowess

    at = sample_indices(len(series.times), _MOST_SMOOTHED, 0)
    times = series.times[at]
    # Only at times that occur: between a trial's visit days, a local line can swing anywhere.
    places = np.unique(np.quantile(times, np.linspace(0, 0.98, 40), method="lower"))
    start, end = drawing.time.ends
    places = places[(places >= start) & (places <= end)]
    if len(series) < 3 or len(places) < 2:
        return
    # For the same reason, each window must reach past the commonest time.
    commonest = np.unique(times, return_counts=True)[1].max() / len(times)
    share = np.clip(max(2.2 * commonest, 25 / len(times)), 0.3, 1)
    with np.errstate(all="ignore"):
        fitted = lowess(series.values[at], times, share, it=0, xvals=places)
    axes.plot(places, to_real(fitted, drawing.value.scale), color=colour, lw=1.8)


def successive_results(canvas: Canvas, drawing: DensityDrawing) -> None:
    axes = canvas.axes(4.6)
    axis = drawing.axis
    edges = to_real(np.linspace(*axis.ends, BINS + 1), axis.scale)
    shown = drawing.counts[~np.isnan(drawing.counts)]
    fewest = shown.min() if len(shown) else 1
    norm = LogNorm(fewest, shown.max(initial=10 * fewest))
    cells = axes.pcolormesh(edges, edges, drawing.counts, norm=norm, rasterized=True)
    axes.plot(edges, edges, color=FAINT, lw=0.8)
    set_real_axis(axes, "x", axis)
    set_real_axis(axes, "y", axis)
    for label in axes.get_xticklabels():
        label.set(rotation=30, ha="right")
    axes.set(xlabel=f"A {axis.label}", ylabel=f"The next {axis.label}", box_aspect=1)
    beside = axes.inset_axes((1.05, 0, 0.04, 1))
    canvas.figure.colorbar(cells, cax=beside, label="Patients", format="{x:,.0f}").minorticks_off()
