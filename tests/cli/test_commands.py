import json
import subprocess
import sys

import numpy as np
import pytest

import sipred
from tests.made_corpora import write_wav
from tests.material import buzz, hiss


@pytest.fixture
def pair(tmp_path):
    return write_wav(tmp_path / "aided.wav", 3 * buzz() + hiss(16_000, 55)), write_wav(tmp_path / "clean.wav", buzz())


def test_the_demo_predicts_for_each_listener_and_writes_a_report(run, tmp_path):
    lines = [line.split() for line in run("demo", "--out", tmp_path / "report.html").out.splitlines()]
    scores = {line[0]: list(map(float, line[1:])) for line in lines if line and line[0] in ("NH", "N2", "N3", "N4")}
    assert scores["NH"][0] > scores["N3"][0] > scores["N4"][0] and scores["N4"][1] > scores["N4"][0] + 15
    assert "Audiograms" in (tmp_path / "report.html").read_text()


def test_one_signal_for_many_listeners_with_its_level(run, pair, tmp_path):
    (tmp_path / "people.csv").write_text("id,500,4000\nA,10,30\nB,40,70\n")
    command = ["score", pair[0], "--reference", pair[1], "--listener", "N3", "--listener", tmp_path / "people.csv"]
    results = json.loads(run(*command, "--model", "stm-vit", "--model", "haspi", "--json").out)
    assert [(r["listener"], r["model"]) for r in results] == [
        (one, model) for one in ("N3", "A", "B") for model in ("stm-vit", "haspi")
    ]
    assert results[0]["value"] == sipred.score(pair[0], "N3", reference=pair[1]).value
    assert "74.6 dB SPL; an RMS of 1 is 100 dB SPL" in run(*command).out
    assert "54.6 dB SPL; an RMS of 1 is 80 dB SPL" in run(*command, "--full-scale-db-spl", 80).out


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--listener", "N9"], "Unknown listener 'N9'"),
        (["--listener", "500:999"], "999"),
        (["--listener", "N3", "--model", "stmvit"], "Did you mean 'stm-vit'"),
        (["--listener", "N3", "--model", "deepmfc"], "does not score"),
        (["--listener", "N3", "--fibres", "5,5,12"], "name them"),
        (["--listener", "N3", "--device", "abacus"], "abacus"),
        ([], "--listener"),
    ],
)
def test_an_error_is_one_message_and_status_2(run, pair, options, cause):
    said = run("score", pair[0], "--reference", pair[1], *options, status=2)
    assert cause in said.err and said.err.count("\n") == 1 and not said.out


@pytest.mark.parametrize("command", ["simulate", "process"])
def test_no_sound_is_overwritten_unasked(run, pair, command):
    before = [path.read_bytes() for path in pair]
    assert "also an input" in run(command, pair[0], pair[0], "-l", "N3", "--overwrite", status=2).err
    assert "exists already" in run(command, *pair, "-l", "N3", status=2).err
    assert [path.read_bytes() for path in pair] == before
    run(command, *pair, "-l", "N3", "--overwrite")
    assert sipred.read(pair[1]).pressure_pa == pytest.approx(getattr(sipred, command)(pair[0], "N3").pressure_pa)


def test_features_are_saved_and_drawn(run, pair, tmp_path):
    run(
        "features", pair[0], "-r", pair[1], "-l", "N1/N3", "--fibres", "7,0,0", "-o", tmp_path / "f.npz",
        "-o", tmp_path / "f.png",
    )  # fmt: skip
    arrays = np.load(tmp_path / "f.npz")
    assert arrays["stm"].shape == (2, 5, 10, 36, 250) and arrays["ncc"].shape == (2, 5, 10)
    assert arrays["neurogram"].mean() < 0.6 * arrays["normal_neurogram"].mean()
    assert (tmp_path / "f.png").stat().st_size > 20_000


@pytest.mark.parametrize(
    "arguments", [["--help"], ["score", "--help"], ["info"], ["info", "stm-vit"], ["simulate"], ["score", "gone.wav"]]
)
def test_light_commands_do_not_import_torch(arguments):
    said = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "sipred", *arguments], capture_output=True, text=True
    )
    assert "sipred.cli" in said.stderr and " torch" not in said.stderr and "Traceback" not in said.stderr


def test_every_public_name_resolves():
    assert all(getattr(sipred, name).__doc__ for name in dir(sipred))
