"""Running a compiled sample-by-sample kernel, and its reverse pass, as a torch function."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

LANES = 32
_STEPS_AT_ONCE = 160  # So that the tapes stay in the processor's cache.


@dataclass(frozen=True, eq=False)
class Recurrence:
    """Kernels work on a tape of ``(step, row, lane)`` records, flattened. Row 0 is the input.

    Attributes:
        start: The ``(step, row)`` records before the first step: as many as a step looks back.
        outputs: The rows that are the result.
    """

    forward: Callable[..., None]
    reverse: Callable[..., None]
    constants: np.ndarray
    start: np.ndarray
    outputs: slice

    def __call__(self, x: Tensor) -> Tensor:
        """From ``(..., time)`` to ``(output, ..., time)``. The work is done on the CPU, wherever ``x`` is."""
        return _Run.apply(x.reshape(-1, x.shape[-1]).cpu(), self).to(x.device).unflatten(1, x.shape[:-1])

    def settled(self, level: float, steps: int) -> "Recurrence":
        """Starting from the state that a constant input leads to."""
        tape = self.new_tape(np.float64)
        for _ in range(steps // _STEPS_AT_ONCE):
            self.advance(tape, np.full((LANES, _STEPS_AT_ONCE), level))
        return replace(self, start=tape[: len(self.start), :, 0].copy())

    def new_tape(self, dtype: Any) -> np.ndarray:
        tape = np.empty((len(self.start) + _STEPS_AT_ONCE, self.start.shape[1], LANES), dtype)
        tape[:] = self.start[-1, :, None]
        tape[: len(self.start)] = self.start[..., None]
        return tape

    def fill(self, tape: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Run over ``(lane, step)`` inputs, and return the part of the tape that was used."""
        used = tape[: len(self.start) + x.shape[1]]
        used[len(self.start) :, 0, : len(x)] = x.T
        self.forward(used.reshape(-1), self.constants)
        return used

    def advance(self, tape: np.ndarray, x: np.ndarray, out: np.ndarray | None = None) -> None:
        used, back = self.fill(tape, x), len(self.start)
        if out is not None:
            out[:] = used[back:, self.outputs, : len(x)]
        tape[:back] = used[-back:]


class _Run(torch.autograd.Function):
    """Only the state between stretches is kept; the backward pass runs each stretch again."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, recurrence: Recurrence) -> Tensor:
        samples = x.detach().numpy()
        out = np.empty((x.shape[1], recurrence.start[0, recurrence.outputs].size, len(x)), samples.dtype)
        ctx.recurrence, ctx.states = recurrence, {}
        for first in range(0, len(x), LANES):
            lanes, tape = slice(first, first + LANES), recurrence.new_tape(samples.dtype)
            for step in range(0, x.shape[1], _STEPS_AT_ONCE):
                steps = slice(step, step + _STEPS_AT_ONCE)
                if ctx.needs_input_grad[0]:
                    ctx.states[first, step] = tape[: len(recurrence.start)].copy()
                recurrence.advance(tape, samples[lanes, steps], out[steps, :, lanes])
        ctx.save_for_backward(x)
        return torch.from_numpy(out).permute(1, 2, 0)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        recurrence, samples = ctx.recurrence, ctx.saved_tensors[0].detach().numpy()
        given, back = gradient.permute(2, 0, 1).numpy(), len(recurrence.start)
        result = np.empty(samples.shape[::-1], samples.dtype)
        for first in range(0, len(samples), LANES):
            lanes, tape = slice(first, first + LANES), recurrence.new_tape(samples.dtype)
            gradients, count = np.zeros_like(tape), len(samples[lanes])
            for step in reversed(range(0, samples.shape[1], _STEPS_AT_ONCE)):
                steps, carried = slice(step, step + _STEPS_AT_ONCE), gradients[:back].copy()
                tape[:back] = ctx.states[first, step]
                used = recurrence.fill(tape, samples[lanes, steps])
                to = gradients[: len(used)]
                to[:] = 0
                to[back:, recurrence.outputs, :count] = given[steps, :, lanes]
                to[-back:] += carried * (np.abs(carried) > 1e-25)  # Left to decay, they would turn denormal.
                recurrence.reverse(used.reshape(-1), to.reshape(-1), recurrence.constants)
                result[steps, lanes] = to[back:, 0, :count]
        return torch.from_numpy(result).T, None
