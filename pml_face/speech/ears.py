"""From some minutes of a video to their lines and speakers, on this machine or another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import torch

from pml_face.arrays import Floats
from pml_face.errors import confined_to
from pml_face.extraction.workers import check_visible
from pml_face.media import Clip
from pml_face.media.listening import Listener
from pml_face.networks.device import Device, choose_device
from pml_face.networks.runtime import loaded_once
from pml_face.speech.lips import Watcher
from pml_face.speech.lr_asd import LrAsd
from pml_face.speech.mfcc import RATE
from pml_face.speech.sound import start_of, stretches
from pml_face.speech.speakers import Said, speaker_of
from pml_face.speech.whisper import Whisper


@dataclass(frozen=True, eq=False)
class Passage:
    """Some `minutes` of a video, with the faces that may be in them, as `Watcher` takes those.

    With None for its `subtitles`, Whisper finds the words.
    """

    clip: Clip
    duration: float
    minutes: range
    faces: Mapping[int, Floats]
    subtitles: Sequence[Said] | None
    language: str | None


@dataclass
class Ears:
    """The networks, which load at their first use. `callers` threads may share them."""

    whisper: str
    device: Device
    callers: int = 1

    def hear(self, passage: Passage) -> list[Said]:
        clip, start, lines = passage.clip, start_of(passage.minutes.start), list[Said]()
        check_visible(clip)
        torch.set_num_threads(self.device.threads or 1)
        with confined_to(clip.name), clip.open_video() as video:
            watcher = Watcher(video, start, passage.faces)
            with Listener(Path(clip.name), start - video.clock_offset, RATE, "mono") as listener:
                for sound in stretches(listener, passage.minutes, passage.duration):
                    voices = sound.voices()
                    if passage.subtitles is None:
                        own = list(self._whisper.lines(sound, passage.language)) if voices else []
                    else:
                        own = [e for e in passage.subtitles if sound.start <= e.start < sound.end]
                    looks = list(watcher.looks(sound, voices, self._lips)) if own and voices else []
                    lines += (replace(e, face=speaker_of(e, voices, looks)) for e in own)
        return lines

    @loaded_once
    def _whisper(self) -> Whisper:
        return Whisper(self.whisper, self.device, self.callers)

    @loaded_once
    def _lips(self) -> LrAsd:
        return LrAsd.published(self.device.name)


def hear_elsewhere(whisper: str, device: str, passage: Passage) -> list[Said]:
    """The task of a cluster's worker."""
    return _ears(whisper, device).hear(passage)


@lru_cache(maxsize=1)
def _ears(whisper: str, device: str) -> Ears:
    return Ears(whisper, choose_device(device, threads=1))
