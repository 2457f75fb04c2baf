"""Reading of the date and face regions of a photo or a video, from the file and its sidecars."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from pml_face.errors import ClipError, DataError
from pml_face.limits import MAX_FACES_PER_FRAME
from pml_face.media import dates
from pml_face.media.containers import open_container
from pml_face.media.files import PICTURE_SUFFIXES
from pml_face.media.frame import Warn
from pml_face.media.pictures import read_header
from pml_face.media.xmp import edits, packet, regions
from pml_face.media.xmp.packet import Node
from pml_face.media.xmp.regions import Region


@dataclass(frozen=True)
class Tags:
    """The date and face regions of a photo or a video. `date` is ISO 8601, and may be just a year.

    A photo's `regions` are in its stored orientation. Of two on one face, the first counts.
    """

    date: str | None
    regions: list[Region]
    orientation: int = 1
    #: The sets of those regions that were drawn on a picture of the same shape and another size.
    rescaled: list[list[Region]] = field(default_factory=list)


def companions_of(path: Path) -> list[Path]:
    """List the XMP and Google Takeout sidecars that can affect an item's tags."""
    found = [_xmp_file(path, path.name), _xmp_file(path, path.stem), dates.takeout_file(path)]
    return list(filter(None, found))


def sidecars_of(path: Path, item: Path | None = None, warn: Warn = lambda text: None) -> list[Path]:
    """List digiKam's NAME.jpg.xmp, and then Lightroom's NAME.xmp unless that is another file's.

    `item` is the file itself, if the sidecars lie in another tree.
    """
    own, shared = _xmp_file(path, path.name), _xmp_file(path, path.stem)
    is_own = shared and shared != own and _belongs_to(item or path, shared, warn)
    return list(filter(None, [own, shared if is_own else None]))


def read_sidecar(path: Path) -> Node:
    """Parse an XMP sidecar file, or raise `DataError` if it is damaged or too large."""
    with path.open("rb") as file:
        return packet.parse(file.read(packet.LARGEST + 1))


def of_photo(path: Path, warn: Warn) -> Tags:
    """Read a photo's date and face regions from its metadata and sidecars."""
    header, found, rescaled = read_header(path), list[Region](), []
    beside, within = _sidecars(path, warn), _readable(path, partial(packet.parse, header.xmp), warn)
    for each in beside + within:
        if len(regions.face_items(each)) > 2 * MAX_FACES_PER_FRAME or (
            len(own := edits.in_photo(each)) > MAX_FACES_PER_FRAME
        ):
            warn(f"{path}: its XMP has over {MAX_FACES_PER_FRAME} faces, so no names were read")
            continue
        fit, unsigned = regions.fit_to(each, header), [r for r in own if r.name and not r.picture]
        if fit == "other shape" and unsigned:
            warn(f"{path}: its face regions are for another crop of it, so no names were read")
        found += (region for region in own if region.picture or fit != "other shape")
        rescaled += [unsigned] if fit == "other size" and unsigned else []
    own_date = dates.first_date([header.date, dates.in_xmp(within), dates.file_made(within)])
    date = dates.in_xmp(beside) or dates.file_made(beside) or dates.with_takeout(own_date, path)
    return Tags(date, found, header.orientation, rescaled)


def of_video(path: Path, warn: Warn) -> Tags:
    """Read a video's date from its metadata and sidecars, and its faces from the sidecars."""
    beside = _sidecars(path, warn)
    with closing(open_container(path, with_xmp=True)) as container:
        metadata = {key.lower(): value for key, value in container.metadata.items()}
    within = _readable(
        path, partial(packet.parse, metadata.get("xmp", "").encode(errors="replace")), warn
    )
    date = dates.in_xmp(beside) or dates.in_xmp(within) or dates.file_made(beside)
    date = date or dates.with_takeout(dates.in_container(metadata) or dates.file_made(within), path)
    return Tags(date, [region for each in beside for region in regions.in_video(each)])


def _xmp_file(path: Path, stem: str) -> Path | None:
    beside = (path.with_name(stem + suffix) for suffix in (".xmp", ".XMP"))
    return next(filter(os.path.isfile, beside), None)


def _belongs_to(item: Path, sidecar: Path, warn: Warn) -> bool:
    """Return whether NAME.xmp is this item's. A photo, such as a poster, goes before a video."""
    try:
        whole = read_sidecar(sidecar)
    except (DataError, OSError):
        return item.suffix.lower() in PICTURE_SUFFIXES  # the photo's reader then reports the error
    extension = packet.text(whole, "photoshop:SidecarForExtension").lower()
    if extension == item.suffix[1:].lower() or not (extension or any(_other_photos(item))):
        return True
    if item.suffix.lower() not in PICTURE_SUFFIXES:
        return False
    with suppress(ClipError):  # a RAW file and its JPEG are one shot
        taken = dates.iso_date(read_header(item).date)
        if taken and taken == dates.iso_date(packet.text(whole, "exif:DateTimeOriginal")):
            return True
    if not extension:
        warn(f"{sidecar} could be for several photos; for {item.name}, call it {item.name}.xmp")
    return False


def _other_photos(item: Path) -> Iterator[Path]:
    for suffix in PICTURE_SUFFIXES - {item.suffix.lower()}:
        yield from filter(os.path.isfile, map(item.with_suffix, (suffix, suffix.upper())))


def _sidecars(path: Path, warn: Warn) -> list[Node]:
    found = sidecars_of(path, warn=warn)
    return [each for file in found for each in _readable(file, partial(read_sidecar, file), warn)]


def _readable(path: Path, parse: Callable[[], Node], warn: Warn) -> list[Node]:
    try:
        return [parse()]
    except (DataError, OSError) as error:
        warn(f"{path}: {getattr(error, 'strerror', error)}, so no names were read from it")
        return []
