"""What training on random sounds has in common, whatever the model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor, nn

from sipred.training.sounds import Sounds
from sipred.training.sources import Random

_VALIDATION_EPOCH = 2**31
_VALIDATION_BATCH = 8


@dataclass
class SoundTask:
    """Example ``n`` of an epoch is the same on every run. A subclass implements ``batch_loss``."""

    network: Any
    training: Sounds
    validation: Sounds
    seed: int

    def __post_init__(self) -> None:
        self.size = self.training.data.examples

    def batch_loss(self, network: nn.Module, sounds: Sounds, randoms: list[Random]) -> Tensor:
        raise NotImplementedError

    def loss(self, network: nn.Module, indices: np.ndarray, epoch: int) -> Tensor:
        return self.batch_loss(network, self.training, [np.random.default_rng([self.seed, epoch, n]) for n in indices])

    def validation_error(self) -> float:
        randoms = [
            np.random.default_rng([0, _VALIDATION_EPOCH, n]) for n in range(self.validation.data.validation_examples)
        ]
        batches = [randoms[first : first + _VALIDATION_BATCH] for first in range(0, len(randoms), _VALIDATION_BATCH)]
        return sum(len(b) * float(self.batch_loss(self.network, self.validation, b)) for b in batches) / len(randoms)
