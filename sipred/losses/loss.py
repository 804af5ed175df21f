"""The call shape that every loss has."""

from collections.abc import Sequence
from typing import Any, Literal

import torch
from torch import Tensor, nn

from sipred.core.errors import SipredError, unknown
from sipred.core.sound import FULL_SCALE_DB_SPL
from sipred.dsp.batch import Batch, full_precision

Reduction = Literal["mean", "sum", "none"]


class Loss(nn.Module):
    """A subclass implements ``per_item``.

    Args:
        rate_hz: Of the output and the reference.
        full_scale_db_spl: The level of samples with an RMS of 1.
    """

    def __init__(
        self, *, rate_hz: int, full_scale_db_spl: float = FULL_SCALE_DB_SPL, reduction: Reduction = "mean"
    ) -> None:
        super().__init__()
        if reduction not in ("mean", "sum", "none"):
            raise unknown("reduction", reduction, ("mean", "sum", "none"))
        self.rate_hz, self.full_scale_db_spl, self.reduction = rate_hz, full_scale_db_spl, reduction

    def forward(
        self, output: Tensor, *, reference: Tensor, listeners: Any, lengths: Sequence[int] | Tensor | None = None
    ) -> Tensor:
        """The loss of a batch, reduced over its items.

        Args:
            output, reference: ``(batch, time)`` or ``(batch, ear, time)``.
            listeners: One listener, or one for each item.
            lengths: Each item's samples before its padding.
        """
        calibration: dict[str, Any] = {"rate_hz": self.rate_hz, "full_scale_db_spl": self.full_scale_db_spl}
        batch = Batch.from_samples(output, reference=reference, listeners=listeners, lengths=lengths, **calibration)
        with full_precision(output):
            values = self.per_item(batch)
        return values if self.reduction == "none" else getattr(values, self.reduction)()

    def per_item(self, batch: Batch) -> Tensor:
        raise NotImplementedError


class WeightedSum(Loss):
    """Losses added up, each with its weight: ``WeightedSum({first: 1.0, second: 0.5})``."""

    def __init__(self, weights: dict[Loss, float], *, reduction: Reduction = "mean") -> None:
        calibrations = {(loss.rate_hz, loss.full_scale_db_spl) for loss in weights}
        if len(calibrations) != 1:
            raise SipredError(
                "A sum needs at least one loss, and all must have the same rate_hz and full_scale_db_spl."
            )
        ((rate_hz, full_scale_db_spl),) = calibrations
        super().__init__(rate_hz=rate_hz, full_scale_db_spl=full_scale_db_spl, reduction=reduction)
        self.losses: Any = nn.ModuleList(weights)
        self.weights = list(weights.values())

    def per_item(self, batch: Batch) -> Tensor:
        return torch.stack(
            [weight * loss.per_item(batch) for loss, weight in zip(self.losses, self.weights, strict=True)]
        ).sum(0)
