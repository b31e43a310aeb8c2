"""The options of the mixture method."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

from trajecta.methods.options import MethodOptions
from trajecta.numerics.choices import Curve
from trajecta.runtime.options import setting

Random = Literal["auto", "none", "intercept", "slope"]
Variance = Literal["auto", "shared", "own"]

RANDOM_EFFECTS = ("none", "intercept", "slope")
"""By their number for each marker."""


@dataclass(eq=False, repr=False)
class MixtureOptions(MethodOptions):
    """Fit latent classes of curves in time.

    It is a latent-class mixed model, in which a result beyond an assay's limit is censored there.
    """

    k: int | None = setting(None, "The number of classes. By default, chosen from 1 to 8.", least=1)
    _: KW_ONLY
    curve: Curve = setting("spline", "The shape of each class's curve.")
    random: Random = setting("auto", "How a patient may depart from their class's curve.")
    variance: Variance = setting("auto", "Whether classes share the noise's variance.")
    starts: int | None = setting(None, "Fresh starts for each k. By default, 2 to 10.", least=1)

    def idle(self, markers: int) -> dict[str, str]:
        return {"starts": "for one class"} if self.k == 1 else {}
