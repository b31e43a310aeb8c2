"""What all figures share: size, style, and care with users' text."""

import io
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from trajecta.analysis.courses import Courses
from trajecta.report.display import number
from trajecta.runtime.arrays import Floats

WIDTH, DPI = 9.0, 130
INK, FAINT = "#222222", "#999999"
MOST_GROUPS = 12
STYLE: dict[Any, Any] = {
    "font.size": 9.5,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "trajecta",
    "axes.formatter.useoffset": False,
    "axes.titley": 1.0,
    "figure.constrained_layout.w_pad": 0.08,
    "figure.constrained_layout.h_pad": 0.06,
}


class Picture(Figure):
    """A figure that shows itself in a notebook without pyplot."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=DPI)
        return image.getvalue()


def picture(height: float) -> Picture:
    return Picture((WIDTH, height), dpi=DPI, layout="constrained")


def panels(
    count: int, most_across: int, height: float, **shared: Any
) -> tuple[Picture, list[Axes]]:
    """`count` panels in even rows, each `height` inches high."""
    down = -(-count // most_across)
    across = -(-count // down)
    figure = picture(0.5 + height * down)
    grid = list(figure.subplots(down, across, squeeze=False, **shared).ravel())
    for at in range(count, len(grid)):
        grid[at].remove()
        grid[at - across].tick_params(labelbottom=True)
    return figure, grid[:count]


def plain(text: str, width: int = 40) -> str:
    """Users' text, wrapped and cut short, with nothing that Matplotlib would read as a formula."""
    printable = "".join(c if c.isprintable() else " " for c in text)
    return textwrap.fill(printable, width, max_lines=2, placeholder="…").replace("$", r"\$")


def legend(figure: Figure, colours: Mapping[str, str], prefix: str = "") -> None:
    handles = [
        Patch(color=colour, label=plain(prefix + name, 18)) for name, colour in colours.items()
    ]
    figure.legend(
        handles=handles[:MOST_GROUPS], loc="outside upper center", ncols=min(len(handles), 6)
    )


def say(axes: Axes, text: str) -> None:
    axes.text(0.5, 0.5, text, transform=axes.transAxes, ha="center", va="center", color=FAINT)


def real_ticks(courses: Courses, low: float, high: float) -> tuple[Floats, Sequence[str]]:
    """Round values in real units, and where they lie on the analysis's scale."""
    if courses.scale.startswith("log10") and high - low > 0.8:
        steps = (1,) if high - low > 3 else (1, 3)
        real = np.outer(10.0 ** np.arange(np.floor(low), np.ceil(high) + 1), steps).ravel()
        real = real[:: 1 + len(real) // 12]
        if courses.scale != "log10":
            real = np.append(0, real[real > 10])
    elif courses.scale == "root" and 10 < high - low < 60:
        real = np.array([0, 50, 100, 200, 350, 500, 750, 1_000, 1_500, 2_000, 3_000])
    else:
        ends = courses.to_real(np.array([max(low, 0) if courses.scale == "root" else low, high]))
        real = np.array(MaxNLocator(5).tick_values(*ends))
        real = (
            real[real > 0]
            if courses.scale == "log10"
            else real[(real >= 0) | (courses.scale == "linear")]
        )
    places = courses.from_real(real)
    inside = (places >= low) & (places <= high)
    return places[inside], [number(value) for value in real[inside]]
