"""What Whisper hears, through the CTranslate2 runtime."""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from sipred.core.errors import SipredError
from sipred.dsp.filters import fit_length
from sipred.dsp.segments import speech_spans
from sipred.dsp.trial import ALIGNMENT_RATE_HZ, Audio, Trial
from sipred.io.files import atomic, cache_folder, digest, remembered_file_digest

WHISPER = "openai/whisper-small"
_RATE_HZ = 16_000
_WINDOW_S = 10  # As for the transcripts that `fusion` was fitted on; a third of the work of Whisper's own 30 s.
_CONTEXT_S = 0.3
_RMS = 0.05
_BATCH = 16
_MAX_TOKENS = 64
_START = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
_UNLIKELY = 0.1  # Whisper can be sure that speech is not English while unsure what it is.


def _windows(reference: Audio) -> list[tuple[int, int]]:
    """The start and length of each span with some of the pauses round it. Given two sentences, Whisper may skip one."""
    context = round(_CONTEXT_S * ALIGNMENT_RATE_HZ)
    starts, stops = np.array([(span.start, span.start + span.length) for span in speech_spans(reference)]).T
    room = ((starts[1:] - stops[:-1]) // 2).clip(max=context)
    starts, stops = starts - np.r_[context, room], stops + np.r_[room, context]
    return list(zip(starts.tolist(), (stops - starts).tolist(), strict=True))


class Recogniser:
    """Whisper in 8-bit integers, with greedy decoding in English. Get one from ``load_recogniser``."""

    def __init__(self, folder: Path) -> None:
        import ctranslate2
        import tokenizers

        self.model = ctranslate2.models.Whisper(str(folder), compute_type="int8", intra_threads=torch.get_num_threads())
        self.tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.mel_filters = torch.from_numpy(np.load(folder / "mel_filters.npy"))

    def hear_signals(self, trials: Iterable[Trial]) -> list[str]:
        """The words in each trial's signal, heard in the mean of both ears without any hearing loss."""
        return self._hear([[trial.excerpt(*window) for window in _windows(trial.reference)] for trial in trials])

    def hear_references(self, references: Iterable[Audio]) -> list[str]:
        return self._hear([_reference_clips(reference) for reference in references], check_language=True)

    def check_english(self, references: Iterable[Audio]) -> None:
        for reference in references:
            clips = _reference_clips(reference)[:1]
            self._refuse_other_languages(self._encode(clips), clips)

    def _hear(self, recordings: list[list[Audio]], *, check_language: bool = False) -> list[str]:
        clips = [clip for recording in recordings for clip in recording if not clip.is_silent]
        texts: dict[Audio, str] = {}
        for first in range(0, len(clips), _BATCH):
            batch = clips[first : first + _BATCH]
            encoded = self._encode(batch)
            if check_language:
                self._refuse_other_languages(encoded, batch)
            results = self.model.generate(encoded, [_START] * len(batch), beam_size=1, max_length=2 * _MAX_TOKENS)
            texts |= {clip: self.tokenizer.decode(r.sequences_ids[0]) for clip, r in zip(batch, results, strict=True)}
        return [" ".join(texts.get(clip, "").strip() for clip in recording).strip() for recording in recordings]

    def _encode(self, clips: Sequence[Audio]) -> object:
        import ctranslate2

        features = torch.stack([self.log_mel(whisper_input(clip)) for clip in clips])
        return self.model.encode(ctranslate2.StorageView.from_array(features.numpy()))

    def log_mel(self, samples: Tensor) -> Tensor:
        """Whisper's features (Radford et al. 2022), computed here because importing transformers takes seconds."""
        window = torch.hann_window(400, device="cpu")
        spectra = torch.stft(fit_length(samples, _WINDOW_S * _RATE_HZ), 400, 160, window=window, return_complex=True)
        decades = (self.mel_filters @ spectra[:, :-1].abs().square()).clamp_min(1e-10).log10()
        return decades.clamp_min(decades.max() - 8) / 4 + 1

    def _refuse_other_languages(self, encoded: object, clips: Sequence[Audio]) -> None:
        for clip, ranking in zip(clips, self.model.detect_language(encoded), strict=True):
            if dict(ranking)["<|en|>"] < _UNLIKELY:
                language = ranking[0][0]
                raise SipredError(
                    f"The reference, {clip.name}, is not English (Whisper hears {language.strip('<|>')!r}), and fusion "
                    "is for English only. Use stm-vit or haspi-fit."
                )


def whisper_input(clip: Audio) -> Tensor:
    """One channel at 16 kHz and at a fixed level, so that a transcript holds for every playback level."""
    channels = clip.at_rate(_RATE_HZ).samples.detach().cpu().double()
    mean = channels.mean(0)
    if mean.square().mean() < 0.01 * channels.square().mean():  # Ears in opposite polarity would cancel.
        mean = channels[0]
    return (mean * (_RMS / mean.square().mean().sqrt().clamp_min(1e-30))).float()


def _reference_clips(reference: Audio) -> list[Audio]:
    return [reference.at_rate(ALIGNMENT_RATE_HZ).cut(*window) for window in _windows(reference)]


@cache
def load_recogniser(source: str = WHISPER) -> Recogniser:
    """Load Whisper by its name on the model hub, or from a folder. The first use converts it into sipred's cache."""
    weights = sorted(Path(source).glob("*.safetensors")) + sorted(Path(source).glob("*.bin"))
    folder = cache_folder() / "whisper" / digest(*map(remembered_file_digest, weights) if weights else [source])
    if not folder.is_dir():
        _convert(source, folder)
    return Recogniser(folder)


def _convert(source: str, folder: Path) -> None:
    import ctranslate2
    import filelock
    import transformers

    transformers.logging.set_verbosity_error()
    with filelock.FileLock(f"{folder}.lock"):
        if folder.is_dir():
            return
        try:
            extractor = transformers.WhisperFeatureExtractor.from_pretrained(source)
            converter = ctranslate2.converters.TransformersConverter(source, copy_files=["tokenizer.json"])
            with atomic(folder) as temporary:
                converter.convert(str(temporary), quantization="int8")
                np.save(temporary / "mel_filters.npy", extractor.mel_filters.T.astype(np.float32))
        except (OSError, ValueError, SipredError) as error:
            raise SipredError(
                f"Cannot load Whisper from {source!r}: {str(error).splitlines()[0]} Give a folder that holds it in "
                "SIPRED_WHISPER, or use a model that works offline: stm-vit, haspi-fit or nsim-svr."
            ) from error
