"""The names of the algorithms, apart from their code so that `--help` need not import it."""

from typing import Literal

Metric = Literal["dtw", "frechet", "euclidean"]
Step = Literal["symmetric2", "symmetric1"]
Alignment = Literal["none", "baseline", "mean"]
Linkage = Literal["ward", "complete", "average", "single"]
Descriptor = Literal["cophenetic", "membership"]
Solver = Literal["local", "sumt"]
Curve = Literal["spline", "linear", "quadratic", "cubic"]

_METRICS_WITH = {
    "step": ("dtw",),
    "normalize": ("dtw",),
    "band": ("dtw", "frechet"),
    "time_scale": ("frechet",),
}


def idle_settings(metric: str) -> dict[str, str]:
    """The settings that this distance does not have, and why."""
    return {
        name: f"for the {metric} distance, as it applies to {' and '.join(metrics)} only"
        for name, metrics in _METRICS_WITH.items()
        if metric not in metrics
    }
