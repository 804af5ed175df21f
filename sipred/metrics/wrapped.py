"""Indices from other libraries, behind sipred's interface and alignment. None of them knows of hearing loss."""

import math
import warnings
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sipred.core.errors import SipredError
from sipred.core.listener import Listener
from sipred.dsp.constants import as_tensor
from sipred.dsp.segments import segments, speech_shares
from sipred.dsp.trial import Audio, Trial, shared
from sipred.metrics.scorer import Scorer

_STOI_RATE_HZ, _WIDEBAND_RATE_HZ = 10_000, 16_000
_PESQ_LONGEST_S = 20  # Its C code has room for 50 utterances, and overruns it silently.


def _array(audio: Audio, rate_hz: int) -> np.ndarray:
    """Digital silence makes these libraries divide by zero, or draw from NumPy's global generator."""
    samples = audio.at_rate(rate_hz).samples.detach().cpu().double().numpy()
    samples = samples / max(np.abs(samples).max(), 1e-30)
    return samples + 1e-7 * np.random.default_rng(
        samples.shape[-1] + int(1e6 * np.abs(samples).mean())
    ).standard_normal(samples.shape)


@shared
def _value(trial: Trial, index: "_Wrapped") -> Tensor:
    values = [index.of_ear(ear) for ear in dict.fromkeys(trial.ears()) if not ear.signal.is_silent]
    if not all(map(math.isfinite, values)):
        raise SipredError(f"{index.name} is undefined for {trial.signal.name}.")
    return as_tensor(float(max(values, default=index.worst)), trial.signal.samples)


class _Wrapped(Scorer):
    """The better ear's value, computed once for all listeners."""

    is_differentiable = False
    worst = 0.0

    def score(self, trial: Trial, listener: Listener) -> Tensor:
        return _value(trial, self)

    def of_ear(self, ear: Trial) -> float:
        raise NotImplementedError


class Stoi(_Wrapped):
    name = "stoi"

    def of_ear(self, ear: Trial) -> float:
        import pystoi

        reference, signal = (
            _array(audio, _STOI_RATE_HZ)[0] for audio in (ear.aligned().reference, ear.aligned().signal)
        )
        state = np.random.get_state()  # noqa: NPY002 - pystoi's ESTOI draws from the global generator.
        try:
            np.random.seed(0)  # noqa: NPY002
            with warnings.catch_warnings(action="error", category=RuntimeWarning):
                return pystoi.stoi(reference, signal, _STOI_RATE_HZ, extended=self.name == "estoi")
        except RuntimeWarning:
            raise SipredError(f"{self.name} needs 0.4 s of speech, and {ear.reference.name} has less.") from None
        finally:
            np.random.set_state(state)  # noqa: NPY002


class Estoi(Stoi):
    name = "estoi"


class Pesq(_Wrapped):
    """Wideband PESQ. A recording of more than 20 s is scored between its pauses."""

    name = "pesq"
    worst, best = 1.0, 4.64

    def __init__(self) -> None:
        super().__init__()
        try:
            import pesq  # noqa: F401
        except ImportError:
            raise SipredError("pesq needs its own package: pip install pesq.") from None

    def of_ear(self, ear: Trial) -> float:
        if ear.reference.duration_s <= _PESQ_LONGEST_S:
            return self._of_aligned(ear.aligned())
        return float(np.dot([self._of_aligned(part.trial) for part in segments(ear)], speech_shares(ear)))

    def _of_aligned(self, ear: Trial) -> float:
        import pesq

        try:
            return pesq.pesq(
                _WIDEBAND_RATE_HZ, *(_array(a, _WIDEBAND_RATE_HZ)[0] for a in (ear.reference, ear.signal)), "wb"
            )
        except (pesq.PesqError, ValueError) as error:
            raise SipredError(f"pesq finds no speech in {ear.reference.name} ({type(error).__name__}).") from error


@cache
def _torch_estoi(device: torch.device) -> Any:
    from torch_stoi import NegSTOILoss

    return NegSTOILoss(_STOI_RATE_HZ, extended=True, do_resample=False).to(device)


class DifferentiableEstoi(Scorer):
    """torch-stoi's approximation of ESTOI, which stands in for ``estoi`` in a loss."""

    name = "estoi"

    def score(self, trial: Trial, listener: Listener) -> Tensor:
        values = []
        for ear in dict.fromkeys(trial.ears()):
            signal, reference = (
                audio.at_rate(_STOI_RATE_HZ).samples for audio in (ear.aligned().signal, ear.aligned().reference)
            )
            values.append(
                -_torch_estoi(signal.device)(signal.float(), reference.float())[0].to(signal)
                * (not ear.signal.is_silent)
            )
        return torch.stack(values).amax()
