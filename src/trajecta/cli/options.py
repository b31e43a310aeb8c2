"""The options that several commands share. Their values are checked by the library."""

import re
from collections.abc import Callable
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def pairs(convert: Callable[[str], Any]) -> Callable[[click.Context, click.Parameter, Any], Any]:
    """A callback that gathers NAME=VALUE arguments into a dict."""

    def gather(
        _: click.Context, parameter: click.Parameter, given: tuple[str, ...]
    ) -> dict[str, Any]:
        try:
            return {
                name.strip(): convert(value.strip())
                for name, value in (text.rsplit("=", 1) for text in given)
            }
        except ValueError:
            raise click.BadParameter(
                f"write each as {getattr(parameter, 'metavar', '')}."
            ) from None

    return gather


def _markers(
    _: click.Context, __: click.Parameter, given: tuple[str, ...]
) -> dict[str, str | None]:
    """A test's own name may hold "=", so only a single word after the last one is a kind."""
    markers: dict[str, str | None] = {}
    for text in given:
        with_kind = re.fullmatch(r"(.+)=\s*([A-Za-z][\w-]*)\s*", text)
        markers[(with_kind[1] if with_kind else text).strip()] = with_kind and with_kind[2].lower()
    return markers


class Sectioned(click.Option):
    """An option that --help lists under a heading."""

    def __init__(self, *args: Any, section: str, **settings: Any) -> None:
        super().__init__(*args, **settings)
        self.section = section


def section(title: str, *options: tuple[Any, ...]) -> Decorator:
    """Each option is its flags, its help, and Click's settings for it."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for flags, text, settings in reversed(options):
            command = click.option(
                *flags.split(), help=text, cls=Sectioned, section=title, **settings
            )(command)
        return command

    return decorate


def text(metavar: str, **settings: Any) -> dict[str, Any]:
    return {"metavar": metavar, **settings}


COLUMN, FLAG = text("COL"), {"is_flag": True}
WHOLE, NUMBER = text("N", type=int), text("N", type=float)
OVERWRITE = ("--overwrite", "Replace earlier results. Other files stay.", FLAG)
QUIET = ("--quiet", "Show no progress.", FLAG)
AS_OF = ("--as-of", "Use nothing after this date (or day), and give the status then.", text("DATE"))
RESAMPLES = ("--resamples", "Resamples for stability; 0 skips it.  [default: 100]", WHOLE)
SEED = ("--seed", "For all sampling.  [default: 0]", WHOLE)
SCHEDULER = ("--scheduler", "Compute distances on this Dask cluster.", text("ADDRESS"))

files = click.argument("files", nargs=-1, required=True, metavar="FILE...")

reading = section(
    "Reading (ordinary files need none)",
    ("--plan", "Read as this file says; `inspect --save-plan` writes one.", text("FILE")),
    ("--id", "The column of patient ids. Repeatable.", text("COL", multiple=True)),
    ("--time", "The column of dates or times.", COLUMN),
    ("--time-unit", "days, weeks, months or years.", text("UNIT")),
    ("--date-order", "dmy, mdy or ymd.", text("ORDER")),
    (
        "--marker markers",
        "A column or test, and perhaps its kind: vl, log10-vl, ln-vl, cd4, "
        "sqrt-cd4, cd4-percent, ct, log, root or linear. Repeatable.",
        text("NAME[=KIND]", multiple=True, callback=_markers),
    ),
    (
        "--use",
        "Read a test or column that was asked about. Repeatable.",
        text("NAME", multiple=True),
    ),
    (
        "--ignore",
        "Pass over a test, column, specimen or spelling. Repeatable.",
        text("NAME", multiple=True),
    ),
    (
        "--unit units",
        "What results in a unit are multiplied by. Repeatable.",
        text("UNIT=N", multiple=True, callback=pairs(float)),
    ),
    ("--test", "With a row per result: the column of test names.", COLUMN),
    ("--result", "With a row per result: the column of results.", COLUMN),
    ("--lower-limit", "Viral loads at or under N are below it; 0 infers no limit.", NUMBER),
    ("--min-results", "Results of each marker that a patient needs.", WHOLE),
    ("--censor", "A column of codes, as in cens:1=below,2=above.", text("COL:CODES")),
    ("--result-map", "A CSV of your spellings and what they mean.", text("FILE")),
    ("--sheet", "The workbook's sheet.", text("NAME")),
    ("--encoding", "If not UTF-8, UTF-16 or cp1252.", text("NAME")),
    ("--decimal", "The decimal mark: point or comma.", text("MARK")),
    ("--id-case", "Ids that differ only in case are the same or distinct.", text("RULE")),
    ("--id-zeros", "007 and 7 in two files are the same or distinct.", text("RULE")),
    ("--origin", "Day 0: first (result), zero, or a per-patient column.", text("ORIGIN")),
    ("--from-day", "Leave out results before this day, or 24w, 6m, 2y.", text("DAY")),
    ("--until-day", "Leave out results after this day, or 24w, 6m, 2y.", text("DAY")),
)

output = section(
    "Output",
    ("--out", "The folder for the results.", text("DIR", required=True)),
    OVERWRITE,
    ("--no-report", "Skip report.html and the figures.", FLAG),
    (
        "--describe",
        "Tabulate a per-patient column by group. Repeatable.",
        text("COL", multiple=True),
    ),
    ("--truth", "Score the groups against known labels.", COLUMN),
    ("--event", "Compare time to this event; needs --until-day.", text("COL=VALUE[,VALUE]")),
    ("--event-time", "The time of the event or of censoring.", COLUMN),
    ("--event-time-unit", "Its unit, where its header names none.", text("UNIT")),
    ("--min-cell", "Hide counts below N, and all individuals' values.", WHOLE),
    ("--jobs", "Threads.  [default: one per core]", WHOLE),
    QUIET,
)
