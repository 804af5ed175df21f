"""Training a hearing aid against sipred's losses."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from pydantic import Field
from torch import Tensor, nn

from sipred.core.config import Config
from sipred.core.errors import SipredError
from sipred.core.listener import Listener
from sipred.core.sound import FULL_SCALE_DB_SPL, pascals
from sipred.dsp.resample import resample
from sipred.ear.nerve import Periphery
from sipred.losses import IntelligibilityLoss, Loss, NerveResponseLoss, NerveTerms
from sipred.training.sound_task import SoundTask
from sipred.training.sounds import Sounds
from sipred.training.sources import RATE_HZ, Random, pick, random_listener


class LossTerm(Config):
    """A scorer under ``model``, or a nerve loss's preset or weights under ``nerve``, at ``cfs`` CFs."""

    model: str | None = None
    nerve: str | NerveTerms | None = None
    cfs: int = Field(default=21, ge=2, le=1001)
    weight: float = Field(default=1.0, gt=0)

    def build(self, rate_hz: int) -> Loss:
        if self.model and not self.nerve:
            return IntelligibilityLoss(self.model, rate_hz=rate_hz)
        if self.nerve and not self.model:
            return NerveResponseLoss(self.nerve, periphery=Periphery.greenwood(self.cfs), rate_hz=rate_hz)
        raise SipredError("Each [[loss]] needs either a model or a nerve, and not both.")


@dataclass
class AidTask(SoundTask):
    """``random_share`` of the examples have a random audiogram instead of one of ``listeners``."""

    criterion: Loss
    listeners: Sequence[Listener]
    random_share: float

    def batch_loss(self, network: nn.Module, sounds: Sounds, randoms: list[Random]) -> Tensor:
        device, rate_hz = next(network.parameters()).device, self.criterion.rate_hz
        clean, noisy = (
            resample(torch.stack(x).to(device), RATE_HZ, rate_hz) for x in zip(*map(sounds.draw, randoms), strict=True)
        )
        listeners = [self._listener(random) for random in randoms]
        output = network(noisy, [listener.left for listener in listeners], rate_hz)
        unit = pascals(FULL_SCALE_DB_SPL)
        return self.criterion.to(device)(output / unit, reference=clean / unit, listeners=listeners)

    def _listener(self, random: Random) -> Listener:
        """One ear of one listener."""
        is_random = random.random() < self.random_share
        drawn = random_listener((), random) if is_random else pick(self.listeners, random)
        return Listener.symmetric(drawn.ears[random.integers(2)], fibres=drawn.fibres)
