"""How long a call leaves its user with no sign of progress, or unable to stop it."""

import contextlib
import io
import signal
import time
from collections.abc import Iterator

import numpy as np

_TICK = 0.05


class Patience(io.StringIO):
    """Stands in for standard error. Times are of the CPU, so that other work on the machine adds nothing."""

    def __init__(self) -> None:
        super().__init__()
        self._written: list[float] = []
        self._heeded: list[float] = []

    def write(self, text: str) -> int:
        self._written.append(time.process_time())
        return len(text)

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Send a signal at every tick. Python handles it just where it would handle Ctrl-C."""
        signal.signal(signal.SIGALRM, lambda *_: self._heeded.append(time.process_time()))
        signal.setitimer(signal.ITIMER_REAL, _TICK, _TICK)
        self._mark()
        try:
            with contextlib.redirect_stderr(self):
                yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            self._mark()

    @property
    def longest_silence(self) -> float:
        return np.diff(self._written).max()

    @property
    def longest_deafness(self) -> float:
        return np.diff(self._heeded).max()

    def _mark(self) -> None:
        self._written.append(time.process_time())
        self._heeded.append(time.process_time())
