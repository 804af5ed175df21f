"""What `fusion` knows of each word of a prompt, as named columns."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from sipred.features.words import familiarity, match

Columns = dict[str, np.ndarray]
_UNHEARD_FAMILIARITY = 6.0  # Of Whisper's stock phrases, such as "Thank you", when it hears nothing.


@dataclass(frozen=True)
class Passage:
    """A prompt's words, each placed in one segment of the audio. A segment counts as a sentence."""

    words: list[str]
    segment: np.ndarray

    @classmethod
    def spread_over(cls, words: list[str], shares: np.ndarray) -> "Passage":
        """Words take time in proportion to their letters; ``shares`` is each segment's part of the speech."""
        sizes = np.array([len(word) + 1 for word in words])
        middles = (sizes.cumsum() - sizes / 2) / sizes.sum()
        return cls(words, np.searchsorted(np.cumsum(shares)[:-1], middles))

    def total(self, values: np.ndarray) -> np.ndarray:
        """For each word, the sum of ``values`` over its sentence."""
        return np.bincount(self.segment, values)[self.segment]

    def mean(self, values: np.ndarray) -> np.ndarray:
        return self.total(values) / self.total(np.ones(len(values)))


def unheard_columns(passage: Passage, haspi: np.ndarray, loss_db_hl: float) -> Mapping[str, Columns]:
    """What needs no transcript, by the input that it comes from. ``haspi`` has a value for each word."""
    known = np.array([familiarity(word) for word in passage.words])
    letters = np.array([len(word) for word in passage.words], float)
    count = passage.total(np.ones(len(letters)))
    position = (np.arange(len(letters)) - np.searchsorted(passage.segment, passage.segment)) / np.maximum(count - 1, 1)
    return {
        "audiogram": {"loss": np.full(len(letters), loss_db_hl)},
        "haspi": {
            "haspi": haspi,
            "haspi_root": np.sqrt(haspi),
            "haspi_near_floor": np.log(haspi + 0.01),
            "haspi_near_ceiling": -np.log(1.02 - haspi.clip(max=1)),
        },
        "prompt": {
            "familiarity": known.clip(2.5, 7),
            "familiarity_squared": known.clip(2.5, 7) ** 2,
            "letters": letters.clip(max=10),
            "position": position,
            "position_squared": position**2,
            "is_first": 1.0 * (position == 0),
            "is_last": 1.0 * (position == 1),
            "sentence_words": count,
            "sentence_familiarity": passage.mean(known),
            "sentence_word_length": passage.mean(letters),
        },
    }


def heard_columns(passage: Passage, haspi: np.ndarray, transcript: list[str]) -> Columns:
    """How the recogniser fared with each word, its neighbours and its sentence."""
    found = match(passage.words, transcript)
    letters = np.array([len(word) for word in passage.words], float)
    word_rate, letter_rate = passage.mean(found.hit), passage.total(found.letters * letters) / passage.total(letters)
    # Each transcribed word belongs to the sentence of the prompt word that it is aligned with.
    heard_in = passage.segment[found.places]
    size = passage.segment.max() + 1
    count, heard_letters, known = (
        np.bincount(heard_in, values, size)[passage.segment]
        for values in (np.ones(len(transcript)), [len(w) for w in transcript], [familiarity(w) for w in transcript])
    )
    return {
        "hit": found.hit,
        "letters_hit": found.letters,
        "neighbours_hit": np.convolve(np.pad(found.hit, 1, "edge"), (0.5, 0, 0.5), "valid"),
        "word_rate": word_rate,
        "word_rate_squared": word_rate**2,
        "letter_rate": letter_rate,
        "letter_rate_squared": letter_rate**2,
        "is_perfect": 1.0 * (word_rate == 1),
        "word_rate_by_haspi": word_rate * np.sqrt(haspi),
        "transcript_familiarity": np.where(count > 0, known / np.maximum(count, 1), _UNHEARD_FAMILIARITY),
        "length_mismatch": np.abs(heard_letters / passage.total(letters) - 1).clip(max=1),
    }


def word_outcomes(words: list[str], response: list[str], share: float) -> np.ndarray:
    """Which words the listener repeated, moved evenly to agree with the trial's official score."""
    hit = match(words, response).hit
    if hit.mean() > share:
        return hit * share / hit.mean()
    return 1 - (1 - hit) * (1 - share) / max(1 - hit.mean(), 1e-9)
