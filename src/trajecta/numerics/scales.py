"""The scales on which values are compared, and the way back to real units."""

from typing import Literal

import numpy as np

from trajecta.runtime.arrays import Floats

ValueScale = Literal["linear", "root", "log10", "log10(x + 10)"]
SCALE_WORDS = {
    "linear": "as given",
    "root": "on the square-root scale",
    "log10": "on the log10 scale",
}


def from_real(values: Floats, scale: ValueScale) -> Floats:
    if scale == "log10":
        return np.log10(values)
    if scale == "log10(x + 10)":
        return np.log10(values + 10)
    if scale == "root":  # Signed, since an axis may reach a little under zero.
        return np.sign(values) * np.sqrt(np.abs(values))
    return values


def to_real(values: Floats, scale: ValueScale) -> Floats:
    if scale == "log10":
        return 10**values
    if scale == "log10(x + 10)":
        return 10**values - 10
    if scale == "root":
        return values * np.abs(values)
    return values
