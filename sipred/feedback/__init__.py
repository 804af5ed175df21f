"""Acoustic feedback: paths, the closed loop, and what controls it."""

from sipred.feedback.controllers import Controller, parse_controller
from sipred.feedback.loop import RATE_HZ, LoopRun, PemAfc, run_loop
from sipred.feedback.paths import is_stable, loop_gain, maximum_stable_gain_db, read_paths, simulated_path

__all__ = [
    "RATE_HZ",
    "Controller",
    "LoopRun",
    "PemAfc",
    "is_stable",
    "loop_gain",
    "maximum_stable_gain_db",
    "parse_controller",
    "read_paths",
    "run_loop",
    "simulated_path",
]
