"""Filters and tables that are designed once in NumPy and then follow a tensor's device and precision."""

from collections.abc import Callable, Hashable
from functools import lru_cache, wraps

import numpy as np
import torch
from torch import Tensor


def as_tensor(values: object, like: Tensor) -> Tensor:
    """Real, complex or whole numbers, on the device and at the precision of ``like``."""
    array = np.asarray(values)
    real = like.dtype.to_real()
    dtype = {"f": real, "c": real.to_complex()}.get(array.dtype.kind)
    return torch.tensor(np.ascontiguousarray(array).reshape(array.shape), dtype=dtype, device=like.device)


def constant(design: Callable[..., np.ndarray]) -> Callable[..., Tensor]:
    """Cache ``design(*arguments)`` as a tensor; call the result with ``(*arguments, like=tensor)``."""

    @lru_cache(maxsize=256)
    def cached(arguments: tuple[Hashable, ...], dtype: torch.dtype, device: torch.device) -> Tensor:
        with torch.inference_mode(False):  # An inference tensor could not take part in a later backward pass.
            return as_tensor(design(*arguments), torch.empty(0, dtype=dtype, device=device))

    @wraps(design)
    def lookup(*arguments: Hashable, like: Tensor) -> Tensor:
        return cached(arguments, like.dtype.to_real(), like.device)

    return lookup


@constant
def _noise_table(rows: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).standard_normal((rows, 2**15))


def fixed_noise(seed: int, like: Tensor) -> Tensor:
    """Unit Gaussian noise in the ``(row, time)`` shape of ``like``, the same at every call."""
    table = _noise_table(len(like), seed, like=like)
    length = like.shape[-1]
    return (table if length <= table.shape[-1] else table.repeat(1, -(-length // table.shape[-1])))[:, :length]
