import runpy
import sys

import pandas as pd
import pytest

import sipred
from sipred.io.checkpoints import read_checkpoint
from sipred.io.files import bundled
from tests import made_corpora
from tests.material import data

SMALL = ["--set", "training.epochs=2", "--set", "model.members=2", "--set", "data.folds=2"]


@pytest.mark.parametrize(
    ("layout", "splits", "test_trials"),
    [("cpc1", ["test"], 8), ("cpc2", ["test.1", "test.2", "test.3"], 12), ("cpc3", ["dev"], 8)],
)
def test_from_the_folder_to_a_submission(run, tmp_path, layout, splits, test_trials):
    corpus = tmp_path / "corpus"
    label_file = getattr(made_corpora, layout)(corpus)
    labels = ["--labels", label_file] if label_file else []
    assert layout.upper() in run("info", corpus).out

    run("train", "clarity", "--data", corpus, "--out", tmp_path / "run", *SMALL)
    models = sorted((tmp_path / "run").rglob("model"))
    assert len(models) == len(splits) and len(pd.read_csv(tmp_path / "run" / "test.csv")) == test_trials
    assert read_checkpoint(models[0]).fitted_on > read_checkpoint("stm-vit").fitted_on
    assert sum(sipred.evaluate(tmp_path / "run" / "test.csv", labels=labels[1:], by=()).overlap.values()) == 0

    one = ["--set", "data.partition=1"] * (layout == "cpc2")
    run("search", "clarity", "--data", corpus, "--out", tmp_path / "tuned", "--trials", 2, *SMALL, *one)
    run(
        "score", corpus, *(f"--split={split}" for split in splits), "--model", tmp_path / "tuned",
        "--out", tmp_path / "r.csv",
    )  # fmt: skip
    files = ["--figure", tmp_path / "f.png", "--submission", tmp_path / "s.csv"]
    said = run("evaluate", tmp_path / "r.csv", *labels, *files).out
    submission = pd.read_csv(tmp_path / "s.csv", dtype={"signal_ID": str})
    assert all(word in said for word in ("rmse", "kendall", "severity", "listener")) and (tmp_path / "f.png").exists()
    assert list(submission) == ["signal_ID", "intelligibility_score"] and len(submission) == test_trials
    assert submission["intelligibility_score"].between(0, 100).all()
    assert set(submission["signal_ID"]) <= {path.stem for path in corpus.rglob("*.wav")}


def test_overlapping_splits_are_refused_with_the_count(run, tmp_path):
    made_corpora.cpc2(tmp_path / "corpus")
    splits = ["--set", "data.train=train.1", "--set", "data.test=train.2"]
    assert (
        "12 test trials are also training"
        in run("train", "clarity", "--data", tmp_path / "corpus", "--out", tmp_path / "run", *splits, status=2).err
    )


def test_the_nsim_baseline_trains_and_searches_on_a_clarity_corpus(tmp_path):
    made_corpora.cpc1(tmp_path / "corpus")
    changes = {"data.disjoint": ["listener"]}
    trained = sipred.search("nsim-svr", data=tmp_path / "corpus", out=tmp_path / "run", trials=3, changes=changes)
    assert sipred.evaluate(trained.test, by=()).figures["pearson"][0] > 0.7


def test_the_papers_study_prints_its_tables(tmp_path, monkeypatch, capsys):
    labels = made_corpora.cpc2(tmp_path / "corpus")
    small = [
        "model.backbone=vit_tiny_patch16_224",
        "pretrained=false",
        "model.layout.image_size=32",
        "training.epochs=1",
        "search.trials=2",
        "data.folds=2",
    ]
    arguments = [
        tmp_path / "corpus",
        "--labels",
        labels,
        "--out",
        tmp_path / "run",
        "--boundary",
        33,
        *(f"--set={one}" for one in small),
    ]
    monkeypatch.setattr(sys, "argv", ["study.py", *map(str, arguments)])
    runpy.run_path(str(bundled("recipes") / "zhou-stm-vit" / "study.py"))
    said = capsys.readouterr().out
    assert "11609" in said and said.count("HASPI v2") == said.count("STM-ViT") == 2


def test_vit_base_learns_from_its_pretrained_weights(tmp_path):
    data()  # It downloads 350 MB.
    table = made_corpora.trial_table(tmp_path, listeners=["N1"])
    changes = {"data.train": [], "data.test": [], "data.disjoint": ["scene"], "data.folds": 3, "training.epochs": 4}
    changes |= {"augmentation": {"affine": 0.01, "erasing": 0.0, "noise": 0.01}}
    trained = sipred.train("zhou-mild", data=table, out=tmp_path / "run", changes=changes)
    losses, weights = pd.read_csv(tmp_path / "run" / "metrics.csv")["loss"], read_checkpoint(trained.model).weights
    assert losses.iloc[-1] < 0.9 * losses.iloc[0] and sum(w.size for w in weights.values()) > 85e6
    assert weights["members.0.backbone.norm.weight"].std() > 0.05  # An untrained norm is all ones.
