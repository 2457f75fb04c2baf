"""The export for the annotation tool ELAN: a tier for each person, and one for their speech."""

import mimetypes
import re
from collections import defaultdict
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

from pml_face.files.table import relative_to_file
from pml_face.report.exports import caption
from pml_face.report.formats import UNKNOWN
from pml_face.timeline import Interval, Line, Timeline

_NOT_IN_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def elan_text(timeline: Timeline, path: Path) -> str:
    """Return a timeline as an ELAN document, which links to its video from `path`.

    A tier holds one annotation at a time, so unnamed people may need several tiers.
    """
    from pympi import Elan

    document, video = Elan.Eaf(author="pml-face"), Path(timeline.video)
    document.remove_tier("default")
    # ELAN takes what follows "file://" for a plain path, and decodes nothing.
    document.add_linked_file(
        _NOT_IN_XML.sub("", unquote(video.absolute().as_uri())),
        _NOT_IN_XML.sub("", "./" + relative_to_file(video, path)),
        mimetypes.guess_type(video)[0] or "video/*",
    )
    busy_until: defaultdict[str, int] = defaultdict(int)
    parts: list[tuple[Interval | Line, str, str]] = [
        (e, "", caption(e)) for e in timeline.intervals
    ]
    for interval, kind, text in parts + [(each, " speech", each.text) for each in timeline.lines]:
        start, end = (
            round(1000 * (timeline.timebase.lead + time)) for time in (interval.start, interval.end)
        )
        person = _NOT_IN_XML.sub("", interval.person or UNKNOWN)
        tier = usual = person + kind
        for number in range(2, len(busy_until) + 3):
            if busy_until[tier] > start:
                tier = f"{usual} ({number})"
        if tier not in document.tiers:
            document.add_tier(tier, part=person)
        busy_until[tier] = end = max(end, start + 1)
        document.add_annotation(tier, start, end, _NOT_IN_XML.sub("", text))
    return ElementTree.tostring(Elan.to_adocument(document), "UTF-8", xml_declaration=True).decode()
