import math

import pytest

from sipred import Audiogram, Fibres, Listener, SipredError


@pytest.mark.parametrize(
    ("thresholds", "cause"),
    [({500: 999}, "999"), ({500: math.nan}, "nan"), ({0.5: 20, 4: 50}, "0.5.*kHz"), ({}, "no thresholds")],
)
def test_impossible_thresholds_are_named(thresholds, cause):
    with pytest.raises(SipredError, match=cause):
        Listener.symmetric(thresholds)


def test_an_untested_frequency_is_interpolated_on_log_frequency():
    assert Audiogram({500: 20, 1000: None, 2000: 60}).at([250, 1000, 8000]) == pytest.approx([20, 40, 60])


def test_pyclaritys_objects_are_accepted():
    from clarity.utils import audiogram

    left, right = (audiogram.Audiogram([level, 50], [500, 4000]) for level in (10, 30))
    assert Listener.of(audiogram.Listener(left, right, "L7")) == Listener({500: 10, 4000: 50}, {500: 30, 4000: 50})
    assert Listener.of(left) == Listener.symmetric({500: 10, 4000: 50})


def test_standard_names():
    assert Listener.standard("moderately_severe").severity == "Moderately severe"
    assert Listener.standard("slope35-7,0,0") == Listener.symmetric(
        Listener.standard("Slope35").left, fibres=Fibres(high=7, medium=0, low=0)
    )
    assert Listener.standard("Slope35").left.at([1000, 2000, 4000, 8000, 12_000]) == pytest.approx(
        [0, 11.2, 22.96, 35, 42.1], abs=0.06
    )
    assert Listener.standard("Sloping-cnd60").fibres.at([1000])[:, 0].tolist() == [12, 2, 2]
    with pytest.raises(SipredError, match="Did you mean 'Slope35'"):
        Listener.standard("Slop35")


def test_fibres_can_vary_with_cf():
    assert Fibres(high={500: 12, 2000: 4}).at([1000])[:, 0] == pytest.approx([8, 3, 3])
