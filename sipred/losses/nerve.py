"""Making an impaired nerve respond as a normal one would (Drakopoulos and Verhulst 2023; Wouters et al. 2023)."""

from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import pad

from sipred.core.audiogram import NORMAL
from sipred.core.config import Config
from sipred.core.errors import unknown
from sipred.core.sound import pascals
from sipred.dsp.batch import Batch
from sipred.dsp.constants import as_tensor
from sipred.dsp.filters import fit_length, frames, periodic_hann
from sipred.dsp.maths import power
from sipred.ear.nerve import RATE_HZ, Periphery
from sipred.losses.loss import Loss

_STFT = 2048
_SPEECH_BAND_HZ = 8000
# The size of each term for unprocessed speech at 70 dB SPL and Slope35-7,0,0 at 21 CFs, plain and squared. Dividing by
# it makes the terms contribute alike, which is how the papers chose their weights for their own periphery.
TYPICAL = {
    "response": (680, 4.1e6),
    "population": (14000, 6.7e8),
    "stft": (5500, 3.8e9),
    "population_stft": (60000, 7.8e11),
    "complex_stft": (3500, 2.2e9),
    "population_complex_stft": (37000, 4.0e11),
}


class NerveTerms(Config):
    """The weight of each term, and how the responses are prepared. Each term is a mean absolute difference.

    Attributes:
        response: Of the responses by CF (eq. 1).
        population: Of their sum over CFs (eq. 2).
        stft, population_stft: Of the magnitudes of their short-time spectra (eqs. 5 and 8).
        complex_stft, population_complex_stft: Of the complex spectra.
        out_of_band: Of the sounds' spectra above 8 kHz (eq. 11).
        squared: Square the responses in time.
        squared_stft: Square the spectra.
        frequency_emphasis: Weigh high CFs down by up to 62%.
        response_threshold: Count only where the normal response is above its moving threshold T_r (eq. 18).
        stimulus_threshold: Count only where the reference is above T_x, 1% of its largest short-time RMS.
        remove_resting_rate: Take each ear's response to silence away first.
    """

    response: float = Field(default=1.0, ge=0)
    population: float = Field(default=0.0, ge=0)
    stft: float = Field(default=0.0, ge=0)
    population_stft: float = Field(default=0.0, ge=0)
    complex_stft: float = Field(default=0.0, ge=0)
    population_complex_stft: float = Field(default=0.0, ge=0)
    out_of_band: float = Field(default=1.0, ge=0)
    squared: bool = False
    squared_stft: bool = False
    frequency_emphasis: bool = False
    response_threshold: bool = False
    stimulus_threshold: bool = False
    remove_resting_rate: bool = False


_SQUARED: dict[str, Any] = {"squared": True, "squared_stft": True}
_WOUTERS = NerveTerms(population=2, complex_stft=2, response_threshold=True, remove_resting_rate=True, **_SQUARED)
PRESETS = {
    # Drakopoulos and Verhulst, Table I, and their best model.
    "r": NerveTerms(),
    "r,R": NerveTerms(stft=1),
    "r,rp": NerveTerms(population=1),
    "r,rp,Rp": NerveTerms(population=1, population_stft=1),
    "r2": NerveTerms(**_SQUARED),
    "r2,R2": NerveTerms(stft=1, **_SQUARED),
    "r2,rp2": NerveTerms(population=1, **_SQUARED),
    "r2,rp2,Rp2": NerveTerms(population=1, population_stft=1, **_SQUARED),
    "r2,rp2,Rp2,Tx": NerveTerms(population=1, population_stft=1, stimulus_threshold=True, **_SQUARED),
    # Wouters et al., Table 1, with 2 for their "high" and 0.5 for "low". The first two differ only in the network.
    "CS_PReLU": _WOUTERS,
    "CS_tanh": _WOUTERS,
    "CS_tanh_freq": NerveTerms(
        population=0.5, complex_stft=0.5, squared=True, response_threshold=True, frequency_emphasis=True
    ),
}


def _moving_rms(x: Tensor, size: int) -> Tensor:
    total = pad(x.double().square(), (size // 2 + 1, size // 2)).cumsum(-1)
    return ((total[..., size:] - total[..., :-size]) / size).clamp_min(0).sqrt().to(x)


def _moving_max(x: Tensor, size: int) -> Tensor:
    """In linear time: the larger of a running maximum to the end of one block and from the start of the next."""
    length = x.shape[-1]
    blocks = pad(x, (size // 2, size + -(length + size // 2) % size), value=-np.inf).unflatten(-1, (-1, size))
    rising, falling = blocks.cummax(-1).values.flatten(-2), blocks.flip(-1).cummax(-1).values.flip(-1).flatten(-2)
    return falling[..., :length].maximum(rising[..., size - 1 : size - 1 + length])


def above_response_threshold(response: Tensor) -> Tensor:
    rms = _moving_rms(response, 51)
    return response > torch.lerp(-_moving_max(-rms, 1001), _moving_max(rms, 1001), 0.4)


def above_stimulus_threshold(stimulus: Tensor) -> Tensor:
    rms = _moving_rms(stimulus, 101)
    return rms >= 0.01 * rms.max()


def _spectral_gap(normal: Tensor, impaired: Tensor, *, keep_phase: bool, squared: bool) -> Tensor:
    a, b = (torch.fft.rfft(frames(x, _STFT, _STFT // 2) * periodic_hann(_STFT, like=x)) for x in (normal, impaired))
    if keep_phase:  # A squared complex spectrum keeps its phase, and has its magnitude squared.
        a, b = (z * power(z, 1e-6).sqrt() if squared else z for z in (a, b))
        return torch.view_as_real(a - b).abs().mean()
    a, b = (power(z, 1e-6) if squared else power(z, 1e-6).sqrt() for z in (a, b))
    return (a - b).abs().mean()


class NerveResponseLoss(Loss):
    """The reference in a normal ear against the output in the listener's. They must be time-aligned.

    Args:
        terms: A name from ``PRESETS``, or weights of one's own.
        options: Those of ``Loss``.
    """

    def __init__(
        self, terms: str | NerveTerms = "r2,rp2,Rp2,Tx", *, periphery: Periphery | None = None, **options: Any
    ) -> None:
        super().__init__(**options)
        if isinstance(terms, str) and terms not in PRESETS:
            raise unknown("nerve loss", terms, PRESETS)
        self.terms = PRESETS[terms] if isinstance(terms, str) else terms
        self.periphery = periphery or Periphery()

    def per_item(self, batch: Batch) -> Tensor:
        """All ears go through the periphery together. It is causal, so padding does not reach what is compared."""
        pairs = zip(batch.trials, batch.listeners, strict=True)
        ears = [
            (n, *ear, person.fibres) for n, (trial, person) in enumerate(pairs) for ear in trial.distinct_ears(person)
        ]
        items, trials, audiograms, fibres = zip(*ears, strict=True)
        clean = [trial.reference.at_rate(RATE_HZ).samples[0] for trial in trials]
        aided = [fit_length(t.signal.at_rate(RATE_HZ).samples[0], len(x)) for t, x in zip(trials, clean, strict=True)]
        responses = []
        for sounds, hearing, nerves in (
            (clean, [NORMAL] * len(ears), [f.healthy for f in fibres]),
            (aided, audiograms, fibres),
        ):
            response = self.periphery.response(
                torch.nn.utils.rnn.pad_sequence(sounds, batch_first=True), hearing, nerves
            )
            if self.terms.remove_resting_rate:
                response = response - as_tensor(self.periphery.resting_response(nerves), response)
            responses.append([row[:, : len(x)] for row, x in zip(response.contiguous(), sounds, strict=True)])
        values = torch.stack([self._weighted(self.sizes(*ear)) for ear in zip(clean, aided, *responses, strict=True)])
        return torch.stack([part.mean() for part in values.split(np.bincount(items).tolist())])

    def _weighted(self, sizes: dict[str, Tensor]) -> Tensor:
        def typical(name: str) -> float:
            return (
                TYPICAL[name][self.terms.squared_stft if "stft" in name else self.terms.squared]
                if name in TYPICAL
                else 1
            )

        return torch.stack([size * (getattr(self.terms, name) / typical(name)) for name, size in sizes.items()]).sum()

    def sizes(self, clean: Tensor, aided: Tensor, normal: Tensor, impaired: Tensor) -> dict[str, Tensor]:
        """The terms in use for one ear, before their weights, from its two sounds and two ``(cf, time)`` responses."""
        terms, cfs_hz = self.terms, np.array(self.periphery.cfs_hz)[:, None]
        weight = as_tensor(1 - 0.62 * terms.frequency_emphasis / (1 + (2000 / cfs_hz) ** 2), normal)
        if terms.stimulus_threshold:
            weight = weight * above_stimulus_threshold(clean.detach())
        by_cf = normal * weight, impaired * weight
        summed = [x.mean(0) * 21 for x in by_cf]  # As for 21 CFs, whatever their number.
        spectra = np.fft.rfftfreq(len(clean), 1 / RATE_HZ) > _SPEECH_BAND_HZ
        high = [power(torch.fft.rfft(x, norm="ortho")[-spectra.sum() :], 1e-14).sqrt() for x in (clean, aided)]
        sizes = {"out_of_band": (high[0] - high[1]).abs().mean() / pascals(70)}
        for prefix, name, (a, b) in (("", "response", by_cf), ("population_", "population", summed)):
            if getattr(terms, name):
                gap = (a * a.abs() - b * b.abs() if terms.squared else a - b).abs()
                sizes[name] = (gap * above_response_threshold(a.detach()) if terms.response_threshold else gap).mean()
            for kind in ("stft", "complex_stft"):
                if getattr(terms, prefix + kind):
                    sizes[prefix + kind] = _spectral_gap(a, b, keep_phase=kind != "stft", squared=terms.squared_stft)
        return sizes
