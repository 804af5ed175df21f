"""Small operations, in the forms that run fastest and keep gradients finite on silence."""

import math
from typing import Any

import torch
from torch import Tensor

from sipred.core.sound import REFERENCE_PA

FLOOR_PA2 = 1e-20  # -106 dB SPL: added to a power before its root or logarithm.
_DB_PER_NEPER = 10 / math.log(10)


class _Power(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, z: Tensor, floor: float) -> Tensor:
        ctx.save_for_backward(z)
        return torch.addcmul(z.real.new_tensor(floor), z.real, z.real).addcmul_(z.imag, z.imag)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.saved_tensors[0] * (2 * gradient), None


def power(z: Tensor, floor: float = FLOOR_PA2) -> Tensor:
    """``|z|**2 + floor`` of a complex tensor, several times faster than through ``abs``."""
    return _Power.apply(z, floor)


def level_db_spl(power_pa2: Tensor) -> Tensor:
    return power_pa2.log().mul(_DB_PER_NEPER).sub_(20 * math.log10(REFERENCE_PA))


def amplitude(gain_db: Tensor) -> Tensor:
    return torch.exp2(gain_db * (math.log2(10) / 20))


def correlation(x: Tensor, y: Tensor, floor: float = 1e-12) -> Tensor:
    """Pearson's correlation along the last axis; 0 where either is constant."""
    return torch.linalg.vecdot(standardised(x, floor), standardised(y, floor))


def standardised(x: Tensor, floor: float = 1e-12) -> Tensor:
    """With zero mean and unit norm along the last axis."""
    x = x - x.mean(-1, keepdim=True)
    return x * (torch.linalg.vecdot(x, x) + floor).rsqrt()[..., None]


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp_min(1e-12)
