import os
from dataclasses import dataclass

import hypothesis
import pytest

os.environ["OMP_NUM_THREADS"] = "1"  # Tests run in parallel processes.
hypothesis.settings.register_profile("quick", max_examples=60, derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["SIPRED_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def run(capsys):
    """The command line, in this process. It must end with the expected status."""
    from sipred.cli.main import main

    def command(*arguments, status=0):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        outcome = Outcome(stop.value.code or 0, *capsys.readouterr())
        assert outcome.status == status, outcome.err
        return outcome

    return command
