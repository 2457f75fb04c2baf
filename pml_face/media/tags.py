"""What a file and its sidecar say of a photo or a video: when it was made, and who is where."""

import os
import re
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import islice
from pathlib import Path

from pml_face.errors import DataError
from pml_face.limits import MAX_FACES_PER_FRAME
from pml_face.media.frame import Warn
from pml_face.media.pictures import read_header
from pml_face.media.video import open_container
from pml_face.media.xmp import packet, regions
from pml_face.media.xmp.packet import Node
from pml_face.media.xmp.regions import Region

_XMP_DATES = ("exif:DateTimeOriginal", "photoshop:DateCreated", "xmp:CreateDate")
# Apple's is in local time, and `creation_time` in UTC.
_VIDEO_DATES = ("com.apple.quicktime.creationdate", "date_recorded", "date", "creation_time")
_DATE = re.compile(r"(\d{4})(?:[-:](\d\d)(?:[-:](\d\d)(?:[T ](\d\d:\d\d(?::\d\d)?))?)?)?(?!\d)")
_UNSET_CLOCKS = ("1904-01-01T00:00", "1970-01-01T00:00")


@dataclass(frozen=True)
class Tags:
    """`date` is in ISO form, and may stop at the year.

    A photo's `regions` are on the picture as it is stored. Of two on one face, the first counts.
    """

    date: str | None
    regions: list[Region]
    orientation: int = 1


def sidecars_of(path: Path, is_photo: bool) -> list[Path]:
    """digiKam's NAME.jpg.xmp, and then Lightroom's NAME.xmp, which a video's poster may own."""
    found: list[Path] = []
    for stem in [path.name, path.stem] if is_photo else [path.name]:
        beside = (path.with_name(stem + suffix) for suffix in (".xmp", ".XMP"))
        found += islice(filter(os.path.isfile, beside), 1)
    return found


def read_sidecar(path: Path) -> Node:
    with path.open("rb") as file:
        return packet.parse(file.read(packet.LARGEST + 1))


def of_photo(path: Path, sidecars: list[Path], warn: Warn) -> Tags:
    header, found = read_header(path), list[Region]()
    beside = _readable({each: partial(read_sidecar, each) for each in sidecars}, warn)
    within = _readable({path: partial(packet.parse, header.xmp)}, warn)
    for own in map(regions.in_photo, beside + within):
        if len(own) > MAX_FACES_PER_FRAME:
            warn(f"{path}: its XMP has over {MAX_FACES_PER_FRAME} faces, so no names were read")
        else:
            found += own
    date = _first_date([*_dates(beside), header.date, *_dates(within)])
    return Tags(date, found, header.orientation)


def of_video(path: Path, sidecars: list[Path], warn: Warn) -> Tags:
    beside = _readable({each: partial(read_sidecar, each) for each in sidecars}, warn)
    with closing(open_container(path)) as container:
        said = {key.lower(): value for key, value in container.metadata.items()}
    found = [region for each in beside for region in regions.in_video(each)]
    own = sorted((said.get(key, "") for key in _VIDEO_DATES), key=lambda date: len(date) < 10)
    return Tags(_first_date([*_dates(beside), *own]), found)


def iso_date(text: str) -> str | None:
    """From the forms of EXIF, XMP and FFmpeg, without any time zone."""
    if not (found := _DATE.match(text.strip())):
        return None
    year, month, day, clock = found.groups()
    try:
        datetime.fromisoformat(f"{year}-{month or '01'}-{day or '01'}T{clock or '00:00'}")
    except ValueError:
        return None
    date = "-".join(filter(None, (year, month, day))) + (f"T{clock}" if clock else "")
    return None if date.startswith(_UNSET_CLOCKS) else date


def _readable(parsers: dict[Path, Callable[[], Node]], warn: Warn) -> list[Node]:
    packets = []
    for path, parse in parsers.items():
        try:
            packets.append(parse())
        except (DataError, OSError) as error:
            warn(f"{path}: {getattr(error, 'strerror', error)}, so no names were read from it")
    return packets


def _dates(packets: list[Node]) -> list[str]:
    return [packet.text(each, name) for each in packets for name in _XMP_DATES]


def _first_date(texts: list[str]) -> str | None:
    return next(filter(None, map(iso_date, texts)), None)
