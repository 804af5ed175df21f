"""English text as words, and which words of a prompt another text holds."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

import jiwer
import numpy as np

_SPOKEN = {"mr": "mister", "mrs": "missus", "dr": "doctor", "ok": "okay", "%": "percent", "&": "and"}
_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_UNITS = [*_SMALL.split(), "seventeen", "eighteen", "nineteen"]
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_SCALES = {1_000_000: "million", 1000: "thousand", 100: "hundred"}


def _spelled(number: int) -> list[str]:
    if number < 20:
        return [_UNITS[number]]
    scale = next((scale for scale in _SCALES if number >= scale), 10)
    head = [_TENS[number // 10 - 2]] if scale == 10 else [*_spelled(number // scale), _SCALES[scale]]
    return head + (_spelled(number % scale) if number % scale else [])


def words_of(text: str) -> list[str]:
    """Lower-case words without punctuation, with numbers and titles as they are spoken."""
    plain = unicodedata.normalize("NFKC", text).lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    words: list[str] = []
    for token in re.findall(r"[0-9]{1,9}|[^\W\d_]+(?:'[^\W\d_]+)*|[%&]", re.sub(r"(?<=\d),(?=\d{3})", "", plain)):
        words += _spelled(int(token)) if token.isdecimal() else [_SPOKEN.get(token, token)]
    return words


@dataclass(frozen=True)
class Match:
    """A prompt set against a transcript.

    Attributes:
        hit: For each prompt word, whether the other text has it, in order.
        letters: For each prompt word, the share of its letters that the other text has, in order.
        places: For each word of the other text, the position of the prompt word that it is aligned with.
    """

    hit: np.ndarray
    letters: np.ndarray
    places: np.ndarray


def _aligned(wanted: list[str], found: list[str]) -> tuple[np.ndarray, np.ndarray]:
    kept, places = np.zeros(len(wanted)), np.zeros(len(found), int)
    for chunk in jiwer.process_words(" ".join(wanted), " ".join(found)).alignments[0] if found else ():
        kept[chunk.ref_start_idx : chunk.ref_end_idx] = chunk.type == "equal"
        steps = np.arange(chunk.hyp_end_idx - chunk.hyp_start_idx) * (chunk.type != "insert")
        places[chunk.hyp_start_idx : chunk.hyp_end_idx] = chunk.ref_start_idx + steps
    return kept, places.clip(max=len(wanted) - 1)


def match(prompt: list[str], other: list[str]) -> Match:
    hit, places = _aligned(prompt, other)
    letters, _ = _aligned(list("_".join(prompt)), list("_".join(other)))
    starts = np.cumsum([0] + [len(word) + 1 for word in prompt])
    shares = [letters[start : start + len(word)].mean() for start, word in zip(starts, prompt, strict=False)]
    return Match(hit, np.maximum(shares, hit), places)


@lru_cache(maxsize=2**16)
def familiarity(word: str) -> float:
    """On the Zipf scale: 3 is once in a million words, 6 once in a thousand."""
    import wordfreq

    return wordfreq.zipf_frequency(word, "en")
