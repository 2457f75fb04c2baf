"""Speech recognition with Whisper (Radford and others, 2022), run by faster-whisper."""

import hashlib
import logging
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from faster_whisper import WhisperModel
from faster_whisper.audio import pad_or_trim
from faster_whisper.transcribe import Word
from filelock import FileLock

from pml_face.arrays import Floats
from pml_face.errors import ResourceError, WeightsError
from pml_face.files.digests import file_digest
from pml_face.networks.device import Device
from pml_face.networks.hub import WHISPER
from pml_face.networks.published import download_folder
from pml_face.speech.mfcc import RATE
from pml_face.speech.sound import Sound
from pml_face.speech.speakers import Utterance
from pml_face.timeline import spans

log = logging.getLogger(__name__)

_SIZE = re.compile(r"(tiny|base|small|medium|large)[\w.-]*")
_NEWEST = {"large": "large-v3", "turbo": "large-v3-turbo"}  # as OpenAI's own program reads them
_COPIED_FILES = ["tokenizer.json", "preprocessor_config.json"]
_VOICE = {"min_speech_duration_ms": 150, "min_silence_duration_ms": 1000}
_MAX_COMPRESSION_RATIO = (
    2.4  # the compression ratio above which text is taken to be one repeated phrase
)
_MOST_HALVINGS, _BRIEFEST_WORD = 2, 0.05  # a recursion depth, and seconds
# In seconds: the shortest pause at which the language may change, and the shortest speech from
# which it is detected.
_SHORTEST_TURN, _SHORTEST_UTTERANCE = 0.45, 1.0
_LANGUAGE_SECONDS, _LANGUAGE_WINDOW = 7, 800  # of an utterance, and in frames of 10 ms
# The least probability of an utterance's language, and the most that the main language may have if
# that is another.
_SURE, _RULED_OUT = 0.5, 0.05
_LONGEST_PAUSE, _LONGEST_LINE = 0.7, 10.0  # seconds
# Seconds: a silence that was removed before Whisper ran, and a short word.
_REMOVED_SILENCE, _ONE_WORD = 2.0, 0.2
_FULL_STOP = re.compile(r"(?<!\b(?:Dr|Mr|Ms|St))(?<!\bMrs)[.?!…。？！؟।][\"'”’»)]*$")


def full_name(model: str) -> str:
    """Resolve a model to an absolute folder or a Hugging Face name. A size means OpenAI's model."""
    if (folder := Path(model).expanduser()).is_dir():
        return str(folder.resolve())
    size = _NEWEST.get(model.lower(), model.lower())
    return f"openai/whisper-{size}" if _SIZE.fullmatch(size) else model


class Whisper:
    """A loaded Whisper model, which up to `callers` threads may use at once."""

    def __init__(self, name: str, device: Device, callers: int) -> None:
        folder = WHISPER.locate(name)
        try:
            folder = folder if (folder / "model.bin").is_file() else _converted(folder)
            on_gpu = device.is_gpu and _on_gpu(folder, device, callers)
            self._model = on_gpu or _load(folder, replace(device, name="cpu"), callers)
        except (RuntimeError, ValueError, OSError, LookupError) as error:
            raise WeightsError(f"{name} cannot be loaded as Whisper: {error}") from error

    def lines(self, sound: Sound, language: str | None) -> Iterator[Utterance]:
        """Yield the transcribed lines. With no `language`, each utterance's own is detected."""
        try:
            is_open = language is None and self._model.model.is_multilingual
            changes = self._changes_of_language(sound) if is_open else []
            parts = (sound.part(*span) for span in pairwise([sound.start, *changes, sound.end]))
            phrases = [words for part in parts for words in self._phrases(part, language)]
        except RuntimeError as error:  # no audio input can cause this
            raise ResourceError(f"Whisper failed on this machine: {error}") from error
        for own in (each for words in _rejoined(phrases) for each in _sentences(words)):
            text = "".join(word.word for word in own).strip()
            if any(map(str.isalnum, text)):
                yield Utterance(own[0].start, own[-1].end, text)

    def _phrases(self, sound: Sound, language: str | None, depth: int = 0) -> Iterator[list[Word]]:
        """Yield the phrases, decoding a window again in halves if the decoder may have looped."""
        windows = self._windows(sound, language)
        for at, phrases in enumerate(windows):
            if not _is_repetitive("".join(word.word for words in phrases for word in words)):
                yield from phrases
                continue
            start = windows[at - 1][-1][-1].end if at else sound.start
            end = windows[at + 1][0][0].start if windows[at + 1 :] else sound.end
            pauses = spans.gaps(sound.part(start, end).voices()) if start < end else []
            if depth == _MOST_HALVINGS or not pauses:
                yield from _without_loops(phrases)
                continue
            middle = min((sum(each) / 2 for each in pauses), key=lambda t: abs(2 * t - start - end))
            for span in ((start, middle), (middle, end)):
                yield from self._phrases(sound.part(*span), language, depth + 1)

    def _windows(self, sound: Sound, language: str | None) -> list[list[list[Word]]]:
        """Return each 30-second window's phrases. Silence is removed, as Whisper invents words."""
        segments, _ = self._model.transcribe(
            sound.samples,
            # With any language to start from, each half minute's own is found at no extra cost.
            language=language or "en",
            multilingual=language is None and self._model.model.is_multilingual,
            vad_filter=True,
            vad_parameters=_VOICE,
            word_timestamps=True,
            condition_on_previous_text=False,
            temperature=0,  # at any other, two runs would differ
        )

        def timed(word: Word) -> Word:
            return replace(word, start=sound.start + word.start, end=sound.start + word.end)

        windows = groupby((each for each in segments if each.words), lambda each: each.seek)
        return [[list(map(timed, each.words)) for each in own] for _, own in windows]

    def _changes_of_language(self, sound: Sound) -> list[float]:
        """Return the times at which the language changes. Unsplit, Whisper would translate."""
        voices = spans.joined(sound.voices(), _SHORTEST_TURN)
        long = [(start, end) for start, end in voices if end - start >= _SHORTEST_UTTERANCE]
        if len(long) < 2:
            return []
        chances = {each: self._languages(sound.between(*each)) for each in long}
        seconds = defaultdict[str, float](float)
        for (start, end), own in chances.items():
            for code, chance in own.items():
                seconds[code] += (end - start) * chance
        main, sure = max(seconds, key=seconds.__getitem__), []
        for span, own in chances.items():
            code = max(own, key=own.__getitem__)
            if own[code] > _SURE and (code == main or own[main] < _RULED_OUT):
                sure.append((span, code))
        pauses = spans.gaps(voices)
        return [
            sum(max(spans.shared(pauses, [(one[1], other[0])]), key=lambda p: p[1] - p[0])) / 2
            for (one, before), (other, after) in pairwise(sure)
            if before != after
        ]

    def _languages(self, samples: Floats) -> dict[str, float]:
        """Return each language's probability. A short window does nearly as well as a whole one."""
        features = self._model.feature_extractor(samples[: _LANGUAGE_SECONDS * RATE])
        encoded = self._model.encode(pad_or_trim(features, _LANGUAGE_WINDOW))
        return dict(self._model.model.detect_language(encoded)[0])


def _load(folder: Path, device: Device, callers: int) -> WhisperModel:
    kind, _, number = device.name.partition(":")
    return WhisperModel(
        str(folder),
        kind,
        int(number or 0),
        compute_type="int8",
        cpu_threads=device.threads or 0,
        num_workers=callers,
    )


def _on_gpu(folder: Path, device: Device, callers: int) -> WhisperModel | None:
    """Load the model on the GPU, or return None if a test run fails there.

    CTranslate2 may need another CUDA version than the one that torch installs.
    """
    try:
        model = _load(folder, device, callers)
        list(model.transcribe(np.zeros(RATE, np.float32), "en", temperature=0, max_new_tokens=1)[0])
    except (RuntimeError, ValueError) as error:
        log.warning("Whisper runs on the CPU, as CTranslate2 cannot use this GPU: %s", error)
        return None
    return model


def _is_repetitive(text: str) -> bool:
    """Return whether text compresses so well that the decoder has probably looped.

    This is Whisper's own test, but with one byte per letter, as Tamil in UTF-8 always compresses
    well.
    """
    letters = bytes(ord(each) % 251 for each in text)
    return len(letters) > _MAX_COMPRESSION_RATIO * len(zlib.compress(letters))


def _without_loops(phrases: Iterable[list[Word]]) -> Iterator[list[Word]]:
    """Drop repeated words that have almost no duration, unlike words that were really repeated."""
    seen = set[str]()
    for words in phrases:
        kept = []
        for word in words:
            if word.word not in seen or word.end - word.start >= _BRIEFEST_WORD:
                kept.append(word)
            seen.add(word.word)
        if kept:
            yield kept


def _rejoined(phrases: Iterable[list[Word]]) -> list[list[Word]]:
    """Join each phrase that starts in lower case to the one before.

    Other phrases stay apart, as Whisper may write no full stops.
    """
    found: list[list[Word]] = []
    for words in phrases:
        if found and words[0].word.lstrip()[:1].islower():
            found[-1] += words
        else:
            found.append(list(words))
    return found


def _sentences(words: Iterable[Word]) -> Iterator[list[Word]]:
    """Split words into lines at full stops, at a maximum length, and at pauses.

    Somebody else may speak after a pause.
    """
    own: list[Word] = []
    for word in words:
        if (
            len(own) == 1
            and word.start - own[0].end > _REMOVED_SILENCE
            and not _FULL_STOP.search(own[0].word)
        ):
            # Whisper starts a first word early, which has placed it before the silence.
            own = [replace(own[0], start=word.start - _ONE_WORD, end=word.start)]
        elif own and (
            _FULL_STOP.search(own[-1].word)
            or word.start - own[-1].end > _LONGEST_PAUSE
            or word.end - own[0].start > _LONGEST_LINE
        ):
            yield own
            own = []
        own.append(word)
    if own:
        yield own


def _converted(checkpoint: Path) -> Path:
    """Convert a checkpoint to CTranslate2's format, cached with the downloads, and return that."""
    digests = "".join(map(file_digest, sorted(checkpoint.glob("*.safetensors"))))
    target = download_folder() / f"whisper-{hashlib.sha256(digests.encode()).hexdigest()[:24]}"
    with FileLock(target.with_suffix(".lock")):
        if not target.is_dir():
            import transformers
            from ctranslate2.converters import TransformersConverter

            log.info("Preparing Whisper for this machine (once)")
            transformers.logging.disable_progress_bar()
            transformers.logging.set_verbosity_error()
            with TemporaryDirectory(dir=target.parent) as scratch:
                converter = TransformersConverter(str(checkpoint), copy_files=_COPIED_FILES)
                Path(converter.convert(f"{scratch}/model", quantization="int8")).rename(target)
    return target
