"""A person's hearing: two audiograms and the fibres of the auditory nerve."""

import re
from dataclasses import dataclass, field
from typing import Any

from sipred.core.audiogram import NORMAL, STAND_INS, STANDARD_AUDIOGRAMS, Audiogram
from sipred.core.errors import unknown
from sipred.core.fibres import FIBRE_PROFILES, Fibres

# WHO 2021, as CPC3 uses it: each grade's lower limit on the better ear's pure-tone average.
GRADES_DB_HL = {"Normal": -20, "Mild": 20, "Moderate": 35, "Moderately severe": 50, "Severe": 65, "Profound": 80}


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).lower()


_STANDARD = {
    _plain(ear + nerve): (" ".join([ear, nerve]).strip(), audiogram, fibres)
    for ear, audiogram in {"": NORMAL, **STANDARD_AUDIOGRAMS}.items()
    for nerve, fibres in {"": Fibres(), **FIBRE_PROFILES}.items()
    if ear or nerve
}


@dataclass(frozen=True)
class Listener:
    """Listeners with the same hearing are equal, whatever their names."""

    left: Audiogram
    right: Audiogram
    fibres: Fibres = field(default_factory=Fibres)
    name: str = field(default="listener", compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "left", Audiogram.of(self.left))
        object.__setattr__(self, "right", Audiogram.of(self.right))

    @classmethod
    def symmetric(cls, thresholds: Any, *, fibres: Fibres | None = None, name: str = "listener") -> "Listener":
        """The same audiogram, such as ``{250: 20, 1000: 35, 4000: 60}``, in both ears."""
        return cls(thresholds, thresholds, fibres or Fibres(), name)

    @classmethod
    def standard(cls, name: str) -> "Listener":
        """A published audiogram (``"N3"``), fibre profile (``"7,0,0"``) or both (``"Slope35-7,0,0"``)."""
        if not cls.is_standard(name):
            raise unknown("listener", name, [*STANDARD_AUDIOGRAMS, *FIBRE_PROFILES])
        proper_name, audiogram, fibres = _STANDARD[_plain(name)]
        return cls(audiogram, audiogram, fibres, proper_name)

    @staticmethod
    def is_standard(name: str) -> bool:
        return _plain(name) in _STANDARD

    @classmethod
    def of(cls, value: Any) -> "Listener":
        """Accept a listener or an audiogram, ours or pyclarity's, a mapping of thresholds, or a standard name."""
        if isinstance(value, cls):
            return value
        if isinstance(value, str):
            return cls.standard(value)
        if hasattr(value, "audiogram_left"):
            return cls(value.audiogram_left, value.audiogram_right, name=value.id or "listener")
        return cls.symmetric(value)

    @property
    def ears(self) -> tuple[Audiogram, Audiogram]:
        return self.left, self.right

    @property
    def better_ear(self) -> Audiogram:
        return min(self.ears, key=lambda ear: ear.average_db_hl)

    @property
    def severity(self) -> str:
        """The WHO grade, or the grade that a CPC3 stand-in audiogram stands for."""
        stood_for = [grade for grade, audiogram in STAND_INS.items() if audiogram == self.better_ear]
        reached = [grade for grade, limit in GRADES_DB_HL.items() if self.better_ear.average_db_hl >= limit]
        return (stood_for or reached or ["Normal"])[-1]
