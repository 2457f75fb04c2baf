"""The HTML report of a redaction.

Its pictures come from the redacted copies, so it shows no hidden face.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, pairwise
from pathlib import Path

import cv2
import numpy as np

from pml_face.arrays import Image
from pml_face.faces import boxes, crops
from pml_face.files.outputs import OutputKind
from pml_face.media import Clip
from pml_face.media.audio_copy import is_heard_in_browsers
from pml_face.media.pictures import encode_jpeg, read_picture, resize
from pml_face.redaction import Doubt, Redacted, Visible
from pml_face.report.formats import clock
from pml_face.report.page import page
from pml_face.report.timeline import link
from pml_face.timeline import spans

REDACTION_REPORT = OutputKind("a redaction report")
_FACE_SIDE, _FRAME_HEIGHT, _GAP = 80, 240, 6  # pixels
_MARK = (255, 200, 61)
_ROUNDING = 1e-3  # seconds


@dataclass(frozen=True)
class _Stills:
    """A JPEG for each visible face and each doubt of a copy, and how a browser plays the copy.

    `lead` is the seconds for which it runs before the first frame, from which times count. Unless
    it `is_heard`, the browser drops its sound.
    """

    pictures: dict[Visible | Doubt, bytes] = field(default_factory=dict)
    lead: float = 0.0
    is_heard: bool = True


def write_redaction_report(
    copies: Sequence[Redacted], path: str | Path, force: bool = False
) -> None:
    """Write an HTML page of the faces left visible in each copy, and the moments to review."""
    shown = [(each, link(each.out, path), _stills(each), _seconds_visible(each)) for each in copies]
    REDACTION_REPORT.write(path, page("redaction.html", copies=shown, span=_span).encode(), force)


def _span(of: Visible | Doubt) -> str:
    """Return a time range as text, rounded outwards so that it leaves no frame out."""
    start, end = math.floor(10 * of.start + _ROUNDING), math.ceil(10 * of.end - _ROUNDING)
    return clock(start / 10) + (f" to {clock(end / 10)}" if of.end > of.start else "")


def _seconds_visible(copy: Redacted) -> dict[str | None, float]:
    own = defaultdict(list)
    for each in copy.visible:
        own[each.person].append((each.start, each.end))
    return {person: spans.covered_seconds(times) for person, times in own.items()}


def _stills(copy: Redacted) -> _Stills:
    """Return the pictures of a copy, each from the middle of its time range."""
    waiting: list[Visible | Doubt] = [*copy.visible, *copy.doubts]
    waiting.sort(key=lambda each: -each.start - each.end)
    if copy.error:
        return _Stills()
    if (clip := Clip(copy.out)).is_stills:
        image = read_picture(Path(copy.out))
        return _Stills({each: _picture(image, each) for each in waiting})
    found = {}
    with clip.open_video() as video:
        timed = chain(video.timed_frames(), [(None, math.inf, math.inf)])
        for (frame, *_), (_, until, _) in pairwise(timed):
            while frame and waiting and waiting[-1].start + waiting[-1].end < 2 * until - _ROUNDING:
                found[waiting[-1]] = _picture(video.upright(frame), waiting[-1])
                waiting.pop()
            if not waiting:
                break
        return _Stills(found, video.lead, is_heard_in_browsers(Path(copy.out)))


def _picture(image: Image, of: Visible | Doubt) -> bytes:
    if isinstance(of, Visible):
        box = np.array(of.box) * np.tile(image.shape[1::-1], 2)
        return encode_jpeg(
            crops.cut_box(image, boxes.squared(box, crops.THUMBNAIL_MARGIN), _FACE_SIDE)
        )
    width = max(1, round(image.shape[1] * _FRAME_HEIGHT / len(image)))
    small = resize(image, width, _FRAME_HEIGHT).copy()
    if of.box:
        corners = np.reshape(of.box, (2, 2)) * (width, _FRAME_HEIGHT) + [[-_GAP], [_GAP]]
        first, second = corners.clip(1, (width - 1, _FRAME_HEIGHT - 1)).astype(int).tolist()
        cv2.rectangle(small, first, second, _MARK, 2)
    return encode_jpeg(small)
