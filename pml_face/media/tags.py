"""What a file and its sidecar say of a photo or a video: when it was made, and who is where."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from pml_face.errors import DataError
from pml_face.limits import MAX_FACES_PER_FRAME
from pml_face.media.frame import Warn
from pml_face.media.orientation import as_shown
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
    """`date` is in ISO form, and may stop at the year. `regions` are named, and as shown."""

    date: str | None
    regions: list[Region]


def sidecar_of(path: Path, is_photo: bool) -> Path | None:
    """digiKam's NAME.jpg.xmp, or else Lightroom's NAME.xmp, which a video's poster may own."""
    stems = [path.name, path.stem] if is_photo else [path.name]
    beside = (path.with_name(stem + suffix) for stem in stems for suffix in (".xmp", ".XMP"))
    with suppress(OSError):  # such as a name that has become too long
        return next(filter(Path.is_file, beside), None)
    return None


def read_sidecar(path: Path) -> Node:
    with path.open("rb") as file:
        return packet.parse(file.read(packet.LARGEST + 1))


def of_photo(path: Path, sidecar: Path | None, warn: Warn) -> Tags:
    """Where both have a region, the sidecar's counts."""
    header, found = read_header(path), list[Region]()
    beside = list(_sound(lambda: read_sidecar(sidecar), sidecar, warn)) if sidecar else []
    within = list(_sound(lambda: packet.parse(header.xmp), path, warn))
    for each in beside + within:
        if len(own := regions.in_photo(each)) > MAX_FACES_PER_FRAME:
            warn(f"{path}: its XMP has over {MAX_FACES_PER_FRAME} faces, so no names were read")
        else:
            found += [new for new in own if not any(old.overlap(new.box) for old in found)]
    shown = [replace(r, box=as_shown(r.box, header.orientation)) for r in found if r.name]
    return Tags(_first_date([*_dates(beside), header.date, *_dates(within)]), shown)


def of_video(path: Path, sidecar: Path | None, warn: Warn) -> Tags:
    beside = list(_sound(lambda: read_sidecar(sidecar), sidecar, warn)) if sidecar else []
    with closing(open_container(path)) as container:
        said = {key.lower(): value for key, value in container.metadata.items()}
    found = [region for each in beside for region in regions.in_video(each) if region.name]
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


def _sound(parse: Callable[[], Node], path: Path, warn: Warn) -> Iterator[Node]:
    try:
        yield parse()
    except (DataError, OSError) as error:
        warn(f"{path}: {getattr(error, 'strerror', error)}, so no names were read from it")


def _dates(packets: list[Node]) -> list[str]:
    return [packet.text(each, name) for each in packets for name in _XMP_DATES]


def _first_date(texts: list[str]) -> str | None:
    return next(filter(None, map(iso_date, texts)), None)
