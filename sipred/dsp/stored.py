"""Torch modules that save to a checkpoint and load from one."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import nn

from sipred.core.config import Config
from sipred.core.errors import SipredError
from sipred.io.cards import model_card
from sipred.io.checkpoints import Checkpoint, write_checkpoint
from sipred.io.files import PathLike


@contextmanager
def seeded(*seed: int) -> Iterator[None]:
    """Seed torch's random numbers inside, and leave the caller's as they were."""
    with torch.random.fork_rng([torch.cuda.current_device()] if torch.cuda.is_initialized() else []):
        torch.manual_seed(int(np.random.SeedSequence(seed).generate_state(1)[0]))
        yield


class Stored(nn.Module):
    """A model that is wholly given by its ``config`` and its state dictionary."""

    kind: ClassVar[str]
    config_class: ClassVar[type[Config]]

    def __init__(self, config: Any) -> None:
        super().__init__()
        self.config = config
        self.provenance: dict[str, Any] = {}

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> Self:
        with seeded(0):
            model = cls(cls.config_class.parse(checkpoint.config))
        model.load_weights(checkpoint.weights)
        model.provenance = checkpoint.provenance
        return model.eval()

    def load_weights(self, weights: dict[str, np.ndarray]) -> None:
        if damaged := [name for name, values in weights.items() if not np.isfinite(values).all()]:
            raise SipredError(f"the weights {damaged[0]!r} hold NaN or infinite values.")
        try:
            self.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
        except RuntimeError as error:
            raise SipredError(
                f"the weights do not fit the settings: {str(error).splitlines()[1].strip():.200}"
            ) from error

    def start_from(self, weights: dict[str, np.ndarray]) -> None:
        """Take another checkpoint's weights as the start of training."""
        self.load_weights(weights)

    def checkpoint(self) -> Checkpoint:
        weights = {name: values.detach().cpu().contiguous().numpy() for name, values in self.state_dict().items()}
        return Checkpoint(self.kind, self.config.model_dump(mode="json"), self.provenance, weights)

    def save(self, folder: PathLike, *, overwrite: bool = False) -> None:
        checkpoint = self.checkpoint()
        write_checkpoint(folder, checkpoint, model_card(checkpoint), overwrite=overwrite)
