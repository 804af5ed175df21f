import numpy as np
import pytest
import scipy.ndimage
import scipy.stats
import torch

import sipred
from sipred.metrics.nsim import Nsim, cnd_effect, nsim
from tests.bruce import bruce_neurogram
from tests.material import buzz, sound, speech


def test_nsim_is_equations_2_and_3():
    random = np.random.default_rng(0)
    r = random.uniform(10, 200, (8, 20))
    d = 0.6 * r + random.uniform(0, 80, r.shape)

    def mean(x):
        return scipy.ndimage.gaussian_filter(x, 0.5, radius=1)[1:-1, 1:-1]

    c1, c3 = (0.01 * np.ptp(r)) ** 2, (0.03 * np.ptp(r)) ** 2 / 2
    luminance = (2 * mean(r) * mean(d) + c1) / (mean(r) ** 2 + mean(d) ** 2 + c1)
    structure = (mean(r * d) - mean(r) * mean(d) + c3) / (
        np.sqrt((mean(r * r) - mean(r) ** 2) * (mean(d * d) - mean(d) ** 2)) + c3
    )
    assert float(nsim(torch.tensor(r), torch.tensor(d))) == pytest.approx(np.mean(luminance * structure))


def test_the_cnd_effect_grows_with_the_loss_of_fibres():
    word = sound(10 * buzz(0.5))
    profiles = [*(f"cnd{percent}" for percent in range(0, 101, 20)), "cnd100h20"]
    values = [
        sipred.score(word, f"Sloping-{profile}", reference=word, model=Nsim(by_type=True)).value for profile in profiles
    ]
    assert sipred.score(word, "cnd0", reference=word, model=Nsim(by_type=True)).value == pytest.approx(1, abs=1e-3)
    assert np.all(np.diff([cnd_effect(values[0], value) for value in values]) > 0)


def test_audiograms_rank_as_they_do_with_brucezilany():
    word, names = speech(1)[4000:12_000], ("NH", "N1", "N2", "N3", "N4", "N5", "S1", "S2", "S3", "Moderate")
    cfs_hz = np.geomspace(250, 8000, 12)
    neurograms = [bruce_neurogram(word, sipred.Listener.standard(name).left, cfs_hz) for name in names]
    theirs = [float(nsim(neurograms[0], neurogram)) for neurogram in neurograms]
    ours = [sipred.score(sound(word), name, reference=sound(word), model="nsim").value for name in names]
    print(f"Spearman {scipy.stats.spearmanr(ours, theirs).statistic:.3f}", np.round(ours, 2), np.round(theirs, 2))
    assert scipy.stats.spearmanr(ours, theirs).statistic >= 0.9
