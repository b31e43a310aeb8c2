"""Refuse a job that cannot fit, before it allocates."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from trajecta.runtime.errors import TrajectaError

_GIB = 2**30
_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By controller, for versions 2 and 1 of Linux's control groups: the files of the cap and of its
# use, and the part of that use which is only a cache of files.
_GROUP_FILES = {
    "": ("memory.max", "memory.current", "file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_cache"),
}


def check_fits(needed: float, job: str, remedy: str) -> None:
    """Raise unless `needed` bytes are free."""
    free = max(0, min([psutil.virtual_memory().available, *_under_ulimit(), *_in_container()]))
    if needed > free:
        raise TrajectaError(
            f"{job} needs about {needed / _GIB:,.1f} GiB of memory, "
            f"and {free / _GIB:,.1f} GiB is free. {remedy}"
        )


def _under_ulimit() -> Iterator[int]:
    if not hasattr(psutil, "RLIMIT_AS"):  # Only Linux and FreeBSD have these caps.
        return
    process = psutil.Process()
    used = process.memory_info()
    for resource, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
        cap, _ = process.rlimit(resource)
        if cap != psutil.RLIM_INFINITY:
            yield cap - taken


def _in_container() -> Iterator[int]:
    """What is left under the cap of this process's control group, and of each group above it."""
    lines = _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else []
    for _, controller, own in (line.split(":", 2) for line in lines):
        if controller not in _GROUP_FILES:
            continue
        cap, use, cache = _GROUP_FILES[controller]
        group = Path(own.lstrip("/"))
        for folder in (_GROUPS / controller / name for name in (group, *group.parents)):
            with suppress(OSError, ValueError):  # It is hidden from us, or its cap is "max".
                room = int((folder / cap).read_text()) - int((folder / use).read_text())
                parts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield room + int(parts.get(cache, 0))
