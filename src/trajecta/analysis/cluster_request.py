"""The settings of the shape method, with their defaults and the paper's preset."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from trajecta.analysis.outcome import Request
from trajecta.cohort.cohort import Cohort
from trajecta.hierarchy.consensus import SOLVERS
from trajecta.hierarchy.descriptors import DESCRIPTORS
from trajecta.hierarchy.trees import LINKAGES
from trajecta.runtime.errors import TrajectaError, check_choice, check_count, check_number, quoted
from trajecta.shapes.distances import Distance, refuse_idle_options

ALIGNMENTS = ("none", "baseline", "mean")
COMBINATIONS = ("joint", "consensus")
_OF_SEVERAL_MARKERS = {
    "combine": "--combine",
    "weights": "--weight",
    "scales": "--scale",
    "descriptor": "descriptor",
    "solver": "solver",
}
PRESETS: dict[str, dict[str, Any]] = {
    "lynch2022": {
        "normalize": False,
        "linkage": "complete",
        "combine": "consensus",
        "k": 4,
        "marker_k": 3,
        "root_cd4": False,
        "needed": 4,
        "kind_scales": {"vl": 300.0, "cd4": 1.0, "log": 1.0, "root": 1.0, "linear": 1.0},
    }
}


@dataclass(frozen=True, kw_only=True)
class ClusterRequest(Request):
    """`cluster_trajectories` describes each of these. The last three are set by presets only."""

    k: int | None = None
    marker_k: int | None = None
    distance: str = "dtw"
    step: str = "symmetric2"
    normalize: bool = True
    band: int | None = None
    time_scale: float = 0.0
    align: str = "none"
    linkage: str = "ward"
    combine: str = "joint"
    descriptor: str = "cophenetic"
    solver: str = "local"
    weights: Mapping[str, float] = field(default_factory=dict)
    scales: Mapping[str, float] = field(default_factory=dict)
    sample: int | str = 10_000
    preset: str | None = None
    root_cd4: bool = True
    needed: int = 3
    kind_scales: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, markers: int, **given: Any) -> "ClusterRequest":
        """Apply the options that are not None over the preset, if one is named."""
        given = {name: value for name, value in given.items() if value is not None}
        defaults = {}
        if "preset" in given:
            check_choice("--preset", given["preset"], PRESETS)
            defaults = PRESETS[given["preset"]]
        elif "descriptor" in given or "solver" in given:
            defaults = {"combine": "consensus"}
        request = cls(**defaults | given)
        request._refuse_idle(given, markers)
        return request

    def _refuse_idle(self, given: Collection[str], markers: int) -> None:
        """An option that would do nothing shows that the run is not what its user thinks."""
        refuse_idle_options(self.distance, given)
        for option, flag in _OF_SEVERAL_MARKERS.items():
            if option in given and markers == 1:
                raise TrajectaError(f"{flag} does nothing with one marker. Leave it out.")
        for option in ("descriptor", "solver"):
            if option in given and self.combine != "consensus":
                raise TrajectaError(f"{option} does nothing without a consensus. Leave it out.")

    def __post_init__(self) -> None:
        super().__post_init__()
        choices = {
            "align": ALIGNMENTS,
            "linkage": LINKAGES,
            "combine": COMBINATIONS,
            "descriptor": DESCRIPTORS,
            "solver": SOLVERS,
        }
        for option, allowed in choices.items():
            check_choice(option, getattr(self, option), allowed)
        for option, value in (("--k", self.k), ("--marker-k", self.marker_k)):
            if value is not None:
                check_count(option, value, 1)
        if self.sample != "all":
            check_count('--sample, unless "all",', self.sample, 2)
        for name, number in [*self.weights.items(), *self.scales.items()]:
            check_number(f"The weight or scale of {name!r}", number, 0)

    @property
    def measure(self) -> Distance:
        normalize = self.normalize and self.distance == "dtw"
        return Distance(self.distance, self.step, normalize, self.band, self.time_scale)

    def departures(self, cohort: Cohort) -> list[str]:
        """What differs from the method of Lynch and DeGruttola, whatever the number of clusters."""
        paper = ClusterRequest(**PRESETS["lynch2022"])
        kinds = sorted(marker.kind for marker in cohort.markers.values())
        differs = {
            "markers": kinds != ["cd4", "vl"],
            "scale of CD4": "cd4" in kinds and self.root_cd4 != paper.root_cd4,
            "results required": (cohort.min_results or self.needed) != paper.needed,
            "distance": (self.measure, self.align) != (paper.measure, paper.align),
            "linkage": self.linkage != paper.linkage,
            "combining of markers": len(kinds) > 1
            and (self.combine, self.descriptor, self.marker_settings(cohort))
            != (paper.combine, paper.descriptor, paper.marker_settings(cohort)),
        }
        return [what for what, does in differs.items() if does]

    def marker_settings(self, cohort: Cohort) -> tuple[list[float | None], list[float]]:
        """Each marker's scale (None if automatic) and weight."""
        if unknown := sorted({*self.weights, *self.scales} - set(cohort.markers)):
            raise TrajectaError(
                f"A weight or scale is given for {quoted(unknown)}, but the markers are "
                f"{quoted(cohort.markers)}."
            )
        markers = cohort.markers.values()
        scales = [self.scales.get(m.name, self.kind_scales.get(m.kind)) for m in markers]
        weights = [float(self.weights.get(marker.name, 1)) for marker in markers]
        if not any(weight and scale != 0 for weight, scale in zip(weights, scales, strict=True)):
            raise TrajectaError("At least one marker needs a weight and a scale above 0.")
        return scales, weights
