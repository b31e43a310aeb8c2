"""Options as a dataclass's fields. Their types are checked here, and give the command its flags.

This imports nothing slow, since `--help` needs it.
"""

import difflib
import inspect
import math
import reprlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import field, fields
from functools import wraps
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, Literal, get_args, get_origin

from trajecta.runtime.errors import TrajectaError, option, quoted

_ELSEWHERE = "See its help(). Options for reading, such as until_day, go to read_cohort."
_WORDS = {
    int: "a whole number",
    float: "a finite number",
    bool: "True or False",
    str: "text",
    Sequence: "a list of names",
    Mapping: "a dict by name",
}


class UnknownOptionError(TrajectaError, TypeError):
    """Python's own error for this is a TypeError."""


def naming_slips[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Answer an unknown keyword with the one that was probably meant."""
    known = list(inspect.signature(function).parameters)

    @wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> T:
        for name in kwargs:
            if name not in known:
                near = difflib.get_close_matches(name, known, 1, cutoff=0.75)
                hint = f"Did you mean {near[0]!r}?" if near else _ELSEWHERE
                raise UnknownOptionError(f"{name!r} is no option of {function.__name__}. {hint}")
        return function(*args, **kwargs)

    return checked


def setting(
    default: Any,
    help: str,
    *,
    least: float = -math.inf,
    metavar: str | None = None,
    switches: Mapping[str, tuple[str, str]] | None = None,
) -> Any:
    """A field that the command offers too. `switches` are flags, each with its value and help."""
    about = {"help": help, "least": least, "metavar": metavar, "switches": switches}
    return field(default=default, metadata=about)


def options_from[T](kind: type[T], arguments: Mapping[str, Any]) -> T:
    """A `kind` with those of the arguments that are its fields."""
    options = fields(kind)  # type: ignore[arg-type]
    return kind(**{one.name: arguments[one.name] for one in options if one.name in arguments})


def changed_options(options: Any) -> list[str]:
    return [one.name for one in fields(options) if getattr(options, one.name) != one.default]


def refuse_idle(idle: Mapping[str, str], given: Collection[str]) -> None:
    """An option that would do nothing shows that the run is not what its user thinks."""
    for name, why in idle.items():
        if name in given:
            raise TrajectaError(f"{option(name)} does nothing {why}. Leave it out.")


def alternatives(annotation: Any) -> tuple[Any, ...]:
    return get_args(annotation) if isinstance(annotation, UnionType) else (annotation,)


def check_options(options: Any) -> None:
    """Refuse any value that its field's type, or its least value, does not allow."""
    for one in fields(options):
        value = getattr(options, one.name)
        least = one.metadata.get("least", -math.inf)
        if not _is_a(value, one.type, least):
            kinds = [kind for kind in alternatives(one.type) if kind is not NoneType]
            wanted = ", or ".join(dict.fromkeys(_in_words(kind, least) for kind in kinds))
            raise TrajectaError(f"{option(one.name)} must be {wanted}, not {reprlib.repr(value)}.")


def _is_a(value: Any, annotation: Any, least: float) -> bool:
    kind = get_origin(annotation) or annotation
    parts = get_args(annotation)
    if kind is UnionType:
        return any(_is_a(value, part, least) for part in parts)
    if kind is Literal:
        return isinstance(value, str) and value in parts
    if kind is Mapping:
        return isinstance(value, Mapping) and all(
            _is_a(key, parts[0], least) and _is_a(one, parts[1], least)
            for key, one in value.items()
        )
    if kind is Sequence:
        is_list = isinstance(value, Collection) and not isinstance(value, str)
        return is_list and all(_is_a(one, parts[0], least) for one in value)
    if kind in (int, float):
        is_number = isinstance(value, Integral if kind is int else Real)
        return (
            is_number and not isinstance(value, bool) and least <= value and abs(value) < math.inf
        )
    if kind is bool:  # NumPy's own are no instances of it.
        return str(value) in ("True", "False") and not isinstance(value, str)
    return kind is Any or not isinstance(kind, type) or isinstance(value, kind)


def _in_words(annotation: Any, least: float) -> str:
    kind = get_origin(annotation) or annotation
    if kind is Literal:
        words = get_args(annotation)
        return f"one of {quoted(words)}" if len(words) > 1 else quoted(words)
    described = _WORDS.get(kind, f"a {kind.__name__}")
    if not math.isfinite(least):
        return described
    return f"{described}{', of numbers' if kind is Mapping else ''}, {least:g} or more"
