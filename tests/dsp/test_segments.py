import numpy as np
import pytest

from sipred.dsp.segments import segments, speech_spans
from tests.material import buzz, trial


def spans_s(samples):
    return (
        np.array([(span.start, span.start + span.length) for span in speech_spans(trial(samples, samples).reference)])
        / 24_000
    )


def test_speech_is_found_and_cut_at_its_pauses():
    gap = np.zeros(16_000)
    assert spans_s(np.r_[gap, gap, buzz(2), gap, buzz(3), gap]) == pytest.approx(
        np.array([[1.9, 4.1], [4.9, 8.1]]), abs=0.08
    )


def test_speech_without_pauses_is_still_cut_to_size():
    spans = spans_s(buzz(30))
    assert np.diff(spans).max() <= 8.01
    assert spans[0, 0] <= 0
    assert spans[-1, 1] >= 30
    assert (spans[1:, 0] <= spans[:-1, 1]).all()


def test_the_reference_is_set_to_65_db_of_active_speech():
    steady = np.r_[np.zeros(50_000), np.sin(np.arange(32_000)) * 1e-3]
    (segment,) = segments(trial(steady, steady))
    assert 20 * np.log10(float(segment.trial.reference.samples[0, 5000:-5000].std()) / 20e-6) == pytest.approx(
        65, abs=0.1
    )
