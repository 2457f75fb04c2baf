"""Synthesis of the demo's videos from still photos."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np

from pml_face.arrays import Image
from pml_face.faces.self_calibration import photos
from pml_face.media.video_writer import new_video

FPS = 10
_SLOT_SIZE = 160
_BACKDROP = 48


@dataclass(frozen=True)
class Role:
    """A person in a demo video, whose `photos` are shown in turn from `start` to `end` seconds."""

    person: str
    photos: Sequence[int]
    start: float
    end: float
    seat: int = 0


def film(roles: Sequence[Role]) -> Iterator[Image]:
    """Yield frames at `FPS` that show the roles' photos side by side, moving slightly."""
    seats = 1 + max(role.seat for role in roles)
    for number in range(round(max(role.end for role in roles) * FPS)):
        time, frame = (
            number / FPS,
            np.full((_SLOT_SIZE, seats * _SLOT_SIZE, 3), _BACKDROP, np.uint8),
        )
        for role in roles:
            if role.start <= time < role.end:
                turn = int((time - role.start) / (role.end - role.start) * len(role.photos))
                photo = photos(role.person)[role.photos[turn]]
                left = role.seat * _SLOT_SIZE + 34 + round(8 * math.sin(2 * time + role.seat))
                top = 24 + round(4 * math.cos(3 * time))
                frame[top : top + photo.shape[0], left : left + photo.shape[1]] = photo
        yield frame


def write_video(path: Path, frames: Iterable[Image]) -> None:
    """Encode the frames as H.264 in an MP4 file."""
    with new_video(path) as container:
        stream = container.add_stream("libx264", FPS, {"crf": "18", "threads": "1"})
        for number, frame in enumerate(frames):
            if number == 0:
                stream.codec_context.height, stream.codec_context.width = frame.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode(None))
