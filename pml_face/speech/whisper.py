"""Words from Whisper (Radford and others, 2022), which faster-whisper runs."""

import hashlib
import logging
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from faster_whisper import WhisperModel
from faster_whisper.tokenizer import _LANGUAGE_CODES
from faster_whisper.transcribe import Word
from filelock import FileLock
from langcodes import Language, tag_is_valid

from pml_face.errors import UsageError, WeightsError
from pml_face.files.digests import file_digest
from pml_face.networks.device import Device
from pml_face.networks.hub import WHISPER
from pml_face.networks.published import download_folder
from pml_face.speech.sound import Sound
from pml_face.speech.speakers import Said

log = logging.getLogger(__name__)

_SIZE = re.compile(r"(tiny|base|small|medium|large)[\w.-]*")
_CARRIED = ["tokenizer.json", "preprocessor_config.json"]
_VOICE = {"min_speech_duration_ms": 150, "min_silence_duration_ms": 1000}
_LOOPING = 2.4  # times. Text that compresses so well is one phrase over and over
_LONGEST_PAUSE, _LONGEST_LINE = 0.7, 10.0  # seconds
_CUT_OUT, _ONE_WORD = 2.0, 0.2  # seconds: a silence that Whisper never got, and a short word
_FULL_STOP = re.compile(r"(?<!\b(?:Dr|Mr|Ms|St))(?<!\bMrs)[.?!…。？！؟।][\"'”’»)]*$")


def full_name(model: str) -> str:
    """A folder's absolute path, or a name on Hugging Face. A size stands for OpenAI's own."""
    if (folder := Path(model).expanduser()).is_dir():
        return str(folder.resolve())
    return f"openai/whisper-{model}" if _SIZE.fullmatch(model) else model


def language_code(tag: str) -> str:
    """Whisper's code for a language, from one such as `de`, `ger` or `pt-BR`."""
    code = tag.strip().lower()
    if code not in _LANGUAGE_CODES and tag_is_valid(code):
        code = Language.get(code).language or ""
    if code not in _LANGUAGE_CODES:
        raise UsageError(f"Whisper knows no language {tag!r}; give a code such as en or de")
    return code


class Whisper:
    """So many threads may call it at once as there are `callers`."""

    def __init__(self, name: str, device: Device, callers: int) -> None:
        kind, _, number = device.name.partition(":")
        folder = WHISPER.locate(name)
        try:
            self._model = WhisperModel(
                str(folder if (folder / "model.bin").is_file() else _converted(folder)),
                kind,
                int(number or 0),
                compute_type="int8",
                cpu_threads=device.threads or 0,
                num_workers=callers,
            )
        except (RuntimeError, ValueError, OSError, LookupError) as error:
            raise WeightsError(f"{name} cannot be loaded as Whisper: {error}") from error

    def lines(self, sound: Sound, language: str | None) -> Iterator[Said]:
        """Whisper invents words where there are none, so it gets only what has a voice."""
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
        phrases = (s.words for s in segments if s.words and s.compression_ratio < _LOOPING)
        for own in (each for words in _rejoined(phrases) for each in _sentences(words)):
            text = "".join(word.word for word in own).strip()
            if any(map(str.isalnum, text)):
                yield Said(sound.start + own[0].start, sound.start + own[-1].end, text)


def _rejoined(phrases: Iterable[list[Word]]) -> list[list[Word]]:
    """Whisper may write no full stops, so its phrases stay apart unless one plainly goes on."""
    found: list[list[Word]] = []
    for words in phrases:
        if found and words[0].word.lstrip()[:1].islower():
            found[-1] += words
        else:
            found.append(list(words))
    return found


def _sentences(words: Iterable[Word]) -> Iterator[list[Word]]:
    """A pause ends one too, as somebody else may speak after it."""
    own: list[Word] = []
    for word in words:
        if (
            len(own) == 1
            and word.start - own[0].end > _CUT_OUT
            and not _FULL_STOP.search(own[0].word)
        ):
            # Whisper starts a first word early, and so it has landed before the silence.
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
    """OpenAI's files in the runtime's format, which is kept beside the downloads."""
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
                converter = TransformersConverter(str(checkpoint), copy_files=_CARRIED)
                Path(converter.convert(f"{scratch}/model", quantization="int8")).rename(target)
    return target
