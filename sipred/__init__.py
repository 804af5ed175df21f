"""Speech-intelligibility prediction for listeners with hearing loss.

Names are imported on first use, so that ``import sipred`` is instant and torch loads only when it is needed.
"""

import importlib
from typing import Any

from sipred.core.version import __version__ as __version__

_HOMES = {
    "Audiogram": "core.audiogram",
    "Batch": "dsp.batch",
    "Fibres": "core.fibres",
    "Listener": "core.listener",
    "Periphery": "ear.nerve",
    "Scorer": "metrics.scorer",
    "SipredError": "core.errors",
    "Sound": "core.sound",
    "adapt": "workflows.adapt",
    "compare": "workflows.compare",
    "demo": "workflows.demo",
    "evaluate": "workflows.evaluate",
    "evaluate_aids": "workflows.evaluate_aids",
    "extract_features": "workflows.features",
    "feedback_run": "workflows.feedback",
    "feedback_sweep": "workflows.feedback",
    "info": "workflows.info",
    "load": "workflows.kinds",
    "process": "workflows.process",
    "read": "io.audio",
    "read_corpus": "corpora.reading",
    "read_listeners": "io.listeners",
    "score": "workflows.score",
    "score_table": "workflows.score_table",
    "search": "workflows.search",
    "simulate": "workflows.simulate",
    "synthesize": "workflows.synthesize",
    "train": "workflows.train",
    "write": "io.audio",
}
_PACKAGES = ("aids", "features", "feedback", "losses")
__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"sipred.{_HOMES[name]}"), name)
    if name in _PACKAGES:
        return importlib.import_module(f"sipred.{name}")
    raise AttributeError(f"module 'sipred' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*_HOMES, *_PACKAGES])
