"""Numbers such as 9999 and -999, which record systems write for no value."""

import numpy as np

from trajecta.runtime.arrays import Bools, Floats, Ints

_CODES = [int(digit * length) for digit in "987" for length in range(2, 10)]
NEGATIVE_CODES = [-9, *(-code for code in _CODES)]
_FEWEST_IN_A_PILE, _TIMES_ITS_NEIGHBOURS = 3, 5


def outlying_codes(values: Floats) -> Bools:
    """The codes that lie far outside the range of all other values."""
    is_code = np.isin(np.abs(values).round(6), _CODES)
    others = values[~is_code & ~np.isnan(values)]
    if not is_code.any() or len(others) < 2:
        return np.zeros(len(values), bool)
    low, high = others.min(), others.max()
    too_high = (values > high + 2 * (high - low)) & (values > 3 * high)
    return is_code & (
        too_high | (values < min(0, low - (high - low))) | ((values < 0) & (low >= 0))
    )


def piled_codes(values: Floats, counts: Ints) -> Bools:
    """The codes such as 999 that could be results, but are far commoner than results near them."""
    piled = np.zeros(len(values), bool)
    for code in (999, 9_999, 99_999, 999_999):
        is_code = values == code
        is_near = (np.abs(values - code) < 0.1 * code) & ~is_code
        commonest_near = counts[is_near].max(initial=1)
        is_pile = counts[is_code].sum() >= max(
            _FEWEST_IN_A_PILE, _TIMES_ITS_NEIGHBOURS * commonest_near
        )
        if is_pile and len(np.unique(values)) > 10:
            piled |= is_code
    return piled
