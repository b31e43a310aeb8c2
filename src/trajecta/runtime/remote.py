"""Run tiles on a Dask cluster that the user runs. Nothing else touches the network."""

import hashlib
import logging
import pickle
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future, wait
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from trajecta.runtime.errors import TrajectaError

_CONNECT_SECONDS = 5
_SECONDS_BETWEEN_CHECKS = 1
_SECONDS_FOR_A_RESTART = 10


@contextmanager
def scheduler_executor(address: str | None) -> Iterator[Executor | None]:
    if not address:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise TrajectaError(
            'A scheduler needs Dask. In a clone, run: pip install ".[dask]"'
        ) from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except OSError, ValueError:
        raise TrajectaError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`, and give "
            "the address that it prints."
        ) from None
    with _without_library_logs(), client:
        executor = client.get_executor(pure=False)
        DaskCluster(executor)  # A cluster that cannot work is refused before any file is read.
        yield executor


@contextmanager
def _without_library_logs() -> Iterator[None]:
    """Dask logs a traceback for each tile that a lost cluster cancels. One message is enough."""
    logging.disable(logging.ERROR)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


def is_dask(executor: Executor) -> bool:
    return type(executor).__module__.startswith("distributed.")


class DaskCluster:
    """A Dask client's executor, whose machines are checked to run this very code."""

    def __init__(self, executor: Any) -> None:
        self._executor = executor
        self._client = executor._client
        release, self._checked_call = _portable_functions()
        self._release = release()
        with _stopping_if_lost():
            found = {"scheduler": self._client.run_on_scheduler(release)}
            workers = self._client.run(release)
        if not workers:
            raise TrajectaError(
                "The scheduler has no workers. Start some with "
                f"`dask worker {self._client.scheduler.address}`."
            )
        found |= {f"worker at {address}": theirs for address, theirs in workers.items()}
        for machine, theirs in found.items():
            self._check(machine, theirs)

    def keep(self, data: Any) -> Any:
        """Leave data with a worker. As a task's result, it is made again if that worker dies."""
        with _stopping_if_lost():
            return self._client.submit(bytes, pickle.dumps(data), pure=False)

    def submit(self, function: Callable[..., Any], *tile: Any, kept: Any = None) -> Future[Any]:
        """What was `kept` goes before the other arguments."""
        with _stopping_if_lost():
            call = pickle.dumps((function, tile))
            return self._executor.submit(self._checked_call, self._release, call, kept)

    def result(self, future: Future[Any]) -> Any:
        """Dask itself would wait for ever for a worker to come."""
        last_seen = time.monotonic()
        with _stopping_if_lost():
            while not wait([future], _SECONDS_BETWEEN_CHECKS).done:
                if self._client.nthreads():
                    last_seen = time.monotonic()
                elif time.monotonic() - last_seen > _SECONDS_FOR_A_RESTART:
                    raise TrajectaError(
                        "The Dask cluster has no worker left. See their logs, and start them again."
                    )
            theirs, result = future.result()
        self._check("worker that joined later", theirs)
        return result

    def _check(self, machine: str, theirs: str) -> None:
        if theirs != self._release:
            raise TrajectaError(
                f"The Dask {machine} has {theirs}, and this machine has {self._release}. Install "
                "the same version of Trajecta on all of them, and start them again."
            )


@contextmanager
def _stopping_if_lost() -> Iterator[None]:
    from distributed import KilledWorker
    from distributed.client import ClosedClientError

    try:
        yield
    except CancelledError, KilledWorker, ClosedClientError, OSError:
        raise TrajectaError(
            "The Dask cluster stopped, or its workers keep dying. See their logs."
        ) from None


def _portable_functions() -> tuple[Callable[[], str], Callable[..., tuple[str, Any]]]:
    """Dask sends a nested function's code and not its name, so these run without Trajecta."""

    def release() -> str:
        try:
            trajecta = import_module("trajecta")
        except ImportError:
            return "no Trajecta"
        # Two checkouts can differ under one version number. A process keeps the code that it
        # first imported, so it keeps the answer too.
        if "_checksum" not in vars(trajecta):
            files = Path(trajecta.__path__[0]).rglob("*.py")
            source = "".join(sorted(file.read_text(encoding="utf-8") for file in files))
            vars(trajecta)["_checksum"] = hashlib.sha256(source.encode()).hexdigest()[:8]
        return f"Trajecta {vars(trajecta).get('__version__')} ({vars(trajecta)['_checksum']})"

    def checked_call(expected: str, call: bytes, kept: bytes | None) -> tuple[str, Any]:
        if release() != expected:
            return release(), None
        function, tile = pickle.loads(call)
        if kept is not None:
            tile = (pickle.loads(kept), *tile)
        return expected, function(*tile)

    return release, checked_call
