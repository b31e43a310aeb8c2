"""Dask clusters on this machine's loopback address, sound and otherwise."""

import shutil
import socket
import sys
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import psutil
import pytest
from helpers import QUICK, done, refused, run, simulated, stopped

import trajecta as tj
from trajecta.numerics import distances
from trajecta.runtime import progress, remote

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SERIES = list(np.random.default_rng(0).random((600, 100)))


def local_cluster(workers):
    distributed = pytest.importorskip("distributed")
    return distributed.LocalCluster(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )


def test_a_dask_cluster_gives_the_same_even_when_a_worker_dies(export, monkeypatch):
    monkeypatch.setattr(distances, "_CELLS_PER_REMOTE_TILE", 1)
    export.write_csv("labs.csv")
    with local_cluster(2) as cluster, cluster.get_client() as client:
        common = ("cluster", "labs.csv", "--sample", 100, "--no-report", "--resamples", 0, "--out")
        assert run(*common, "there", "--scheduler", cluster.scheduler_address).exit_code == 0
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 0
        assert run(*common, "here").exit_code == 0
        assert (
            Path("here/assignments.csv").read_bytes() == Path("there/assignments.csv").read_bytes()
        )

        victims = [psutil.Process(worker.pid) for worker in cluster.workers.values()][:1]

        class Killing(progress.Listener):
            def task(self, label, total):
                return nullcontext(lambda _: victims and victims.pop().kill())

        with progress.listening(Killing()):
            found = tj.pairwise_distances(SERIES, executor=client.get_executor())
    assert not victims
    assert np.array_equal(found, tj.pairwise_distances(SERIES))


def test_a_mixture_is_sent_once_and_outlives_a_worker(monkeypatch):
    monkeypatch.setattr("trajecta.methods.mixture.method._MOST_SEARCHED", 200)
    tj.simulate_cohort(1_100).write_csv("labs.csv")
    kept, passes = [], []
    keep, submit = remote.DaskCluster.keep, remote.DaskCluster.submit
    with local_cluster(2) as cluster:
        victim = psutil.Process(next(iter(cluster.workers.values())).pid)

        def killing(self, *tile, **options):
            passes.append(None)
            if len(passes) == 7:
                victim.kill()
            return submit(self, *tile, **options)

        monkeypatch.setattr(remote.DaskCluster, "keep", lambda *one: kept.append(1) or keep(*one))
        monkeypatch.setattr(remote.DaskCluster, "submit", killing)
        common = "mixture labs.csv --k 2 --no-report --resamples 0 --out"
        done(f"{common} there --scheduler {cluster.scheduler_address}")
    done(f"{common} here")
    assert (len(kept), len(passes) > 9) == (3, True)
    assert Path("here/assignments.csv").read_bytes() == Path("there/assignments.csv").read_bytes()


def test_schedulers_that_cannot_work(monkeypatch):
    monkeypatch.setattr(remote, "_CONNECT_SECONDS", 0.5)
    with (
        local_cluster(0) as cluster,
        refused("has no workers"),
        remote.scheduler_executor(cluster.scheduler_address),
    ):
        pass
    with socket.socket() as silent, refused("No Dask scheduler answers"):
        silent.bind(("127.0.0.1", 0))
        with remote.scheduler_executor(f"tcp://127.0.0.1:{silent.getsockname()[1]}"):
            pass
    monkeypatch.setitem(sys.modules, "distributed", None)
    with refused("needs Dask"), remote.scheduler_executor("unused"):
        pass


def use_another_trajecta(folder):
    """Run on a worker: from now on it imports Trajecta from this folder, or fails to."""

    def switch():
        import sys

        for name in [name for name in sys.modules if name.startswith("trajecta")]:
            del sys.modules[name]
        if folder:
            sys.path.insert(0, folder)
        else:
            sys.modules["trajecta"] = None

    return switch


@pytest.fixture
def edited():
    """The same version number, with other code."""
    shutil.copytree(Path(tj.__file__).parent, "edited/trajecta")
    kernel = Path("edited/trajecta/numerics/kernel.py")
    kernel.write_text(
        kernel.read_text(encoding="utf-8").replace("2 * d", "3 * d"), encoding="utf-8"
    )
    return str(Path("edited").absolute())


@pytest.mark.parametrize("is_installed", [True, False])
def test_a_worker_with_other_code_is_refused(edited, is_installed):
    simulated(40)
    with local_cluster(1) as cluster, cluster.get_client() as client:
        client.run(use_another_trajecta(is_installed and edited))
        address = cluster.scheduler_address
        message = stopped(f"cluster labs.csv --scheduler {address} --out out {QUICK}")
        with refused("Install the same version"):
            tj.pairwise_distances(SERIES, executor=client.get_executor())
    assert "The Dask worker at" in message
    assert ("has no Trajecta" in message) != is_installed


def test_a_scheduler_with_other_code_is_refused(monkeypatch):
    with local_cluster(1) as cluster, cluster.get_client() as client:
        monkeypatch.setattr(client, "run_on_scheduler", lambda _: "Trajecta 0.0.1")
        with refused("The Dask scheduler has Trajecta 0.0.1"):
            tj.pairwise_distances(SERIES, executor=client.get_executor())


def test_a_worker_that_joins_later_is_checked_too(edited):
    with local_cluster(1) as cluster, cluster.get_client() as client:
        checked = remote.DaskCluster(client.get_executor(pure=False))
        assert checked.result(checked.submit(abs, -1)) == 1
        client.run(use_another_trajecta(edited))
        with refused("worker that joined later"):
            checked.result(checked.submit(abs, -1))


@pytest.mark.parametrize("message", ["no worker left", "The Dask cluster stopped"])
def test_a_run_stops_when_its_cluster_is_gone(monkeypatch, message):
    monkeypatch.setattr(remote, "_SECONDS_FOR_A_RESTART", 0.5)
    with local_cluster(1) as cluster, cluster.get_client() as client:
        checked = remote.DaskCluster(client.get_executor(pure=False))
        cluster.scale(0)
        cluster.sync(cluster._correct_state)
        waiting = checked.submit(abs, -1)
        if message != "no worker left":
            client.close()
        with refused(message):
            checked.result(waiting)
