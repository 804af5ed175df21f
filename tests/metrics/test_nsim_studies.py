"""The two studies of Cheema and Puria 2025, as their recipes run them."""

import runpy

import numpy as np

from sipred.io.files import bundled
from tests.made_corpora import write_wav
from tests.material import buzz, data


def study(number):
    return runpy.run_path(str(bundled("recipes") / "cheema-nsim" / f"study_{number}.py"))


def test_nsim_explains_real_listeners_consonant_scores():
    explained = study(1)["table_3"](data() / "qvcv")["R²"]
    assert explained["MR NSIM"] >= 0.485 and explained["FT NSIM"] >= 0.352
    assert explained["MR and FT NSIM, PTA"] >= explained["PTA alone"] - 0.02


def test_the_effect_grows_with_fibre_loss_for_every_material_and_level(tmp_path):
    effects = study(2)["effects"](write_wav(tmp_path / "word.wav", buzz(0.4)).parent)
    assert effects.shape == (12, 7) and (np.diff(effects) > 0).all()
