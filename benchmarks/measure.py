"""Clocks and scales. This module stays light, as a child process inherits its parent's peak memory."""

import os
import resource
import statistics
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

_RSS_PER_GB = 1e9 if sys.platform == "darwin" else 1e9 / 1024


def once(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def warm(action, budget_s=1.0):
    """The median of repeats after a first call, for about ``budget_s``."""
    action()
    times = [once(action)]
    while sum(times) < budget_s:
        times.append(once(action))
    return statistics.median(times)


def peak_gb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / _RSS_PER_GB


def isolated(function, *arguments):
    """``function``'s result, from a new process."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def python(*arguments):
    """The seconds and peak gigabytes of a new interpreter with these arguments."""
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        said = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(said)
    return time.perf_counter() - start, usage.ru_maxrss / _RSS_PER_GB


def command(*arguments):
    return python("-m", "sipred", *arguments)


def run_stage(name):
    """For ``isolated``, so that only the child imports torch."""
    from benchmarks import stages

    return getattr(stages, name)()
