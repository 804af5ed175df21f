"""Everything that sipred takes from pyclarity: published tables.

Importing ``clarity.evaluator.haspi`` would load numba and much of SciPy, so plain tables are read from their files.
"""

import importlib.util
import json
import runpy
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

MSBG_RATE_HZ = 44_100


def _evaluator_folder() -> Path:
    spec = importlib.util.find_spec("clarity")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("sipred needs pyclarity: pip install pyclarity")
    return Path(spec.origin).parent / "evaluator"


@cache
def haspi_network() -> tuple[np.ndarray, np.ndarray, float]:
    """Hidden weights ``(network, 11, 4)``, output weights ``(network, 5, 1)`` and the ensemble's largest output."""
    _, hidden, output, largest = runpy.run_path(str(_evaluator_folder() / "haspi" / "ip.py"))["get_neural_net"]()
    return np.stack(hidden), np.stack(output), largest


@cache
def msbg_filterbank(broadening: float) -> dict[str, Any]:
    """MSBG's gammatone bank with filters 1.5, 2 or 3 times as wide as normal."""
    (path,) = (_evaluator_folder() / "msbg" / "msbg_hparams").glob(f"GT4FBank_Brd{broadening:.1f}E_*.json")
    return {key: np.array(value) for key, value in json.loads(path.read_text(encoding="utf-8")).items()}


@cache
def msbg_ear_filter(*, inverse: bool) -> np.ndarray:
    """The linear-phase FIR from free field to cochlea, or back, at 44.1 kHz."""
    from clarity.evaluator.msbg.msbg import FF_ED, Ear

    impulse = np.eye(1, 1015)[0]
    return Ear.src_to_cochlea_filt(impulse, FF_ED, MSBG_RATE_HZ, backward=inverse)
