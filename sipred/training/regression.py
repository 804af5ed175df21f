"""Training one member of an `stm-vit` on cached features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from sipred.core.config import Config
from sipred.features.audibility import within_audibility
from sipred.predictors.predictor import Features

_VALIDATION_BATCH = 32
_FIFTHS_PERCENT = (20, 40, 60, 80)


class Augmentation(Config):
    """Of the picture, as in Zhou et al. 2025, who give no strengths.

    Attributes:
        affine: The largest shift and change of scale, as a share of the picture.
        erasing: The chance that a rectangle is blanked.
        noise: The standard deviation of added noise.
    """

    affine: float = Field(default=0.0, ge=0, lt=1)
    erasing: float = Field(default=0.0, ge=0, le=1)
    noise: float = Field(default=0.0, ge=0)

    def apply(self, images: Tensor) -> Tensor:
        """``images`` is ``(segment, ear, 2, height, width)``."""
        if self.affine or self.erasing:
            from torchvision.transforms import InterpolationMode, v2

            scale = (1 - self.affine, 1 + self.affine)
            moved = v2.RandomAffine(0, (self.affine, self.affine), scale, interpolation=InterpolationMode.BILINEAR)
            changed = v2.Compose([moved, v2.RandomErasing(self.erasing, scale=(0.02, 0.1))])
            images = torch.stack([changed(image) for image in images])
        return images + self.noise * torch.randn_like(images) if self.noise else images


def _balancing_weights(percent: np.ndarray) -> np.ndarray:
    """With a mean of 1, and the same sum in each fifth of the scale that has trials."""
    _, fifth, counts = np.unique(np.digitize(percent, _FIFTHS_PERCENT), return_inverse=True, return_counts=True)
    return counts.mean() / counts[fifth]


@dataclass
class Regression:
    """``training`` and ``validation`` are positions in ``features`` and ``percent``."""

    network: nn.Module
    features: Sequence[Features]
    percent: np.ndarray
    training: np.ndarray
    validation: np.ndarray
    augmentation: Augmentation
    is_gated: bool
    is_balanced: bool

    def __post_init__(self) -> None:
        self.size = len(self.training)
        self.weights = np.ones(len(self.percent))
        if self.is_balanced:
            for rows in (self.training, self.validation):
                self.weights[rows] = _balancing_weights(self.percent[rows])

    def _predict(self, network: nn.Module, rows: np.ndarray) -> Tensor:
        device = next(network.parameters()).device
        trials = [self.features[row] for row in rows]
        joined = {name: torch.cat([trial[name] for trial in trials]).to(device).float() for name in trials[0]}
        images = self.augmentation.apply(joined["image"]) if network.training else joined["image"]
        scores = network(images, joined["ncc"])
        shares = joined["share"] * (within_audibility(scores, joined["audibility"]) if self.is_gated else scores)
        return torch.stack([part.sum() for part in shares.split([len(trial["share"]) for trial in trials])])

    def loss(self, network: nn.Module, indices: np.ndarray, epoch: int) -> Tensor:
        rows = self.training[indices]
        predicted = self._predict(network, rows)
        errors = predicted - predicted.new_tensor(self.percent[rows] / 100)
        return (errors.square() * errors.new_tensor(self.weights[rows])).mean()

    @torch.no_grad()
    def validation_percent(self) -> np.ndarray:
        batches = np.array_split(self.validation, -(-len(self.validation) // _VALIDATION_BATCH))
        return 100 * torch.cat([self._predict(self.network, rows) for rows in batches]).cpu().double().numpy()

    def validation_error(self) -> float:
        errors = self.validation_percent() - self.percent[self.validation]
        return float(np.sqrt(np.mean(errors**2 * self.weights[self.validation])))
