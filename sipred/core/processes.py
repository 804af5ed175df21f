"""Keeping worker processes from outliving a run that was killed."""

import os
import signal
import threading
import time


def die_with_parent() -> None:
    """Run first in a worker. It also leaves Ctrl-C to the parent."""
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
