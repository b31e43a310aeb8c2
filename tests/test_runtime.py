import io
import os
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import numba.core.caching
import pytest
from helpers import refused, simulated, snapshot

import trajecta as tj
from trajecta.cli import progress as display
from trajecta.runtime import memory, progress
from trajecta.runtime.jit import kernel
from trajecta.runtime.tiles import map_tiles, using_threads


def test_kernels_compile_where_no_cache_is_writable(monkeypatch, capsys):
    def read_only(_):
        raise PermissionError

    monkeypatch.setattr(numba.core.caching._CacheLocator, "ensure_cache_path", read_only)
    with display.showing_progress(quiet=False):
        assert kernel(lambda x: x + 1)(1) == 2
    assert "Compiling" in capsys.readouterr().err


def test_a_failure_cancels_the_tiles_that_have_not_started():
    started = []

    def work(tile):
        started.append(tile)
        if tile == 0:
            raise KeyboardInterrupt
        threading.Event().wait(0.05)

    with using_threads(2), pytest.raises(KeyboardInterrupt):
        list(map_tiles(work, [(tile,) for tile in range(1_000)], "Working"))
    assert len(started) < 100


def test_progress_gives_the_time_remaining(monkeypatch, capsys):
    seconds = iter([100, 110, 112, 160])
    monkeypatch.setattr(display, "time", SimpleNamespace(monotonic=lambda: next(seconds)))
    with display.showing_progress(quiet=False), progress.task("Working", 4) as advance:
        for _ in range(3):
            advance(1)
    assert capsys.readouterr().err.splitlines() == [
        "Working...",
        "Working: 25%, about 30 s remaining",
        "Working: 75%, about 20 s remaining",
    ]


def test_a_terminal_gets_a_bar(monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setenv("TERM", "xterm")
    with display.showing_progress(quiet=False), progress.task("Working", 4):
        assert "Working" in terminal.getvalue()


def in_a_process(arguments, before="pass"):
    code = f"{before}; from trajecta.cli import main; main()"
    command = [sys.executable, "-c", code, *arguments.split(), "--no-report"]
    environment = os.environ | {"NUMBA_CACHE_DIR": "cache"}
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def test_a_damaged_cache_is_made_again():
    simulated(20)
    in_a_process("classify labs.csv --out first")
    damages = [
        ("*.nbi", lambda data: data[:40]),
        ("*.nbc", lambda data: b""),
        ("*.nbc", lambda data: data[:2_000] + bytes(500) + data[2_500:]),
    ]
    for at, (files, damage) in enumerate(damages):
        for path in Path("cache").rglob(files):
            path.write_bytes(damage(path.read_bytes()))
        assert "Compiling" in in_a_process(f"classify labs.csv --out {at}").stderr
        assert snapshot(str(at)) == snapshot("first")
    assert "Compiling" not in in_a_process("classify labs.csv --out last").stderr


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces these caps.")
@pytest.mark.parametrize("cap", ["RLIMIT_AS", "RLIMIT_DATA"])
def test_the_memory_check_respects_ulimit(cap):
    simulated(20_000)
    limit = f"import resource; resource.setrlimit(resource.{cap}, (6 * 2**30,) * 2)"
    process = in_a_process("cluster labs.csv --sample all --jobs 2 --out out", limit)
    assert (process.returncode, "GiB is free. Give a smaller" in process.stderr) == (2, True)


@pytest.mark.parametrize(
    ("own", "folder", "files"),
    [
        ("0::/job/step", "job", ("memory.max", "memory.current", "file")),
        ("0::/", "", ("memory.max", "memory.current", "file")),
        (
            "4:memory:/hidden",
            "memory",
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_cache"),
        ),
    ],
)
def test_the_memory_check_respects_a_container(monkeypatch, own, folder, files):
    cap, use, cache = files
    Path("groups/job/step").mkdir(parents=True)
    Path("groups/job/step/memory.max").write_text("max\n")
    Path("groups", folder).mkdir(exist_ok=True)
    for name, text in ((cap, 2**30), (use, 2**29), ("memory.stat", f"anon 1\n{cache} {2**28}")):
        Path("groups", folder, name).write_text(f"{text}\n")
    Path("own").write_text(f"3:cpu:/\n{own}\n")
    monkeypatch.setattr(memory, "_OWN_GROUPS", Path("own"))
    monkeypatch.setattr(memory, "_GROUPS", Path("groups"))
    with refused("and 0.8 GiB is free"):
        tj.simulate_cohort(400_000)
