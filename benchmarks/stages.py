"""Gradients, streams, batches and long inputs, in Python. Each function has its own process."""

import numpy as np
import torch

import sipred
from benchmarks import inputs, peers
from benchmarks.measure import once, peak_gb, warm
from sipred.aids.catalog import load_aid
from sipred.core.audiogram import NORMAL
from sipred.core.fibres import FIBRE_PROFILES
from sipred.ear.msbg import simulate_batch
from sipred.features.neurogram import PERIPHERY, nerve_activity
from sipred.feedback import maximum_stable_gain_db, parse_controller, run_loop
from sipred.losses import IntelligibilityLoss
from tests import material

N3 = sipred.Listener.standard("N3")


def _tensors(seconds, rate_hz, ears=1):
    return [torch.tensor(x[None], dtype=torch.float32) for x in inputs.pair(seconds, rate_hz, ears)]


def _step(function, x):
    return lambda: function(x.clone().requires_grad_()).sum().backward()


def gradients():
    """Forward and backward, over the forward alone without a graph."""

    def loss(name, ears):
        signal, reference = _tensors(6, 24_000, ears)
        criterion = IntelligibilityLoss(name, rate_hz=24_000)
        return lambda x: criterion(x, reference=reference, listeners=N3), signal

    cases = {
        "haspi": loss("haspi", 1),
        "stm-vit": loss("stm-vit", 2),
        "MSBG": (lambda x: simulate_batch(x, [N3], rate_hz=44_100), _tensors(6, 44_100)[0]),
        "nerve": (lambda x: sipred.Periphery().response(x[0], [N3.left], [N3.fibres]), _tensors(4, 20_000)[0]),
    }
    return {name: warm(_step(f, x)) / warm(lambda f=f, x=x: f(x)) for name, (f, x) in cases.items()}


def training_step():
    """Through the hearing-loss simulator and back, on 4 s."""
    from clarity.predictor.torch_msbg import MSBGHearingModel

    x = _tensors(4, 44_100)[0]
    model = MSBGHearingModel(np.array(N3.left.thresholds_db_hl), np.array(N3.left.frequencies_hz), device="cpu")
    ours, theirs = warm(_step(lambda x: simulate_batch(x, [N3], rate_hz=44_100), x)), once(_step(model, x[0]))
    return {"ours, s": ours, "pyclarity's torch MSBG, s": theirs, "times faster": theirs / ours}


def fusion_batch():
    """16 two-ear sentences of 6 s, with their prompts."""
    rows = material.sentences(4.5, 7.5)[:16]
    clean = np.stack(
        [np.pad(material.at_level(material.load(path, 24_000), 65), (0, 144_000))[:144_000] for path, _ in rows]
    )
    signals = 5.6 * np.array([[material.with_noise(x, 5, kind, 24_000) for kind in material.NOISES[:2]] for x in clean])
    references, model = np.stack([clean, 0.8 * clean], 1), sipred.load("fusion")
    same = {"reference": torch.tensor(references).float(), "listeners": N3, "prompts": [text for _, text in rows]}
    ours = warm(lambda: model(sipred.Batch.from_samples(torch.tensor(signals).float(), rate_hz=24_000, **same))) / len(
        rows
    )
    theirs = warm(lambda: peers.haspi(signals[0], references[0], 24_000))
    return {"ours, s a sentence": ours, "pyclarity's better-ear HASPI, s": theirs, "times faster": theirs / ours}


def neurogram():
    """1 s at 30 CFs, with 5, 5 and 12 fibres."""
    from tests.bruce import bruce_neurogram

    x = 2 * _tensors(1, 20_000)[1][0, 0]
    ours = warm(lambda: nerve_activity(x, NORMAL, FIBRE_PROFILES["cnd0"]).neurogram())
    theirs = once(lambda: bruce_neurogram(material.long_speech(1), cfs_hz=PERIPHERY.cfs_hz, repeats=True))
    return {"ours, s": ours, "brucezilany, s": theirs, "times faster": theirs / ours}


def whole_nerve():
    """201 CFs for 10 s."""
    x, periphery = _tensors(10, 20_000)[0][0], sipred.Periphery.greenwood(201)
    return {"s": warm(lambda: periphery.response(x, [N3.left], [N3.fibres])), "GB": peak_gb()}


def long_music():
    """HAAQI on 18 s, and on three minutes."""
    track, figures = material.load(material.data() / "music" / "vibe_ace.ogg", 44_100), {}
    for seconds in (18, 180):
        clean = material.sound(material.at_level(np.resize(track, seconds * 44_100), 65), 44_100)
        aided = sipred.process(clean, N3, aid="nal-r")
        figures[f"{seconds} s, s"] = warm(lambda x=clean, y=aided: sipred.score(y, N3, reference=x, model="haaqi"))
    return figures | {"GB": peak_gb()}


def streaming():
    """Times faster than real time, at 16 kHz."""
    x, path = _tensors(6, 16_000)[1][0], inputs.feedback_path()
    aid, (deepmfc,) = load_aid("causal-aid"), parse_controller("deepmfc").processors
    gains_db = maximum_stable_gain_db(path) - np.arange(17)

    def in_blocks(size):
        stream = aid.stream([N3.left], 16_000)
        with torch.inference_mode():
            return [stream(block) for block in x.split(size, -1)]

    return {
        "causal-aid, 4 ms blocks": 6 / warm(lambda: in_blocks(64)),
        "deepmfc in the loop": 6 / warm(lambda: run_loop(x[0].numpy(), path, gains_db[0], processors=[deepmfc()])),
        "the same, 17 margins at once": 17
        * 6
        / once(lambda: run_loop(x[0].numpy(), path, gains_db, processors=[deepmfc()])),
    }
