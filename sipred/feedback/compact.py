"""DeepMFC's compact network, which weighs echoes away instead of mapping spectra.

Feedback makes each bin resemble itself one loop delay earlier. Running averages measure that resemblance, and give
a few predictions of the present frame from past ones. A small network, the same for every bin, decides how much of
each prediction to subtract and how much of the bin to keep. It starts out passing sound unchanged.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from sipred.dsp.maths import level_db_spl, power
from sipred.dsp.streams import FallingPeak, History, RunningMean

_ECHOES = ((3, 400), (3, 40), (2, 400), (4, 400), (6, 400))  # The lag and the averaging time, in frames of 4 ms.
_FLOOR_PA2 = 1e-13
_NEIGHBOURS = 5


class Compact(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.own = nn.Linear(3 * len(_ECHOES) + 5, width)
        self.across = nn.Linear(_NEIGHBOURS * 4, width, bias=False)
        self.overall = nn.Linear(width, width, bias=False)
        self.head = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, len(_ECHOES) + 1))
        for parameter in self.head[-1].parameters():
            nn.init.zeros_(parameter)

    def start(self) -> Callable[[Tensor], Tensor]:
        """A function from successive ``(row, frame, bin)`` spectra to the clean ones."""
        history, peak, slow_level = History(max(lag for lag, _ in _ECHOES)), FallingPeak(0.02), RunningMean(100)
        averages = [RunningMean(frames) for _, frames in _ECHOES]

        def step(spectra: Tensor) -> Tensor:
            now = spectra.mT
            known = history.extend(now)
            energy = power(known, _FLOOR_PA2)
            phase, level = known * energy.rsqrt(), level_db_spl(energy) / 20

            def past(x: Tensor, lag: int = 0) -> Tensor:
                return x[..., history.length - lag : x.shape[-1] - lag]

            loudest = peak(20 * past(level).amax(1, keepdim=True)) / 20
            above_usual = past(level) - slow_level(past(level))
            shared, inputs, echoes = [past(level) - loudest + 2, above_usual], [], []
            for (lag, _), average in zip(_ECHOES, averages, strict=True):
                # Phases alone are averaged, or loud vowels, which also repeat, would drown the feedback's trace.
                turn = past(phase) * past(phase, lag).conj()
                resemblance = torch.complex(*average(torch.stack([turn.real, turn.imag])))
                strength = power(resemblance, 1e-8).sqrt()
                inputs += [
                    4 * strength - 1,
                    (turn * resemblance.conj()).real / strength,
                    2 * (past(level) - past(level, lag)),
                ]
                echoes.append(resemblance * past(known, lag))
            position = torch.linspace(-1, 1, now.shape[1], device=now.device)[:, None].expand(now.shape)
            rise = 2 * (past(level) - past(level, 1))
            own = torch.stack([*inputs, *shared, position, rise, (loudest - 3).expand(now.shape)], -1)
            nearby = nn.functional.pad(torch.stack([*shared, *inputs[:2]], -1), (0, 0, 0, 0, *[_NEIGHBOURS // 2] * 2))
            hidden = (self.own(own) + self.across(nearby.unfold(1, _NEIGHBOURS, 1).flatten(-2))).relu()
            keep, *weights = self.head(hidden + self.overall(hidden.mean(1, keepdim=True))).to(own.dtype).unbind(-1)
            cleaned = now - sum(weight * echo for weight, echo in zip(weights, echoes, strict=True))
            return (cleaned * (torch.sigmoid(keep + 2) / 0.8808)).mT  # The sigmoid of 2.

        return step
