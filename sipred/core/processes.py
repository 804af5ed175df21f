"""Worker processes that do not outlive their run, however it ends."""

import os
import signal
import threading
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from contextlib import contextmanager


@contextmanager
def worker_pool(count: int, environment: Mapping[str, object]) -> Iterator[Executor]:
    from joblib.externals.loky import ProcessPoolExecutor

    variables = {name: str(value) for name, value in environment.items()}
    pool = ProcessPoolExecutor(count, env=variables, initializer=_die_with_parent)
    try:
        yield pool
    finally:
        with pool._work_ids.mutex:  # loky's own thread crashes if it is killed with jobs that it has yet to hand out.
            pool._work_ids.queue.clear()
        pool.shutdown(kill_workers=True)


def _die_with_parent() -> None:
    """Run first in a worker. It also leaves Ctrl-C to the parent."""
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
