"""Training DeepMFC in an open loop, on what the microphone picks up in closed ones."""

from dataclasses import dataclass

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from sipred.core.config import Config
from sipred.dsp.constants import as_tensor
from sipred.dsp.filters import frames
from sipred.dsp.maths import power
from sipred.feedback.controllers import parse_controller
from sipred.feedback.loop import run_loop
from sipred.feedback.paths import RATE_HZ, maximum_stable_gain_db, simulated_path
from sipred.training.sound_task import SoundTask
from sipred.training.sounds import Sounds
from sipred.training.sources import Random

_LOSS_FRAME = 320
_NEGLIGIBLE_LOSS = 1e-4


class Loops(Config):
    """The simulated loops that pairs are made in.

    Attributes:
        margin_db: The range of gain margins. By default the loop is marginally stable.
        cancelled_share: The share of pairs that hold what PEM-AFC leaves, at a margin within ``cancelled_margin_db``.
        controlled_share: The share of the others from a loop that the network controls already, as it will in use: the
            first echo comes back at a margin within ``controlled_margin_db``, and later ones die away.
        log_loss: Average the logarithms of the pairs' losses, so that a few that howl do not drown the mild ones.
        denoise: The target is the clean sound, so that noise is taken out too.
    """

    margin_db: tuple[float, float] = (0, 3)
    delay_ms: tuple[float, float] = (11.5, 12.5)
    cancelled_share: float = Field(default=0.0, ge=0, le=1)
    cancelled_margin_db: tuple[float, float] = (-15, 0)
    controlled_share: float = Field(default=0.0, ge=0, le=1)
    controlled_margin_db: tuple[float, float] = (-6, 20)
    log_loss: bool = False
    denoise: bool = False


def spectral_loss(output: Tensor, target: Tensor) -> Tensor:
    """For each row: half on magnitudes and half on complex values, of compressed Hann spectra (Hao et al. 2025)."""
    window = as_tensor(np.hanning(_LOSS_FRAME) / np.sqrt(_LOSS_FRAME), target)
    scale = window / target.std(-1)[:, None, None].clamp_min(1e-9)
    spectra = [torch.fft.rfft(frames(x, _LOSS_FRAME, _LOSS_FRAME // 2) * scale) for x in (output, target)]
    sizes = [power(z, 1e-8).sqrt().sqrt() for z in spectra]
    errors = (sizes[0] - sizes[1]).square() + power(spectra[0] / sizes[0] - spectra[1] / sizes[1], 0.0)
    return errors.mean((-2, -1)) / 2


@dataclass
class FeedbackTask(SoundTask):
    loops: Loops

    def batch_loss(self, network: nn.Module, sounds: Sounds, randoms: list[Random]) -> Tensor:
        pairs = zip(*(self._pair(sounds, random) for random in randoms), strict=True)
        microphone, target = (torch.stack(x).to(next(network.parameters()).device) for x in pairs)
        losses = spectral_loss(network(microphone), target)
        return ((losses + _NEGLIGIBLE_LOSS).log() if self.loops.log_loss else losses).mean()

    def _pair(self, sounds: Sounds, random: Random) -> tuple[Tensor, Tensor]:
        clean, source = sounds.draw(random)
        path, delay = simulated_path(random), round(random.uniform(*self.loops.delay_ms) * RATE_HZ / 1000)
        pick_up = self._cancelled if random.random() < self.loops.cancelled_share else self._uncancelled
        return pick_up(source, path, delay, random), clean if self.loops.denoise else source

    def _cancelled(self, source: Tensor, path: np.ndarray, delay: int, random: Random) -> Tensor:
        gain_db = maximum_stable_gain_db(path) - random.uniform(*self.loops.cancelled_margin_db)
        canceller = parse_controller("pem-afc").pem_afc(path)
        run = run_loop(np.pad(source.numpy(), (0, delay)), path, gain_db, canceller=canceller, delay=delay)
        return torch.from_numpy(run.output[0, :-delay])

    def _uncancelled(self, source: Tensor, path: np.ndarray, delay: int, random: Random) -> Tensor:
        margin_db = first_echo_db = random.uniform(*self.loops.margin_db)
        if random.random() < self.loops.controlled_share:
            first_echo_db = random.uniform(*self.loops.controlled_margin_db)
            margin_db += max(first_echo_db, 0) + random.uniform(0, 4)
        run = run_loop(source.numpy(), path, maximum_stable_gain_db(path) - margin_db, delay=delay)
        return source + (torch.from_numpy(run.microphone[0]) - source) * 10 ** ((margin_db - first_echo_db) / 20)
