"""Make an output folder appear whole or not at all, and lose nothing that it held."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import Timeout

from trajecta.render.workspace import (
    Workspace,
    is_workspace,
    lies_in,
    workspace_beside,
    workspace_inside,
)
from trajecta.runtime.errors import TrajectaError, option, quoted
from trajecta.runtime.signals import HeldSignals

MODEL = "model.json"
_MANIFEST = ".trajecta-files.json"
"""Lists what Trajecta wrote, which is all that overwriting may remove."""
_ELSEWHERE = f"Choose another {option('out')}"
_OVERWRITE = option("overwrite", True)


def check_destination(out: str | os.PathLike[str], overwrite: bool) -> None:
    """Refuse now a folder that could not be written after the work."""
    with HeldSignals(), _workspace(Path(out), overwrite):
        pass


@contextmanager
def staged(
    out: str | os.PathLike[str], overwrite: bool, inputs: Sequence[Path] = ()
) -> Iterator[Path]:
    """Give an empty folder, whose files become those of `out` if the block succeeds."""
    out = Path(out)
    with HeldSignals() as signals, _workspace(out, overwrite) as workspace:
        with signals.interruptible():
            yield workspace.new
        if workspace.path.parent == out:
            _replace_results(workspace, out, inputs)
        else:
            _create(workspace, out)


@contextmanager
def staged_file(out: str | os.PathLike[str], overwrite: bool) -> Iterator[Path]:
    """The same, for one file."""
    out = Path(out)

    def check_free() -> None:
        if out.is_dir() or (out.exists() and not overwrite):
            raise TrajectaError(f"{out} exists. {_ELSEWHERE}, or give {_OVERWRITE} for a file.")

    check_free()
    with HeldSignals() as signals, _writing_to(out), workspace_beside(out) as workspace:
        with signals.interruptible():
            yield workspace.new / out.name
        check_free()  # Another run may have made it meanwhile.
        out.parent.mkdir(parents=True, exist_ok=True)
        (workspace.new / out.name).replace(out)


@contextmanager
def _writing_to(out: Path) -> Iterator[None]:
    try:
        yield
    except Timeout:
        raise _taken_error(out) from None
    except OSError as error:
        raise TrajectaError(
            f"Cannot write to {out}: {error.strerror or error}. {_ELSEWHERE}, make room "
            "on the disk, or close any of its files that are open."
        ) from None


def _taken_error(out: Path) -> TrajectaError:
    return TrajectaError(f"Another run is writing to {out}, or just has. {_ELSEWHERE}.")


@contextmanager
def _workspace(out: Path, overwrite: bool) -> Iterator[Workspace]:
    with _writing_to(out):
        exists = os.path.lexists(out)
        with workspace_inside(out) if exists else workspace_beside(out) as workspace:
            if exists and not overwrite and not all(map(is_workspace, out.iterdir())):
                raise TrajectaError(
                    f"{out} is not empty. {_ELSEWHERE}, or give {_OVERWRITE} to replace "
                    "earlier results and keep any other files."
                )
            yield workspace


def _create(workspace: Workspace, out: Path) -> None:
    _write_manifest(workspace.new, kept=[])
    out.parent.mkdir(parents=True, exist_ok=True)
    try:
        workspace.new.rename(out)  # This fails if the folder now holds anything.
    except OSError:
        if out.exists():
            raise _taken_error(out) from None
        raise


def _replace_results(workspace: Workspace, out: Path, inputs: Sequence[Path]) -> None:
    fresh = [*_files_under(workspace.new), _MANIFEST]
    read = [path for path in inputs if path.exists()]
    earlier = [name for name in _earlier_files(out) if not any(map((out / name).samefile, read))]
    if foreign := [name for name in fresh if name not in earlier and os.path.lexists(out / name)]:
        raise TrajectaError(
            f"{out} holds {quoted(foreign)}, which this run read or Trajecta did not write, and "
            f"which will not be replaced. {_ELSEWHERE}."
        )
    models = [name for name in earlier if Path(name).name == MODEL and name not in fresh]
    removed = [name for name in earlier if name not in models]
    _write_manifest(workspace.new, kept=models)
    workspace.swap(removed, fresh)
    for folder in {parent for name in removed for parent in Path(name).parents[:-1]}:
        with suppress(OSError):
            (out / folder).rmdir()


def _files_under(folder: Path) -> list[str]:
    return sorted(
        path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()
    )


def _write_manifest(folder: Path, kept: Sequence[str]) -> None:
    names = [*_files_under(folder), *kept, _MANIFEST]
    (folder / _MANIFEST).write_text(json.dumps(names), encoding="utf-8")


def _earlier_files(out: Path) -> list[str]:
    try:
        names = json.loads((out / _MANIFEST).read_bytes())
        return [name for name in names if (out / name).is_file() and lies_in(out, name)]
    except OSError, ValueError, TypeError:
        return []
