"""Bring what cells say to one scale and unit, by the rules of their analyte."""

import numpy as np

from trajecta.cohort.coding import MOST_COPIES
from trajecta.cohort.marker import Status
from trajecta.cohort.plan import MarkerPlan, StoredAs
from trajecta.reading.parse.placeholders import NEGATIVE_CODES, outlying_codes, piled_codes
from trajecta.reading.parse.results import SAID_LOG, UNSAID, Parsed
from trajecta.reading.words.spellings import MISSING, PLACEHOLDER, UNREADABLE
from trajecta.runtime.arrays import Bools, Floats, Ints

_HIGHEST_LOG10, _HIGHEST_LN = 10, 23
_HIGHEST = {"hiv_rna": 1e10, "cd4": 20_000, "cd4_percent": 100, "ct": 60, "other": 1e100}
_FILLED_IN_FOR_TEXT = (9_999_999, 99_999_999, 999_999_999)
_USUAL_CYCLES = 40
_MICROLITRES_PER_ML = 1_000
_FEWEST_TO_TELL_THE_FORM = 20


def is_filled_in(parsed: Parsed) -> Bools:
    """Epic and others put such a number in the numeric column when the result is text."""
    return (parsed.status == Status.MEASURED) & np.isin(parsed.values, _FILLED_IN_FOR_TEXT)


def are_bare_limits(parsed: Parsed, is_worded: Bools) -> Bools:
    """The numbers beside censoring words, if they are as few and as low or high as limits are."""
    beside = is_worded & (parsed.status == Status.MEASURED)
    limits = np.unique(parsed.values[beside])
    are_limits = (
        len(limits) <= 5 and ((limits <= 1_000) | (limits >= 75_000) & (limits % 5_000 == 0)).all()
    )
    return beside & are_limits


def decode_negatives(parsed: Parsed) -> None:
    """-1 is undetectable, and any other negative number is below that limit."""
    status, values = parsed.status, parsed.values
    status[(status == Status.MEASURED) & np.isin(values, NEGATIVE_CODES)] = PLACEHOLDER
    absent = (status == Status.MEASURED) & (values == -1)
    status[absent], values[absent] = Status.NOT_DETECTED, np.nan
    coded_limit = (status == Status.MEASURED) & (values < 0)
    status[coded_limit], values[coded_limit] = Status.BELOW, -values[coded_limit]


def settle_viral_loads(parsed: Parsed, counts: Ints, stored_as: StoredAs | None) -> StoredAs | None:
    """Bring one column or test to copies, and say how its cells proved to be stored.

    `counts` says how often each cell occurs. The cells outrank `stored_as` where they are plain.
    """
    decode_negatives(parsed)
    status, values = parsed.status, parsed.values
    absent = (status == Status.MEASURED) & (values == 0)
    status[absent], values[absent] = Status.NOT_DETECTED, np.nan
    values[(status <= Status.DETECTED_BELOW) & (values <= 0)] = np.nan
    status[(status >= 0) & (values < 0)] = UNREADABLE
    status[is_filled_in(parsed)] = UNREADABLE

    plain = (status == Status.MEASURED) & (parsed.scale == UNSAID)
    small = values < (_HIGHEST_LN if stored_as == "ln" else _HIGHEST_LOG10)
    fractional = values % 1 != 0

    def share(among: Bools, holds: Bools) -> float:
        return float(counts[among & holds].sum() / max(int(counts[among].sum()), 1))

    is_said_log = stored_as in ("log10", "ln")
    if is_said_log:
        is_log = not plain.any() or share(plain, small) > 0.5
    else:
        is_log = share(plain, small) >= 0.9 and share(plain & small, fractional) >= 0.2
    if is_log:
        stored_as = "ln" if stored_as == "ln" else "log10"
        # Beside logarithms, "<20" is still in copies.
        logs = (parsed.scale == UNSAID) & (plain | (values < _HIGHEST_LOG10))
        status[logs & plain & ~small] = UNREADABLE
        values[logs] /= np.log(10) if stored_as == "ln" else 1
        parsed.scale[logs] = SAID_LOG
    elif plain.any():
        if is_said_log or share(plain & ~small, fractional) < 0.05:
            # Fractions under 10 among whole numbers are logarithms that strayed in, or slips.
            status[plain & (values < _HIGHEST_LOG10) & fractional] = UNREADABLE
        status[plain & piled_codes(values, counts)] = UNREADABLE
        stored_as = "value"
    status[(status >= 0) & parsed.in_log10 & (values > _HIGHEST_LOG10)] = UNREADABLE
    values[status < 0] = np.nan
    values[parsed.in_log10] = 10 ** values[parsed.in_log10]
    values[(status == Status.ABOVE) & np.isnan(values)] = MOST_COPIES
    return stored_as


def settle_other_marker(
    parsed: Parsed, counts: Ints, marker: MarkerPlan, stored_as: StoredAs | None
) -> StoredAs:
    status, values = parsed.status, parsed.values
    plain = np.where((status == Status.MEASURED) & (parsed.scale == UNSAID), values, np.nan)
    if marker.analyte == "cd4" and _are_cells_per_ml(plain):
        values[parsed.scale == UNSAID] /= _MICROLITRES_PER_ML
        plain /= _MICROLITRES_PER_ML
    status[outlying_codes(plain)] = PLACEHOLDER
    if marker.analyte == "cd4":
        status[(plain >= 9_999) & np.isin(-plain, NEGATIVE_CODES)] = PLACEHOLDER
        status[piled_codes(plain, counts)] = UNREADABLE
        stored_as = _form_of_cd4(parsed, plain, counts, stored_as)
    if marker.analyte != "other":
        status[parsed.in_log10 & (status >= 0)] = UNREADABLE
    with np.errstate(over="ignore"):
        values[parsed.in_log10] = 10 ** values[parsed.in_log10]
        stored = ~parsed.in_log10
        if stored_as == "sqrt":
            values[stored] = (np.sign(values[stored]) * values[stored] ** 2).round(9)
        elif stored_as in ("log10", "ln"):
            values[stored] = (10 if stored_as == "log10" else np.e) ** values[stored]
    return stored_as or "value"


def _are_cells_per_ml(plain: Floats) -> bool:
    """Far too high for counts per µL, and all whole thousands, which no viral loads are."""
    counts = plain[plain > 0]
    if len(counts) <= _FEWEST_TO_TELL_THE_FORM or np.median(counts) <= _HIGHEST["cd4"]:
        return False
    return bool((counts % _MICROLITRES_PER_ML == 0).all())


def _form_of_cd4(
    parsed: Parsed, plain: Floats, counts: Ints, stored_as: StoredAs | None
) -> StoredAs | None:
    are_counts = counts[plain > 100].sum()
    if 2 * are_counts > counts[plain > 0].sum():
        stored_as = "value"
    roots = plain[plain > 0]
    is_square = np.abs(roots**2 - np.round(roots**2)) < 0.002
    are_fractions = len(roots) > _FEWEST_TO_TELL_THE_FORM and (roots % 1 != 0).mean() > 0.5
    if stored_as is None and are_fractions and is_square.all():
        return "sqrt"  # Only roots of counts have whole squares.
    if are_counts and stored_as in (None, "value"):
        # Among counts, 0.45 is in thousands or is a fraction.
        parsed.status[(plain > 0) & (plain < 3) & (plain % 1 != 0)] = UNREADABLE
    return stored_as


def apply_direction(parsed: Parsed, direction: str | None) -> None:
    """Say what "not detected" means for a marker other than viral load."""
    absent = (parsed.status == Status.NOT_DETECTED) & np.isnan(parsed.values)
    if direction == "high":
        highest = parsed.values[parsed.status >= 0]
        parsed.status[absent] = Status.ABOVE
        parsed.values[absent] = np.fmax.reduce(highest, initial=_USUAL_CYCLES)
    elif direction != "low":
        parsed.status[absent] = MISSING if direction == "missing" else UNREADABLE


def refuse_impossible(parsed: Parsed, marker: MarkerPlan) -> None:
    values = parsed.values
    impossible = (np.abs(values) > _HIGHEST[marker.analyte]) | (
        (parsed.status == Status.ABOVE) & np.isnan(values)
    )
    if marker.analyte != "other" or marker.scale in ("log10", "sqrt"):
        impossible |= values < 0
    if marker.scale != "log10":  # The squares of such numbers are zero.
        impossible |= (values != 0) & (np.abs(values) < 1 / _HIGHEST["other"])
    parsed.status[impossible & (parsed.status >= 0)] = UNREADABLE


def apply_limits(parsed: Parsed, lower: Floats | float, upper: Floats | float) -> None:
    """Censor the measured results at their limits, which are NaN where there is none."""
    status, values = parsed.status, parsed.values
    lower, upper = np.broadcast_to(lower, values.shape), np.broadcast_to(upper, values.shape)
    is_low = (status == Status.MEASURED) & (values <= lower)
    is_high = (status == Status.MEASURED) & (values >= upper)
    status[is_low], status[is_high] = Status.BELOW, Status.ABOVE
    takes_lower = is_low | ((status >= 0) & (status <= Status.DETECTED_BELOW) & np.isnan(values))
    values[takes_lower], values[is_high] = lower[takes_lower], upper[is_high]
