import json

import pandas as pd
import pytest

import sipred
from sipred.corpora.corpus import trial_ids
from sipred.corpora.splits import crossed_folds, holdout_folds
from sipred.io.checkpoints import read_checkpoint
from tests import made_corpora
from tests.material import data

KEYS = ["listener", "system", "scene"]


@pytest.fixture
def real_metadata(tmp_path):
    (tmp_path / "clarity_CPC1_data").mkdir()
    (tmp_path / "clarity_CPC1_data" / "metadata").symlink_to(data() / "clarity" / "cpc1_metadata")
    people = sipred.read_listeners(data() / "clarity" / "cpc1_metadata" / "listeners.CPC1_train.json")
    return sipred.read_corpus(tmp_path), people


def test_the_real_cpc1_metadata_is_read_whole(real_metadata):
    corpus, people = real_metadata
    assert corpus.table["split"].value_counts().to_dict() == {
        "train": 4863,
        "train_indep": 3580,
        "test": 2421,
        "test_indep": 632,
    }
    assert next(corpus.split("test").records()).listener == people["L0216"]


@pytest.mark.parametrize(("split", "count"), [("test", 1650), ("test_indep", 476)])
def test_the_shipped_models_know_which_cpc1_trials_they_were_fitted_on(real_metadata, split, count):
    ids = trial_ids(real_metadata[0].split(split).table)
    for name in ("haspi-fit", "fusion", "stm-vit", "nsim-svr"):
        assert ids.isin(read_checkpoint(name).fitted_on).sum() == count


def test_evaluation_leaves_those_trials_out(run, tmp_path):
    metadata = data() / "clarity" / "cpc1_metadata"
    records = json.loads((metadata / "CPC1.test.json").read_text())[:30]
    made_corpora.cpc1(
        tmp_path / "cpc1", {"test": records}, json.loads((metadata / "listeners.CPC1_train.json").read_text())
    )
    run("score", tmp_path / "cpc1", "--out", tmp_path / "r.csv")
    found = sipred.evaluate(tmp_path / "r.csv", by=())
    assert 0 < found.overlap["stm-vit"] < 30 and found.figures["trials"].tolist() == [30, 30 - found.overlap["stm-vit"]]


def test_folds_share_no_listener_system_or_scene():
    table = pd.read_csv(data() / "clarity" / "listener_scores.csv")
    crossed = list(crossed_folds(table, KEYS, 4, 0))
    assert sorted(row for _, validation in crossed for row in validation) == list(range(len(table)))
    for training, validation in [*holdout_folds(table, KEYS, 5, 0), *crossed]:
        assert len(training) > 4000 and len(validation)
        assert not any({*table[key].iloc[training]} & {*table[key].iloc[validation]} for key in KEYS)


def test_info_lists_missing_and_unreadable_files(run, tmp_path):
    made_corpora.cpc3(tmp_path)
    gone, broken, *_ = sorted(tmp_path.rglob("train/signals/*.wav"))
    gone.unlink()
    broken.write_text("no audio")
    said = run("info", tmp_path, status=1).out
    assert "24 trials, 24 labelled, 4 listeners, 3 systems" in said
    assert f"{gone} does not exist" in said
    assert f"{broken}: not a whole" in said
