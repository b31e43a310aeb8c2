"""Let a process tidy up before a signal ends it."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_STOPPING = [
    signal.Signals[name] for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]


class HeldSignals:
    """Within the block, a signal to stop waits for its end, and then acts as it would have.

    A handler of the caller's own is left alone, and only the main thread gets signals.
    """

    def __init__(self) -> None:
        self._received: list[int] = []
        self._is_interruptible = False

    def __enter__(self) -> HeldSignals:
        is_main = threading.current_thread() is threading.main_thread()
        self._earlier = {
            number: signal.signal(number, self._receive)
            for number in _STOPPING
            if is_main and signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler)
        }
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._earlier.items():
            signal.signal(number, handler)
        if self._received:
            signal.raise_signal(self._received[0])

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """Here the first signal also raises KeyboardInterrupt, so that long work is dropped."""
        self._is_interruptible = True
        try:
            if self._received:
                raise KeyboardInterrupt
            yield
        finally:
            self._is_interruptible = False

    def _receive(self, number: int, _: FrameType | None) -> None:
        self._received.append(number)
        if self._is_interruptible:
            self._is_interruptible = False
            raise KeyboardInterrupt
