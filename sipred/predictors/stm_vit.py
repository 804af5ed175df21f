"""A vision transformer on modulation pictures, joined by their correlations (Zhou et al. 2025, Fig. 1b)."""

import math
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from sipred.core.config import Config
from sipred.core.errors import SipredError
from sipred.core.listener import Listener
from sipred.dsp.stored import seeded
from sipred.dsp.trial import Trial
from sipred.features.modulation import Layout, normal_ncc, stm_features
from sipred.predictors.predictor import Features, Predictor, PredictorConfig


class Transformer(Config):
    """A compact ViT with one patch for each modulation filter."""

    width: int = Field(default=32, ge=8, le=2048, multiple_of=8)
    depth: int = Field(default=1, ge=1, le=48)


class StmVitConfig(PredictorConfig):
    """The ``[model]`` of an stm-vit.

    Attributes:
        backbone: A compact transformer, the name of one of timm's ViTs, or "none" to use the correlations alone.
        both_ears: Otherwise the left ear alone, as in the paper.
        head_width: Of a hidden layer after the class token and the correlations' embedding are joined; 0 for none.
        members: The size of the ensemble.
    """

    layout: Layout = Layout()
    backbone: Transformer | str = Transformer()
    both_ears: bool = True
    ncc_width: int = Field(default=64, ge=1, le=4096)
    head_width: int = Field(default=128, ge=0, le=4096)
    dropout: float = Field(default=0.0, ge=0, lt=1)
    drop_path: float = Field(default=0.0, ge=0, lt=1)
    members: int = Field(default=1, ge=1, le=32)


def _backbone(config: StmVitConfig, pretrained: bool) -> Any:
    if config.backbone == "none":
        return None
    import timm

    options = {
        "in_chans": 2,
        "img_size": config.layout.image_shape,
        "num_classes": 0,
        "drop_path_rate": config.drop_path,
    }
    if isinstance(config.backbone, Transformer):
        size = {"embed_dim": config.backbone.width, "depth": config.backbone.depth, "num_heads": 2, "mlp_ratio": 2.0}
        return timm.models.VisionTransformer(patch_size=config.layout.tile, **size, **options)  # type: ignore[arg-type]
    if not (config.backbone.startswith("vit_") and timm.is_model(config.backbone)):
        raise SipredError(f"backbone {config.backbone!r} is not one of timm's ViTs, such as vit_base_patch16_224.")
    try:
        return timm.create_model(config.backbone, pretrained=pretrained, **options)  # type: ignore[arg-type]
    except (OSError, RuntimeError) as error:
        raise SipredError(f"Cannot load {config.backbone}: {str(error).splitlines()[0]}") from error


class Regressor(nn.Module):
    """One member of the ensemble."""

    def __init__(self, config: StmVitConfig, *, pretrained: bool = False) -> None:
        super().__init__()
        self.backbone = _backbone(config, pretrained)
        self.ncc_embedding = nn.Sequential(
            nn.Flatten(), nn.Linear(math.prod(config.layout.matrix_shape), config.ncc_width), nn.GELU()
        )
        width = config.ncc_width + (self.backbone.num_features if self.backbone else 0)
        hidden = [nn.Linear(width, config.head_width), nn.GELU()] if config.head_width else []
        self.head = nn.Sequential(nn.Dropout(config.dropout), *hidden, nn.Linear(config.head_width or width, 1))

    def forward(self, image: Tensor, ncc: Tensor) -> Tensor:
        """Shares of words correct, from ``(segment, ear, 2, height, width)`` and ``(segment, ear, row, 10)``."""
        weight = next(self.head.parameters())
        joined = self.ncc_embedding(4 * ncc.flatten(0, 1).to(weight) - 2)
        if self.backbone:
            joined = torch.cat([self.backbone(image.flatten(0, 1).to(weight)), joined], -1)
        log_odds = self.head(joined).view(ncc.shape[:2]).to(ncc)
        # A soft choice of the better ear: two equal ears score as one, and a dead ear takes nothing away.
        return torch.sigmoid((log_odds * torch.softmax(3 * log_odds, -1)).sum(-1))


class StmVit(Predictor):
    kind = "stm-vit"
    config_class = StmVitConfig

    def __init__(self, config: StmVitConfig, *, pretrained: bool = False) -> None:
        super().__init__(config)
        self.members = nn.ModuleList(Regressor(config, pretrained=pretrained) for _ in range(config.members))

    def start_from(self, weights: dict[str, np.ndarray]) -> None:
        """A larger ensemble takes the smaller one's members in turn."""
        parts = [name.split(".", 2) for name in weights]
        count = len({member for _, member, _ in parts})
        self.load_weights(
            {
                f"members.{index}.{rest}": weights[f"members.{member}.{rest}"]
                for index in range(len(self.members))
                for _, member, rest in parts
                if int(member) == index % count
            }
        )

    def feature_settings(self) -> Any:
        return self.kind, self.config.layout, self.config.both_ears

    def measurer(self) -> Predictor:
        with seeded(0):
            return StmVit(StmVitConfig(layout=self.config.layout, both_ears=self.config.both_ears, backbone="none"))

    def measure(self, segment: Trial, listener: Listener) -> dict[str, Tensor]:
        count, layout = 2 if self.config.both_ears else 1, self.config.layout
        ears = segment.distinct_ears(listener)[:count]
        images, nccs = zip(*(stm_features(*ear, layout) for ear in ears), strict=True)
        if layout.normal_ear:
            normal = normal_ncc([ear for ear, _ in ears], layout)
            nccs = tuple(torch.cat([ncc, normal]) for ncc in nccs)
        return {"image": torch.stack(images).expand(count, -1, -1, -1), "ncc": torch.stack(nccs).expand(count, -1, -1)}

    def segment_scores(self, features: Features) -> Tensor:
        return torch.stack([member(features["image"], features["ncc"]) for member in self.members]).mean(0)
