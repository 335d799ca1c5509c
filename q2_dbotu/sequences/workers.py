"""Threads for compiled code, which Ctrl-C can stop."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np


@contextmanager
def workers(n_threads: int) -> Iterator[tuple[ThreadPoolExecutor, np.ndarray]]:
    """Yield threads, and a flag that is raised on leaving, for long tasks to watch.

    Python hears Ctrl-C only in the main thread, and not while that runs compiled code. So the main thread only waits.
    """
    threads, stop = ThreadPoolExecutor(n_threads), np.zeros(1, bool)
    try:
        yield threads, stop
    finally:
        stop[0] = True
        threads.shutdown(wait=False, cancel_futures=True)
