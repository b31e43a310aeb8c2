"""The one error type, and the checks that raise it.

A message names an option through `option`, so that Python shows it as a keyword and the command
as a flag.
"""

import json
import math
import re
from collections.abc import Callable, Collection, Iterable
from numbers import Integral, Real
from typing import Any

# Unicode keeps these two characters out of all text, so no cell or header can pass for a mention.
_MENTION = re.compile("\ufdd0(.*?)\ufdd1")


class TrajectaError(ValueError):
    """A fault in the input or the options. The message says what to do about it.

    Examples
    --------
    >>> import trajecta as tj
    >>> try:
    ...     tj.pairwise_distances([[1.0], [2.0]], metric="cosine")
    ... except tj.TrajectaError as error:
    ...     print(error)
    metric must be one of 'dtw', 'frechet', 'euclidean', not 'cosine'.
    """

    def __init__(self, template: str) -> None:
        super().__init__(worded(template, _as_keyword))
        self.template = template


def option(name: str, value: object = None) -> str:
    """Mention a parameter in a message, perhaps with a value for it."""
    return f"\ufdd0{json.dumps([name, value])}\ufdd1"


def worded(template: str, wording: Callable[[str, Any], str]) -> str:
    """A message, with each mention in the words that `wording` gives its name and value."""
    return _MENTION.sub(lambda mention: wording(*json.loads(mention[1])), template)


def _as_keyword(name: str, value: Any) -> str:
    if isinstance(value, dict) and not any(value.values()):  # Markers of no stated kind.
        value = list(value)
    return name if value is None else f"{name}={value!r}"


def quoted(names: Iterable[object], most: int = 12) -> str:
    """List names for a message, cut short and with control characters escaped."""
    shown = [repr(str(name)[:60]) for name in names]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def check_choice(what: str, value: object, allowed: Collection[str]) -> None:
    if not isinstance(value, str) or value not in allowed:
        raise TrajectaError(f"{what} must be one of {quoted(allowed)}, not {value!r}.")


def check_count(what: str, value: object, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise TrajectaError(f"{what} must be a whole number, {least} or more, not {value!r}.")


def check_number(what: str, value: object, least: float = -math.inf) -> None:
    if not isinstance(value, Real) or not math.isfinite(value) or float(value) < least:
        bound = f", {least:g} or more" if math.isfinite(least) else ""
        raise TrajectaError(f"{what} must be a finite number{bound}, not {value!r}.")
