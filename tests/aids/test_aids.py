import itertools

import numpy as np
import pytest
import torch

import sipred
from sipred.aids.aid import Limiter
from sipred.aids.catalog import load_aid
from sipred.aids.dnn_ha import DnnHa, DnnHaConfig
from sipred.aids.prescriptions import nal_gains_db, plack_gain_db
from sipred.core.audiogram import NORMAL
from sipred.dsp.stored import seeded
from sipred.dsp.streams import Chain
from tests.made_corpora import speech_folder, write_wav
from tests.material import at_level, buzz, data, sound, speech, tone, with_noise

N3 = sipred.Listener.standard("N3").left


def test_nal_r_and_nal_rp():
    assert nal_gains_db(N3) == pytest.approx([0.1, 9.1, 19.65, 21.2, 20.75, 21.3, 22.85, 24.4])
    flat = NORMAL.shifted(100)
    assert nal_gains_db(flat, severe=True, profound=True) - nal_gains_db(flat) == pytest.approx(
        8 + np.array([6, 4, 0, -2, -3, -3, -3, -3])
    )
    gains = [sipred.process(sound(tone(hz, 50)), N3, aid="nal-r").level_db_spl - 50 for hz in (500, 1000, 4000)]
    assert gains == pytest.approx([9.1, 19.65, 22.85], abs=0.4)


def test_plack2004():
    assert plack_gain_db(torch.tensor([[10.0, 25, 56, 87, 100]]), NORMAL.shifted(40), np.array([1000]))[
        0
    ].tolist() == pytest.approx([40, 40, 20, 0, 0], abs=1e-4)
    levels = [
        sipred.process(sound(tone(1000, level)), NORMAL.shifted(40), aid="plack2004").level_db_spl for level in (40, 70)
    ]
    assert 30 / (levels[1] - levels[0]) == pytest.approx(62 / 22, rel=0.05)


@pytest.mark.parametrize(("layers", "count"), [(16, 5_197_633), (12, 1_264_193), (10, 608_449)])
def test_the_dnn_ha_has_the_published_size_and_starts_as_the_identity(layers, count):
    aid, x = DnnHa(DnnHaConfig(layers=layers)), torch.tensor(buzz(0.3)).float()[None]
    assert sum(parameter.numel() for parameter in aid.parameters()) == count
    torch.testing.assert_close(aid(x, [N3], 16_000), x)


@pytest.mark.parametrize(
    ("name", "rate_hz"),
    [("causal-aid", 16_000), ("causal-aid", 44_100), ("nal-rp", 16_000), ("plack2004", 48_000), ("dnn-ha", 20_000)],
)
def test_block_by_block_equals_whole_file(name, rate_hz):
    with seeded(0):
        aid = DnnHa(DnnHaConfig(layers=10, residual=False)) if name == "dnn-ha" else load_aid(name)
    x = torch.tensor(np.stack([buzz(0.6, rate_hz), 30 * buzz(0.6, rate_hz, 1)])).float()
    whole, streamed = (Chain(aid.stream([N3, NORMAL.shifted(60)], rate_hz), Limiter(rate_hz, 100)) for _ in range(2))
    cuts = np.unique(np.r_[0, 1, 2, np.random.default_rng(0).integers(x.shape[-1], size=60), x.shape[-1]])
    with torch.no_grad():
        blocks = torch.cat([streamed(x[:, start:stop]) for start, stop in itertools.pairwise(cuts)], -1)
        torch.testing.assert_close(blocks, whole(x), atol=1e-3 * float(blocks.std()), rtol=1e-3)
    assert name == "dnn-ha" or whole.latency <= 0.010 * rate_hz


@pytest.mark.parametrize("aid", ["causal-aid", "nal-r", "plack2004"])
def test_output_is_aligned_limited_and_silent_in_silence(aid):
    x = buzz()
    assert abs(np.correlate(sipred.process(sound(x), "N2", aid=aid).to_array()[0], x[200:-200]).argmax() - 200) <= 1
    assert np.abs(sipred.process(sound(at_level(x, 110)), "N6", aid=aid).pressure_pa).max() <= 20e-6 * 10 ** (
        110 / 20
    ) * (1 + 1e-6)
    assert not sipred.process(sound(0 * x), "N6", aid=aid).pressure_pa.any()


def test_process_never_clips_silently(run, tmp_path):
    source = write_wav(tmp_path / "in.wav", at_level(buzz(), 85))
    assert (
        "would clip"
        in run("process", source, tmp_path / "out.flac", "--listener", "N5", "--aid", "nal-r", status=2).err
    )
    assert "unclipped" in run("process", source, tmp_path / "out.wav", "--listener", "N5", "--aid", "nal-r").err


def test_the_shipped_aid_beats_nal_r_at_the_same_level():
    from benchmarks.aid_grid import grid

    data()
    people = map(sipred.Listener.standard, ("N2", "N3", "N4"))
    means = (
        grid("causal-aid", lambda n: [speech(n)], people, lambda x, snr: with_noise(x, snr, "babble"))
        .groupby("aid")[["haspi", "hasqi"]]
        .mean()
    )
    gain = means.loc["aid"] - means.loc["NAL-R, same level"]
    assert gain["haspi"] >= 0.02 and gain["hasqi"] >= -0.05


def test_the_papers_evaluation(run, tmp_path):
    import pandas as pd

    speech_files = speech_folder(tmp_path / "speech", 1)
    run(
        "evaluate-aids", "nal-rp", "none", "--speech", speech_files, "--listener", "Slope25", "--cfs", 21,
        "--out", tmp_path / "out",
    )  # fmt: skip
    quiet, noise = (pd.read_csv(tmp_path / "out" / name, index_col="aid") for name in ("quiet.csv", "noise.csv"))
    assert quiet["nrmse_40_db"]["nal-rp"] < quiet["nrmse_40_db"]["unprocessed"]
    assert (tmp_path / "out" / "responses.png").exists()
    assert (noise["mean_improvement"]["none"] == 0).all() and (noise["mean_improvement"]["nal-rp"] != 0).all()
