import numpy as np
import pytest
import torch

import sipred
from tests.material import sound, speech, with_noise


def peer(model, noisy, clean):
    import pesq
    import pystoi
    from clarity.evaluator.mbstoi import mbstoi
    from torchmetrics.functional.audio.srmr import speech_reverberation_modulation_energy_ratio as srmr

    return {
        "stoi": lambda: pystoi.stoi(clean, noisy, 16_000),
        "estoi": lambda: pystoi.stoi(clean, noisy, 16_000, extended=True),
        "mbstoi": lambda: mbstoi(clean, clean, noisy, noisy, 16_000),
        "pesq": lambda: pesq.pesq(16_000, clean, noisy, "wb"),
        "srmr": lambda: float(srmr(torch.tensor(noisy), 16_000)),
    }[model]()


@pytest.mark.parametrize("model", ["stoi", "estoi", "mbstoi", "pesq", "srmr"])
def test_values_are_the_libraries_own(model):
    clean = speech(1)
    noisy = with_noise(clean, 8, "babble")
    reference = None if model == "srmr" else sound(clean)
    assert sipred.score(sound(noisy), "NH", reference=reference, model=model).value == pytest.approx(
        peer(model, noisy, clean), rel=0.01
    )


def test_mbstoi_gains_from_a_difference_between_the_ears():
    clean = speech(1)
    noise = with_noise(clean, -5) - clean
    same, opposed = (
        sipred.score(sound(clean + np.stack([noise, sign * noise])), "NH", reference=sound(clean), model="mbstoi").value
        for sign in (1, -1)
    )
    from clarity.evaluator.mbstoi import mbstoi

    assert same < opposed == pytest.approx(mbstoi(clean, clean, clean + noise, clean - noise, 16_000), rel=0.01)
