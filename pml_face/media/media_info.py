"""A video's frame size, rotation and audio streams, which an editing program must be told."""

from dataclasses import dataclass
from fractions import Fraction
from typing import cast

import av

from pml_face.errors import UnreadableClipError
from pml_face.media.audio_reader import sound_tracks
from pml_face.media.clip import Clip
from pml_face.media.containers import as_fraction


@dataclass(frozen=True)
class AudioStream:
    """One audio stream. A dub or a commentary is not played, unless it was chosen."""

    channels: int = 2
    sample_rate: int = 48_000
    is_played: bool = True


@dataclass(frozen=True)
class MediaInfo:
    """The size of a video's frames as they are stored, how they are shown, and its sound."""

    width: int
    height: int
    audio: tuple[AudioStream, ...] = ()
    pixel_aspect: Fraction = Fraction(1)
    #: The quarter turns, anticlockwise, that a player gives the frames.
    turns: int = 0
    #: The length in seconds and the start timecode, if the header states them.
    duration: float | None = None
    timecode: str | None = None

    @classmethod
    def of(cls, clip: Clip, audio_stream: int | None = None) -> "MediaInfo":
        """Read a video's header and first frame. With `audio_stream`, only that one is played."""
        with clip.open_video() as video:
            if (frame := next((frame for frame, *_ in video.timed_frames()), None)) is None:
                raise UnreadableClipError(clip.name, "no frame can be decoded")
            container = cast(av.container.InputContainer, video.stream.container)
            played = sound_tracks(container, audio_stream)
            audio = tuple(
                AudioStream(coded.channels, coded.sample_rate, each in played)
                for each in container.streams.audio
                if (coded := each.codec_context) and coded.channels
            )
            aspect = as_fraction(video.stream.sample_aspect_ratio) or Fraction(1)
            size, turns = (frame.width, frame.height), round(frame.rotation / 90) % 4
            return cls(*size, audio, aspect, turns, video.duration, video.timecode)

    @property
    def shown_size(self) -> tuple[int, int]:
        """The width and height on screen: upright, and in square pixels."""
        width = max(1, round(self.width * self.pixel_aspect))
        return (self.height, width) if self.turns % 2 else (width, self.height)

    @property
    def channels(self) -> int:
        """The number of audio channels in all streams."""
        return sum(each.channels for each in self.audio)
