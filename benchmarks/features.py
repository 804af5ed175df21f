"""Every feature on a short, a usual and a long sound: through Python, through the command line, and by its peer."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks import peers
from benchmarks.measure import command, isolated, once, peak_gb, warm

SECONDS = (1, 6, 60)


def _path():
    return Path(os.environ["SIPRED_TEST_DATA"]) / "feedback_paths_16khz.npy#0"


@dataclass(frozen=True)
class Feature:
    """``job`` is a function of sipred's, and ``choice`` its model, aid or controller."""

    job: str
    choice: str = ""
    peer: Callable | None = None
    rate_hz: int = 16_000
    ears: int = 1

    def call(self, signal, reference):
        import sipred

        signal, reference = sipred.read(signal), sipred.read(reference)
        return {
            "score": lambda: sipred.score(signal, "N3", reference=reference, model=self.choice),
            "simulate": lambda: sipred.simulate(signal, "N3"),
            "features": lambda: sipred.extract_features(signal, "N3", reference=reference),
            "process": lambda: sipred.process(signal, "N3", aid=self.choice),
            "feedback": lambda: sipred.feedback_run(signal, _path(), controller=self.choice),
        }[self.job]

    def arguments(self, signal, reference):
        out = signal.with_name("out.wav")
        rest = {
            "score": ["-r", reference, "-l", "N3", "--model", self.choice],
            "simulate": [out, "-l", "N3"],
            "features": ["-r", reference, "-l", "N3", "--out", out.with_suffix(".npz")],
            "process": [out, "-l", "N3", "--aid", self.choice],
            "feedback": ["--path", _path(), "--controller", self.choice, "--out", out],
        }
        return [self.job, signal, *rest[self.job], "--overwrite"]


FEATURES = {
    feature.choice or feature.job: feature
    for feature in (
        Feature("score", "haspi", peers.haspi, 24_000),
        Feature("score", "hasqi", peers.hasqi, 24_000),
        Feature("score", "haaqi", peers.haaqi, 24_000),
        *(Feature("score", name, peers.haspi, 24_000, 2) for name in ("stm-vit", "haspi-fit", "fusion", "nsim-svr")),
        Feature("score", "nsim"),
        *(Feature("score", name, getattr(peers, name)) for name in ("stoi", "estoi", "pesq", "srmr")),
        Feature("score", "mbstoi", peers.mbstoi, ears=2),
        Feature("simulate", peer=peers.msbg, rate_hz=44_100),
        Feature("features"),
        Feature("process", "nal-r", peers.nal_r),
        Feature("process", "causal-aid"),
        Feature("feedback", "pem-afc", peers.pem_afc),
        Feature("feedback", "deepmfc"),
    )
}


def _write(folder, feature):
    from benchmarks.inputs import write_pair

    return [write_pair(folder / str(seconds), seconds, feature.rate_hz, feature.ears) for seconds in SECONDS]


def _through_python(feature, pairs):
    cold_s = once(lambda: feature.call(*pairs[0])())
    return [{"cold s": cold_s, "warm s": warm(feature.call(*pair)), "GB": peak_gb()} for pair in pairs]


def _by_peer(peer, pairs):
    short, usual, long = (peers.on_files(peer, *pair) for pair in pairs)
    return [warm(short), warm(usual), float("nan") if os.environ.get("SKIP_LONG_PEERS") else once(long)]


_peer_times = {}


def measure(name, folder):
    """A row for each length. "cold s" is the imports and the first call on the shortest; a command is always cold."""
    feature = FEATURES[name]
    pairs = isolated(_write, folder, feature)
    rows = isolated(_through_python, feature, pairs)
    key = feature.peer, feature.rate_hz, feature.ears
    if feature.peer and key not in _peer_times:
        _peer_times[key] = isolated(partial(_by_peer, feature.peer), pairs)
    for place, (row, pair) in enumerate(zip(rows, pairs, strict=True)):
        row["command s"], row["command GB"] = command(*feature.arguments(*pair))
        if feature.peer:
            row["peer s"] = _peer_times[key][place]
            row["times faster"] = row["peer s"] / row["warm s"]
    return {f"{name}, {seconds} s": row for seconds, row in zip(SECONDS, rows, strict=True)}
