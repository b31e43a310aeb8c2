"""The commands: options in, one library call, a short result out."""

import errno
import io
import json
import os
import shlex
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import click
import cloup
from click.core import ParameterSource

from trajecta.api.request import Publishing
from trajecta.cli import options
from trajecta.cli.wording import in_flags
from trajecta.methods.registry import METHODS
from trajecta.monitoring.options import MonitorOptions
from trajecta.runtime.errors import TrajectaError, option

if TYPE_CHECKING:
    from trajecta.api.result import Result

_BAD_INPUT = 2
_INTERRUPTED = 130
_PUBLISHING = [field.name for field in fields(Publishing)]
_OF_ANY_ANALYSIS = ("out", "markers", "until_day", "describe", *_PUBLISHING, "word", "overwrite")
_COMMON = {
    "patterns": ("as_of", *_OF_ANY_ANALYSIS),
    "cluster": ("k", *_OF_ANY_ANALYSIS),
    "mixture": ("k", *_OF_ANY_ANALYSIS),
    "classify": ("model", *_OF_ANY_ANALYSIS),
    "monitor": ("out", "as_of", "by", "leave_out", "since", *_PUBLISHING, "overwrite"),
}
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Command(cloup.Command):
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


def _analyse(
    command: str, out: str, overwrite: bool, no_report: bool, word: bool, **values: Any
) -> None:
    from trajecta.api.files import analyse_files

    context = click.get_current_context()
    # A switch has a value only if it is on, and may set that of another which is off.
    at_default = {
        one.name
        for one in context.command.params
        if one.expose_value
        and context.get_parameter_source(str(one.name)) == ParameterSource.DEFAULT
    }
    given = {name: one for name, one in values.items() if name not in at_default}
    with _killed_by_interrupt():
        result = analyse_files(command, out=out, overwrite=overwrite, **given)
    result.save(out, report=not no_report, word=word, overwrite=overwrite)
    _show(result, Path(out), report=not no_report)


def _show(result: Result, out: Path, report: bool) -> None:
    from trajecta.render.folder import MODEL
    from trajecta.render.terminal import show_result

    closing = [f"Open {out / 'report.html'}" if report else f"The results are in {out}"]
    if result.model is None and (out / MODEL).exists():
        closing.insert(0, f"Note: {out / MODEL} is from an earlier run, and was left as it is.")
    show_result(result.published, closing)


def _add_analysis(
    name: str,
    help: str | None,
    *flags: options.Decorator,
    output: options.Decorator = options.output,
) -> None:
    def run(**values: Any) -> None:
        _analyse(name, **values)

    for decorate in (options.reading, output, cloup.option_group("Method", *flags)):
        run = decorate(run)
    command = main.command(name, help=help, align_option_groups=False)(options.files(run))
    _put_first(cast(Command, command), _COMMON.get(name, _OF_ANY_ANALYSIS))


def _put_first(command: Command, names: Sequence[str]) -> None:
    """So that the first screen of --help has what most runs need."""
    flags = {flag.name: flag for group in command.option_groups for flag in group.options}
    common = cloup.OptionGroup("Common options")
    common.options = [flags[name] for name in sorted(names, key=lambda name: name != "out")]
    for group in command.option_groups:
        group.options = [flag for flag in group.options if flag.name not in names]
    command.option_groups.insert(0, common)


@main.command()
@cloup.option(
    "--out", metavar="DIR", default="trajecta-demo", show_default=True, help="The folder."
)
@options.overwrite
@options.quiet
def demo(out: str, overwrite: bool) -> None:
    """Simulate a clinic's export, and run every analysis on it."""
    from trajecta.api.files import DEMO_QUESTIONS, run_demo
    from trajecta.render.terminal import show_result

    for result in run_demo(out, overwrite).values():
        click.secho(result.published.title, bold=True, underline=True)
        show_result(result.published, [])
    click.echo(f"All of this is simulated, from {Path(out, 'simulated_labs.csv')}. Open:")
    for name, question in DEMO_QUESTIONS.items():
        click.echo(f"  {Path(out, name, 'report.html')}  {question}")


@main.command()
@options.files
@cloup.option_group(
    "Output",
    cloup.option("--json", "as_json", is_flag=True, help="Print the account as JSON."),
    cloup.option("--save-plan", metavar="FILE.toml", help="Write the plan, to edit or reuse."),
    cloup.option("--overwrite", is_flag=True, help="Replace an earlier plan."),
    options.quiet,
)
@options.reading
def inspect(files: tuple[str, ...], as_json: bool, **reading: Any) -> None:
    """Show how files are understood, and analyse nothing."""
    from trajecta.api.inspection import inspect_files
    from trajecta.cli.account import show_account

    with _killed_by_interrupt():
        account = inspect_files(files, **reading)
    if as_json:
        click.echo(json.dumps(account.to_dict(), indent=1))
    else:
        show_account(account)


for _name, _method in METHODS.items():
    _remote = [options.scheduler] if _method.options.uses_executor else []
    _add_analysis(_name, _method.options.__doc__, *options.flags_of(_method.options), *_remote)

_add_analysis(
    "classify",
    "Assign new patients by a saved or built-in model.",
    cloup.option("--model", metavar="FILE", help="A model.json. By default, the built-in one."),
    options.jobs,
    options.scheduler,
)
_add_analysis(
    "monitor",
    "Say who is unsuppressed, overdue or likely to rebound, and where.",
    *options.flags_of(MonitorOptions),
    cloup.option("--model", metavar="FILE", help="Of patterns. By default, the built-in one."),
    output=cloup.option_group("Output", *options.folder, *options.publishing, options.quiet),
)


@main.command()
@cloup.argument("runs", nargs=-1, required=True, metavar="DIR DIR...")
@cloup.option_group("Output", *options.folder, *options.publishing, options.quiet)
def compare(
    runs: tuple[str, ...], out: str, overwrite: bool, no_report: bool, word: bool, **given: Any
) -> None:
    """Show how far finished runs agree."""
    from trajecta.api.comparing import compare

    result = compare(runs, **given)
    result.save(out, report=not no_report, word=word, overwrite=overwrite)
    _show(result, Path(out), report=not no_report)


@main.command()
@cloup.option("--patients", type=int, metavar="N", default=500, show_default=True, help="How many.")
@cloup.option("--seed", type=int, metavar="N", default=0, show_default=True, help="For the draws.")
@cloup.option("--out", metavar="FILE", required=True, help="A .csv or .parquet file.")
@options.overwrite
@options.quiet
def simulate(out: str, patients: int, seed: int, overwrite: bool) -> None:
    """Write a simulated lab export, with each patient's true group."""
    from trajecta.api.files import write_simulation

    write_simulation(out, patients, seed, overwrite)
    click.echo(f"Wrote {patients:,} simulated patients to {out}")
