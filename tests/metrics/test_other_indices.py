import numpy as np
import pytest
import scipy.signal
import soundfile

import sipred
from benchmarks import peers
from tests.material import case, data, sound, speech, with_noise


def value(model, signal, reference):
    return sipred.score(sound(signal), "NH", reference=sound(reference), model=model).value


@pytest.mark.parametrize("model", ["stoi", "estoi", "mbstoi", "pesq", "srmr"])
def test_values_are_the_peers(model):
    clean = np.stack([speech(1)] * 2)
    noisy = np.stack([with_noise(speech(1), 8, "babble")] * 2)
    assert value(model, noisy, clean) == pytest.approx(float(getattr(peers, model)(noisy, clean, 16_000)), rel=0.01)


@pytest.mark.parametrize("index", range(1, 7))
def test_srmr_is_torchmetrics_under_noise_clipping_filters_and_reverberation(index):
    signal, clean, _ = case(index, 16_000)
    peer = float(peers.srmr(signal[None] / np.abs(signal).max() / 2, None, 16_000))
    assert value("srmr", signal, clean) == pytest.approx(peer, rel=0.005)


@pytest.mark.parametrize("snr_db", [-6, 6])
def test_mbstoi_is_pyclaritys_in_a_room(snr_db):
    def placed(source, name):
        response, rate_hz = soundfile.read(data() / "rooms" / f"brir_R00001_{name}_CH1.wav")
        return scipy.signal.fftconvolve(source[None], scipy.signal.resample_poly(response.T, 16_000, rate_hz, axis=1))

    clean = speech(2)[:40_000]
    target, noise = placed(clean, "t"), placed(with_noise(clean, snr_db, "babble") - clean, "i1")
    assert value("mbstoi", target + noise, target) == pytest.approx(
        peers.mbstoi(target + noise, target, 16_000), abs=0.005
    )


def test_mbstoi_gains_from_a_difference_between_the_ears():
    clean = np.stack([speech(1)] * 2)
    noise = with_noise(speech(1), -5) - speech(1)
    same, opposed = (clean + np.stack([noise, sign * noise]) for sign in (1, -1))
    peer = peers.mbstoi(opposed, clean, 16_000)
    assert value("mbstoi", same, clean) < value("mbstoi", opposed, clean) == pytest.approx(peer, rel=0.01)
