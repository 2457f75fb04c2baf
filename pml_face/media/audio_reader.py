"""Decoding of a video's audio into samples, aligned with the timestamps of its frames."""

from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Self

import av
import numpy as np
from av.stream import Disposition

from pml_face.arrays import Floats
from pml_face.media.audio_copy import timed_packets
from pml_face.media.containers import LONGEST_BROADCAST_GAP, is_broadcast, open_container

_UNTAGGED = (None, "und")
_PREROLL = 0.5  # seconds that a decoder needs to settle after a seek
_TOLERANCE = 0.05  # seconds by which timestamps may stray before silence is put in


def sound_tracks(container: av.container.InputContainer, only: int | None = None) -> list[Any]:
    """List the audio streams that play together, or `only` the one with that index.

    A screen recording has its microphone on a track of its own. A track in another language, a
    commentary and one that cannot be decoded, such as Apple's spatial sound, are left out.
    """
    usable = [each for each in container.streams.audio if each.codec_context]
    if only is not None:
        return [each for each in usable if each.index == only]
    usable.sort(key=lambda each: (_is_commentary(each), not each.disposition & Disposition.default))
    mixed = usable[:1] + [each for each in usable[1:] if not _is_commentary(each)]
    language = next((each.language for each in mixed if each.language not in _UNTAGGED), None)
    return [each for each in mixed if each.language in (*_UNTAGGED, language)]


def _is_commentary(stream: Any) -> bool:
    kinds = Disposition.comment | Disposition.visual_impaired | Disposition.dub
    title = " ".join(stream.metadata.get(key, "") for key in ("title", "name", "handler_name"))
    return bool(stream.disposition & kinds) or "comment" in title.lower()


class AudioReader:
    """Reads a video's `sound_tracks` from a timestamp on, and fills any gaps with silence."""

    def __init__(self, path: Path, stamp: float, rate: int, only: int | None = None) -> None:
        with closing(open_container(path)) as source:
            indices = [each.index for each in sound_tracks(source, only)]
        self._tracks = [_TrackReader(path, index, stamp, rate) for index in indices]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for track in self._tracks:
            track.close()

    def take(self, count: int) -> Floats:
        """Return the next samples, with a left and a right row for each track."""
        taken = [track.take(count) for track in self._tracks]
        return np.vstack(taken) if taken else np.zeros((2, count), np.float32)

    def take_stereo(self, count: int) -> Floats:
        """Return the next samples with all the tracks mixed, at the loudness of one."""
        tracks = self.take(count).reshape(max(1, len(self._tracks)), 2, count)
        return (tracks.sum(axis=0) / len(tracks) ** 0.5).clip(-1, 1)


class _TrackReader:
    def __init__(self, path: Path, index: int, stamp: float, rate: int) -> None:
        self._index, self._rate = index, rate
        self._held: Floats = np.zeros((2, 0), np.float32)
        self._parts = self._from(path, stamp)

    def close(self) -> None:
        self._parts.close()

    def take(self, count: int) -> Floats:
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
        for stamp, samples, is_discontinuous in self._decoded(path, due):
            # A splice, after which the video also continues without a gap.
            if is_discontinuous and has_begun:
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
            stream = source.streams[self._index]
            if start > LONGEST_BROADCAST_GAP and not is_broadcast(source):
                with suppress(av.FFmpegError):
                    source.seek(int((start - _PREROLL) * av.time_base))
            is_near = False
            for packet, stamp, is_discontinuous in timed_packets(source, stream):
                if not (is_near := is_near or stamp >= start - _PREROLL):
                    continue
                with suppress(av.InvalidDataError):
                    for frame in packet.decode():
                        kind, frame.pts = (frame.format.name, frame.layout.name, frame.rate), None
                        if kind not in resamplers:
                            resamplers[kind] = av.AudioResampler("fltp", "stereo", self._rate)
                        for part in resamplers[kind].resample(frame):
                            yield stamp, np.asarray(part.to_ndarray(), np.float32), is_discontinuous
                            stamp, is_discontinuous = stamp + part.samples / self._rate, False
