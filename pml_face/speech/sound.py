"""A video's sound in stretches of about a minute, which part where it is quiet."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from faster_whisper.vad import VadOptions, get_speech_timestamps

from pml_face.arrays import Floats
from pml_face.media.listening import Listener
from pml_face.speech.mfcc import RATE
from pml_face.timeline.spans import Span

#: Seconds: from one nominal edge to the next, and how far the real one may lie from it.
MINUTE, REACH = 60, 5
_GRAIN, _PAUSE = RATE // 10, 4  # samples in which loudness is measured, and so many for a pause
_VOICE = VadOptions(min_speech_duration_ms=150, min_silence_duration_ms=200, speech_pad_ms=30)


@dataclass(frozen=True)
class Sound:
    """Mono samples, from `start` seconds after the video's first frame."""

    start: float
    samples: Floats

    @property
    def end(self) -> float:
        return self.start + len(self.samples) / RATE

    def between(self, start: float, end: float) -> Floats:
        """With silence for what lies beyond it."""
        first, last = (round((time - self.start) * RATE) for time in (start, end))
        part = self.samples[max(first, 0) : max(last, 0)]
        before = min(max(-first, 0), last - first)
        return np.pad(part, (before, last - first - before - len(part)))

    def voices(self) -> list[Span]:
        """When somebody speaks, by Silero's detector."""
        found = get_speech_timestamps(self.samples, _VOICE)
        return [(self.start + v["start"] / RATE, self.start + v["end"] / RATE) for v in found]


def minutes_in(duration: float) -> int:
    """The last takes in a brief rest."""
    return max(1, math.ceil((duration - 2 * REACH) / MINUTE))


def start_of(minute: int) -> int:
    """The second from which its sound is read."""
    return max(0, minute * MINUTE - REACH)


def stretches(listener: Listener, minutes: range, duration: float) -> Iterator[Sound]:
    """One for each minute. Two readers find the same edge, so no word is cut, lost or doubled."""

    def extended(sound: Sound, end: float) -> Sound:
        more = listener.take(max(0, round((end - sound.end) * RATE)))[0]
        return Sound(sound.start, np.concatenate([sound.samples, more]))

    def parted(sound: Sound, minute: int) -> tuple[Sound, Sound]:
        samples = extended(sound, minute * MINUTE + REACH).samples
        around = samples[-2 * REACH * RATE :]
        loudness = np.convolve(around.reshape(-1, _GRAIN).std(axis=1), np.ones(_PAUSE), "valid")
        edge = len(samples) - len(around) + _GRAIN * (int(loudness.argmin()) + _PAUSE // 2)
        return Sound(sound.start, samples[:edge]), Sound(sound.start + edge / RATE, samples[edge:])

    held = Sound(start_of(minutes.start), np.empty(0, np.float32))
    if minutes.start:
        _, held = parted(held, minutes.start)
    for minute in minutes:
        if minute + 1 == minutes_in(duration):
            yield extended(held, duration)
        else:
            whole, held = parted(held, minute + 1)
            yield whole
