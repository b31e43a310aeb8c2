"""Run independent pieces of work on threads, or on any executor."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import partial
from operator import call, methodcaller
from typing import Any

from trajecta.runtime import progress
from trajecta.runtime.errors import TrajectaError, check_count, option
from trajecta.runtime.remote import DaskCluster, is_dask

# Keeps a large cluster busy, yet bounds the finished tiles that wait in memory.
_IN_FLIGHT = 128

_jobs: ContextVar[int | None] = ContextVar("jobs", default=None)
_executor: ContextVar[Executor | None] = ContextVar("executor", default=None)


@contextmanager
def using_threads(jobs: int | None, executor: Executor | None = None) -> Iterator[None]:
    """Use this many threads inside the block, and do the heavy work on this executor."""
    if jobs is not None:
        check_count(option("jobs"), jobs, 1)
    if executor is not None and not hasattr(executor, "submit"):
        raise TrajectaError(f"executor must be a concurrent.futures.Executor, not {executor!r}.")
    earlier_jobs = _jobs.set(jobs or _jobs.get())
    earlier_executor = _executor.set(executor)
    try:
        yield
    finally:
        _jobs.reset(earlier_jobs)
        _executor.reset(earlier_executor)


def given_executor() -> Executor | None:
    return _executor.get()


def thread_count() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return _jobs.get() or (len(affinity(0)) if affinity else os.cpu_count() or 1)


def spans(total: int, size: int) -> list[tuple[int, int]]:
    """Cover ``range(total)`` with (start, stop) pairs of at most `size`."""
    return [(start, min(start + size, total)) for start in range(0, total, size)]


def map_tiles[T](
    function: Callable[..., T],
    tiles: Sequence[tuple[Any, ...]],
    label: str,
    executor: Executor | None = None,
) -> Iterator[T]:
    """Yield ``function(*tile)`` for each tile, in order.

    An interrupt cancels the tiles that have not started, so keep each tile short.
    """
    with ExitStack() as stack:
        advance = stack.enter_context(progress.task(label, len(tiles)))
        if executor is None and (len(tiles) <= 1 or thread_count() == 1):
            results: Iterator[T] = (function(*tile) for tile in tiles)
        else:
            pending: deque[Future[T]] = deque()
            submit, collect = _workers(executor, stack)
            stack.callback(lambda: [future.cancel() for future in pending])
            results = _in_order(submit, collect, function, tiles, pending)
        for result in results:
            advance(1)
            yield result


def side_by_side(label: str, *jobs: Callable[[], Any]) -> list[Any]:
    """The results of unlike jobs, each of which would leave most cores idle."""
    return list(map_tiles(call, [(job,) for job in jobs], label))


class Resident:
    """Tiles for many passes. A Dask cluster is sent each one once, and keeps it."""

    def __init__(self, tiles: Sequence[Any]) -> None:
        self._executor = given_executor()
        self._tiles = tiles
        self._cluster = None
        if self._executor and is_dask(self._executor):
            self._cluster = DaskCluster(self._executor)
            self._tiles = [self._cluster.keep(tile) for tile in tiles]

    def map[T](self, function: Callable[..., T], *arguments: Any) -> list[T]:
        """``function(tile, *arguments)`` for each tile."""
        if cluster := self._cluster:
            futures = [cluster.submit(function, *arguments, kept=tile) for tile in self._tiles]
            return [cluster.result(future) for future in futures]
        with progress.listening(progress.Listener()):
            calls = [(tile, *arguments) for tile in self._tiles]
            return list(map_tiles(function, calls, "Passing", self._executor))


def _workers(
    executor: Executor | None, stack: ExitStack
) -> tuple[Callable[..., Future[Any]], Callable[[Future[Any]], Any]]:
    """How to hand out a tile, and how to get its result."""
    if executor is None:
        pool = stack.enter_context(ThreadPoolExecutor(thread_count()))

        def submit[T](function: Callable[..., T], *tile: Any) -> Future[T]:
            return pool.submit(copy_context().run, partial(function, *tile))

        return submit, Future.result
    if is_dask(executor):
        cluster = DaskCluster(executor)
        return cluster.submit, cluster.result
    return executor.submit, methodcaller("result")


def _in_order[T](
    submit: Callable[..., Future[T]],
    collect: Callable[[Future[T]], T],
    function: Callable[..., T],
    tiles: Sequence[tuple[Any, ...]],
    pending: deque[Future[T]],
) -> Iterator[T]:
    for tile in tiles:
        pending.append(submit(function, *tile))
        if len(pending) == _IN_FLIGHT:
            yield collect(pending.popleft())
    while pending:
        yield collect(pending.popleft())
