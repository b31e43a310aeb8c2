"""One colour-blind-safe colour per group, the same everywhere."""

from collections.abc import Sequence

from trajecta.patterns.naming import PATTERNS

# Okabe and Ito's palette, then some of Paul Tol's.
_PALETTE = (
    "#0072B2",
    "#56B4E9",
    "#009E73",
    "#E69F00",
    "#D55E00",
    "#CC79A7",
    "#332288",
    "#999933",
    "#882255",
    "#666666",
    "#44AA99",
    "#DDCC77",
)
_CLUSTER_ORDER = (0, 3, 2, 5, 4, 1, 6, 7, 8, 9, 10, 11)  # The first few differ most.
# A marker's own clusters are ordered by level, and are not the groups: they get shades.
_SHADES = ((178, 169, 208), (45, 20, 85))


def group_colours(names: Sequence[str]) -> dict[str, str]:
    patterns = dict(zip(PATTERNS, _PALETTE, strict=False))
    return {
        name: patterns.get(name, _PALETTE[_CLUSTER_ORDER[at % len(_PALETTE)]])
        for at, name in enumerate(names)
    }


def level_colours(names: Sequence[str]) -> dict[str, str]:
    def shade(depth: float) -> str:
        return "#" + "".join(
            f"{round(a + depth * (b - a)):02x}" for a, b in zip(*_SHADES, strict=True)
        )

    return {name: shade(at / max(1, len(names) - 1)) for at, name in enumerate(names)}
