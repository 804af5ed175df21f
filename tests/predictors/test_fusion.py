from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch

import sipred
from benchmarks import listener_scores
from sipred.core.audiogram import NORMAL, STAND_INS
from sipred.predictors.bridge import GRADE_MEANS, as_real, as_tabulated
from sipred.workflows.demo import SPEECH
from tests.made_corpora import trial_table
from tests.material import at_level, buzz, data, sentences, sound, speech, with_noise


def table_path():
    return data() / "clarity" / "listener_scores.csv"


@cache
def predictions():
    data()
    return listener_scores.cross_validated(seed=0)


def test_fusion_beats_the_haspi_baseline_in_disjoint_cross_validation():
    transcribed = predictions().dropna(subset="fusion")
    errors = [listener_scores.rmse(transcribed[model], transcribed["correctness"]) for model in ("fusion", "haspi-fit")]
    assert len(transcribed) == 2240 and errors[0] / errors[1] <= 0.84


def test_intervals_cover_held_out_listeners_and_beat_a_constant_width():
    found = listener_scores.interval_quality(predictions())
    assert min(found["coverage by third"]) >= 0.78 and found["interval score"] < found["constant width's score"]
    assert found["coverage of means"] >= 0.7


def test_twenty_trials_of_a_listener_help():
    assert listener_scores.gain_from_adapting(predictions(), "fusion") >= 0.7


def test_the_baselines_figures_agree_with_pyclaritys():
    evaluate = listener_scores.pyclarity_recipe("evaluate")
    results = sipred.score_table(table_path(), models="haspi-fit")
    ours = sipred.evaluate(results, by=()).figures.iloc[0]
    theirs = evaluate["compute_scores"](results["haspi-fit"], results["correctness"])
    assert [ours["rmse"], ours["std"], ours["pearson"], ours["kendall"]] == pytest.approx(
        [theirs[k] for k in ("RMSE", "Std", "NCC", "KT")]
    )
    assert sipred.load("haspi-fit").logistic.tolist() == pytest.approx([4.25, 0.511], abs=0.005)


def test_a_precomputed_table_is_scored_without_audio(run, tmp_path):
    said = run("score", table_path(), "--model", "fusion", "--model", "haspi-fit", "--out", tmp_path / "r.csv")
    results = pd.read_csv(tmp_path / "r.csv")
    assert results[["fusion", "haspi-fit"]].count().tolist() == [2240, 13_112]
    assert "10872" in said.out
    assert "error" not in results


def test_an_adapted_predictor_is_an_ordinary_checkpoint(run, tmp_path):
    table = trial_table(tmp_path, listeners=["N2"])
    pd.read_csv(table).assign(correctness=3).to_csv(table, index=False)
    run("adapt", table, "--model", "haspi-fit", "--out", tmp_path / "mine")
    scores = sipred.score_table(table, models=["haspi-fit", tmp_path / "mine"])
    assert (scores["mine"] < scores["haspi-fit"]).all()
    assert sipred.evaluate(scores, by=()).overlap == {
        "haspi-fit": 0,
        "mine": 6,
    }
    assert sipred.score(sound(0.1 * buzz()), "N7", reference=sound(buzz()), model=tmp_path / "mine").value < 0.1


def test_the_bridge_takes_grades_to_their_stand_ins_and_leaves_normal_hearing():
    for grade, mean in GRADE_MEANS.items():
        assert as_real(sipred.Listener.standard(grade)).left == mean
        assert as_tabulated(sipred.Listener.symmetric(mean)).left.thresholds_db_hl == pytest.approx(
            STAND_INS[grade].thresholds_db_hl
        )
    assert as_tabulated(sipred.Listener.standard("NH")).left == NORMAL


def test_the_grade_means_are_the_real_listeners():
    people = sipred.read_listeners(data() / "clarity" / "cpc1_metadata" / "listeners.CPC1_train.json")
    for grade, names in pd.read_csv(table_path()).groupby("severity")["listener"].unique().items():
        real = np.mean([people[name].better_ear.thresholds_db_hl for name in names if name in people], axis=0)
        assert GRADE_MEANS[grade].thresholds_db_hl == pytest.approx(real, abs=0.06)


def test_words_that_are_cut_off_are_at_risk():
    clean, prompt = speech(3), sentences()[3][1]
    result = sipred.score(sound(clean[: len(clean) // 2]), "NH", reference=sound(clean), model="fusion", prompt=prompt)
    words, chances = zip(*result.words, strict=True)
    assert " ".join(words) == prompt and np.mean(chances) == pytest.approx(result.value, abs=0.01)
    assert np.mean(chances[:4]) > np.mean(chances[-4:]) + 20
    assert result.interval[0] <= result.value <= result.interval[1]


def test_without_a_prompt_the_reference_is_transcribed():
    data()
    kettle = SPEECH / "kettle.flac"
    result = sipred.score(kettle, "NH", reference=kettle, model="fusion")
    assert [word for word, _ in result.words][:4] == ["she", "put", "the", "kettle"] and result.value > 85


def test_another_language_is_refused():
    data()
    from pathlib import Path

    german = Path(__file__).with_name("german.ogg")
    for prompt in (None, "der letzte zug verlässt den bahnhof um sechs uhr"):
        with pytest.raises(sipred.SipredError, match=r"german\.ogg, is not English.*stm-vit"):
            sipred.score(german, "NH", reference=german, model="fusion", prompt=prompt)


def test_without_whisper_the_error_names_the_offline_models(monkeypatch, tmp_path):
    monkeypatch.setenv("SIPRED_WHISPER", str(tmp_path))
    with pytest.raises(sipred.SipredError, match="offline: stm-vit, haspi-fit"):
        sipred.score(sound(buzz()), "NH", reference=sound(buzz()), model="fusion")


def test_whispers_features_are_transformers_own():
    from transformers import WhisperFeatureExtractor

    from sipred.features.transcript import load_recogniser

    samples = at_level(with_noise(speech(0), 5), 74).astype(np.float32)
    expected = WhisperFeatureExtractor(chunk_length=10)(samples, sampling_rate=16_000).input_features[0]
    assert load_recogniser().log_mel(torch.from_numpy(samples)).numpy() == pytest.approx(expected, abs=1e-3)


def test_fusion_is_refitted_on_audio_with_another_predictor_as_an_input(tmp_path):
    table = trial_table(tmp_path, scenes=4)
    rows = pd.read_csv(table)
    rows.assign(
        prompt="one two three", whisper_transcript=np.where(rows["system"] == "b", "one two three", "you")
    ).to_csv(table, index=False)
    sipred.load("stm-vit").save(tmp_path / "mine")
    changes = {"model.inputs": [str(tmp_path / "mine"), "ncc"], "data.disjoint": ["scene"]}
    trained = sipred.train("fusion", data=table, out=tmp_path / "run", changes=changes)
    (tmp_path / "mine").rename(tmp_path / "moved")  # The checkpoint holds its inputs itself.
    means = sipred.score_table(table, models=trained.model).groupby("system")["run"].mean()
    assert sipred.load(trained.model).input_names == ["mine", "ncc"] and means["b"] > means["a"] + 30
