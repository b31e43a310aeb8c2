"""The methods that come with Trajecta. Each is a command, and a kind of model.json."""

from dataclasses import dataclass

from trajecta.methods.mixture.options import MixtureOptions
from trajecta.methods.options import MethodOptions
from trajecta.methods.patterns.options import PatternOptions
from trajecta.methods.shapes.options import ShapeOptions


@dataclass(frozen=True)
class BuiltIn:
    """The classes that are slow to import are only named."""

    options: type[MethodOptions]
    estimator: str
    model: str


METHODS = {
    "patterns": BuiltIn(
        PatternOptions,
        estimator="trajecta.methods.patterns.method:ViralLoadPatterns",
        model="trajecta.methods.patterns.model:PatternModel",
    ),
    "cluster": BuiltIn(
        ShapeOptions,
        estimator="trajecta.methods.shapes.method:ShapeClusters",
        model="trajecta.methods.shapes.model:ClusterModel",
    ),
    "mixture": BuiltIn(
        MixtureOptions,
        estimator="trajecta.methods.mixture.method:TrajectoryMixture",
        model="trajecta.methods.mixture.model:MixtureModel",
    ),
}
DEFAULT_MODEL = "trajecta.methods.patterns.model:reference_model"
