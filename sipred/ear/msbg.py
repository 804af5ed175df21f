"""The MSBG hearing-loss simulator (Nejime and Moore 1997), multirate and without delay."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor

from sipred.core.audiogram import Audiogram
from sipred.core.listener import Listener
from sipred.core.sound import pascals
from sipred.dsp.batch import full_precision
from sipred.dsp.constants import as_tensor, constant
from sipred.dsp.filterbank import Subbands
from sipred.dsp.filters import convolve, design_fir, fit_length, one_pole_lowpass, smooth, stretch
from sipred.dsp.maths import power
from sipred.dsp.resample import resample
from sipred.ear import severity
from sipred.ear.smearing import smear
from sipred.io.clarity import MSBG_RATE_HZ, msbg_ear_filter, msbg_filterbank

CATCH_UP_DB_SPL = 105.0  # Where the impaired ear's loudness meets the normal one's.
_GAIN_RATE_HZ = MSBG_RATE_HZ / 32
_SKIRT = 5.5  # Bandwidths above its centre by which a filter has fallen 60 dB.
_RECTIFIED_BELOW_HZ = 150  # Above, a band's magnitude has the same envelope as its rectified wave. Rumble does not.
_QUIETEST = 1e-9  # Of the catch-up level.


def recruitment_gain(envelope_pa: Tensor, audiogram: Audiogram, centres_hz: np.ndarray) -> Tensor:
    """The gain that takes the threshold to 0 dB SPL and leaves the catch-up level alone, for ``(band, time)``."""
    loss = np.interp(centres_hz, audiogram.frequencies_hz, audiogram.thresholds_db_hl)[:, None]
    exponent = loss / np.maximum(CATCH_UP_DB_SPL - loss, 1e-3)
    # A band with no range left is silent; -80 on this scale is as good as that, and is not denormal.
    offset = -80.0 * (loss >= CATCH_UP_DB_SPL)
    level = (envelope_pa / pascals(CATCH_UP_DB_SPL)).clamp(_QUIETEST, 1).log2()
    return torch.addcmul(as_tensor(offset, level), as_tensor(exponent, level), level).clamp_min(-60).exp2()


def lowpass_envelope(envelope: Tensor, time_constant_s: float, *, rate_hz: float) -> Tensor:
    """Blur band envelopes to model reduced temporal resolution (Zhou et al. 2025, eq. 2)."""
    return one_pole_lowpass(envelope, time_constant_s, rate_hz=rate_hz)


@constant
def ear_filter(rate_hz: int, inverse: bool) -> np.ndarray:
    """From free field to cochlea, or back and band-limited to 18 kHz."""
    published = np.abs(np.fft.rfft(msbg_ear_filter(inverse=inverse), 2**14))

    def gain(hz: np.ndarray) -> np.ndarray:
        passed = 0.5 - 0.5 * np.sin(np.pi / 2 * np.clip((hz - 18_000) / 700, -1, 1)) if inverse else 1
        return np.interp(hz, np.fft.rfftfreq(2**14, 1 / MSBG_RATE_HZ), published) * passed

    return design_fir(gain, np.ones(2 * round(507 * rate_hz / MSBG_RATE_HZ) + 1), rate_hz)


@dataclass(frozen=True)
class _Bands:
    """Neighbouring bands of one published bank, at one working rate."""

    broadening: float
    indices: range
    plan: Subbands
    rate_hz: int

    def published(self, key: str) -> np.ndarray:
        return msbg_filterbank(self.broadening)[key][self.indices]


@cache
def _groups(broadening: float, rate_hz: int) -> list[tuple[range, Subbands]]:
    """The bands below the Nyquist frequency, grouped by the lowest rate that holds their skirts."""
    bank = msbg_filterbank(broadening)
    tops_hz = (bank["GTn_CentFrq"] + _SKIRT * broadening * bank["ERBn_CentFrq"])[bank["GTn_CentFrq"] < 0.6 * rate_hz]
    steps = 2 ** np.log2(rate_hz / tops_hz).clip(1, np.log2(rate_hz / _GAIN_RATE_HZ)).astype(int)
    groups = []
    for step in map(int, np.unique(steps)):
        members = np.flatnonzero(steps == step)
        ringing = int(4 * bank["GTnDelays"][members[0]] * rate_hz / MSBG_RATE_HZ) // 64 * 64 + 64
        block = 2 ** max(10 * ringing, 1024).bit_length()
        plan = Subbands(step, block, past=ringing, future=ringing // 2, lowest=-1 / (10 * step))
        groups.append((range(members[0], members[-1] + 1), plan))
    return groups


def _portions(broadening: float, rate_hz: int, like: Tensor) -> Iterator[tuple[Subbands, list[_Bands]]]:
    for indices, plan in _groups(broadening, rate_hz):
        yield plan, [_Bands(broadening, portion, plan, rate_hz) for portion in plan.portions(indices, like)]


@constant
def _filters(bands: _Bands) -> np.ndarray:
    """The analytic responses of the published gammatones and tail filters, advanced to the peak of their ringing."""
    bank = msbg_filterbank(bands.broadening)
    delay = np.exp(-2j * np.pi * bands.plan.frequencies_hz(bands.rate_hz) / MSBG_RATE_HZ)

    def section(kind: str, row: int) -> np.ndarray:
        return np.polyval(bank[f"{kind}_nums"][row, ::-1], delay) / np.polyval(bank[f"{kind}_denoms"][row, ::-1], delay)

    responses = []
    for index in bands.indices:
        tail = index + 1 - bank["Start2PoleHP"]
        response = section("GTn", index) ** bank["NGAMMA"] / delay ** bank["GTnDelays"][index]
        responses.append(response * (section("HP", tail) if tail >= 0 else 1))
    return np.stack(responses) * (1 + np.tanh(bands.plan.frequencies_hz(bands.rate_hz) / 20))


@constant
def _envelope_filters(bands: _Bands) -> np.ndarray:
    """A second-order elliptic low-pass (0.25 dB ripple, 35 dB down) run both ways, on the rectified band."""
    ripple, stop = 10**0.025 - 1, 10**3.5 - 1
    modulus = (np.sqrt(stop / ripple) - 1) / (np.sqrt(stop / ripple) + 1)

    def taps(cutoff_hz: float) -> np.ndarray:
        def gain(hz: np.ndarray) -> np.ndarray:
            above, below = ((modulus + sign) * (hz / cutoff_hz) ** 2 - sign for sign in (1, -1))
            droop = np.sinc(hz / _GAIN_RATE_HZ) ** 3.6  # Of lowering the rate, and of raising it again.
            return (2 / np.pi) * below**2 / (below**2 + ripple * above**2) / droop  # A sine's mean magnitude is 2/pi.

        return design_fir(gain, np.ones(193), _GAIN_RATE_HZ)

    return np.stack([taps(0.75 * min(100, erb_hz)) for erb_hz in bands.published("ERBn_CentFrq")])


def _recruited(spectra: Tensor, bands: _Bands, length: int, audiogram: Audiogram, blur_s: float | None) -> Tensor:
    """The complex sum of some bands, each expanded by its own envelope."""
    plan = bands.plan
    analytic = plan.join(plan.filter(spectra, _filters(bands, like=spectra)), length)
    magnitude = power(analytic).sqrt()
    factor = round(bands.rate_hz / plan.step / _GAIN_RATE_HZ)
    rectified = magnitude
    if lowest := int((bands.published("GTn_CentFrq") < _RECTIFIED_BELOW_HZ).sum()):
        rectified = torch.cat([analytic.real[:lowest].abs() * (np.pi / 2), magnitude[lowest:]])
    envelope = convolve(smooth(rectified, 2 * factor, factor), _envelope_filters(bands, like=spectra))
    gain = recruitment_gain(envelope, audiogram, bands.published("GTn_CentFrq"))
    gain = stretch(gain, factor)[:, : magnitude.shape[-1]]
    if blur_s:
        gain = lowpass_envelope(gain * magnitude, blur_s, rate_hz=bands.rate_hz / plan.step) / magnitude
    return (analytic * gain).sum(0)


def simulate_ear(samples_pa: Tensor, audiogram: Audiogram, *, rate_hz: int, temporal_lowpass: bool = False) -> Tensor:
    """What ``(time,)`` pascals sound like through one impaired ear, at the same rate and time."""
    working_hz = MSBG_RATE_HZ if 2 * rate_hz > MSBG_RATE_HZ else MSBG_RATE_HZ // 2
    resolution = severity.stepped_resolution(audiogram)
    broadening = max(resolution.broadening, severity.MILD.broadening)  # No narrower bank is published.
    x = resample(samples_pa, rate_hz, working_hz)
    x = convolve(x, ear_filter(working_hz, False, like=x))
    x = smear(x, resolution.smearing_lower, resolution.smearing_upper, rate_hz=working_hz)
    blur_s = resolution.time_constant_s if temporal_lowpass else None
    total = torch.zeros_like(x)
    for plan, portions in _portions(broadening, working_hz, x):
        spectra = plan.analyse(x)
        analytic = sum((_recruited(spectra, bands, len(x), audiogram, blur_s) for bands in portions), x.new_zeros(()))
        total = total + plan.synthesise(analytic)[: len(x)]
    total = total * 10 ** (-float(msbg_filterbank(broadening)["Recombination_dB"]) / 20)
    heard = resample(convolve(total, ear_filter(working_hz, True, like=x)), working_hz, rate_hz)
    return fit_length(heard, len(samples_pa))


def simulate_batch(
    samples_pa: Tensor, listeners: Sequence[Listener], *, rate_hz: int, temporal_lowpass: bool = False
) -> Tensor:
    """``simulate_ear`` on ``(batch, ear, time)``, with a listener for each item. One channel is the left ear."""
    items = (zip(item, listener.ears, strict=False) for item, listener in zip(samples_pa, listeners, strict=True))
    with full_precision(samples_pa):
        return torch.stack(
            [
                torch.stack([simulate_ear(*ear, rate_hz=rate_hz, temporal_lowpass=temporal_lowpass) for ear in item])
                for item in items
            ]
        )
