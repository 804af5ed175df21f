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
_TELLING_HZ = (1000, 2000, 3000, 4000)  # The grades lie furthest apart here, so the change between them is gentlest.
_MILD, _MODERATE, _MODERATELY_SEVERE = (
    (mean.at(_TELLING_HZ).mean(), np.subtract(STAND_INS[grade].thresholds_db_hl, mean.thresholds_db_hl))
    for grade, mean in GRADE_MEANS.items()
)
# The last grade is one person, so the moderate grade's change holds until halfway to them.
_HALFWAY = ((_MODERATE[0] + _MODERATELY_SEVERE[0]) / 2, _MODERATE[1])
_AVERAGES_DB_HL, _CHANGES_DB = map(
    np.array, zip((_NORMAL_LIMIT_DB_HL, 0 * _MILD[1]), _MILD, _MODERATE, _HALFWAY, _MODERATELY_SEVERE, strict=True)
)
_STOOD_FOR = {STAND_INS[grade]: mean for grade, mean in GRADE_MEANS.items()}


def as_real(listener: Listener) -> Listener:
    """A stand-in audiogram becomes the mean of the people whom it stands for. Any other is real already."""
    return replace(
        listener,
        left=_STOOD_FOR.get(listener.left, listener.left),
        right=_STOOD_FOR.get(listener.right, listener.right),
    )


@lru_cache(maxsize=1024)
def as_tabulated(listener: Listener) -> Listener:
    """A real listener as the table would have had them: each grade's mean becomes its stand-in, and normal stays."""

    def adjusted(ear: Audiogram) -> Audiogram:
        change = [np.interp(ear.at(_TELLING_HZ).mean(), _AVERAGES_DB_HL, column) for column in _CHANGES_DB.T]
        return Audiogram.from_lists(CLARITY_FREQUENCIES_HZ, ear.at(CLARITY_FREQUENCIES_HZ)).shifted(np.array(change))

    return replace(listener, left=adjusted(listener.left), right=adjusted(listener.right))
