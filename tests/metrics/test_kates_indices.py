import numpy as np
import pytest
import scipy.signal

import sipred
from tests.material import buzz, case, hiss, pyclarity_audiogram, sound, speech, with_noise


def ours(model, signal, reference, listener, rate_hz=24_000, **options):
    return sipred.score(
        sound(signal, rate_hz), listener, reference=sound(reference, rate_hz), model=model, **options
    ).value


def theirs(model, signal, reference, listener, equalisation=1):
    from clarity.evaluator import haaqi, haspi, hasqi

    np.random.seed(0)  # noqa: NPY002
    arguments = reference, 24_000, signal, 24_000, pyclarity_audiogram(listener)
    if model == "haspi":
        return haspi.haspi_v2(*arguments, level1=100)[0]
    return (hasqi.hasqi_v2 if model == "hasqi" else haaqi.haaqi_v1)(*arguments, equalisation, level1=100)[0]


@pytest.mark.parametrize(
    ("model", "on_average", "at_worst"), [("haspi", 0.005, 0.02), ("hasqi", 0.01, 0.03), ("haaqi", 0.01, 0.03)]
)
def test_agreement_with_pyclarity(model, on_average, at_worst):
    cases = [case(index, 24_000, music=model == "haaqi") for index in range(40)]
    expected = np.array([theirs(model, *one) for one in cases])
    errors = np.abs([ours(model, *one) for one in cases] - expected)
    print(f"{model}: mean {errors.mean():.4f}, worst {errors.max():.4f}")
    assert np.ptp(expected) > (0.9 if model == "haspi" else 0.6)
    assert errors.mean() < on_average and errors.max() < at_worst


@pytest.mark.parametrize("model", ["hasqi", "haaqi"])
def test_a_reference_that_has_nal_r_already(model):
    clean, listener = 8 * buzz(1, 24_000), sipred.Listener.standard("N3")
    noisy = clean + hiss(len(clean), 62)
    assert ours(model, noisy, clean, listener, reference_has_nal_r=True) == pytest.approx(
        theirs(model, noisy, clean, listener, 2), abs=0.01
    )


def test_haspi_takes_each_sound_at_its_own_rate():
    clean, sharp = speech(3), ("kaiser", 10)  # The default window leaves images in the top band.
    noisy = with_noise(clean, 2)
    expected = ours("haspi", noisy, clean, "N2", 16_000)
    reference = sound(scipy.signal.resample_poly(clean, 441, 160, window=sharp), 44_100)
    assert 0.2 < expected < 0.95
    for signal in (sound(noisy), sound(scipy.signal.resample_poly(noisy, 3, 1, window=sharp), 48_000)):
        assert sipred.score(signal, "N2", reference=reference, model="haspi").value == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(("kept", "most"), [(0.1, 0.2), (0.5, 0.6)])
def test_haspi_counts_missing_speech_as_unheard(kept, most):
    clean = buzz(6)
    assert ours("haspi", clean[: round(kept * len(clean))], clean, "NH", 16_000) < most


def test_an_inaudible_reference_is_named():
    with pytest.raises(sipred.SipredError, match="inaudible at -15 dB SPL"):
        ours("haspi", buzz(), 1e-4 * buzz(), "NH", 16_000)
