"""Splitting of a video's audio into chunks of about a minute, at quiet moments."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from faster_whisper.vad import VadOptions, get_speech_timestamps

from pml_face.arrays import Floats
from pml_face.media.audio_reader import AudioReader
from pml_face.speech.mfcc import RATE
from pml_face.timeline import spans
from pml_face.timeline.lines import MINUTE, REACH, minutes_in
from pml_face.timeline.spans import Span

_SAME_SPEECH = 0.8  # the IoU of two tracks' speech times from which they count as the same speech
_LOUDNESS_WINDOW, _PAUSE = (
    RATE // 10,
    4,
)  # samples per loudness measurement, and measurements per pause
_VOICE = VadOptions(min_speech_duration_ms=150, min_silence_duration_ms=200, speech_pad_ms=30)


@dataclass(frozen=True)
class Sound:
    """Mono audio samples that begin `start` seconds after the video's first frame."""

    start: float
    samples: Floats

    @property
    def end(self) -> float:
        return self.start + len(self.samples) / RATE

    def between(self, start: float, end: float) -> Floats:
        """Return the samples between two times, padded with silence outside this sound."""
        first, last = (round((time - self.start) * RATE) for time in (start, end))
        part = self.samples[max(first, 0) : max(last, 0)]
        before = min(max(-first, 0), last - first)
        return np.pad(part, (before, last - first - before - len(part)))

    def part(self, start: float, end: float) -> "Sound":
        """Return the sound between two times, padded with silence if need be."""
        return Sound(start, self.between(start, end))

    def voices(self) -> list[Span]:
        """Return the time spans that contain speech, by Silero's voice activity detector."""
        found = get_speech_timestamps(self.samples, _VOICE)
        return [(self.start + v["start"] / RATE, self.start + v["end"] / RATE) for v in found]


def start_of(minute: int) -> int:
    """Return the second from which audio must be read to transcribe this minute."""
    return max(0, minute * MINUTE - REACH)


def stretches(listener: AudioReader, minutes: range, duration: float) -> Iterator[Sound]:
    """Yield each minute's audio, cut at a pause.

    Separate readers find the same boundaries, so no word is cut or transcribed twice.
    """
    start, held = float(start_of(minutes.start)), listener.take(0)

    def read_until(end: float) -> Floats:
        count = round((end - start) * RATE) - held.shape[1]
        return np.hstack([held, listener.take(max(0, count))])

    def edge_in(rows: Floats) -> int:
        around = rows[:, -2 * REACH * RATE :]
        loudness = around.reshape(len(rows), -1, _LOUDNESS_WINDOW).std(axis=2).sum(axis=0)
        quietest = int(np.convolve(loudness, np.ones(_PAUSE), "valid").argmin())
        return rows.shape[1] - around.shape[1] + _LOUDNESS_WINDOW * (quietest + _PAUSE // 2)

    for minute in range(max(minutes.start - 1, 0), minutes.stop):
        is_last = minute + 1 == minutes_in(duration)
        rows = read_until(duration if is_last else (minute + 1) * MINUTE + REACH)
        edge = rows.shape[1] if is_last else edge_in(rows)
        if minute in minutes:
            yield Sound(start, _speech_in(rows[:, :edge]))
        start, held = start + edge / RATE, rows[:, edge:]


def _speech_in(rows: Floats) -> Floats:
    """Mix the audio tracks that contain speech, except one that duplicates another, as a dub."""
    tracks = [_mono(rows[at : at + 2]) for at in range(0, len(rows), 2)]
    if len(tracks) == 1:
        return tracks[0]
    mix, heard = np.zeros_like(tracks[0]), list[Span]()
    for track in tracks:
        voices = Sound(0, track).voices()
        together = spans.covered_seconds(spans.shared(voices, heard))
        if voices and together < _SAME_SPEECH * spans.covered_seconds(voices + heard):
            mix, heard = mix + track, spans.joined(heard + voices)
    return mix


def _mono(channels: Floats) -> Floats:
    """Mix to mono, subtracting the channels if one is inverted, as by a miswired microphone."""
    mixes = channels.sum(axis=0), channels[0] - channels[1:].sum(axis=0)
    added, subtracted = (float(each @ each) for each in mixes)
    return mixes[subtracted > 2 * added] / len(channels) ** 0.5
