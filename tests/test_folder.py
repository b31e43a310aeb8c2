"""Saving loses nothing and leaves nothing behind, whatever happens meanwhile."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import matplotlib
import pytest
from helpers import QUICK, done, refused, simulated, snapshot, stopped

import trajecta as tj
from trajecta.render import output

posix_only = pytest.mark.skipif(os.name == "nt", reason="It needs POSIX signals and permissions.")
PATTERNS = f"patterns labs.csv --out out {QUICK}"


def hidden():
    return [path for path in Path().rglob(".trajecta-*") if path.is_dir()]


def after(preparation, command, **settings):
    """Run a command in a process of its own, once some code has run there."""
    code = (
        f"import os, signal; {preparation}\nfrom trajecta.cli import main; main({command.split()})"
    )
    settings = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | settings
    return subprocess.run([sys.executable, "-c", code], text=True, **settings)


def signalled(method, file, name):
    """Code that sends a signal just after a method of Path has been called on a file."""
    return (
        f"from pathlib import Path; real = Path.{method}\n"
        "def then_signal(path, *args, **more):\n"
        "    result = real(path, *args, **more)\n"
        f"    if path.parts[-2:] == {tuple(file.split('/'))}: os.kill(os.getpid(), signal.{name})\n"
        "    return result\n"
        f"Path.{method} = then_signal"
    )


@pytest.fixture(autouse=True)
def labs(in_scratch_folder):
    simulated(40)


@pytest.mark.parametrize(
    "command",
    [
        "classify labs.csv --model out/model.json --no-report",
        f"cluster labs.csv --min-cell 5 {QUICK}",
    ],
)
def test_a_model_that_is_not_replaced_stays(command):
    done(PATTERNS)
    model = Path("out/model.json").read_bytes()
    assert "model.json is from an earlier run" in done(f"{command} --out out --overwrite")
    assert Path("out/model.json").read_bytes() == model
    assert not Path("out/states.csv").exists()
    done(f"{PATTERNS} --overwrite --classifier mean")
    assert Path("out/model.json").read_bytes() != model


@pytest.mark.parametrize("from_python", [False, True])
def test_an_input_in_the_folder_stays(from_python):
    done(PATTERNS)
    export = Path("labs.csv").read_bytes()
    Path("out/states.csv").write_bytes(export)
    before = snapshot("out")
    assert "which this run read" in stopped(
        f"patterns out/states.csv --out out --overwrite {QUICK}"
    )
    assert snapshot("out") == before
    if from_python:
        tj.classify(tj.read_cohort("out/states.csv")).save("out", report=False, overwrite=True)
    else:
        done("classify out/../out/states.csv --out out --overwrite --no-report")
    assert Path("out/states.csv").read_bytes() == export


@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.parametrize("overwrite", [False, True])
def test_of_two_runs_into_one_folder_one_stops(monkeypatch, exists, overwrite):
    if exists:
        Path("out").mkdir()
    write_csv, others = output.write_csv, []

    def with_another_run(frame, path):
        if not others:
            others.append(after("pass", f"cluster labs.csv --out out {QUICK}"))
        write_csv(frame, path)

    monkeypatch.setattr(output, "write_csv", with_another_run)
    command = PATTERNS + " --overwrite" * overwrite
    if exists:  # This run was first, and holds the folder.
        done(command)
        assert (others[0].returncode, "Another run" in others[0].stderr) == (2, True)
    else:  # The other run was first to finish.
        assert "Another run" in stopped(command)
        assert others[0].returncode == 0
    assert Path("out/states.csv").exists() == exists
    assert Path("out/tables/markers.csv").exists() != exists
    assert not hidden()


@posix_only
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGINT"])
def test_a_signal_while_writing_leaves_nothing(name):
    # Under nohup the child would inherit an ignored SIGHUP, which Trajecta leaves ignored.
    as_in_a_terminal = "import signal; signal.signal(signal.SIGHUP, signal.SIG_DFL); "
    process = after(as_in_a_terminal + signalled("write_text", "new/model.json", name), PATTERNS)
    assert process.returncode == (130 if name == "SIGINT" else -signal.Signals[name])
    assert "Traceback" not in process.stderr
    assert list(Path().iterdir()) == [Path("labs.csv")]


@posix_only
@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGKILL"])
@pytest.mark.parametrize("moved", ["out/excluded.csv", "new/excluded.csv"])
def test_a_signal_during_the_swap_loses_nothing(name, moved):
    cluster = f"cluster labs.csv {QUICK} --overwrite --out"
    done(PATTERNS)
    done(f"{cluster} whole")
    before = snapshot("out")
    assert after(signalled("replace", moved, name), f"{cluster} out").returncode != 0
    if name == "SIGKILL":
        assert "is not empty" in stopped(PATTERNS)
    assert snapshot("out") == (before if name == "SIGKILL" else snapshot("whole"))
    assert not hidden()


@posix_only
@pytest.mark.parametrize(("exists", "out"), [(False, "out"), (False, "other"), (True, "out")])
def test_the_next_run_clears_what_a_killed_one_left(exists, out):
    if exists:
        Path("out").mkdir()
    Path(".trajecta-notes").mkdir()
    after(signalled("write_text", "new/model.json", "SIGKILL"), PATTERNS)
    assert list(Path().rglob("assignments.csv"))
    done(f"classify labs.csv --no-report --out {out}")
    assert hidden() == [Path(".trajecta-notes")]


@posix_only
def test_results_are_written_with_the_permissions_of_their_place(monkeypatch):
    Path("team").mkdir()
    Path("team").chmod(0o2775)
    write_csv, modes = output.write_csv, set()

    def noting_modes(frame, path):
        modes.update(folder.stat().st_mode & 0o7777 for folder in Path("team").rglob("*/"))
        write_csv(frame, path)

    monkeypatch.setattr(output, "write_csv", noting_modes)
    earlier = os.umask(0o002)
    try:
        done("classify labs.csv --no-report --out team/out")
    finally:
        os.umask(earlier)
    assert modes == {0o2775}
    assert Path("team/out/assignments.csv").stat().st_mode & 0o777 == 0o664


@posix_only
@pytest.mark.parametrize(
    ("command", "most_bytes"),
    [
        ("simulate --out new.csv", 1_000),
        ("simulate --out new.parquet", 1_000),
        (PATTERNS, 1_000),
        ("classify labs.csv --out out", 20_000),
    ],
)
def test_no_room_for_a_file_is_status_2(command, most_bytes):
    cap = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({most_bytes},) * 2)"
    # Compiling is slow, so one command alone meets a cache that it cannot fill either.
    cache = {"NUMBA_CACHE_DIR": "cache"} if command.startswith("classify") else {}
    process = after(cap, command, env=os.environ | cache)
    assert (process.returncode, "Cannot write" in process.stderr) == (2, True)
    assert {path.name for path in Path().iterdir()} <= {"labs.csv", "cache"}


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="It needs a device that is always full.")
@pytest.mark.parametrize("command", ["inspect labs.csv", "inspect labs.csv --json"])
@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_no_room_for_what_is_printed_is_status_2(command, stream):
    with Path("/dev/full").open("w") as full:
        process = after("pass", command, **{stream: full})
    assert process.returncode == 2
    assert "Traceback" not in (process.stderr or "")


def test_saving_from_several_threads():
    result, settings = tj.classify(tj.read_cohort("labs.csv")), dict(matplotlib.rcParams)
    result.save("alone")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(result.save, "abcdefgh"))
    assert all(snapshot(folder) == snapshot("alone") for folder in "abcdefgh")
    assert dict(matplotlib.rcParams) == settings
    with refused("is not empty"):
        result.save("a")
