"""What holds for every scorer."""

import numpy as np
import pytest
import torch

import sipred
from sipred.predictors.catalog import INDICES, load_scorer
from tests.material import buzz, hiss, sound

DIFFERENTIABLE = ["haspi", "hasqi", "haaqi", "nsim", "ncc", "mbstoi", "srmr", "stm-vit", "haspi-fit", "nsim-svr"]
ALL = [*DIFFERENTIABLE, *(name for name in INDICES if name not in DIFFERENTIABLE)]
CLEAN = buzz(1.2)
NOISY = 2 * CLEAN + hiss(len(CLEAN), 57)


def batch(signal, reference=CLEAN, listeners="N2", **options):
    signal, reference = (torch.as_tensor(x).view(-1, x.shape[-1]) for x in (signal, reference))
    return sipred.Batch.from_samples(signal, reference=reference, listeners=listeners, rate_hz=16_000, **options)


def value(name, signal, reference=CLEAN, listener="N2"):
    return sipred.score(sound(signal), listener, reference=sound(reference), model=name).value


@pytest.mark.parametrize("name", ALL)
def test_a_padded_batch_equals_its_items_alone_and_repeats(name):
    short, state = 14_000, (np.random.get_state()[1].copy(), torch.get_rng_state())  # noqa: NPY002
    signals, references = (
        np.stack([NOISY, np.r_[3 * NOISY[:short], hiss(len(CLEAN) - short, 90)]]),
        np.stack([CLEAN, CLEAN]),
    )
    together = load_scorer(name)(
        batch(signals.astype(np.float32), references, ["N2", "N3"], lengths=[len(CLEAN), short])
    )
    assert together.tolist() == pytest.approx(
        [value(name, NOISY), value(name, 3 * NOISY[:short], CLEAN[:short], "N3")], rel=1e-3
    )
    assert value(name, NOISY) == value(name, NOISY)
    assert np.array_equal(state[0], np.random.get_state()[1]) and torch.equal(state[1], torch.get_rng_state())  # noqa: NPY002


@pytest.mark.parametrize("name", ALL)
def test_silence_scores_the_least_and_a_muted_ear_costs_nothing(name):
    assert value(name, 0 * CLEAN) == pytest.approx(1 if name == "pesq" else 0, abs=1e-3)
    assert value(name, [0 * NOISY, NOISY]) == pytest.approx(value(name, NOISY), abs=0.01 * load_scorer(name).best)


@pytest.mark.parametrize("name", [name for name in ALL if name != "srmr"])
def test_delay_and_trailing_silence_are_aligned_away(name):
    late = np.pad(NOISY, (8000, 8000))
    assert value(name, late) == pytest.approx(value(name, NOISY), abs=0.01 * load_scorer(name).best)


@pytest.mark.parametrize("name", [name for name in ALL if name != "srmr"])
def test_short_and_silent_references_are_refused(name):
    with pytest.raises(sipred.SipredError, match=r"reference.* is silent"):
        value(name, NOISY, 0 * CLEAN)
    if name == "nsim":
        assert 0 < value(name, NOISY[:1600], CLEAN[:1600]) < 1
    else:
        with pytest.raises(sipred.SipredError, match=r"0\.100 s; at least 0\.5 s"):
            value(name, NOISY[:1600], CLEAN[:1600])


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_gradients_match_finite_differences(name):
    scorer, x = load_scorer(name).double(), torch.tensor(NOISY, requires_grad=True)
    (gradient,) = torch.autograd.grad(scorer(batch(x)).sum(), x)
    step = 1e-8 * torch.tensor(hiss(len(NOISY), 100, 1)) + 1e-7 * gradient / gradient.std()
    with torch.no_grad():
        measured = float(scorer(batch(x + step)) - scorer(batch(x - step))) / 2
    assert measured > 0 and measured == pytest.approx(float(gradient @ step), rel=0.02)


@pytest.mark.parametrize("name", DIFFERENTIABLE)
@pytest.mark.parametrize(
    "signal", [0 * NOISY, 1e-7 * NOISY, NOISY * (np.arange(len(NOISY)) < 6000)], ids=["silent", "faint", "cut"]
)
def test_gradients_are_finite_on_silence(name, signal):
    x = torch.tensor(signal, dtype=torch.float32, requires_grad=True)
    score = load_scorer(name)(batch(x)).sum()
    assert score.isfinite() and torch.autograd.grad(score, x)[0].isfinite().all()


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_every_tensor_follows_the_inputs_device(name):
    scorer, items = load_scorer(name), batch(torch.tensor(NOISY, dtype=torch.float32, requires_grad=True))
    with torch.device("meta"):  # Any tensor that does not follow the input lands here, and fails.
        assert scorer(items).device.type == "cpu"
