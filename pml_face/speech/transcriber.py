"""Transcription of part of a video into lines with speakers, locally or on a cluster's worker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from threading import Lock

import torch

from pml_face.arrays import Floats
from pml_face.errors import confined_to
from pml_face.extraction.workers import check_visible
from pml_face.media import Clip
from pml_face.media.audio_reader import AudioReader
from pml_face.networks.device import Device, choose_device
from pml_face.networks.runtime import loaded_once
from pml_face.speech.active_speaker import ActiveSpeakerScorer
from pml_face.speech.lr_asd import LrAsd
from pml_face.speech.mfcc import RATE
from pml_face.speech.sound import Sound, start_of, stretches
from pml_face.speech.speakers import Utterance, speaker_of
from pml_face.speech.whisper import Whisper
from pml_face.timeline.lines import MINUTE, REACH


@dataclass(frozen=True, eq=False)
class Passage:
    """A transcription job: some `minutes` of a video, and the faces that may appear in them.

    `faces` is as `ActiveSpeakerScorer` takes it. `words` holds the subtitles, or the name of the
    Whisper model to run.
    """

    clip: Clip
    duration: float
    minutes: range
    faces: Mapping[int, Floats]
    words: Sequence[Utterance] | str
    language: str | None
    audio_stream: int | None = None

    def only(self, minute: int) -> "Passage":
        """Return the part of this passage that is needed to transcribe one minute."""
        start, end, words = start_of(minute), (minute + 1) * MINUTE + 2 * REACH, self.words
        faces = {n: r for n, r in self.faces.items() if r[0, 0] < end and r[-1, 1] > start}
        own = words if isinstance(words, str) else [e for e in words if start <= e.start < end]
        return replace(self, minutes=range(minute, minute + 1), faces=faces, words=own)


class Transcriber:
    """Transcribes passages, with networks that load on first use and serve `callers` threads."""

    def __init__(self, device: Device, callers: int = 1) -> None:
        self.device, self._loading = device, Lock()
        self._whisper = lru_cache(maxsize=1)(partial(Whisper, device=device, callers=callers))

    def hear(self, passage: Passage) -> list[Utterance]:
        """Transcribe a passage, and assign each line to the face that speaks it, if any."""
        clip, start, lines = passage.clip, start_of(passage.minutes.start), list[Utterance]()
        check_visible(clip)
        torch.set_num_threads(self.device.threads or 1)
        with confined_to(clip.name), clip.open_video() as video:
            scorer = ActiveSpeakerScorer(video, start, passage.faces)
            with AudioReader(
                Path(clip.name), start - video.clock_offset, RATE, passage.audio_stream
            ) as reader:
                for sound in stretches(reader, passage.minutes, passage.duration):
                    voices = sound.voices()
                    own = self._words(passage, sound, bool(voices))
                    looks = (
                        list(scorer.looks(sound, voices, self._speaker_network))
                        if own and voices
                        else []
                    )
                    lines += (replace(e, face=speaker_of(e, voices, looks)) for e in own)
        return lines

    def _words(self, passage: Passage, sound: Sound, has_voice: bool) -> list[Utterance]:
        if not isinstance(passage.words, str):
            return [line for line in passage.words if sound.start <= line.start < sound.end]
        if not has_voice:
            return []
        with self._loading:
            whisper = self._whisper(passage.words)
        return list(whisper.lines(sound, passage.language))

    @loaded_once
    def _speaker_network(self) -> LrAsd:
        return LrAsd.published(self.device.name)


def hear_elsewhere(device: str, passage: Passage) -> list[Utterance]:
    """Transcribe a passage on a cluster's worker, which keeps its networks between tasks."""
    return _worker_transcriber(device).hear(passage)


@lru_cache(maxsize=1)
def _worker_transcriber(device: str) -> Transcriber:
    return Transcriber(choose_device(device, threads=1))
