import time

import pytest

from sipred.core.processes import worker_pool


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_pool_with_jobs_waiting_stops_at_once_and_quietly():
    with worker_pool(1, {}) as pool:
        waiting = [pool.submit(time.sleep, 600) for _ in range(20)]
    assert all(job.exception(timeout=0) for job in waiting)
