import contextlib
import os
import signal

import numpy as np
import optuna
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sipred
from sipred.io.checkpoints import read_checkpoint
from sipred.io.files import shipped_recipes
from sipred.workflows import jobs
from sipred.workflows.kinds import read_recipe
from tests.made_corpora import interrupt, speech_folder, start, trial_table, write_wav
from tests.material import buzz

RECIPE = """
kind = "stm-vit"
[model]
dropout = 0.1
backbone = "none"
[data]
corpus = "table.csv"
disjoint = ["scene"]
[training]
epochs = 3
batch_size = 5
[search.space]
"training.learning_rate" = { low = 1e-4, high = 1e-2, log = true }
"""


@pytest.fixture
def recipe(tmp_path):
    trial_table(tmp_path, scenes=4)
    (tmp_path / "recipe.toml").write_text(RECIPE)
    return tmp_path / "recipe.toml"


def weights(run):
    return np.concatenate([values.ravel() for _, values in sorted(read_checkpoint(run).weights.items())])


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_resumes_to_the_weights_of_an_unbroken_one(run, recipe, tmp_path, how):
    command = ["train", recipe, "--set", "training.epochs=120", "--set", "augmentation.noise=0.1", "--out"]
    assert "Traceback" not in interrupt(
        [*command, tmp_path / "broken"], (tmp_path / "broken" / "metrics.csv").exists, how
    )
    assert "Epoch 1:" not in run(*command, tmp_path / "broken").err
    run(*command, tmp_path / "whole")
    assert np.array_equal(weights(tmp_path / "broken"), weights(tmp_path / "whole"))


def test_two_processes_agree_with_one(recipe, tmp_path):
    for count in (1, 2):
        changes = {"training.processes": count, "model.dropout": 0, "training.device": "cpu"}
        sipred.train(recipe, out=tmp_path / str(count), changes=changes)
    assert weights(tmp_path / "2") == pytest.approx(weights(tmp_path / "1"), abs=1e-4)
    assert pd.read_csv(tmp_path / "2" / "metrics.csv").to_numpy() == pytest.approx(
        pd.read_csv(tmp_path / "1" / "metrics.csv").to_numpy(), rel=1e-3
    )


def test_mixed_precision_learns_and_patience_stops_it(recipe, tmp_path):
    changes = {
        "training.mixed_precision": "bf16",
        "training.epochs": 400,
        "training.patience": 3,
        "training.schedule": "constant",
    }
    trained = sipred.train(recipe, out=tmp_path / "run", changes=changes | {"training.learning_rate": 0.01})
    errors = pd.read_csv(tmp_path / "run" / "metrics.csv")["validation_error"]
    assert len(errors) == errors.idxmin() + 4 < 400
    assert trained.models[trained.model]["rmse"] == pytest.approx(errors.min(), abs=1)


def test_features_are_cached_by_content_and_configuration(recipe, tmp_path, monkeypatch):
    sipred.train(recipe, out=tmp_path / "first")
    reads, read = [], jobs.read
    monkeypatch.setattr(jobs, "read", lambda path, **options: reads.append(path.name) or read(path, **options))
    sipred.train(recipe, out=tmp_path / "again", changes={"seed": 1})
    assert not reads
    write_wav(tmp_path / "a" / "s1.wav", buzz(0.7, seed=77))
    with pytest.raises(sipred.SipredError, match=r"data .* changed since"):
        sipred.train(recipe, out=tmp_path / "first")
    assert reads == ["s1.wav"]
    sipred.train(recipe, out=tmp_path / "other", changes={"model.layout.time_bins": 5})
    assert len(reads) == 9


def test_two_runs_share_one_cache(recipe, tmp_path):
    environment = os.environ | {"SIPRED_CACHE": str(tmp_path / "shared")}
    runs = [start("train", recipe, "--out", tmp_path / name, env=environment) for name in "xy"]
    assert [(one.communicate(), one.returncode)[1] for one in runs] == [0, 0]
    assert np.array_equal(weights(tmp_path / "x"), weights(tmp_path / "y"))


def test_mistakes_are_named_before_any_work_and_nothing_is_lost(run, recipe, tmp_path):
    out = ["--out", tmp_path / "run"]
    assert "'training.epocs'" in run("train", recipe, *out, "--set", "training.epocs=1", status=2).err
    assert "'widht'" in run("train", recipe, *out, "--set", "model.widht=1", status=2).err
    assert not (tmp_path / "run").exists()
    (tmp_path / "a" / "s2.wav").rename(tmp_path / "away.wav")
    assert "a/s2.wav" in run("train", recipe, *out, status=2).err
    (tmp_path / "away.wav").rename(tmp_path / "a" / "s2.wav")
    run("train", recipe, *out)
    before = weights(tmp_path / "run")
    assert "training.epochs: 3 -> 5" in run("train", recipe, *out, "--set", "training.epochs=5", status=2).err
    assert "not the folder of such a run" in run("train", recipe, "--out", tmp_path / "a", "--overwrite", status=2).err
    assert (
        "holds the input"
        in run("train", recipe, *out, "--overwrite", "--set", f"start_from={tmp_path}/run", status=2).err
    )
    assert np.array_equal(weights(tmp_path / "run"), before)


def test_a_blank_signal_is_reported_and_left_out(run, recipe, tmp_path):
    write_wav(tmp_path / "a" / "s0.wav", np.zeros(12_000))
    assert "2 blank signals are left out: a/s0.wav" in run("train", recipe, "--out", tmp_path / "run").err
    assert read_checkpoint(tmp_path / "run").provenance["data"].startswith("14 trials")


def test_a_killed_search_resumes_and_keeps_its_best_trial(run, recipe, tmp_path):
    command = ["search", recipe, "--out", tmp_path / "study", "--set", "training.epochs=30", "--trials"]
    interrupt([*command, 7], (tmp_path / "study" / "trials" / "1" / "metrics.csv").exists)
    run(*command, 8)
    trials = pd.read_csv(tmp_path / "study" / "trials.csv")
    assert len(trials) == 8
    assert set(trials["state"]) == {"COMPLETE", "PRUNED"}
    assert trials["params_training.learning_rate"].is_unique
    best = trials[trials["state"] == "COMPLETE"].nsmallest(1, "value").iloc[0]
    assert read_recipe(tmp_path / "study" / "recipe.toml").training.learning_rate == pytest.approx(
        best["params_training.learning_rate"]
    )
    run("train", tmp_path / "study" / "recipe.toml", "--out", tmp_path / "again")
    assert np.array_equal(weights(tmp_path / "again"), weights(tmp_path / "study"))


def test_workers_share_a_study_in_any_storage(recipe, tmp_path):
    storage = f"sqlite:///{tmp_path}/study.db"
    sipred.search(recipe, out=tmp_path / "tuned", trials=5, workers=2, storage=storage)
    assert [trial.state.is_finished() for trial in optuna.load_study(study_name="tuned", storage=storage).trials] == [
        True
    ] * 5


def test_a_search_cannot_tune_on_test_trials(recipe, tmp_path):
    table = pd.read_csv(tmp_path / "table.csv").assign(
        split=lambda rows: np.where(rows["scene"] == "s3", "test", "train")
    )
    for name, score in (("low", 0), ("high", 100)):
        table.loc[table["split"] == "test", "correctness"] = score
        table.to_csv(tmp_path / "table.csv", index=False)
        sipred.search(recipe, out=tmp_path / name, trials=2)
    assert np.array_equal(weights(tmp_path / "low"), weights(tmp_path / "high"))


def test_a_synthetic_corpus_is_marked_and_trains(run, tmp_path):
    command = [
        "synthesize",
        "--speech",
        speech_folder(tmp_path / "speech"),
        "--out",
        tmp_path / "corpus",
        "--teacher",
        "haspi-fit",
    ]
    run(*command, "--scenes", 12, "--trials-per-scene", 2)
    labels = pd.read_csv(tmp_path / "corpus" / "trials.csv")["correctness"]
    assert len(labels) == 24 and labels.min() < 20 and labels.max() > 70
    assert "seed: 0 -> 1" in run(*command, "--trials-per-scene", 2, "--seed", 1, status=2).err
    run(
        "train", "stm-vit", "--data", tmp_path / "corpus", "--out", tmp_path / "run", "--set", "training.epochs=1",
        "--set", "model.members=1",
    )  # fmt: skip
    assert "a model (haspi-fit), not by listeners" in (tmp_path / "run" / "model" / "README.md").read_text()
    assert read_checkpoint(tmp_path / "run").fitted_on == read_checkpoint("haspi-fit").fitted_on


@pytest.mark.parametrize(
    "name", [name for name in shipped_recipes() if name.startswith(("dnn-ha", "causal-aid", "deepmfc"))]
)
def test_every_recipe_for_sound_takes_a_step(tmp_path, name):
    folder = speech_folder(tmp_path / "speech")
    changes = {"data.examples": 2, "data.validation_examples": 1, "data.clip_s": 0.6, "training.epochs": 1}
    changes |= {"data.music": folder} if name in ("deepmfc-music", "deepmfc-both") else {}
    trained = sipred.train(
        name, data=None if name == "deepmfc-music" else folder, out=tmp_path / "run", changes=changes
    )
    assert 0 < abs(trained.models[trained.model]["loss"]) < 100  # A logarithmic loss is negative.
    assert sipred.load(trained.model).provenance["training"]


def test_an_aid_can_be_searched(tmp_path):
    changes = {"data.examples": 2, "data.validation_examples": 1, "data.clip_s": 0.6, "training.epochs": 1}
    sipred.search(
        "causal-aid", data=speech_folder(tmp_path / "speech"), out=tmp_path / "run", changes=changes, trials=2
    )
    assert sipred.load(tmp_path / "run").config.width == read_recipe(tmp_path / "run" / "recipe.toml").model["width"]


@given(
    st.sampled_from(sorted(shipped_recipes())),
    st.sampled_from(
        [
            "kind",
            "seed",
            "start_from",
            "model",
            "model.layout",
            "model.layers",
            "data",
            "data.folds",
            "data.corpus",
            "data.speech",
            "training.epochs",
            "training.epochs.x",
            "loss",
            "loss.0.nerve",
            "loss.7.weight",
            "search.space",
            "format_version",
            "",
        ]
    ),
    st.sampled_from([0, -1, 2, 1e99, float("nan"), True, "x", "fusion", [], [1], {}, {"a": 1}]),
)
def test_any_recipe_is_read_or_refused(name, key, value):
    with contextlib.suppress(sipred.SipredError):
        recipe = read_recipe(name, data="data", changes={key: value})
        assert recipe.training.epochs > 0 and recipe.format_version == 1 and recipe.to_toml()
