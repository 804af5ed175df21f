import signal
import subprocess
import sys

import pytest

PROGRAM = """
import signal, time
from sipred.cli.main import app, main

def disguised(error):
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt:
        pass
    raise error

class Finalised:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

@app.command()
def work():
    {}
    for _ in range(100):
        time.sleep(0.01)

main(["work"])
"""


def command_that_does(line, handler=signal.default_int_handler):
    return subprocess.run(
        [sys.executable, "-c", PROGRAM.format(line)],
        capture_output=True,
        text=True,
        check=False,
        preexec_fn=lambda: signal.signal(signal.SIGINT, handler),
    )


@pytest.mark.parametrize(
    "line",
    ["signal.raise_signal(signal.SIGINT)", "disguised(ValueError())", "disguised(OSError('disk full'))", "Finalised()"],
)
def test_ctrl_c_ends_a_command_quietly_wherever_it_lands(line):
    ended = command_that_does(line)
    assert (ended.returncode, ended.stderr.strip()) == (130, "")


def test_other_errors_still_show_and_a_background_job_goes_on():
    assert "ZeroDivisionError" in command_that_does("1 / 0").stderr
    assert command_that_does("signal.raise_signal(signal.SIGINT)", signal.SIG_IGN).returncode == 0
