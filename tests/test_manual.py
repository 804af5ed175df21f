"""The manual's examples run as they are written, except that long jobs are cut short."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sipred
from sipred.dsp.stored import seeded
from sipred.feedback import simulated_path
from sipred.io.checkpoints import shipped_checkpoints
from sipred.io.files import shipped_recipes
from sipred.workflows.demo import SPEECH
from sipred.workflows.kinds import KINDS, read_recipe
from tests.made_corpora import cpc2, speech_folder, write_wav
from tests.manual import COMMANDS, PAGES, ROOT, command_reference, examples
from tests.material import hiss

BRIEFLY = {  # By the start of a command. The last value of an option counts.
    "sipred train clarity": "--set training.epochs=1 --set model.members=2",
    "sipred search": "--trials 2 --set training.epochs=1 --set model.members=1",
    "sipred train stm-vit": "--set training.epochs=1 --set model.members=1",
    "sipred train d": "--set training.epochs=1 --set data.examples=2 --set data.validation_examples=1",
    "sipred synthesize": "--scenes 8 --trials-per-scene 1",
    "sipred evaluate-aids": "--sentences 1 --cfs 8 --no-noise",
    "sipred feedback talk.wav --path paths.npy --sweep": "--margin-db 0 --margin-db -8 --listener NH",
}


@pytest.fixture(scope="module")
def users_files(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("manual"), []
    sentences = [sipred.read(path, level_db_spl=65) for path in sorted(SPEECH.glob("*.flac"))]
    assert {sentence.rate_hz for sentence in sentences} == {16_000}
    for scene, clean in enumerate(sentence.to_array()[0] for sentence in sentences):
        write_wav(folder / "clean" / f"s{scene}.wav", clean)
        for system, noise_db_spl in (("a", 50), ("b", 65)):
            write_wav(folder / "outputs" / system / f"s{scene}.wav", 4 * (clean + hiss(len(clean), noise_db_spl)))
            files = f"outputs/{system}/s{scene}.wav", f"clean/s{scene}.wav"
            rows += [(*files, one, system, f"s{scene}", 140 - noise_db_spl - scene) for one in ("P01", "P02")]
    columns = ["signal", "reference", "listener", "system", "scene", "correctness"]
    pd.DataFrame(rows, columns=columns).to_csv(folder / "trials.csv", index=False)
    (folder / "listeners.csv").write_text("id,500,1k,4k\nP01,20,30,50\nP02,35,40,65\n")
    shutil.copy(folder / "outputs" / "a" / "s2.wav", folder / "aided.wav")
    shutil.copy(folder / "clean" / "s2.wav", folder / "clean.wav")
    write_wav(folder / "talk.wav", np.concatenate([sentence.to_array()[0] for sentence in sentences[:2]]))
    write_wav(folder / "noise" / "hiss.wav", hiss(48_000, 60))
    np.save(folder / "paths.npy", [simulated_path(np.random.default_rng(seed))[:100] for seed in range(2)])
    speech_folder(folder / "speech")
    shutil.copytree(folder / "clean", folder / "other-speech")
    cpc2(folder / "CPC2").rename(folder / "labels.json")
    return folder


def run_page(page, run):
    """Returns the names that its Python blocks made."""
    names = {}
    for language, code in examples(page):
        if language == "python":
            exec(code, names)
        elif language == "toml":
            Path("example.toml").write_text(code)
            run("search", "example.toml", "--trials", 1, "--set", "training.epochs=1")
        for line in code.splitlines() if language == "sh" else ():
            if line.startswith("sipred "):
                brief = "".join(options for start, options in BRIEFLY.items() if line.startswith(start))
                assert run(*shlex.split(line)[1:], *shlex.split(brief)).out
    return names


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.stem)
def test_the_examples_run(page, users_files, tmp_path, monkeypatch, run):
    monkeypatch.chdir(shutil.copytree(users_files, tmp_path / "work"))
    with seeded(0):
        names = run_page(page, run)
    if page.stem == "hearing-aids":  # Its training loop must also learn.
        assert names["loss"] < names["criterion"](names["clean"], reference=names["clean"], listeners="N4") - 0.1


def test_the_command_reference_is_current():
    assert COMMANDS.read_text() == command_reference(), "run python -m tests.manual"


def test_every_public_name_is_in_the_reference():
    text = (ROOT / "docs" / "api.md").read_text()
    assert [name for name in sipred.__all__ if not re.search(rf"[`.]{name}\b", text)] == []


def test_every_recipe_key_is_explained():
    def keys(values):
        for name, value in values.items():
            for one in value if isinstance(value, list | tuple) and name == "loss" else [value]:
                is_table = isinstance(one, dict) and name not in ("space", "backbone", "nerve")
                yield from (f"{name}.{key}" for key in keys(one)) if is_table else [name]

    found = set()
    for name in shipped_recipes():
        recipe = read_recipe(name, data="DATA")
        found |= {*keys(recipe.model_dump() | {"model": KINDS[recipe.kind].model.config_class().model_dump()})}
    assert sorted(key for key in found if f"`{key}`" not in (ROOT / "docs" / "recipes.md").read_text()) == []


@pytest.mark.parametrize(
    "page", [*PAGES, *ROOT.glob("recipes/*/README.md")], ids=lambda page: str(page.relative_to(ROOT))
)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles], anchor


@pytest.mark.parametrize("name", shipped_checkpoints())
def test_a_shipped_model_is_small_and_is_what_its_recipe_describes(name):
    recipe, model = read_recipe(name, data="DATA"), sipred.load(name)
    assert sum(path.stat().st_size for path in shipped_checkpoints()[name].iterdir()) < 10e6
    assert model.provenance["description"].split() == recipe.description.split()
    settings = model.config_class.parse(recipe.model).model_dump(exclude={"spread"})
    assert model.config.model_dump(exclude={"spread"}) == settings
