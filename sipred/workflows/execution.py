"""Running jobs here, in local processes, or on a Dask cluster."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from sipred.core.errors import SipredError
from sipred.core.processes import worker_pool

_JOBS_WORTH_A_PROCESS = 8  # Starting one takes a few seconds.
_MOST_PROCESSES = 16  # Each needs up to a gigabyte.
_QUEUED_ON_A_CLUSTER = 2048
Job = TypeVar("Job")
Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Execution:
    """Where jobs run.

    Attributes:
        jobs: Local processes. By default, as many as there are cores and the work is worth.
        scheduler: A Dask scheduler's address, to use its workers instead.
    """

    jobs: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise SipredError(f"jobs is {self.jobs}; it must be 1 or more.")
        if self.jobs and self.scheduler:
            raise SipredError("Give --jobs for local processes or --scheduler for a cluster, not both.")

    def run(self, work: Callable[[Job], Outcome], jobs: list[Job]) -> Iterator[Outcome]:
        """Each job's outcome, as soon as it is ready."""
        from joblib import cpu_count

        processes = min(self.jobs or min(cpu_count(), len(jobs) // _JOBS_WORTH_A_PROCESS, _MOST_PROCESSES), len(jobs))
        if self.scheduler:
            with _cluster(self.scheduler) as executor:
                yield from _as_completed(executor, work, jobs, _QUEUED_ON_A_CLUSTER)
        elif processes > 1:
            with _local(processes, max(cpu_count() // processes, 1)) as executor:
                yield from _as_completed(executor, work, jobs, 2 * processes)
        else:
            yield from map(work, jobs)


def _as_completed(
    executor: Executor, work: Callable[[Job], Outcome], jobs: Iterable[Job], queued: int
) -> Iterator[Outcome]:
    futures = (executor.submit(work, job) for job in jobs)
    running = set(itertools.islice(futures, queued))
    while running:
        done, running = wait(running, return_when=FIRST_COMPLETED)
        running |= set(itertools.islice(futures, len(done)))
        yield from (future.result() for future in done)


@contextmanager
def _local(processes: int, threads: int) -> Iterator[Executor]:
    limits = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), threads)
    try:
        with worker_pool(processes, limits) as executor:
            yield executor
    except BrokenExecutor as error:
        raise SipredError(
            "A worker died, perhaps for lack of memory. Run again with fewer --jobs to resume."
        ) from error


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise SipredError("--scheduler needs Dask: pip install 'dask[distributed]'.") from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SipredError(f"No Dask scheduler answers at {address}: {error}") from error
    with client:
        try:
            yield client.get_executor(pure=False)
        except KilledWorker as error:
            raise SipredError(
                "One job kept killing its workers, perhaps for lack of memory. Run again to resume."
            ) from error
