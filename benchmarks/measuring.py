"""Run a job or a command in its own process, and print it beside its peer."""

import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
import venv
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import median

import psutil

from trajecta.runtime.tiles import thread_count

HERE = Path(__file__).parent
SHARED = Path(os.environ.get("TRAJECTA_SHARED", HERE.parent.parent / "shared"))
THREADS = thread_count()
_scratch = tempfile.TemporaryDirectory()
SCRATCH = Path(_scratch.name)
missed = []


@dataclass
class Measure:
    seconds: float
    gib: float
    first: float | None = None
    """The first small call, which loads or compiles the kernels."""

    def __str__(self):
        first = f", first call {self.first:.1f} s" if self.first and self.first > 0.05 else ""
        return f"{self.seconds:.3g} s, {self.gib:.2f} GiB{first}"


@cache
def peer_python():
    folder = HERE / ".venv-peers"
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        venv.create(folder, with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "-qr", HERE / "requirements.txt"], check=True)
    return python


def process(*command, cache_folder="warm"):
    """Its output, wall time and peak memory."""
    threads = dict.fromkeys(
        ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS", "POLARS_MAX_THREADS"), str(THREADS)
    )
    environment = os.environ | threads | {"NUMBA_CACHE_DIR": str(SCRATCH / cache_folder)}
    with tempfile.TemporaryFile() as output:
        start, peak = time.perf_counter(), 0
        child = psutil.Popen(list(map(str, command)), stdout=output, env=environment)
        while child.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, child.memory_info().rss)
            time.sleep(0.005)
        took = time.perf_counter() - start
        if child.returncode:
            raise subprocess.CalledProcessError(child.returncode, command)
        output.seek(0)
        return output.read().decode(), Measure(took, peak / 2**30)


def job(*arguments, peer=False):
    text, whole = process(peer_python() if peer else sys.executable, HERE / "jobs.py", *arguments)
    return Measure(gib=whole.gib, **json.loads(text.splitlines()[-1]))


def python(*arguments, repeats=1, **settings):
    runs = [process(sys.executable, *arguments, **settings)[1] for _ in range(repeats)]
    return Measure(median(run.seconds for run in runs), max(run.gib for run in runs))


def command(name, *arguments, out="out", **settings):
    output = ["--out", SCRATCH / out, "--overwrite"] * (name != "inspect")
    return python("-m", "trajecta", name, *arguments, *output, "--quiet", **settings)


def stored(data):
    path = SCRATCH / "input.pickle"
    path.write_bytes(pickle.dumps(data, protocol=4))
    return path


def show(work, **measures):
    print(
        work,
        *(f"    {name}: {measure}" for name, measure in measures.items()),
        sep="\n",
        flush=True,
    )


def target(what, value, least=None, most=None):
    met = (least is None or value >= least) and (most is None or value <= most)
    bounds = {"at least": least, "at most": most}
    bound = " and ".join(f"{side} {edge:.3g}" for side, edge in bounds.items() if edge is not None)
    print(f"    {what}: {value:.3g} (target {bound}) {'ok' if met else 'MISSED'}", flush=True)
    if not met:
        missed.append(what)
