import time

import pytest

from sipred.core.processes import worker_pool


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_pool_with_jobs_waiting_stops_at_once_and_quietly():
    for _ in range(8):  # It is a race, with the thread that hands the jobs out.
        with worker_pool(2, {}) as pool:
            pool.submit(abs, 1).result()
            waiting = pool.submit(time.sleep, 600)
        assert waiting.exception(timeout=0)
