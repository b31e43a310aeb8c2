"""Flags: made from the library's own options where it has them, and written out for reading."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import Field, fields
from functools import partial
from typing import Any, Literal, get_args, get_origin

import click
import cloup

from trajecta.api.request import Publishing, Request
from trajecta.cli.wording import flag
from trajecta.methods.options import MethodOptions
from trajecta.runtime.options import alternatives

Decorator = Callable[[Any], Any]


def flags_of(options: type) -> list[Decorator]:
    """A flag for each field that has help, with its type, choices and default."""
    return [made for one in fields(options) if one.metadata for made in _flags(one)]


def _flags(one: Field[Any]) -> list[Decorator]:
    about = one.metadata
    kinds = alternatives(one.type)
    containers = set(map(get_origin, kinds))
    words = [word for kind in kinds if get_origin(kind) is Literal for word in get_args(kind)]
    name = flag(one.name)
    if about["switches"]:
        return [
            cloup.option(
                switch,
                is_flag=True,
                expose_value=False,
                callback=partial(_switch, one.name, value),
                help=text,
            )
            for switch, (value, text) in about["switches"].items()
        ]
    if bool in kinds:
        return [cloup.option(f"{name}/--no-{name[2:]}", default=None, help=about["help"])]
    settings: dict[str, Any] = {"help": about["help"], "metavar": about["metavar"]}
    if containers & {Mapping, Sequence}:
        settings |= {"multiple": True, "help": f"{about['help']} Repeatable."}
    else:
        settings |= {"default": one.default, "show_default": one.default is not None}
    if Mapping in containers:
        is_of_text = get_args(kinds[0])[1] is str
        settings |= {"metavar": about["metavar"] or "NAME=N"}
        settings |= {"callback": _texts if is_of_text else _pairs}
    elif int in kinds and words:
        settings |= {"metavar": "|".join(["N", *words]), "type": _whole_or_word}
    elif words:
        settings |= {"type": click.Choice(words)}
    elif kinds[0] in (int, float):
        settings |= {"metavar": "N", "type": kinds[0]}
    return [cloup.option(name, one.name, **settings)]


def _switch(
    name: str, value: str, ctx: click.Context, switch: click.Parameter, is_on: bool
) -> None:
    if is_on and name in ctx.params:
        raise click.UsageError(f"{flag(name)} does nothing beside another of its kind. Give one.")
    if is_on:
        ctx.params[name] = value


def _whole_or_word(text: object) -> object:
    return int(str(text)) if str(text).isdecimal() else text


def _pairs(_: click.Context, parameter: Any, given: tuple[str, ...]) -> dict[str, float]:
    try:
        pairs = (text.rsplit("=", 1) for text in given)
        return {name.strip(): float(value) for name, value in pairs}
    except ValueError:
        raise click.BadParameter(f"write each as {parameter.metavar}.") from None


def _texts(_: click.Context, parameter: Any, given: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in text for text in given):
        raise click.BadParameter(f"write each as {parameter.metavar}.")
    return {name.strip(): text.strip() for name, text in (one.split("=", 1) for one in given)}


def _markers(_: click.Context, __: Any, given: tuple[str, ...]) -> dict[str, str | None]:
    """A test's own name may hold "=", so only a single word after the last one is a kind."""
    markers: dict[str, str | None] = {}
    for text in given:
        with_kind = re.fullmatch(r"(.+)=\s*([A-Za-z][\w-]*)\s*", text)
        markers[(with_kind[1] if with_kind else text).strip()] = with_kind and with_kind[2].lower()
    return markers


_TIME_UNITS = click.Choice(["days", "weeks", "months", "years"])
_ID_RULES = click.Choice(["same", "distinct"])
_column = partial(cloup.option, metavar="COL")
_repeatable = partial(cloup.option, multiple=True)

files = cloup.argument("files", nargs=-1, required=True, metavar="FILE...")
overwrite = cloup.option(
    "--overwrite", is_flag=True, help="Replace earlier results. Other files stay."
)
quiet = cloup.option("--quiet", is_flag=True, help="Show no progress.")
scheduler = cloup.option(
    "--scheduler", metavar="ADDRESS", help="Spread the heavy work over this Dask cluster."
)
(jobs,) = _flags(MethodOptions.__dataclass_fields__["jobs"])
publishing = flags_of(Publishing)

folder = (
    cloup.option("--out", metavar="DIR", required=True, help="The folder for the results."),
    overwrite,
    cloup.option("--no-report", is_flag=True, help="Skip report.html and the figures."),
    cloup.option("--word", is_flag=True, help="Write manuscript.docx too."),
)
output = cloup.option_group(
    "Output",
    *folder,
    *flags_of(Request),
    cloup.option(
        "--event-time-unit", type=_TIME_UNITS, help="The event time's, if its header names none."
    ),
    quiet,
)

reading = cloup.option_group(
    "Reading (ordinary files need none)",
    cloup.option("--plan", metavar="FILE", help="Read as this says; `inspect` can save one."),
    _repeatable("--id", metavar="COL", help="The column of patient ids. Repeatable."),
    _column("--time", help="The column of dates or times."),
    cloup.option("--time-unit", type=_TIME_UNITS, help="The unit of times that are numbers."),
    cloup.option("--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="Of the dates."),
    _repeatable(
        "--marker",
        "markers",
        metavar="NAME[=KIND]",
        callback=_markers,
        help="A column or test, and perhaps its kind, such as vl, log10-vl, cd4, log or linear. "
        "Repeatable.",
    ),
    _repeatable("--use", metavar="NAME", help="Read a test or column that was asked about."),
    _repeatable("--ignore", metavar="NAME", help="Pass over a test, column, specimen or spelling."),
    _repeatable(
        "--unit",
        "units",
        metavar="UNIT=N",
        callback=_pairs,
        help="What results in a unit are multiplied by. Repeatable.",
    ),
    _column("--test", help="With a row per result: the column of test names."),
    _column("--result", help="With a row per result: the column of results."),
    cloup.option(
        "--lower-limit",
        type=float,
        metavar="N",
        help="Viral loads at or under N are below it; 0 infers no limit.",
    ),
    cloup.option("--min-results", type=int, metavar="N", help="Of each marker, for each patient."),
    cloup.option("--censor", metavar="COL:CODES", help="Codes, as in cens:1=below,2=above."),
    cloup.option(
        "--result-map", metavar="FILE", help="A CSV of your spellings and their meanings."
    ),
    _repeatable("--sheet", metavar="NAME", help="The workbook's sheet. Repeatable."),
    cloup.option("--encoding", metavar="NAME", help="If not UTF-8, UTF-16 or cp1252."),
    cloup.option("--decimal", type=click.Choice(["point", "comma"]), help="The decimal mark."),
    cloup.option("--id-case", type=_ID_RULES, help="For ids that differ only in letter case."),
    cloup.option("--id-zeros", type=_ID_RULES, help="For 007 and 7, in two files."),
    cloup.option("--origin", metavar="first|zero|COL", help="Day 0 for each patient."),
    cloup.option("--from-day", metavar="DAY", help="Keep results from this day, or 24w, 6m, 2y."),
    cloup.option("--until-day", metavar="DAY", help="Keep results up to this day, or 24w, 6m, 2y."),
)
