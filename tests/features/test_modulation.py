import numpy as np
import pytest
import torch

import sipred
from sipred.features.modulation import SPECTRAL_RAD_PER_ROW, TEMPORAL_HZ, Layout, modulations, normal_ncc
from sipred.features.neurogram import nerve_activity, neurograms
from tests.material import buzz, hiss, sound, trial


@pytest.mark.parametrize("spectral", range(5))
def test_each_gabor_filter_peaks_on_its_own_ripple(spectral):
    rows, time_s = np.arange(36)[:, None] - 17.5, np.arange(1500) / 250
    for temporal, rate_hz in enumerate(TEMPORAL_HZ):
        ripple = np.cos(SPECTRAL_RAD_PER_ROW[spectral] * rows) * np.cos(2 * np.pi * rate_hz * time_s)
        size = modulations(torch.tensor(ripple))[..., 12:24, 300:-300].square().mean((-2, -1))
        assert divmod(int(size.argmax()), 10) == (spectral, temporal)


def test_the_bank_has_the_published_spacing_and_reaches_past_the_cutoffs():
    assert pytest.approx([0, 0.184, 0.376, 0.769, 1.571], abs=0.001) == SPECTRAL_RAD_PER_ROW
    assert TEMPORAL_HZ[1] <= 2 and TEMPORAL_HZ[-1] > 50


def test_correlation_falls_with_noise_and_sees_the_threshold():
    def ncc(signal, listener):
        return sipred.extract_features(sound(signal), listener, reference=sound(buzz(2)), kinds=["stm"])["ncc"].mean()

    assert ncc(buzz(2), "NH") > 0.95 > 0.8 > ncc(buzz(2) + hiss(32_000, 60), "NH") > 0.2
    assert abs(ncc(0.1 * buzz(2), "N6")) < 0.02


def test_the_normal_ear_hears_the_noise_but_not_the_volume_or_a_muted_side():
    def ncc(signal):
        return normal_ncc(trial(signal, buzz(2)).ears(), Layout()).numpy()

    noisy = buzz(2) + hiss(32_000, 60)
    assert ncc(buzz(2)).mean() > ncc(noisy).mean() + 0.2
    for same in (0.03 * noisy, 30 * noisy, np.stack([0 * noisy, noisy]), np.stack([noisy, -noisy])):
        assert ncc(same) == pytest.approx(ncc(noisy), abs=0.005)


def test_neurograms_add_up_over_types_and_spikes_repeat():
    def neurogram(**options):
        return sipred.extract_features(sound(buzz(0.5)), "N2", kinds=["neurogram"], **options)["neurogram"]

    assert neurogram().shape == (1, 1, 30, 77) and neurogram(timing="fine-timing").shape[-1] == 3332
    assert neurogram(by_type=True).sum(1, keepdims=True) == pytest.approx(neurogram(), rel=1e-4)
    assert np.array_equal(neurogram(spike_seed=1), neurogram(spike_seed=1))
    assert not np.array_equal(neurogram(spike_seed=1), neurogram(spike_seed=2))
    assert neurogram(spike_seed=1).mean() == pytest.approx(neurogram().mean(), rel=0.03)


def test_a_long_sounds_neurograms_are_the_same_in_pieces():
    x, listener = torch.tensor(2 * buzz(11, 20_000), dtype=torch.float32), sipred.Listener.standard("N1")
    whole = nerve_activity(x, listener.left, listener.fibres)
    for timing, pieced in neurograms(x, listener.left, listener.fibres, by_type=False).items():
        torch.testing.assert_close(pieced, whole.neurogram(timing), rtol=0.005, atol=1.0)
