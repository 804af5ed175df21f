import numpy as np
import pytest

from sipred import SipredError, Sound
from tests.material import tone


def test_an_rms_of_one_is_100_db_spl_unless_stated():
    assert Sound.from_array(np.ones(100), rate_hz=16_000).level_db_spl == pytest.approx(100)
    stated = Sound.from_array(np.ones(100), rate_hz=16_000, full_scale_db_spl=120)
    assert stated.level_db_spl == pytest.approx(120)
    assert stated.to_array() == pytest.approx(np.ones((1, 100)))


def test_scaling_to_a_level_keeps_the_difference_between_the_ears():
    sound = Sound.from_array([tone(500, 80), tone(500, 60)], rate_hz=16_000, level_db_spl=65)
    assert sound.level_db_spl == pytest.approx(65, abs=1e-4)
    assert sound.pressure_pa[0].std() / sound.pressure_pa[1].std() == pytest.approx(10, rel=1e-4)


@pytest.mark.parametrize("dtype", [np.int16, np.int32])
def test_integers_are_scaled(dtype):
    samples = (tone(500, 70) * -float(np.iinfo(dtype).min)).round().astype(dtype)
    assert Sound.from_array(samples, rate_hz=16_000).level_db_spl == pytest.approx(70, abs=0.01)


@pytest.mark.parametrize(
    ("samples", "options", "cause"),
    [
        (np.zeros((3, 100)), {}, "3 channels"),
        (np.zeros((100, 2)), {}, "Transpose"),
        (np.zeros(0), {}, "no samples"),
        (np.r_[np.zeros(8000), np.nan], {}, "NaN or infinite sample at 0.500 s"),
        (np.zeros(16_000 * 601, np.float32), {}, "10 minutes"),
        (np.full(10, 9000.0), {}, "PCM integers"),
        (np.zeros(10), {"level_db_spl": 65}, "silent"),
        (np.ones(10), {"level_db_spl": 65, "full_scale_db_spl": 100}, "not both"),
        (np.ones(10), {"rate_hz": 16}, "sample rate is 16"),
        (np.ones(10, np.int64), {}, "int64"),
    ],
)
def test_bad_samples_are_refused_with_the_cause(samples, options, cause):
    with pytest.raises(SipredError, match=cause):
        Sound.from_array(samples, **{"rate_hz": 16_000} | options)
