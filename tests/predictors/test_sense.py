"""What every shipped sentence predictor must get right, on talkers and noises that it never met."""

from functools import cache

import numpy as np
import pytest
import scipy.signal
import torch

from sipred.aids.baselines import Nal
from sipred.core.audiogram import NORMAL
from sipred.core.listener import Listener
from sipred.ear.severity import stepped_resolution
from sipred.predictors.bridge import GRADE_MEANS
from sipred.predictors.catalog import load_scorer
from tests.material import at_level, load, sentences, speech, trial, with_noise

SENTENCES = range(8)
NH, N2, N3, N4 = map(Listener.standard, ("NH", "N2", "N3", "N4"))


@pytest.fixture(scope="module", params=["stm-vit", "fusion", "haspi-fit", "nsim-svr"])
def model(request):
    return load_scorer(request.param)


def text(index):
    return sentences()[index][1]


def scores(model, trials, *listeners):
    with torch.no_grad():
        model.prepare(trials)
        means = [np.mean([float(model.score(one, listener)) for one in trials]) for listener in listeners]
    return means if len(means) > 1 else means[0]


def changed(change):
    """The sentences, each as the (signal, reference[, rate]) that ``change`` makes of its clean samples."""
    return [trial(*change(speech(index)), prompt=text(index)) for index in SENTENCES]


@cache
def clean():
    return changed(lambda x: (x, x))


@cache
def noisy(snr_db):
    return changed(lambda x: (with_noise(x, snr_db), x))


def test_clean_speech_is_understood_with_normal_hearing(model):
    assert scores(model, clean(), NH) >= 85


def test_noise_alone_and_another_sentence_are_not(model):
    assert scores(model, changed(lambda x: (with_noise(x, 0) - x, x)), NH) <= 15
    others = [trial(speech(index + 9), speech(index), prompt=text(index)) for index in SENTENCES]
    assert scores(model, others, NH) <= 15


def test_silence_and_inaudible_speech_score_nothing(model):
    assert scores(model, changed(lambda x: (0 * x, x)), NH) <= 5
    assert scores(model, changed(lambda x: (at_level(x, 50), x)), Listener.standard("N6")) <= 5


def test_loud_noise_does_not_make_faint_speech_audible(model):
    rumble = scipy.signal.butter(8, 400, fs=16_000, output="sos")
    masked = changed(lambda x: (at_level(x, 50) + at_level(scipy.signal.sosfilt(rumble, with_noise(x, 0) - x), 85), x))
    assert scores(model, masked, Listener.standard("N5")) <= 10


def test_score_rises_with_snr(model):
    values = [scores(model, noisy(snr_db), N2) for snr_db in (-10, -3, 3, 12)]
    assert np.all(np.diff(values) > 0) and values[-1] - values[0] > 40


def test_score_falls_with_hearing_loss(model):
    assert np.all(np.diff(scores(model, clean(), *(Listener.standard(f"N{n}") for n in range(1, 6)))) < 0)


def test_nal_r_helps_a_moderate_to_severe_loss(model):
    def aided(x):
        return Nal()(torch.tensor(at_level(x, 60))[None], [N4.left], 16_000)[0].numpy(), x

    assert scores(model, changed(aided), N4) >= scores(model, changed(lambda x: (at_level(x, 60), x)), N4) + 15


def test_one_db_more_loss_changes_little(model):
    sloping = [Listener.symmetric(N3.left.shifted(change)) for change in range(-6, 18)]
    flat = [Listener.symmetric(NORMAL.shifted(level)) for level in (*range(14, 17), *range(34, 64))]
    assert len({stepped_resolution(listener.left) for listener in flat}) == 4
    assert np.abs(np.diff(scores(model, clean()[:4], *sloping))).max() < 5
    assert np.abs(np.delete(np.diff(scores(model, clean()[:4], *flat)), 2)).max() < 5


def resampled(x, rate_hz):
    return scipy.signal.resample_poly(x, rate_hz, 16_000, window=("kaiser", 10))


IRRELEVANT = {
    "44.1 kHz": lambda y, x: (resampled(y, 44_100), resampled(x, 44_100), 44_100),
    "48 kHz": lambda y, x: (resampled(y, 48_000), resampled(x, 48_000), 48_000),
    "delay": lambda y, x: (np.pad(y, (8000, 0)), x),
    "silence": lambda y, x: (np.pad(y, (12_345, 20_000)), np.pad(x, (12_345, 20_000))),
    "polarity": lambda y, x: (-y, x),
    "reference level": lambda y, x: (y, x * 0.03),
}


@pytest.mark.parametrize("change", IRRELEVANT)
def test_irrelevant_changes_do_not_matter(model, change):
    trials = changed(lambda x: IRRELEVANT[change](with_noise(x, 3), x))
    assert scores(model, trials, N2) == pytest.approx(scores(model, noisy(3), N2), abs=3)


def test_a_signal_cut_short_scores_lower(model):
    half, tenth = (scores(model, changed(lambda x, n=n: (x[: max(len(x) // n, 8000)], x)), NH) for n in (2, 10))
    assert tenth < half < scores(model, clean(), NH) - 15 and tenth < 30


def test_a_dropout_costs_its_words(model):
    assert scores(model, changed(lambda x: (x * (abs(np.linspace(-1, 1, len(x))) > 0.5), x)), NH) < 55


@pytest.mark.parametrize("words", [3, 30, 150])
def test_length_does_not_matter(model, words):
    if words == 3:
        short = [row for row in sentences(0, 4) if len(row[1].split()) <= 4]
        passages = [[row] for row in short]
    else:
        rows = sentences(2, 12)
        counts = np.cumsum([len(row[1].split()) for row in rows]) // words
        passages = [[row for row, n in zip(rows, counts, strict=True) if n == part] for part in range(300 // words)][:4]
    trials = []
    for rows in passages:
        joined = np.concatenate([at_level(load(path), 65) for path, _ in rows])
        trials.append(trial(joined, joined, prompt=" ".join(words for _, words in rows)))
    assert trials and scores(model, trials, NH) >= 85


def test_joined_sentences_score_as_their_weighted_mean(model):
    gaps = []
    for index in range(7):
        first, second = speech(index), speech(index + 1)
        signal, reference = np.r_[with_noise(first, 12), with_noise(second, -3)], np.r_[first, second]
        joined = scores(model, [trial(signal, reference, prompt=f"{text(index)} {text(index + 1)}")], N2)
        apart = scores(model, noisy(12)[index : index + 1], N2), scores(model, noisy(-3)[index + 1 : index + 2], N2)
        gaps.append(joined - np.average(apart, weights=[len(text(index + n).split()) for n in (0, 1)]))
    assert abs(np.mean(gaps)) < 5


@pytest.mark.parametrize("grade", GRADE_MEANS)
def test_a_grades_mean_audiogram_scores_as_its_stand_in(model, grade):
    real, stand_in = scores(model, noisy(12), Listener.symmetric(GRADE_MEANS[grade]), Listener.standard(grade))
    assert real == pytest.approx(stand_in, abs=5)


def test_a_muted_ear_leaves_the_other_ears_score(model):
    muted = changed(lambda x: (np.stack([0 * x, with_noise(x, 3)]), x))
    assert scores(model, muted, N2) == pytest.approx(scores(model, noisy(3), N2), abs=1)
