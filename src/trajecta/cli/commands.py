"""The commands: options in, one library call, a short result out."""

import errno
import io
import json
import os
import shlex
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any

import click

from trajecta.cli import options
from trajecta.cli.options import FLAG, NUMBER, WHOLE, pairs, section, text
from trajecta.cli.wording import in_flags
from trajecta.runtime.errors import TrajectaError, option

_BAD_INPUT, _INTERRUPTED = 2, 130
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        listed = [option for option in self.params if isinstance(option, options.Sectioned)]
        for title, members in groupby(listed, lambda option: option.section):
            with formatter.section(title):
                formatter.write_dl(
                    list(filter(None, (option.get_help_record(ctx) for option in members)))
                )

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["arguments"] = list(args)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> None:
        from trajecta.cli.progress import showing_progress

        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):  # A console may lack some of a name's letters.
                stream.reconfigure(errors="replace")
        if (ctx.params.get("jobs") or 0) > 0:
            os.environ["POLARS_MAX_THREADS"] = str(ctx.params["jobs"])
        try:
            with showing_progress(ctx.params.pop("quiet", False)):
                super().invoke(ctx)
        except TrajectaError as error:
            _refuse(
                ctx, in_flags(error.template + _with_answers(ctx, getattr(error, "answers", {})))
            )
        except MemoryError:
            _refuse(ctx, "The memory ran out. Give a smaller --sample, or allow more memory.")
        except OSError as error:
            if error.errno not in _NO_ROOM:
                raise
            sys.stdout = None  # Else Python would try to print the rest again as it exits.
            _refuse(ctx, f"Cannot print the result: {error.strerror}. Make room on the disk.")
        except KeyboardInterrupt:
            click.echo("Stopped. No partial results were left.", err=True)
            ctx.exit(_INTERRUPTED)


def _with_answers(ctx: click.Context, answers: dict[str, Any]) -> str:
    if not answers:
        return ""
    command = shlex.join(["trajecta", str(ctx.info_name), *ctx.meta["arguments"]])
    more = " ".join(option(name, value) for name, value in answers.items())
    return f"\nIf the first choice is right each time, run:\n  {command} {more}"


def _refuse(ctx: click.Context, message: str) -> None:
    try:
        click.echo(f"Error: {message}", err=True)
    except OSError:  # The log is on the disk that is full.
        sys.stderr = None
    ctx.exit(_BAD_INPUT)


class Group(click.Group):
    command_class = Command

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="trajecta")
def main() -> None:
    """Group patients by the course of their lab results. Start with `trajecta demo`."""


@contextmanager
def _killed_by_interrupt() -> Iterator[None]:
    """Let Ctrl-C end the process at once, while nothing is being written.

    Python's own handler would wait for SciPy's linkage, which can take a minute.
    """
    if signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def _analyse(command: str, out: str, overwrite: bool, no_report: bool, **given: Any) -> None:
    from trajecta.api.files import analyse_files
    from trajecta.cli.terminal import show_result

    with _killed_by_interrupt():
        result = analyse_files(command, out=out, overwrite=overwrite, **given)
    result.save(out, report=not no_report, overwrite=overwrite)
    show_result(result, Path(out), not no_report)


@main.command()
@section(
    "Options",
    ("--out", "The folder.  [default: trajecta-demo]", text("DIR", default="trajecta-demo")),
    options.OVERWRITE,
    options.QUIET,
)
def demo(out: str, overwrite: bool) -> None:
    """Simulate a clinic's export, and run both analyses on it."""
    from trajecta.api.files import run_demo
    from trajecta.cli.terminal import show_result

    for name, result in run_demo(out, overwrite).items():
        show_result(result, Path(out, name), report=True)
    click.echo(f"All of this is simulated. The export is {Path(out, 'simulated_labs.csv')}")


@main.command()
@options.files
@section(
    "Options",
    ("--json as_json", "Print the account as JSON.", FLAG),
    ("--save-plan", "Write how the files were read, to edit or reuse.", text("FILE.toml")),
    ("--overwrite", "Replace an earlier plan.", FLAG),
    options.QUIET,
)
@options.reading
def inspect(files: tuple[str, ...], as_json: bool, **reading: Any) -> None:
    """Show how files are understood, and analyse nothing."""
    from trajecta.api.inspection import inspect_files
    from trajecta.cli.terminal import show_account

    with _killed_by_interrupt():
        account = inspect_files(files, **reading)
    if as_json:
        click.echo(json.dumps(account.to_dict(), indent=1))
    else:
        show_account(account)


@main.command()
@options.files
@section(
    "Method",
    ("--k", "The number of clusters.  [default: 5]", WHOLE),
    (
        "--classifier",
        "The model to save: knn5, tree5, mean, median, bounding_box, best_representative, "
        "smallest_ball, polyhedral or push_pull.  [default: one that repeats the patterns]",
        text("NAME"),
    ),
    ("--compare", "Compare 15 classifiers in ten folds.", FLAG),
    ("--compare-loo", "The same by leave-one-out, which takes minutes.", FLAG),
    options.AS_OF,
    options.RESAMPLES,
    options.SEED,
)
@options.output
@options.reading
def patterns(compare: bool, compare_loo: bool, **given: Any) -> None:
    """Find viral-load patterns.

    The method is that of Farooq et al. (2018).
    """
    if compare and compare_loo:
        raise TrajectaError("--compare does nothing beside --compare-loo. Give one of them.")
    _analyse("patterns", compare="loo" if compare_loo else "10-fold" if compare else None, **given)


@main.command()
@options.files
@section(
    "Method",
    ("--k", "The number of clusters.  [default: chosen from 2 to 8]", WHOLE),
    ("--marker-k", "Each marker's own number of clusters.  [default: k]", WHOLE),
    ("--preset", "lynch2022, for the paper's settings.", text("NAME")),
    ("--distance", "dtw (the default), frechet or euclidean.", text("NAME")),
    ("--step", "DTW's steps: symmetric2 (the default) or symmetric1.", text("NAME")),
    ("--normalize/--no-normalize", "Divide DTW by the lengths.  [default: on]", {"default": None}),
    ("--band", "The most that aligned visits may differ in number.", WHOLE),
    ("--time-scale", "For frechet: what a day counts for against a value.", NUMBER),
    ("--align", "Subtract none (the default), the baseline or the mean.", text("WHAT")),
    ("--linkage", "ward (the default), complete, average or single.", text("NAME")),
    ("--combine", "joint (the default) or consensus.", text("HOW")),
    (
        "--weight weights",
        "A marker's weight. Repeatable.",
        text("NAME=N", multiple=True, callback=pairs(float)),
    ),
    (
        "--scale scales",
        "A marker's scale. Repeatable.",
        text("NAME=N", multiple=True, callback=pairs(float)),
    ),
    ("--sample", "Build the trees on this many patients.  [default: 10000]", text("N|all")),
    options.RESAMPLES,
    options.SEED,
    options.SCHEDULER,
)
@options.output
@options.reading
def cluster(sample: str | None, **given: Any) -> None:
    """Cluster one or more markers by shape.

    The method is adapted from Lynch and DeGruttola (2022), and --preset gives their settings.
    """
    _analyse("cluster", sample=int(sample) if sample and sample.isdecimal() else sample, **given)


@main.command()
@options.files
@section(
    "Method",
    ("--model", "A saved model.json.  [default: the built-in reference]", text("FILE")),
    options.AS_OF,
    options.SCHEDULER,
)
@options.output
@options.reading
def classify(**given: Any) -> None:
    """Assign new patients by a saved or built-in model."""
    _analyse("classify", **given)


@main.command()
@section(
    "Options",
    ("--patients", "How many.  [default: 500]", WHOLE | {"default": 500}),
    ("--seed", "[default: 0]", WHOLE | {"default": 0}),
    ("--out", "A .csv or .parquet file.", text("FILE", required=True)),
    options.OVERWRITE,
    options.QUIET,
)
def simulate(out: str, patients: int, seed: int, overwrite: bool) -> None:
    """Write a simulated lab export, with each patient's true group."""
    from trajecta.api.files import write_simulation

    write_simulation(out, patients, seed, overwrite)
    click.echo(f"Wrote {patients:,} simulated patients to {out}")
