"""Between real audiograms and the milder ones that stood in for them when the listeners' scores were tabulated."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from sipred.core.audiogram import CLARITY_FREQUENCIES_HZ, STAND_INS, Audiogram
from sipred.core.listener import Listener

# Mean better-ear audiograms of the CPC1 listeners in each CPC3 grade: 5 mild, 12 moderate, 1 moderately severe.
GRADE_MEANS = {
    "Mild": Audiogram.from_lists(CLARITY_FREQUENCIES_HZ, (19, 15, 18, 32, 40, 46, 54, 60)),
    "Moderate": Audiogram.from_lists(CLARITY_FREQUENCIES_HZ, (25, 25, 30, 41.7, 49.2, 60.4, 66.2, 70)),
    "Moderately severe": Audiogram.from_lists(CLARITY_FREQUENCIES_HZ, (20, 30, 55, 55, 65, 70, 60, 50)),
}
_NORMAL_LIMIT_DB_HL = 5.0
_AVERAGES_DB_HL = [_NORMAL_LIMIT_DB_HL, *(mean.average_db_hl for mean in GRADE_MEANS.values())]
_CHANGES_DB = np.stack(
    [np.zeros(len(CLARITY_FREQUENCIES_HZ))]
    + [np.subtract(STAND_INS[grade].thresholds_db_hl, mean.thresholds_db_hl) for grade, mean in GRADE_MEANS.items()]
)
_STOOD_FOR = {STAND_INS[grade]: mean for grade, mean in GRADE_MEANS.items()}


def as_real(listener: Listener) -> Listener:
    """A stand-in audiogram becomes the mean of the people whom it stands for. Any other is real already."""
    return replace(listener, left=_STOOD_FOR.get(listener.left, listener.left), right=_STOOD_FOR.get(listener.right, listener.right))


@lru_cache(maxsize=1024)
def as_tabulated(listener: Listener) -> Listener:
    """A real listener as the table would have had them: each grade's mean becomes its stand-in, and normal stays."""

    def adjusted(ear: Audiogram) -> Audiogram:
        change = [np.interp(ear.average_db_hl, _AVERAGES_DB_HL, column) for column in _CHANGES_DB.T]
        return Audiogram.from_lists(CLARITY_FREQUENCIES_HZ, ear.at(CLARITY_FREQUENCIES_HZ)).shifted(np.array(change))

    return replace(listener, left=adjusted(listener.left), right=adjusted(listener.right))
