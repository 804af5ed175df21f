"""Feedback controllers by name, alone and combined."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sipred.core.errors import SipredError, concerning, unknown
from sipred.dsp.streams import Stream
from sipred.feedback.deepmfc import DeepMfc
from sipred.feedback.loop import PemAfc
from sipred.feedback.paths import remeasured
from sipred.feedback.shift import FrequencyShift
from sipred.io.checkpoints import find_checkpoint, read_checkpoint

_OTHER_MEASUREMENTS = 4
_CANCELLERS: dict[str, Literal["measured", "zero"]] = {"pem-afc": "measured", "pem-afc0": "zero"}


@dataclass(frozen=True)
class Controller:
    """What stands in the loop against feedback.

    Attributes:
        processors: Each makes a fresh stream for the forward path.
        canceller: Where PEM-AFC starts, if it is used: from the mean of other measurements of the ear, or from zero.
    """

    name: str
    processors: Sequence[Callable[[], Stream]] = ()
    canceller: Literal["measured", "zero"] | None = None

    def pem_afc(self, path: np.ndarray) -> PemAfc | None:
        random = np.random.default_rng(0)
        mean = np.mean([remeasured(path, random) for _ in range(_OTHER_MEASUREMENTS)], axis=0)
        return PemAfc(mean * (self.canceller == "measured")) if self.canceller else None


def parse_controller(spec: str | Controller) -> Controller:
    """``none``, ``fs``, ``pem-afc``, ``pem-afc0``, ``deepmfc`` or a checkpoint's folder, or several joined by ``+``."""
    if isinstance(spec, Controller):
        return spec
    processors: list[Callable[[], Stream]] = []
    canceller = None
    for part in (part.strip() for part in spec.split("+")):
        if part.lower() in _CANCELLERS:
            canceller = _CANCELLERS[part.lower()]
        elif part.lower() == "fs":
            processors.append(FrequencyShift)
        elif find_checkpoint(part):
            checkpoint = read_checkpoint(part)
            with concerning(part):
                if checkpoint.kind != DeepMfc.kind:
                    raise SipredError(f"it is a {checkpoint.kind}, not a feedback controller.")
                processors.append(DeepMfc.from_checkpoint(checkpoint).stream)
        elif part.lower() != "none":
            raise unknown("controller", part, ["none", "fs", *_CANCELLERS, "deepmfc"])
    return Controller(spec, processors, canceller)
