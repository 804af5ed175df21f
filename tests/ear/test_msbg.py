import numpy as np
import pytest
import scipy.signal
import torch

import sipred
from sipred.core.audiogram import NORMAL
from sipred.ear import severity
from sipred.ear.envelopes import centres_hz, heard_envelopes_db
from sipred.ear.msbg import lowpass_envelope, simulate_batch
from tests.material import buzz, case, hiss, pyclarity_audiogram, sound, tone, trial

N3 = sipred.Listener.standard("N3")


def third_octaves_db(samples):
    spectrum, hz = np.abs(np.fft.rfft(samples.astype(float), 2**18)) ** 2, np.fft.rfftfreq(2**18, 1 / 44_100)
    edges = 1000 * 2 ** (np.arange(-13.5, 13) / 3)
    return 10 * np.log10(np.histogram(hz, edges, weights=spectrum)[0] + 1e-30)


@pytest.mark.parametrize("index", range(40))
def test_spectrum_is_within_1_db_of_pyclarity(monkeypatch, index):
    from clarity.evaluator.msbg import msbg

    # With the active level taken as the overall one, pyclarity does not rescale its input.
    monkeypatch.setattr(msbg, "measure_rms", lambda x, *_: (np.sqrt(np.mean(x**2)), np.arange(len(x)), 0, 0))
    signal, _, listener = case(index, 44_100)
    signal = np.pad(signal, (0, 3000))
    ear = msbg.Ear(ahr=0)
    ear.set_audiogram(pyclarity_audiogram(listener))
    theirs = third_octaves_db(ear.process(signal)[0])
    ours = third_octaves_db(sipred.simulate(sound(signal, 44_100), listener).to_array()[0])
    assert np.abs(ours - theirs)[theirs > theirs.max() - 40].max() < 1


@pytest.mark.parametrize("rate_hz", [8000, 16_000, 32_000, 44_100, 48_000])
def test_any_rate_works_and_the_output_is_aligned(rate_hz):
    x = scipy.signal.resample_poly(buzz(), rate_hz, 16_000)
    heard = sipred.simulate(sound(x, rate_hz), "NH")
    assert heard.to_array().shape == (1, len(x)) and heard.level_db_spl == pytest.approx(65, abs=1.5)
    # MSBG's published banks put the lowest bands a few milliseconds ahead, so the bulk delay is measured with noise.
    x = hiss(rate_hz, 65)
    heard = sipred.simulate(sound(x, rate_hz), "NH").to_array()[0]
    likeness = np.abs(scipy.signal.hilbert(scipy.signal.correlate(heard, x)))
    assert abs(likeness.argmax() - len(x) + 1) < 2e-4 * rate_hz


def test_each_ear_keeps_its_level():
    heard = sipred.simulate(sound([0.1 * buzz(), buzz()]), N3).pressure_pa
    assert heard[0] == pytest.approx(sipred.simulate(sound(0.1 * buzz()), N3).pressure_pa[0])
    assert heard[1] == pytest.approx(sipred.simulate(sound(buzz()), N3).pressure_pa[0])


def test_one_channel_reaches_two_different_ears():
    left, right = sipred.simulate(sound(buzz()), "N1/N4").pressure_pa.std(1)
    assert left > 10 * right


@pytest.mark.parametrize("threshold", [105, 110, 120])
def test_a_dead_region_is_silent(threshold):
    listener = {1000: 0, 1500: threshold, 8000: threshold}
    assert sipred.simulate(sound(tone(5000, 90) * np.hanning(8000)), listener).level_db_spl < 0
    assert sipred.simulate(sound(tone(400, 70)), listener).level_db_spl == pytest.approx(70, abs=3)


def test_recruitment_doubles_the_growth_of_level_at_half_the_range():
    quiet, loud = (sipred.simulate(sound(tone(1000, level)), {1000: 52.5}).level_db_spl for level in (70, 90))
    assert loud - quiet == pytest.approx(40, abs=1)


@pytest.mark.parametrize(
    ("resolution", "cutoff_hz"),
    [(severity.NORMAL, 72.3), (severity.MILD, 46.8), (severity.MODERATE, 31.8), (severity.SEVERE, 16.9)],
)
def test_tmtf_cutoffs_are_table_2s(resolution, cutoff_hz):
    modulation = torch.sin(2 * np.pi * cutoff_hz * torch.arange(20_000) / 2000)
    assert float(
        lowpass_envelope(modulation, resolution.time_constant_s, rate_hz=2000).std() / modulation.std()
    ) == pytest.approx(0.707, abs=0.005)


def test_the_temporal_lowpass_flattens_fast_modulation():
    x = sound(tone(3000, 85) * (1 + 0.5 * np.sin(2 * np.pi * 60 * np.arange(8000) / 16_000)))
    envelopes = [
        np.abs(scipy.signal.hilbert(sipred.simulate(x, "N4", temporal_lowpass=on).to_array()[0]))[2000:-2000]
        for on in (False, True)
    ]
    plain, blurred = (envelope.std() / envelope.mean() for envelope in envelopes)
    assert blurred / plain == pytest.approx(0.27, abs=0.07)


def test_the_predictors_ear_follows_table_1_without_jumping():
    resolutions = [severity.smooth_resolution(NORMAL.shifted(loss)) for loss in (0, 25, 45.5, 70)]
    assert [(r.broadening, len(centres_hz(r))) for r in resolutions] == [(1, 36), (1.5, 36), (2, 28), (3, 19)]
    audio = trial(30 * buzz(), buzz()).signal
    for boundary in (15, 25, 35, 45.5, 56):
        below, above = (heard_envelopes_db(audio, NORMAL.shifted(boundary + step)) for step in (-0.01, 0.01))
        assert (above - below).abs().mean() < 0.05


def test_a_batch_has_a_listener_for_each_item_and_true_gradients():
    x = torch.tensor(np.stack([buzz(0.3), buzz(0.3, seed=1)])[:, None] * 10, requires_grad=True)
    listeners = [N3, sipred.Listener.standard("N1")]

    def energy(samples):
        return simulate_batch(samples, listeners, rate_hz=16_000, temporal_lowpass=True).square().sum((1, 2)).log()

    assert torch.equal(
        simulate_batch(x, listeners, rate_hz=16_000)[1], simulate_batch(x[1:], listeners[1:], rate_hz=16_000)[0]
    )
    with torch.device("meta"):  # Any tensor that does not follow the input lands here, and fails.
        (gradient,) = torch.autograd.grad(energy(x).sum(), x)
    step = 1e-6 * x.detach().roll(7, -1)
    assert float((energy(x + step) - energy(x - step)).detach().sum() / 2) == pytest.approx(
        float((gradient * step).sum()), rel=0.02
    )
    silence = torch.zeros_like(x, requires_grad=True)
    assert torch.autograd.grad(simulate_batch(silence, listeners, rate_hz=16_000).sum(), silence)[0].isfinite().all()
