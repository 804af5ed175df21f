"""The one training loop. A run that is killed resumes, and ends with the weights of an unbroken one."""

import logging
import math
import os
import socket
import time
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, wait
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np
import pandas as pd
import torch
from pydantic import Field
from torch import Tensor, nn

from sipred.core.config import Config
from sipred.core.errors import SipredError
from sipred.core.processes import worker_pool
from sipred.core.progress import Progress, silent
from sipred.dsp.stored import seeded
from sipred.io.files import atomic
from sipred.io.tables import write_table

_SAVE_EVERY_S = 60.0
_WARM_UP = 0.03
log = logging.getLogger(__name__)


class DivergedError(SipredError):
    """The loss stopped being a number."""


class Training(Config):
    """A recipe's ``[training]``.

    Attributes:
        schedule: "cosine" warms up and then decays to nothing.
        patience: Stop after so many epochs without a better validation error.
        processes: Train on so many GPUs, or CPU processes, that share each batch.
    """

    epochs: int = Field(default=30, ge=1)
    batch_size: int = Field(default=32, ge=1)
    learning_rate: float = Field(default=1e-3, gt=0)
    weight_decay: float = Field(default=0.0, ge=0)
    schedule: Literal["constant", "cosine"] = "cosine"
    max_gradient_norm: float | None = Field(default=None, gt=0)
    patience: int | None = Field(default=None, ge=1)
    device: Literal["auto", "cpu"] = "auto"
    mixed_precision: Literal["no", "bf16", "fp16"] = "no"
    processes: int = Field(default=1, ge=1, le=64)


class Task(Protocol):
    """What is trained, and on what."""

    network: Any
    size: int  # Examples in an epoch.

    def loss(self, network: nn.Module, indices: np.ndarray, epoch: int) -> Tensor:
        """The mean loss over some examples. ``network`` is ``self.network`` as Accelerate wraps it."""

    def validation_error(self) -> float: ...


@dataclass
class State:
    """All that a run needs in order to go on."""

    step: int = 0
    loss_sum: float = 0.0
    elapsed_s: float = 0.0
    is_finished: bool = False
    history: list[dict[str, float]] = field(default_factory=list)
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    parts: dict[str, Any] = field(default_factory=dict)

    @property
    def best(self) -> dict[str, float]:
        return min(self.history, key=lambda epoch: epoch["validation_error"])


def run_training(
    task: Task,
    settings: Training,
    folder: Path,
    seed: int,
    progress: Progress = silent,
    on_epoch: Callable[[int, float], None] = lambda epoch, error: None,
) -> State:
    """Train, or go on training, and leave the weights with the lowest validation error in ``task.network``."""
    if not _load(folder).is_finished:
        if settings.processes > 1:
            _in_processes(task, settings, folder, seed)
        else:
            _train(task, settings, folder, seed, progress, on_epoch)
    state = _load(folder)
    task.network.load_state_dict(state.best_weights)
    task.network.cpu().eval()
    return state


def _load(folder: Path) -> State:
    path = folder / "state.pt"
    return State(**torch.load(path, map_location="cpu", weights_only=True)) if path.exists() else State()


def _save(state: State, folder: Path) -> None:
    with atomic(folder / "state.pt") as temporary:
        try:
            torch.save(vars(state), temporary)
        except RuntimeError as error:  # How torch reports a full disk.
            raise OSError("the disk is full, or refuses the file") from error
    if state.history:
        write_table(folder / "metrics.csv", pd.DataFrame(state.history))


def _learning_rate(settings: Training, done: float) -> float:
    if settings.schedule == "constant":
        return settings.learning_rate
    return settings.learning_rate * min(done / _WARM_UP, 1) * (1 + math.cos(math.pi * done)) / 2


def _accelerator(settings: Training) -> Any:
    from accelerate import Accelerator
    from accelerate.state import AcceleratorState

    AcceleratorState._reset_state(reset_partial_state=True)  # Or a process could use only one precision and device.
    on_cpu = settings.device == "cpu" or not torch.cuda.is_available()
    if on_cpu and settings.mixed_precision == "fp16":
        raise SipredError("training.mixed_precision = 'fp16' needs a GPU; use 'bf16' or 'no'.")
    return Accelerator(cpu=on_cpu, mixed_precision=settings.mixed_precision)


def _train(
    task: Task, settings: Training, folder: Path, seed: int, progress: Progress, on_epoch: Callable[[int, float], None]
) -> None:
    accelerator, state = _accelerator(settings), _load(folder)
    rank, world = accelerator.process_index, accelerator.num_processes
    optimiser = torch.optim.AdamW(
        task.network.to(accelerator.device).parameters(), weight_decay=settings.weight_decay, fused=True
    )
    network, optimiser = accelerator.prepare(task.network, optimiser)
    parts = {"network": task.network, "optimiser": optimiser} | (
        {"scaler": accelerator.scaler} if accelerator.scaler else {}
    )
    for name, saved in state.parts.items():
        parts[name].load_state_dict(saved)
    per_epoch = -(-task.size // settings.batch_size)
    total, saved_at = per_epoch * settings.epochs, time.monotonic()

    while not state.is_finished:
        epoch, position = divmod(state.step, per_epoch)
        order = np.random.default_rng([seed, epoch]).permutation(task.size)
        batch = order[position * settings.batch_size :][: settings.batch_size]
        mine = batch[rank::world]
        for group in optimiser.param_groups:
            group["lr"] = _learning_rate(settings, (state.step + 0.5) / total)
        network.train()
        with seeded(seed, state.step, rank):
            # A process without examples still joins in, or the others would wait for it.
            loss = task.loss(network, mine if len(mine) else batch[:1], epoch) * (world * len(mine) / len(batch))
            accelerator.backward(loss)
        mean_loss = float(accelerator.reduce(loss.detach(), "mean"))
        if not math.isfinite(mean_loss):
            raise DivergedError(f"The loss is {mean_loss} at step {state.step + 1}; lower training.learning_rate.")
        if settings.max_gradient_norm:
            accelerator.clip_grad_norm_(network.parameters(), settings.max_gradient_norm)
        optimiser.step()
        optimiser.zero_grad()
        state.step, state.loss_sum = state.step + 1, state.loss_sum + mean_loss
        progress("Training", state.step, total)

        if ends_epoch := state.step % per_epoch == 0:
            _end_epoch(task, settings, state, per_epoch, accelerator)
        if ends_epoch or time.monotonic() - saved_at > _SAVE_EVERY_S:
            state.elapsed_s, saved_at = state.elapsed_s + time.monotonic() - saved_at, time.monotonic()
            state.parts = {} if state.is_finished else {name: part.state_dict() for name, part in parts.items()}
            if accelerator.is_main_process:
                _save(state, folder)
        if ends_epoch:
            on_epoch(len(state.history), state.history[-1]["validation_error"])
    accelerator.unwrap_model(network, keep_fp32_wrapper=False)
    accelerator.wait_for_everyone()
    accelerator.end_training()


def _end_epoch(task: Task, settings: Training, state: State, per_epoch: int, accelerator: Any) -> None:
    task.network.eval()
    with torch.no_grad():  # Reduced, so that all processes stop together.
        error = float(accelerator.reduce(torch.tensor(task.validation_error(), device=accelerator.device), "mean"))
    epoch = len(state.history) + 1
    state.history.append(
        {"epoch": epoch, "step": state.step, "loss": state.loss_sum / per_epoch, "validation_error": error}
    )
    state.loss_sum = 0.0
    log.info("Epoch %(epoch)d: loss %(loss).4g, validation error %(validation_error).4g", state.history[-1])
    if state.best["epoch"] == epoch:
        state.best_weights = {name: values.detach().cpu().clone() for name, values in task.network.state_dict().items()}
    state.is_finished = epoch == settings.epochs or epoch - state.best["epoch"] >= (settings.patience or math.inf)


def _in_processes(task: Task, settings: Training, folder: Path, seed: int) -> None:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    count = settings.processes
    log.info("Training in %d processes; %s shows each epoch.", count, folder / "metrics.csv")
    shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "WORLD_SIZE": count, "LOCAL_WORLD_SIZE": count}
    shared["OMP_NUM_THREADS"] = max(torch.get_num_threads() // count, 1)
    with worker_pool(count, shared) as pool:
        runs = [pool.submit(_as_rank, rank, task, settings, folder, seed) for rank in range(count)]
        for run in wait(runs, return_when=FIRST_EXCEPTION).done:
            run.result()


def _as_rank(rank: int, task: Task, settings: Training, folder: Path, seed: int) -> None:
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank))
    _train(task, settings, folder, seed, silent, lambda epoch, error: None)
