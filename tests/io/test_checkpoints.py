import contextlib
import json
import shutil
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import sipred
from sipred.io.checkpoints import INDEX_NAMES, KINDS, shipped_checkpoints
from sipred.predictors.catalog import INDICES
from sipred.workflows import kinds
from tests.material import buzz, hiss, sound

VERSION_1 = Path(__file__).parent / "version_1"
SHIPPED = shipped_checkpoints()


def test_the_tables_of_names_agree():
    assert set(kinds.KINDS) == set(KINDS) and set(INDICES) == set(INDEX_NAMES)


@pytest.mark.parametrize("name", SHIPPED)
def test_saving_and_loading_changes_nothing(tmp_path, name):
    model = sipred.load(name)
    model.save(tmp_path / "copy")
    copy = sipred.load(tmp_path / "copy")
    assert (copy.config, copy.provenance) == (model.config, model.provenance)
    torch.testing.assert_close(copy.state_dict(), model.state_dict(), rtol=0, atol=0)
    assert (tmp_path / "copy" / "README.md").read_text() == (SHIPPED[name] / "README.md").read_text()
    assert sum(path.stat().st_size for path in SHIPPED[name].iterdir()) < 10e6
    with pytest.raises(sipred.SipredError, match="exists already"):
        model.save(tmp_path / "copy")


def altered(folder, name, change):
    shutil.copytree(SHIPPED[name], folder, dirs_exist_ok=True)
    described = json.loads((folder / "model.json").read_text())
    change(described)
    (folder / "model.json").write_text(json.dumps(described))
    return folder


def test_a_newer_format_is_refused_by_name(tmp_path):
    with pytest.raises(sipred.SipredError, match="format_version 2 is newer"):
        sipred.load(altered(tmp_path, "haspi-fit", lambda described: described.update(format_version=2)))


def test_half_written_weights_are_refused(tmp_path):
    weights = altered(tmp_path, "stm-vit", lambda described: None) / "weights.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    with pytest.raises(sipred.SipredError, match="damaged"):
        sipred.load(tmp_path)


@given(
    st.sampled_from(["haspi-fit", "nsim-svr", "causal-aid", "deepmfc"]),
    st.sampled_from(
        [
            "kind",
            "config",
            "provenance",
            "format_version",
            "config.width",
            "config.spread",
            "config.slope",
            "provenance.fitted_on",
        ]
    ),
    st.sampled_from([None, 0, -1, 7, "x", "fusion", [], {}, {"a": 1}]),
)
def test_any_description_is_loaded_or_refused(tmp_path_factory, name, key, value):
    def change(described):
        *table, last = key.split(".")
        (described[table[0]] if table else described)[last] = value

    with contextlib.suppress(sipred.SipredError):
        assert sipred.load(altered(tmp_path_factory.mktemp("any"), name, change)).kind in KINDS


def test_version_1_files_still_open():
    """These files stand for what users have stored. They are never regenerated."""
    clean = buzz(1.5)
    result = sipred.score(
        sound(3 * clean + hiss(len(clean), 62)), "N2", reference=sound(clean), model=VERSION_1 / "checkpoint"
    )
    assert result.value == pytest.approx(41.234, abs=0.05)
    assert kinds.read_recipe(VERSION_1 / "recipe.toml").training.epochs == 30
    assert sipred.compare(VERSION_1 / "results.csv").systems["system"].tolist() == ["b", "a"]
    assert sipred.evaluate(VERSION_1 / "results.csv", by=()).overlap == {"checkpoint": 24}
