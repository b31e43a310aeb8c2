"""The one JIT decorator."""

import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core import event, serialize
from numba.core.caching import CompileResultCacheImpl, FunctionCache

from trajecta.runtime import progress


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use: serial, free of the GIL, and cached where a cache is writable.

    Keep a kernel and its callees in one file, because the cache misses edits to other files.
    """
    compiled = numba.njit(nogil=True, error_model="numpy")(function)  # noqa: TID251
    with suppress(RuntimeError):  # No cache folder is writable.
        compiled._cache = _RecoveringCache(function)
    return compiled


class _CheckedCode(CompileResultCacheImpl):
    """Machine code with a checksum, since damaged code would crash or give wrong numbers."""

    def reduce(self, compiled: Any) -> tuple[int, bytes]:
        stored = serialize.dumps(super().reduce(compiled))
        return zlib.crc32(stored), stored

    def rebuild(self, context: Any, entry: tuple[int, bytes]) -> Any:
        checksum, stored = entry
        if zlib.crc32(stored) != checksum:
            raise ValueError("The cached code is damaged.")
        return super().rebuild(context, pickle.loads(stored))


class _RecoveringCache(FunctionCache):
    """A cache only saves time, so neither damage nor a full disk may stop a run."""

    _impl_class = _CheckedCode

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # A damaged pickle can raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):  # It reads the index first, which may still be damaged.
            super().save_overload(signature, compiled)


class _CompileNotice(event.Listener):
    def on_start(self, _: event.Event) -> None:
        progress.listener().compiling()

    def on_end(self, _: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
