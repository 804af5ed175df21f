"""Any differentiable scorer as a loss."""

import copy
from collections.abc import Iterator
from typing import Any, Self

import torch
from torch import Tensor

from sipred.core.errors import SipredError, concerning
from sipred.dsp.batch import Batch
from sipred.io.files import PathLike
from sipred.losses.loss import Loss
from sipred.metrics.scorer import Scorer
from sipred.metrics.wrapped import DifferentiableEstoi
from sipred.predictors.catalog import load_scorer


class IntelligibilityLoss(Loss):
    """One minus the score's share of its scale. An item whose reference is silent counts as 0.

    Args:
        model: A scorer's name, a checkpoint's folder, or a scorer. It is copied and frozen.
        options: Those of ``Loss``.
    """

    def __init__(self, model: PathLike | Scorer = "stm-vit", **options: Any) -> None:
        super().__init__(**options)
        scorer = DifferentiableEstoi() if model == "estoi" else copy.deepcopy(load_scorer(model))
        if not scorer.is_differentiable:
            raise SipredError(f"{scorer.name} has no gradients. Use stm-vit, haspi, hasqi, mbstoi or estoi, say.")
        self.scorer = scorer.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.scorer.eval()
        return self

    def per_item(self, batch: Batch) -> Tensor:
        return torch.stack(list(self._values(batch)))

    def _values(self, batch: Batch) -> Iterator[Tensor]:
        for index, (trial, listener) in enumerate(zip(batch.trials, batch.listeners, strict=True)):
            if trial.reference.is_silent:
                yield 0 * trial.signal.samples.sum()
                continue
            with concerning(f"Item {index}"):
                self.scorer.check(trial)
                value = self.scorer.score(trial, listener)
            yield 1 - value / self.scorer.best
