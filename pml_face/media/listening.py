"""A video's sound as samples, by the clock of its pictures."""

from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Self

import av
import numpy as np

from pml_face.arrays import Floats
from pml_face.media.sound import timed_packets
from pml_face.media.video import LONGEST_BROADCAST_GAP, is_broadcast, open_container

_RUN_UP = 0.5  # seconds that a decoder needs to settle after a seek
_TOLERANCE = 0.05  # seconds by which timestamps may stray before silence is put in


class Listener:
    """Reads on from a timestamp. Where there is no sound, or no more, it gives silence."""

    def __init__(self, path: Path, stamp: float, rate: int, layout: str) -> None:
        self._rate, self._layout = rate, layout
        self._held: Floats = np.zeros((av.AudioLayout(layout).nb_channels, 0), np.float32)
        self._parts = self._from(path, stamp)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._parts.close()

    def take(self, count: int) -> Floats:
        """The next samples, with a row for each channel."""
        parts, length = [self._held], self._held.shape[1]
        while length < count:
            parts.append(next(self._parts, self._silence(count - length)))
            length += parts[-1].shape[1]
        taken, self._held = np.split(np.hstack(parts), [count], axis=1)
        return np.ascontiguousarray(taken)

    def _silence(self, count: int) -> Floats:
        return np.zeros((len(self._held), count), np.float32)

    def _from(self, path: Path, due: float) -> Generator[Floats, None, None]:
        has_begun = False
        for stamp, samples, has_leapt in self._decoded(path, due):
            if has_leapt and has_begun:  # a join, after which the pictures go on at once too
                due = stamp
            late = round((stamp - due) * self._rate)
            if has_begun and abs(late) < _TOLERANCE * self._rate:
                late = 0
            for first in range(0, late, self._rate):
                yield self._silence(min(self._rate, late - first))
            if (kept := samples[:, max(0, -late) :]).size:
                due, has_begun = due + (max(0, late) + kept.shape[1]) / self._rate, True
                yield kept

    def _decoded(self, path: Path, start: float) -> Iterator[tuple[float, Floats, bool]]:
        resamplers: dict[tuple[str, str, int], av.AudioResampler] = {}
        with closing(open_container(path)) as source:
            if (stream := source.streams.best("audio")) is None or stream.codec_context is None:
                return
            if start > LONGEST_BROADCAST_GAP and not is_broadcast(source):
                with suppress(av.FFmpegError):
                    source.seek(int((start - _RUN_UP) * av.time_base))
            is_near = False
            for packet, stamp, has_leapt in timed_packets(source, stream):
                if not (is_near := is_near or stamp >= start - _RUN_UP):
                    continue
                with suppress(av.InvalidDataError):
                    for frame in packet.decode():
                        kind, frame.pts = (frame.format.name, frame.layout.name, frame.rate), None
                        if kind not in resamplers:
                            resamplers[kind] = av.AudioResampler("fltp", self._layout, self._rate)
                        for part in resamplers[kind].resample(frame):
                            yield stamp, np.asarray(part.to_ndarray(), np.float32), has_leapt
                            stamp, has_leapt = stamp + part.samples / self._rate, False
