"""Losses for training hearing aids. All are called as ``loss(output, reference=..., listeners=..., lengths=...)``."""

from sipred.losses.intelligibility import IntelligibilityLoss
from sipred.losses.loss import Loss, WeightedSum
from sipred.losses.nerve import PRESETS, NerveResponseLoss, NerveTerms

__all__ = ["PRESETS", "IntelligibilityLoss", "Loss", "NerveResponseLoss", "NerveTerms", "WeightedSum"]
