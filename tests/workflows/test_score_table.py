import json
import resource
import signal
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest

import sipred
from sipred.ear import kates
from sipred.io.files import exclusive
from sipred.workflows import jobs
from tests.made_corpora import interrupt, start, trial_table, wait_until, write_wav
from tests.material import buzz


@pytest.fixture
def table(tmp_path):
    return trial_table(tmp_path)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """A table of many jobs, and its right results."""
    path = trial_table(tmp_path_factory.mktemp("large"), scenes=48, listeners=("N1", "N2", "N3"))
    return path, sipred.score_table(path, models="haspi", jobs=1)["haspi"].tolist()


def test_rows_equal_single_scores_and_keep_their_columns(table):
    results = sipred.score_table(table, models=["haspi", "stm-vit", "hasqi"])
    assert list(results) == [*pd.read_csv(table), "haspi", "stm-vit", "hasqi"]
    for row in results[::5].to_dict("records"):
        for model in ("haspi", "stm-vit", "hasqi"):
            single = sipred.score(
                table.parent / row["signal"], row["listener"], reference=table.parent / row["reference"], model=model
            )
            assert row[model] == pytest.approx(single.value, abs=1e-4)


def test_work_is_shared(table, monkeypatch):
    audiograms, reads, respond, read = [], [], kates.respond, jobs.read
    monkeypatch.setattr(
        kates,
        "respond",
        lambda audio, bands, ear: audiograms.extend([ear] * (0 in bands.indices)) or respond(audio, bands, ear),
    )
    monkeypatch.setattr(jobs, "read", lambda path, **options: reads.append(path) or read(path, **options))
    sipred.score_table(table, models="haspi")
    assert len(audiograms) == 12 + 3 and len(reads) == 6  # Each row, and each reference once.


def test_two_folders_and_a_list_of_listeners(run, table, tmp_path):
    (tmp_path / "aided").mkdir()
    expected = (
        sipred.score_table(table, models="haspi").set_index(["system", "scene", "listener"])["haspi"].sort_index()
    )
    for system in "ab":
        (tmp_path / system).rename(tmp_path / "aided" / system)
    run(
        "score", tmp_path / "aided", "--reference", tmp_path / "clean", "-l", "N1", "-l", "N2", "-m", "haspi",
        "--out", tmp_path / "r.csv",
    )  # fmt: skip
    pd.testing.assert_series_equal(
        pd.read_csv(tmp_path / "r.csv", index_col=["system", "scene", "listener"])["haspi"].sort_index(),
        expected,
        check_index_type=False,
    )


def test_a_bad_file_marks_its_own_rows_and_only_they_are_scored_again(run, table, tmp_path):
    command = ["score", table, "--model", "haspi", "--out", tmp_path / "r.csv"]
    write_wav(tmp_path / "a" / "s1.wav", np.r_[buzz(), np.nan])
    assert "2 rows failed" in run(*command, status=1).err
    results = pd.read_csv(tmp_path / "r.csv")
    assert results["haspi"].isna().equals(results["signal"] == "a/s1.wav")
    assert "a/s1.wav: there is a NaN" in results["error"].dropna().iloc[0]
    write_wav(tmp_path / "a" / "s1.wav", buzz())
    assert "10 of 12 rows are done" in run(*command).err and "error" not in pd.read_csv(tmp_path / "r.csv")


def test_results_and_inputs_are_never_replaced_unasked(run, table, tmp_path):
    out = tmp_path / "r.csv"
    assert "also an input" in run("score", table, "--out", table, "--overwrite", status=2).err
    run("score", table, "-m", "haspi", "--out", out)
    before = out.read_text()
    assert (
        "full_scale_db_spl: 100.0 -> 90.0"
        in run("score", table, "-m", "haspi", "--out", out, "--full-scale-db-spl", 90, status=2).err
    )
    with exclusive(out):
        assert "Another run" in run("score", table, "-m", "haspi", "--out", out, status=2).err
    out.write_text(before + "a note of mine\n")
    assert "exists already" in run("score", table, "-m", "haspi", "--out", out, status=2).err
    assert out.read_text() == before + "a note of mine\n"


def journal_has_rows(out):
    journal = out.with_name(f".{out.name}.journal")
    return lambda: journal.exists() and journal.read_text().count("\n") > 1


@pytest.mark.parametrize(("how", "processes"), [(signal.SIGKILL, 1), (signal.SIGINT, 2)])
def test_a_stopped_run_resumes_without_losing_or_repeating_a_row(run, large, tmp_path, how, processes):
    out = tmp_path / "r.csv"
    command = ["score", large[0], "--out", out, "--jobs", processes, "--model"]
    assert "Traceback" not in interrupt([*command, "haspi"], journal_has_rows(out), how) and not out.exists()
    with (tmp_path / ".r.csv.journal").open("a") as journal:
        journal.write('{"rows": {"half a li')
    assert "other settings" in run(*command, "hasqi", status=2).err
    assert "Resuming" in run(*command, "haspi").err
    assert pd.read_csv(out)["haspi"].tolist() == pytest.approx(large[1])


def test_a_full_disk_loses_nothing(run, large, tmp_path):
    command = ["score", large[0], "--out", tmp_path / "r.csv", "--model", "haspi", "--jobs", 1]
    with start(*command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))) as process:
        said = process.communicate()[1]
    assert process.returncode == 2 and "Cannot write" in said and not (tmp_path / "r.csv").exists()
    assert "Resuming" in run(*command).err
    assert pd.read_csv(tmp_path / "r.csv")["haspi"].tolist() == pytest.approx(large[1])


def test_a_dask_cluster_survives_the_loss_of_a_worker(large, tmp_path):
    from distributed import Client

    with ExitStack() as stack:

        def dask(*arguments):
            command = [
                sys.executable,
                "-m",
                "dask",
                *map(str, arguments),
                "--host",
                "127.0.0.1",
                "--no-dashboard",
                "--dashboard-address",
                "127.0.0.1:0",
            ]
            process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        card = tmp_path / "scheduler.json"
        dask("scheduler", "--port", 0, "--scheduler-file", card)
        wait_until(lambda: card.exists() and card.read_text().endswith("}"))
        address = json.loads(card.read_text())["address"]
        workers = [dask("worker", address, "--nthreads", 1, "--no-nanny") for _ in range(2)]
        with Client(address) as client:
            client.wait_for_workers(2, timeout=90)
        killed = []

        def kill_one(stage, done, total):
            if done and not killed:
                workers[0].kill()
                killed.append(done)

        results = sipred.score_table(large[0], models="haspi", scheduler=address, progress=kill_one)
    assert killed[0] < len(results) and results["haspi"].tolist() == pytest.approx(large[1])
