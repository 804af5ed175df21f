import numpy as np
import pytest
import scipy.signal
import torch

from sipred.dsp.delays import advance, find_delay
from sipred.dsp.filters import convolve, exponential_filter, fit_length, frames, overlap_add, smooth
from sipred.dsp.maths import power
from sipred.dsp.resample import resample

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize("length", [1, 31, 33, 5000, 40_000])
def test_filters_agree_with_scipy(length):
    x, taps = RANDOM.standard_normal((2, length)), RANDOM.standard_normal(101)
    assert convolve(torch.tensor(x), torch.tensor(taps), delay=0).numpy() == pytest.approx(
        scipy.signal.lfilter(taps, 1, x)
    )
    expected = 0.3 * x + scipy.signal.lfilter([2], [1, -0.5], x) - scipy.signal.lfilter([0.01], [1, -0.9995], x)
    assert exponential_filter(torch.tensor(x), [(2, 0.5), (-0.01, 0.9995)], 0.3).numpy() == pytest.approx(expected)


@pytest.mark.parametrize(("from_hz", "to_hz"), [(44_100, 24_000), (16_000, 24_000), (48_000, 16_000), (22_051, 24_000)])
def test_resampling_keeps_time_and_level_and_does_not_alias(from_hz, to_hz):
    def tones(rate_hz, *frequencies_hz):
        return sum(np.sin(2 * np.pi * hz * np.arange(rate_hz) / rate_hz) for hz in frequencies_hz)

    too_high = [0.52 * to_hz] if from_hz > to_hz else []
    result = resample(torch.tensor(tones(from_hz, 300, 7000, *too_high)), from_hz, to_hz).numpy()
    assert result[1000:-1000] == pytest.approx(tones(to_hz, 300, 7000)[1000:-1000], abs=1e-3)


@pytest.mark.parametrize("delay", [0, 1, -1, 4096, -4097, 25_000, -25_000])
def test_delays_are_found_at_any_distance_and_polarity(delay):
    x = torch.tensor(RANDOM.standard_normal((1, 30_000)))
    assert find_delay(-fit_length(x, 30_000, -delay), x) == delay


@pytest.mark.parametrize(
    "function",
    [
        lambda x: frames(x, 7, 3, before=2),
        lambda x: overlap_add(x, 17),
        lambda x: advance(x, np.array([3, -5])),
        lambda x: smooth(x, 5.5, 2, np.array([0.3, -0.4])),
        lambda x: power(torch.fft.rfft(x)),
    ],
)
def test_hand_written_gradients(function):
    assert torch.autograd.gradcheck(function, torch.tensor(RANDOM.standard_normal((2, 40)), requires_grad=True))
