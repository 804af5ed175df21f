"""The conventional aids that trained ones are set against."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from sipred.aids.aid import Aid
from sipred.aids.bands import HOP_S, band_stream
from sipred.aids.prescriptions import nal_filter, plack_gain_db
from sipred.core.audiogram import Audiogram
from sipred.dsp.streams import Chain, FallingPeak, FirStream, Stream

_COMPRESSOR_CENTRES_HZ = 1000 * 2 ** (np.arange(-4, 5) * 2 / 3)  # Nine bands, from 157 Hz to 6.3 kHz.


class NoAid(Aid):
    def stream(self, audiograms: Sequence[Audiogram], rate_hz: int) -> Stream:
        return Chain()


class Nal(Aid):
    """Linear gain by NAL-R or, with ``profound``, NAL-RP."""

    def __init__(self, *, profound: bool = False) -> None:
        super().__init__()
        self.profound = profound

    def stream(self, audiograms: Sequence[Audiogram], rate_hz: int) -> Stream:
        like = torch.empty(0, dtype=torch.float64, device="cpu")
        return FirStream(torch.stack([nal_filter(ear, rate_hz, self.profound, like=like) for ear in audiograms]))


class Compressor(Aid):
    """Nine-band compression by the Plack2004 rule. Levels rise within a frame, and fall at the release rate."""

    def __init__(self, release_db_per_s: float = 100.0) -> None:
        super().__init__()
        self.release_db_per_s = release_db_per_s

    def stream(self, audiograms: Sequence[Audiogram], rate_hz: int) -> Stream:
        follow = FallingPeak(self.release_db_per_s * HOP_S)

        def gains_db(levels: Tensor) -> Tensor:
            rows = zip(follow(levels.mT), audiograms, strict=True)
            return torch.stack([plack_gain_db(row, ear, _COMPRESSOR_CENTRES_HZ) for row, ear in rows]).mT

        return band_stream(_COMPRESSOR_CENTRES_HZ, gains_db, rate_hz)
