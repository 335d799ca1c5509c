"""Threads for compiled code: how many, and how Ctrl-C stops them."""

import math
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from q2_dbotu.common.options import checked_whole

MAX_THREADS = 256
_SCHEDULERS_CORES = ("GALAXY_SLOTS", "SLURM_CPUS_PER_TASK", "NSLOTS", "PBS_NUM_PPN", "LSB_DJOB_NUMPROC")
_CONTAINERS_QUOTA = Path("/sys/fs/cgroup/cpu.max")  # microseconds of CPU in each period, and the period


def thread_count(n_threads: int) -> int:
    """Return the threads to use. 0 stands for the cores of this job, which may be far fewer than the machine's."""
    if asked := checked_whole("n_threads", n_threads, 0, MAX_THREADS):
        return asked
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    limits += [int(value) for name in _SCHEDULERS_CORES if (value := os.environ.get(name, "")).isdecimal()]
    with suppress(OSError, ValueError):  # not in a container, or its quota is "max"
        quota, period = map(int, _CONTAINERS_QUOTA.read_text().split())
        limits.append(math.ceil(quota / period))
    return max(1, min(*limits, MAX_THREADS))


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
