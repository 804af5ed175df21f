import numpy as np
import pytest
import torch

from sipred import Fibres, Listener, Periphery
from sipred.core.audiogram import NORMAL
from sipred.ear.brainstem import brainstem_waves, efr_sum_nv, stage_gains
from sipred.ear.cochlea import bundle_displacement_nm, greenwood_cfs_hz
from sipred.ear.hair_cell import firing_rates, receptor_potential_mv, resting_rates
from tests.material import buzz, tone

AMPLITUDES_NM = np.array([0, 10, 20, 40, 80, 160, 320, 1000])
MEAN_MV = [-57.66, -57.27, -56.35, -54.34, -51.93, -50.02, -48.97, -48.42]
MEAN_RATES = [
    [49.6, 60.6, 90.8, 139.0, 151.7, 153.6, 154.2, 154.4],
    [6.7, 8.7, 16.6, 57.1, 118.2, 136.8, 141.5, 143.6],
    [0.7, 0.9, 1.7, 8.0, 41.8, 88.8, 106.2, 112.8],
]
ONSET_PEAKS = [69, 157, 533, 785, 897, 981, 1031]


def tones(frequency_hz, levels_db_spl, seconds=0.3):
    return torch.tensor(np.stack([2 * tone(frequency_hz, level, seconds, 20_000) for level in levels_db_spl])).float()


@pytest.mark.parametrize(("rate_hz", "frequency_hz"), [(100_000, 4000), (20_000, 3900)])  # 4 kHz aliases at 20 kHz.
def test_hair_cell_and_synapse_give_the_published_models_values(rate_hz, frequency_hz):
    time_s = np.arange(round(0.4 * rate_hz)) / rate_hz - 0.1
    displacement = AMPLITUDES_NM[:, None] * np.sin(2 * np.pi * frequency_hz * time_s) * (time_s / 0.0025).clip(0, 1)
    potential = receptor_potential_mv(torch.tensor(displacement).float(), rate_hz=rate_hz)[:, :: rate_hz // 20_000]
    rates = firing_rates(potential, is_settled=False)
    assert potential[:, -2000:].mean(-1).tolist() == pytest.approx(MEAN_MV, abs=0.3)
    assert rates[..., -2000:].mean(-1).numpy() == pytest.approx(np.array(MEAN_RATES), rel=0.03, abs=0.3)
    assert rates[0, 1:].unfold(-1, 20, 1).mean(-1).amax(-1).tolist() == pytest.approx(ONSET_PEAKS, rel=0.03)


def test_phase_locking_fades_with_frequency():
    phase = 2 * np.pi * np.array([500, 1000, 2000, 3000])[:, None] * np.arange(6000) / 20_000
    rate = firing_rates(receptor_potential_mv(torch.tensor(80 * np.sin(phase))))[0, :, -2000:].numpy()
    assert np.abs((rate * np.exp(1j * phase[:, -2000:])).sum(1)) / rate.sum(1) == pytest.approx(
        [0.77, 0.67, 0.38, 0.22], abs=0.04
    )


def test_the_reverse_pass_is_the_gradient():
    random = torch.Generator().manual_seed(0)
    x, direction, weights = (
        torch.randn(*shape, generator=random, dtype=torch.float64) for shape in [(35, 407), (35, 407), (3, 35, 407)]
    )

    def total(displacement):
        return (firing_rates(receptor_potential_mv(40 * displacement)) * weights).sum()

    (gradient,) = torch.autograd.grad(total(x.requires_grad_()), x)
    with torch.no_grad():
        assert float(total(x + 1e-6 * direction) - total(x - 1e-6 * direction)) / 2e-6 == pytest.approx(
            float((gradient * direction).sum()), rel=1e-3
        )


def test_silence_gives_the_resting_rates():
    rates = Periphery().fibre_rates(torch.zeros(1, 4000), [NORMAL])
    assert rates.flatten(1).numpy() == pytest.approx(resting_rates()[:, None] * np.ones((1, 21 * 4000)), rel=2e-3)
    assert resting_rates() == pytest.approx([49.6, 6.7, 0.66], rel=0.03)


def test_the_cf_map_is_connears():
    cfs = greenwood_cfs_hz()
    assert [cfs[0], cfs[78], cfs[100], cfs[200]] == pytest.approx([113.254, 1006.989, 1615.654, 12009.824], abs=0.001)
    assert greenwood_cfs_hz(21) == pytest.approx(cfs[::10])


def q_erb(cf_hz, click_pa, audiogram=NORMAL):
    click = torch.zeros(1, 4096)
    click[0, 100] = click_pa
    spectrum = torch.fft.rfft(bundle_displacement_nm(click, [audiogram], (cf_hz,))[0, 0], 20_000).abs() ** 2
    return cf_hz / float(spectrum.sum() / spectrum.max())


@pytest.mark.parametrize("cf_hz", [500, 1000, 2000, 4000, 8000])
def test_tuning_is_sharp_when_quiet_and_broadens_with_level_and_loss(cf_hz):
    sharp = q_erb(cf_hz, 1e-4)
    assert sharp == pytest.approx(11.46 * (cf_hz / 1000) ** 0.25, rel=0.15)
    assert q_erb(cf_hz, 30) < 0.7 * sharp and q_erb(cf_hz, 1e-4, NORMAL.shifted(35)) < 0.5 * sharp


@pytest.mark.parametrize("cf_hz", [1000, 4000])
def test_growth_is_linear_then_compressive_then_linear(cf_hz):
    size_db = (
        20
        * bundle_displacement_nm(tones(cf_hz, (0, 10, 40, 70, 100, 110)), [NORMAL] * 6, (cf_hz,))[:, 0, 2000:5000]
        .std(-1)
        .log10()
    )
    quiet, middle, loud = size_db.diff()[::2] / torch.tensor([10, 30, 10])
    assert quiet > 0.95 and 0.25 < middle < 0.45 and loud > 0.95


def threshold_db_spl(cf_hz, loss_db):
    levels = np.arange(0, 100)
    rates = Periphery((cf_hz,)).fibre_rates(tones(cf_hz, levels, 0.15), [NORMAL.shifted(loss_db)] * len(levels))
    return levels[(rates[0, :, 0, 1000:].mean(-1) > resting_rates()[0] + 10).numpy().argmax()]


@pytest.mark.parametrize("cf_hz", [500, 1000, 3900])
def test_thresholds_shift_by_the_audiogram(cf_hz):
    normal = threshold_db_spl(cf_hz, 0)
    assert 15 <= normal <= 30
    assert [threshold_db_spl(cf_hz, loss) - normal for loss in (20, 40, 60)] == pytest.approx([20, 40, 60], abs=5)


def test_a_batch_equals_its_rows_and_fibre_counts_weigh_the_types():
    x = torch.tensor(np.stack([buzz(0.2, 20_000), buzz(0.2, 20_000, 1)])).float()
    periphery, hearing, fibres = (
        Periphery.greenwood(40),
        [NORMAL, NORMAL.shifted(30)],
        [Fibres(), Fibres(high=7, medium=1, low=0)],
    )
    rates = periphery.fibre_rates(x[1:], hearing[1:])[:, 0]
    torch.testing.assert_close(periphery.response(x, hearing, fibres)[1], 7 * rates[0] + rates[1], rtol=1e-3, atol=0.1)


def test_brainstem_gains():
    _, nucleus, colliculus = stage_gains(np.arange(300))
    assert [nucleus[0].real, abs(nucleus).max(), abs(nucleus[120])] == pytest.approx([0.6, 1.495, 1.450], abs=0.002)
    assert [colliculus[0].real, abs(colliculus).max(), abs(colliculus[120])] == pytest.approx(
        [-0.3, 2.174, 1.902], abs=0.002
    )
    assert [abs(nucleus).argmax(), abs(colliculus).argmax()] == pytest.approx([90, 82], abs=1)


def test_efr_and_wave_1_fall_with_the_loss_of_fibres():
    listeners, periphery = (
        [Listener.standard(name) for name in ("NH", "13,0,0", "Slope35-7,0,0")],
        Periphery.greenwood(201),
    )
    click = torch.zeros(1, 400)
    click[0, 50:52] = 0.6
    assert np.all(np.diff([efr_sum_nv(listener, periphery) for listener in listeners]) < 0)
    assert np.all(
        np.diff([float(brainstem_waves(click, listener, periphery).wave_1.max()) for listener in listeners]) < 0
    )
