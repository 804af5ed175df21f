"""The inner hair cell and its synapses, sample by sample, each with its reverse pass (Verhulst et al. 2018).

A kernel works on a flat tape of records, one for each time step. A record holds the step's input and the state after
it, as rows of ``LANES`` independent channels. With all offsets known when compiling, the loops over lanes vectorise.
A reverse pass is given a second tape, of the gradients of the first, and adds to it from the end backwards.
"""

import math

import numpy as np
from numba import njit

from sipred.dsp.recurrence import LANES

SYNAPSE_RATE_HZ = 20_000
REFRACTORY_STEPS = 12  # 0.6 ms
SPONTANEOUS_RATES, PEAK_RELEASE_RATES = np.array([68.5, 10, 1]), np.array([3000, 1000, 800])
f32 = np.float32  # Constants of this type keep single-precision tapes single.
_ONE, _HALF, _ZERO = f32(1), f32(0.5), f32(0)
_compiled = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "arcp", "nsz", "nnan", "ninf"})


@njit(inline="always")
def _exp(x: np.floating) -> np.floating:
    """A series for x/32, squared five times: a library call would stop the loop from vectorising."""
    y = max(min(x, f32(24)), f32(-24)) * f32(1 / 32)
    power = _ONE + y * (_ONE + y * (_HALF + y * (f32(1 / 6) + y * (f32(1 / 24) + y * f32(1 / 120)))))
    for _ in range(5):
        power *= power
    return power


# The hair cell's rows. Displacement is in nm and voltage in mV.
HAIR_CELL_ROWS = 5
_DISPLACEMENT, _GATE, _FAST, _SLOW, _VOLTAGE, _CELL = (row * LANES for row in range(HAIR_CELL_ROWS + 1))
_ENDOLYMPH, _FAST_REVERSAL, _SLOW_REVERSAL = f32(90), f32(-71), f32(-78)


def hair_cell_constants(rate_hz: int) -> np.ndarray:
    """The three gates' steps, then the transduction and potassium conductances as steps on 12.5 pF."""
    # Coarse steps let through too much above 3 kHz. A slower transduction gate makes up for that.
    transduction_s = 50e-6 * (1 + 0.18 * (SYNAPSE_RATE_HZ / rate_hz) ** 4)
    gates = [-math.expm1(-1 / (rate_hz * time_constant_s)) for time_constant_s in (transduction_s, 0.3e-3, 8e-3)]
    return np.array([*gates, 30e-9 / (12.5e-12 * rate_hz), 230e-9 / (12.5e-12 * rate_hz)], f32)


@njit(inline="always")
def _transduction(displacement: np.floating) -> tuple[np.floating, np.floating]:
    """The share of channels that would open, and its slope."""
    shallow = _exp(min((f32(20) - displacement) * f32(1 / 48), f32(8)))
    steep = shallow * shallow * shallow * shallow
    share = _ONE / (_ONE + shallow + steep)
    return share, share * share * (shallow + f32(4) * steep) * f32(1 / 48)


@njit(inline="always")
def _potassium(voltage: np.floating) -> np.floating:
    return _ONE / (_ONE + _exp((f32(-31) - voltage) * f32(1 / 10.5)))


@_compiled
def hair_cell(tape: np.ndarray, constants: np.ndarray) -> None:
    gate_step, fast_step, slow_step, transduction, potassium = constants
    for start in range(0, len(tape) - _CELL, _CELL):
        pair = tape[start:]
        for old in range(LANES):
            new, v = old + _CELL, pair[old + _VOLTAGE]
            target = _potassium(v)
            n = pair[old + _GATE] + gate_step * (_transduction(pair[new + _DISPLACEMENT])[0] - pair[old + _GATE])
            fast = pair[old + _FAST] + fast_step * (target - pair[old + _FAST])
            slow = pair[old + _SLOW] + slow_step * (target - pair[old + _SLOW])
            current = transduction * n * (v - _ENDOLYMPH)
            current += potassium * (fast * (v - _FAST_REVERSAL) + slow * (v - _SLOW_REVERSAL))
            # Damping Euler's step by half the total conductance keeps it accurate at 20 kHz.
            pair[new + _VOLTAGE] = v - current / (_ONE + _HALF * (transduction * n + potassium * (fast + slow)))
            pair[new + _GATE], pair[new + _FAST], pair[new + _SLOW] = n, fast, slow


@_compiled
def hair_cell_reverse(tape: np.ndarray, gradients: np.ndarray, constants: np.ndarray) -> None:
    gate_step, fast_step, slow_step, transduction, potassium = constants
    for start in range(len(tape) - 2 * _CELL, -1, -_CELL):
        pair, to = tape[start:], gradients[start:]
        for old in range(LANES):
            new, v = old + _CELL, pair[old + _VOLTAGE]
            conductance = transduction * pair[new + _GATE] + potassium * (pair[new + _FAST] + pair[new + _SLOW])
            damped = to[new + _VOLTAGE] / (_ONE + _HALF * conductance)
            middle, target = _HALF * (v + pair[new + _VOLTAGE]), _potassium(v)
            to_gate = to[new + _GATE] - damped * transduction * (middle - _ENDOLYMPH)
            to_fast = to[new + _FAST] - damped * potassium * (middle - _FAST_REVERSAL)
            to_slow = to[new + _SLOW] - damped * potassium * (middle - _SLOW_REVERSAL)
            through_gates = (fast_step * to_fast + slow_step * to_slow) * target * (_ONE - target) * f32(1 / 10.5)
            to[old + _VOLTAGE] += to[new + _VOLTAGE] - damped * conductance + through_gates
            to[old + _GATE], to[old + _FAST] = to_gate * (_ONE - gate_step), to_fast * (_ONE - fast_step)
            to[old + _SLOW] = to_slow * (_ONE - slow_step)
            to[new + _DISPLACEMENT] = to_gate * gate_step * _transduction(pair[new + _DISPLACEMENT])[1]


# The synapses' rows: the voltage, then for each quantity the three fibre types. The pools are shares of their sizes,
# 14 ready and 60 in reserve. `available` is the share of fibres out of their absolute refractory period.
SYNAPSE_ROWS = 19
_CALCIUM, _READY, _RESERVE, _AVAILABLE, _RECOVERING, _RATE, _SYNAPSE = ((1 + 3 * n) * LANES for n in range(7))
_NEW, _OLD = REFRACTORY_STEPS * _SYNAPSE, (REFRACTORY_STEPS - 1) * _SYNAPSE
_CALCIUM_STEP, _RECOVERY_STEP = (f32(-math.expm1(-1 / (SYNAPSE_RATE_HZ * s))) for s in (0.2e-3, 0.6e-3))
_DT, _POOL_RATIO = f32(1 / SYNAPSE_RATE_HZ), f32(14 / 60)
_READY_REFILL, _RESERVE_REFILL = f32(700 / 14) * _DT, f32(220 / 60) * _DT
_ANCHOR_MV = f32(-57.03)
_CLOSED_ODDS = tuple(map(f32, PEAK_RELEASE_RATES / SPONTANEOUS_RATES - 1))
_RELEASE = tuple(map(f32, PEAK_RELEASE_RATES / (1 - SPONTANEOUS_RATES / 220 - SPONTANEOUS_RATES / 700)))


@njit(inline="always")
def _closed_odds(voltage: np.floating, kind: int) -> np.floating:
    return _CLOSED_ODDS[kind] * _exp((_ANCHOR_MV - voltage) * f32(1 / 1.5))


@njit(inline="always")
def _synapse_step(span: np.ndarray, kind: int) -> None:
    for lane in range(LANES):
        past = kind * LANES + lane
        old, new = past + _OLD, past + _NEW
        drive = _ONE / np.sqrt(_ONE + _closed_odds(span[_NEW + lane], kind))
        k = span[old + _CALCIUM] + _CALCIUM_STEP * (drive - span[old + _CALCIUM])
        ready, reserve, available = span[old + _READY], span[old + _RESERVE], span[old + _AVAILABLE]
        release = _RELEASE[kind] * k * k * ready
        moved = _READY_REFILL * max(reserve - ready, _ZERO)
        rate, returning = (available - span[old + _RECOVERING]) * release, span[past + _RATE]
        span[new + _CALCIUM], span[new + _RATE] = k, rate
        span[new + _READY] = ready + (moved - release * (_DT / f32(14)))
        span[new + _RESERVE] = reserve + (_RESERVE_REFILL * (_ONE - reserve) - _POOL_RATIO * moved)
        span[new + _AVAILABLE] = available + (returning - rate) * _DT
        span[new + _RECOVERING] = span[old + _RECOVERING] + _RECOVERY_STEP * (returning * _DT - span[old + _RECOVERING])


@_compiled
def synapses(tape: np.ndarray, constants: np.ndarray) -> None:
    for start in range(0, len(tape) - _NEW, _SYNAPSE):
        span = tape[start:]
        _synapse_step(span, 0)
        _synapse_step(span, 1)
        _synapse_step(span, 2)


@njit(inline="always")
def _synapse_step_reverse(span: np.ndarray, to: np.ndarray, kind: int) -> None:
    for lane in range(LANES):
        past = kind * LANES + lane
        old, new = past + _OLD, past + _NEW
        k, ready = span[new + _CALCIUM], span[old + _READY]
        to_available, to_recovering, to_ready = to[new + _AVAILABLE], to[new + _RECOVERING], to[new + _READY]
        to_rate = to[new + _RATE] - to_available * _DT
        to_release = to_rate * (span[old + _AVAILABLE] - span[old + _RECOVERING]) - to_ready * (_DT / f32(14))
        to_free = to_rate * _RELEASE[kind] * k * k * ready
        to_gap = (to_ready - _POOL_RATIO * to[new + _RESERVE]) * (
            _READY_REFILL if span[old + _RESERVE] > ready else _ZERO
        )
        to_k = to[new + _CALCIUM] + to_release * _RELEASE[kind] * f32(2) * k * ready
        to[past + _RATE] += (to_available + _RECOVERY_STEP * to_recovering) * _DT
        to[old + _AVAILABLE] = to_available + to_free
        to[old + _RECOVERING] = to_recovering * (_ONE - _RECOVERY_STEP) - to_free
        to[old + _READY] = to_ready - to_gap + to_release * _RELEASE[kind] * k * k
        to[old + _RESERVE] = to[new + _RESERVE] * (_ONE - _RESERVE_REFILL) + to_gap
        to[old + _CALCIUM] = to_k * (_ONE - _CALCIUM_STEP)
        open_share = _ONE / (_ONE + _closed_odds(span[_NEW + lane], kind))
        to[_NEW + lane] += to_k * _CALCIUM_STEP * np.sqrt(open_share) * (_ONE - open_share) * f32(1 / 3)


@_compiled
def synapses_reverse(tape: np.ndarray, gradients: np.ndarray, constants: np.ndarray) -> None:
    for start in range(len(tape) - _NEW - _SYNAPSE, -1, -_SYNAPSE):
        span, to = tape[start:], gradients[start:]
        _synapse_step_reverse(span, to, 0)
        _synapse_step_reverse(span, to, 1)
        _synapse_step_reverse(span, to, 2)
