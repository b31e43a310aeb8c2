"""The hidden folder in which results are written before they are moved into place.

Its owner holds a lock in it, which the system drops when a process dies. So a later run can tell
a killed run's workspace from a live one, and clears it.
"""

import json
import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

_PREFIX = ".trajecta-"
_INSIDE = f"{_PREFIX}partial"
_SECONDS_TO_WAIT = 2


@dataclass(frozen=True)
class Workspace:
    path: Path

    @property
    def new(self) -> Path:
        return self.path / "new"

    @property
    def _old(self) -> Path:
        return self.path / "old"

    @property
    def _journal(self) -> Path:
        return self.path / "swap.json"

    def swap(self, removed: Sequence[str], added: Sequence[str]) -> None:
        """Exchange these files of the enclosing folder. Until it ends, `clear` undoes it."""
        draft = self._journal.with_suffix(".draft")
        draft.write_text(json.dumps([removed, added]), encoding="utf-8")
        draft.rename(self._journal)
        for source, target in self._moves(removed, added):
            target.parent.mkdir(parents=True, exist_ok=True)
            source.replace(target)
        self._journal.unlink()

    def clear(self) -> None:
        if self._journal.exists():
            for source, target in reversed(self._moves(*json.loads(self._journal.read_bytes()))):
                if os.path.lexists(target) and not os.path.lexists(source):
                    target.replace(source)
            self._journal.unlink()
        for folder in (self._old, self.new):
            if folder.exists():
                shutil.rmtree(folder)

    def _moves(self, removed: Sequence[str], added: Sequence[str]) -> list[tuple[Path, Path]]:
        out = self.path.parent
        leaving = [(out / name, self._old / name) for name in removed if lies_in(out, name)]
        return leaving + [(self.new / name, out / name) for name in added if lies_in(out, name)]


def lies_in(folder: Path, name: str) -> bool:
    """Names come from a file, which must not be able to point outside its folder."""
    return (folder / name).parent.resolve().is_relative_to(folder.resolve())


def is_workspace(path: Path) -> bool:
    return path.name.startswith(_PREFIX) and path.is_dir()


@contextmanager
def workspace_inside(folder: Path) -> Iterator[Workspace]:
    """The one workspace of a folder that exists, so that runs into it take turns."""
    _sweep(folder)
    _sweep(folder.resolve().parent)
    with _claimed(folder / _INSIDE, _SECONDS_TO_WAIT) as workspace:
        yield workspace


@contextmanager
def workspace_beside(path: Path) -> Iterator[Workspace]:
    """A workspace on the disk where `path` will be, so that moving out of it is a rename."""
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    _sweep(folder)
    with _claimed(folder / f"{_PREFIX}{secrets.token_hex(6)}", _SECONDS_TO_WAIT) as workspace:
        yield workspace


@contextmanager
def _claimed(path: Path, seconds: float) -> Iterator[Workspace]:
    # A plain folder, since a private temporary one would pass its permissions on to the results.
    path.mkdir(exist_ok=True)
    workspace = Workspace(path)
    with FileLock(path / "lock", timeout=seconds):
        try:
            workspace.clear()
            workspace.new.mkdir()
            yield workspace
        finally:
            workspace.clear()
            shutil.rmtree(path, ignore_errors=True)
    if os.name == "nt":  # There a file cannot be removed while it is locked.
        shutil.rmtree(path, ignore_errors=True)


def _sweep(folder: Path) -> None:
    """Clear the workspaces that killed runs left here."""
    for path in folder.glob(f"{_PREFIX}*"):
        with suppress(OSError):  # It is in use, or is someone else's.
            # "new" is made under the lock. A swap is undone only by a run into its own folder.
            is_staging = {entry.name for entry in path.iterdir()} - {"lock"} == {"new"}
            if is_staging and not path.is_symlink():
                with _claimed(path, seconds=0):
                    pass
