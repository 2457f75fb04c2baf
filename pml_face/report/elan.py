"""Intervals for ELAN, the annotation tool: a tier for each person."""

import json
import mimetypes
import re
import zlib
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from pml_face.data.table import relative_to_file
from pml_face.outputs import OutputKind
from pml_face.report.exports import caption
from pml_face.report.formats import UNKNOWN
from pml_face.storage import replacing
from pml_face.timeline import Timeline

if TYPE_CHECKING:
    from pympi import Eaf

_AUTHOR = "pml-face"
_NOT_IN_XML = re.compile("[\x00-\x1f\ufffe\uffff]")


def _checksum(document: "Eaf") -> str:
    tiers = {tier: document.get_annotation_data_for_tier(tier) for tier in document.tiers}
    return str(zlib.crc32(json.dumps(tiers, sort_keys=True).encode()))


def _is_untouched(path: Path) -> bool:
    """People annotate in these very files, and their tools keep our name as the author."""
    from pympi import Eaf

    try:
        document = Eaf(str(path))
        return (_AUTHOR, _checksum(document)) in document.get_properties()
    except Exception:  # pympi raises that very class
        return False


ELAN = OutputKind("exists and may hold annotations of yours", _is_untouched)


def write_elan(timeline: Timeline, path: str | Path) -> None:
    """A tier holds one annotation at a time, so strangers who overlap get a tier each."""
    from pympi import Eaf

    document, video = Eaf(author=_AUTHOR), Path(timeline.video)
    document.remove_tier("default")
    document.add_linked_file(
        video.absolute().as_uri(),
        "./" + quote(relative_to_file(video, path), errors="surrogateescape"),
        mimetypes.guess_type(video)[0] or "video/*",
    )
    busy_until: defaultdict[str, int] = defaultdict(int)
    for interval in timeline.intervals:
        start, end = round(1000 * interval.start), round(1000 * interval.end)
        person = tier = _NOT_IN_XML.sub("", interval.person or UNKNOWN)
        for number in range(2, len(busy_until) + 3):
            if busy_until[tier] > start:
                tier = f"{person} ({number})"
        if tier not in document.tiers:
            document.add_tier(tier, part=person)
        busy_until[tier] = end = max(end, start + 1)
        document.add_annotation(tier, start, end, _NOT_IN_XML.sub("", caption(interval)))
    document.add_property(_AUTHOR, _checksum(document))
    with replacing(path) as scratch:
        document.to_file(str(scratch))
