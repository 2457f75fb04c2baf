"""The HTML report of a redaction.

Its pictures come from the redacted copies, so it shows no hidden face.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pml_face.arrays import Image
from pml_face.faces import boxes, crops
from pml_face.files.outputs import OutputKind
from pml_face.media import Clip
from pml_face.media.pictures import encode_jpeg, read_picture, resize
from pml_face.redaction import Doubt, Redacted, Visible
from pml_face.report.page import page
from pml_face.report.timeline import link

REDACTION_REPORT = OutputKind("a redaction report")
_FACE_SIDE, _FRAME_HEIGHT = 80, 180  # pixels


def write_redaction_report(
    copies: Sequence[Redacted], path: str | Path, force: bool = False
) -> None:
    """Write an HTML page of the faces left visible in each copy, and the moments to review."""
    shown = [(each, link(each.out, path), {} if each.error else _pictures(each)) for each in copies]
    REDACTION_REPORT.write(path, page("redaction.html", copies=shown).encode(), force)


def _pictures(copy: Redacted) -> dict[Visible | Doubt, bytes]:
    """Return a JPEG for each visible face and each doubt, from the middle of its time range."""
    waiting: list[Visible | Doubt] = [*copy.visible, *copy.doubts]
    waiting.sort(key=lambda each: -each.start - each.end)
    if (clip := Clip(copy.out)).is_stills:
        image = read_picture(Path(copy.out))
        return {each: _picture(image, each) for each in waiting}
    found = {}
    with clip.open_video() as video:
        for frame, _, until in video.timed_frames() if waiting else ():
            while waiting and (waiting[-1].start + waiting[-1].end) / 2 < until - 1e-3:
                found[waiting[-1]] = _picture(video.upright(frame), waiting[-1])
                waiting.pop()
    return found


def _picture(image: Image, of: Visible | Doubt) -> bytes:
    if isinstance(of, Doubt):
        width = max(1, round(image.shape[1] * _FRAME_HEIGHT / len(image)))
        return encode_jpeg(resize(image, width, _FRAME_HEIGHT))
    box = boxes.squared(np.array(of.box) * np.tile(image.shape[1::-1], 2), crops.THUMBNAIL_MARGIN)
    return encode_jpeg(crops.cut_box(image, box, _FACE_SIDE))
