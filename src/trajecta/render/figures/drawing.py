"""Draw a published figure, in our style and with its date."""

import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from trajecta.publish import drawings
from trajecta.publish.published import Published
from trajecta.render.figures import charts, curves, features, trajectories, trees
from trajecta.render.figures.canvas import INK, Canvas
from trajecta.runtime import progress

_STYLE: dict[Any, Any] = {
    "font.size": 9.5,
    "axes.titlesize": 10,
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "trajecta",
    "figure.constrained_layout.w_pad": 0.08,
    "figure.constrained_layout.h_pad": 0.06,
}
_FOOTER_INCHES = 0.14
_DRAWING = threading.RLock()  # Matplotlib has one set of settings for all threads.
_CHARTS: dict[str, Callable[[Canvas, drawings.ChartDrawing], None]] = {
    "stability": charts.stability,
    "scores_by_k": charts.scores_by_k,
    "transitions": charts.transitions,
    "counts_over_time": charts.counts_over_time,
    "stacked_counts": charts.stacked_counts,
    "count_panels": charts.count_panels,
    "scores_by_group": charts.scores_by_group,
    "survival": charts.survival,
    "rules": features.rules,
    "curves": curves.curves,
    "curves_by_k": curves.curves_by_k,
    "observed_and_fitted": curves.observed_and_fitted,
}
_DRAWERS: dict[type, Callable[[Canvas, Any], None]] = {
    drawings.ChartDrawing: lambda canvas, chart: _CHARTS[chart.kind](canvas, chart),
    drawings.CoursesDrawing: trajectories.trajectories,
    drawings.DensityDrawing: trajectories.successive_results,
    drawings.TreeDrawing: trees.dendrogram,
    drawings.PairsDrawing: features.feature_pairs,
}


@contextmanager
def _styled(is_ours: bool = True) -> Iterator[None]:
    style: Any = ["default", _STYLE] if is_ours else {}
    with _DRAWING, matplotlib.style.context(style), warnings.catch_warnings():
        # The caption has a marker's name in full, whatever letters the bundled font lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def draw_figure(published: Published, name: str, given: Sequence[Axes] = ()) -> Figure:
    canvas = Canvas(given)
    drawing = published.figures[name].drawing()
    with _styled(is_ours=not given):
        _DRAWERS[type(drawing)](canvas, drawing)
        if published.as_of:
            _add_date(canvas, f"As of {published.as_of}")
    return canvas.figure


def _add_date(canvas: Canvas, text: str) -> None:
    style: dict[str, Any] = {"ha": "right", "va": "bottom", "size": 7.5, "color": INK}
    if canvas.given:
        canvas.grid[-1].text(0.995, 0.005, text, transform=canvas.grid[-1].transAxes, **style)
        return
    footer = _FOOTER_INCHES / canvas.figure.get_figheight()
    canvas.figure.set_layout_engine("constrained", rect=(0, footer, 1, 1 - footer))
    canvas.figure.text(0.995, 0.005, text, **style)


def save_figures(published: Published, folder: Path) -> None:
    """Write each figure as PNG and SVG."""
    folder.mkdir()
    with _styled(), progress.task("Drawing the report", len(published.figures)) as advance:
        for name in published.figures:
            figure = draw_figure(published, name)
            # Laid out once; each save would otherwise draw everything twice.
            if engine := figure.get_layout_engine():
                engine.execute(figure)
            figure.set_layout_engine(None)
            figure.savefig(folder / f"{name}.png")
            figure.savefig(folder / f"{name}.svg", metadata={"Date": None})
            advance(1)
