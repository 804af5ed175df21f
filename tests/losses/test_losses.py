import numpy as np
import pytest
import scipy.ndimage
import torch

import sipred
from sipred.losses import PRESETS, IntelligibilityLoss, NerveResponseLoss, NerveTerms, WeightedSum
from sipred.losses.nerve import above_response_threshold
from tests.material import buzz, hiss, tone

CLEAN = torch.tensor(np.stack([buzz(0.8), buzz(0.8, seed=1)])).float()
NOISY = CLEAN + torch.tensor(hiss(CLEAN.shape[-1], 58)).float()
NAMES = ["stm-vit", "ncc", "haspi", "hasqi", "nsim", "estoi", *PRESETS]


def make(name, **options):
    return (NerveResponseLoss if name in PRESETS else IntelligibilityLoss)(name, rate_hz=16_000, **options)


@pytest.mark.parametrize("name", NAMES)
def test_a_step_against_the_gradient_lowers_the_loss(name):
    loss, output = make(name).train(), NOISY.clone().requires_grad_()
    before = loss(output, reference=CLEAN, listeners="N1")
    before.backward()
    assert loss(NOISY - 1e-4 * output.grad / output.grad.std(), reference=CLEAN, listeners="N1") < before
    assert loss(CLEAN, reference=CLEAN, listeners="NH") < 0.3 * before.detach() + 0.1 * (name == "stm-vit")
    assert not any(parameter.requires_grad for parameter in loss.parameters())


@pytest.mark.parametrize("name", ["stm-vit", "haspi", "estoi", "r2,rp2,Rp2,Tx", "CS_PReLU"])
def test_padding_ears_silence_and_autocast(name):
    loss, people = (
        make(name, reduction="none"),
        [sipred.Listener.standard("N1"), sipred.Listener({1000: 20}, {1000: 45})],
    )
    output, reference = (torch.stack([x, 2 * x], 1) for x in (NOISY, CLEAN))
    with torch.autocast("cpu", torch.bfloat16):
        together = loss(output, reference=reference, listeners=people, lengths=torch.tensor([12_800, 9000]))
    alone = loss(output[1:, :, :9000], reference=reference[1:, :, :9000], listeners=people[1:])
    assert float(together[1]) == pytest.approx(float(alone), rel=2e-3)
    for reference in (CLEAN, 0 * CLEAN):
        silence = torch.zeros_like(CLEAN, dtype=torch.bfloat16, requires_grad=True)
        values = loss(silence, reference=reference, listeners="N3")
        assert values.isfinite().all() and torch.autograd.grad(values.sum(), silence)[0].isfinite().all()


def test_a_users_model_is_left_as_it_was():
    model = sipred.load("stm-vit").requires_grad_().train()
    IntelligibilityLoss(model, rate_hz=16_000)(
        NOISY.clone().requires_grad_(), reference=CLEAN, listeners="N1"
    ).backward()
    assert model.training
    assert all(parameter.requires_grad and parameter.grad is None for parameter in model.parameters())


def test_losses_are_weighted_and_summed():
    first, second = make("haspi"), make("r")
    values = [
        float(loss(NOISY, reference=CLEAN, listeners="N2"))
        for loss in (first, second, WeightedSum({first: 2, second: 0.5}))
    ]
    assert values[2] == pytest.approx(2 * values[0] + 0.5 * values[1])


def test_mistakes_are_named():
    with pytest.raises(sipred.SipredError, match="fusion has no gradients"):
        make("fusion")
    with pytest.raises(sipred.SipredError, match="2 signals but 3 listeners"):
        make("haspi")(NOISY, reference=CLEAN, listeners=["N1"] * 3)
    with pytest.raises(sipred.SipredError, match=r"NaN .* signal 1"):
        make("haspi")(NOISY * torch.tensor([[1], [np.nan]]), reference=CLEAN, listeners="N1")


def nerve(output, reference, listener, **terms):
    return float(
        NerveResponseLoss(NerveTerms(**terms), rate_hz=20_000)(output, reference=reference, listeners=listener)
    )


def test_what_the_options_of_the_nerve_loss_do():
    speech, silence = torch.tensor(buzz(0.4, 20_000))[None].float(), torch.zeros(1, 8000)
    whistle, hum = (torch.tensor(tone(hz, 60, 0.4, 20_000) * np.hanning(8000)).float() for hz in (9000, 300))
    assert nerve(speech + whistle, speech, "NH", response=0) > 30 * nerve(speech + hum, speech, "NH", response=0)
    assert nerve(silence, silence, "7,0,0", remove_resting_rate=True) < 0.01 * nerve(silence, silence, "7,0,0")
    assert 0.38 < nerve(speech, speech, "Slope35", frequency_emphasis=True) / nerve(speech, speech, "Slope35") < 0.7
    reference, later_hum = torch.cat([speech, silence], -1), torch.cat([speech, hum[None]], -1)
    assert nerve(later_hum, reference, "NH", stimulus_threshold=True, out_of_band=0) < 0.01 * nerve(
        later_hum, reference, "NH"
    )


def test_the_response_threshold_is_equation_18():
    response = np.abs(buzz(0.3, 20_000))
    rms = np.sqrt(scipy.ndimage.uniform_filter1d(response**2, 51, mode="constant"))
    low, high = (
        extreme(rms, 1001, mode="nearest")
        for extreme in (scipy.ndimage.minimum_filter1d, scipy.ndimage.maximum_filter1d)
    )
    assert np.array_equal(above_response_threshold(torch.tensor(response)), response > low + 0.4 * (high - low))
