"""Reading of the faces in XMP: MWG's and Microsoft's regions, and pml-face's video markers."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from pml_face.media.orientation import TURNS, Box
from pml_face.media.pictures import Header
from pml_face.media.xmp.packet import Node, field, items, text

#: The name of the list of markers that we write for a video.
OUR_TRACK = "People, by pml-face"
# This IoU is low, as programs draw a face's box with different margins.
_LEAST_OVERLAP = 0.15
# A smaller copy's sides are rounded, to whole pixels or blocks. In pixels, and as a share.
_ROUNDING, _SHAPE_SLACK = 4, 0.01


@dataclass(frozen=True)
class Region:
    """A face's box and name, which is empty if unnamed. In a video, the box is at `time`."""

    name: str
    box: Box
    time: float = 0.0
    #: If pml-face wrote it, a checksum of the pictures that it is for.
    picture: str = ""

    def is_like(self, other: "Region") -> bool:
        """Return whether the two regions are the same face: at the same time, and overlapping."""
        return abs(self.time - other.time) < 1e-3 and bool(self.overlap(other.box))

    def overlap(self, box: Box) -> float:
        """Return the IoU with a box, or 0 if the two cannot be the same face."""
        pair = self.box, box
        sides = [min(b[at + 2] for b in pair) - max(b[at] for b in pair) for at in (0, 1)]
        is_centred = any(
            all(outer[at] <= (inner[at] + inner[at + 2]) / 2 <= outer[at + 2] for at in (0, 1))
            for inner, outer in (pair, pair[::-1])
        )
        if not is_centred or min(sides) <= 0:
            return 0.0
        shared = math.prod(sides)
        share = shared / (sum((b[2] - b[0]) * (b[3] - b[1]) for b in pair) - shared)
        return share if share >= _LEAST_OVERLAP else 0.0


@dataclass(frozen=True, eq=False)
class FaceItem:
    """A photo's face region with its XML element, in Microsoft's schema or else in MWG's."""

    node: Node
    region: Region
    is_microsofts: bool

    @property
    def name_field(self) -> str:
        return "MPReg:PersonDisplayName" if self.is_microsofts else "mwg-rs:Name"


def face_items(packet: Node) -> list[FaceItem]:
    """List MWG's regions, and then Microsoft's."""
    return [*_mwgs(packet), *_microsofts(packet)]


def fit_to(packet: Node, photo: Header) -> Literal["same", "other size", "other shape"]:
    """Return how the photo's size compares with the size that the regions were drawn on."""
    applied = field(field(packet, "mwg-rs:Regions"), "mwg-rs:AppliedToDimensions")
    size = numbers([text(applied, "stDim:w"), text(applied, "stDim:h")], 2)
    if not all(0 < side < math.inf for side in size):
        return "same"
    # Lightroom gives the size of a rotated photo as it is displayed.
    sizes = [size, size[::-1]] if TURNS[photo.orientation] % 2 else [size]
    if [photo.width, photo.height] in sizes:
        return "same"
    gaps = (
        abs(photo.width * height - photo.height * width) / max(width, height)
        for width, height in sizes
    )
    slack = _ROUNDING + _SHAPE_SLACK * min(photo.width, photo.height)
    return "other size" if min(gaps) <= slack else "other shape"


def in_video(packet: Node) -> list[Region]:
    """List the confirmed faces in the markers that pml-face wrote for a video."""
    markers = (marker for track in our_tracks(packet) for marker in items(track, "xmpDM:markers"))
    return list(filter(None, map(of_marker, markers)))


def marked_names(packet: Node) -> set[str]:
    """Return the names on pml-face's markers, including guesses."""
    markers = (marker for track in our_tracks(packet) for marker in items(track, "xmpDM:markers"))
    return {text(marker, "xmpDM:name") for marker in markers}


def of_marker(marker: Node) -> Region | None:
    """Return a video marker's region, or None if it is a guess or is malformed."""
    parameters = items(marker, "xmpDM:cuePointParams")
    values = {text(each, "xmpDM:key"): text(each, "xmpDM:value") for each in parameters}
    time, *edges = numbers(values.get("face", "").split(), 5)
    if values.get("status") == "confirmed" and time >= 0 and (box := box_within(*edges)):
        return Region(text(marker, "xmpDM:name"), box, time, values.get("picture", ""))
    return None


def _mwgs(packet: Node) -> Iterator[FaceItem]:
    for item in items(field(packet, "mwg-rs:Regions"), "mwg-rs:RegionList"):
        area = field(item, "mwg-rs:Area")
        x, y, width, height = numbers([text(area, f"stArea:{key}") for key in "xywh"], 4)
        box = box_within(x - width / 2, y - height / 2, x + width / 2, y + height / 2)
        is_in_shares = text(area, "stArea:unit") in ("", "normalized")
        if text(item, "mwg-rs:Type").lower() == "face" and is_in_shares and box:
            yield FaceItem(item, Region(text(item, "mwg-rs:Name"), box), is_microsofts=False)


def our_tracks(packet: Node) -> list[Node]:
    """Return the XMP marker tracks that pml-face wrote."""
    return [t for t in items(packet, "xmpDM:Tracks") if text(t, "xmpDM:trackName") == OUR_TRACK]


def _microsofts(packet: Node) -> Iterator[FaceItem]:
    for item in items(field(packet, "MP:RegionInfo"), "MPRI:Regions"):
        left, top, width, height = numbers(text(item, "MPReg:Rectangle").split(","), 4)
        if box := box_within(left, top, left + width, top + height):
            name = text(item, "MPReg:PersonDisplayName")
            yield FaceItem(item, Region(name, box), is_microsofts=True)


def numbers(texts: list[str], count: int) -> list[float]:
    """Parse exactly `count` numbers, or return that many NaNs if the texts are malformed."""
    try:
        found = list(map(float, texts))
    except ValueError:
        found = []
    return found if len(found) == count else [math.nan] * count


def box_within(*edges: float) -> Box | None:
    """Return the box clipped to the picture, or None if it is empty or not finite."""
    left, top, right, bottom = (min(max(edge, 0.0), 1.0) for edge in edges)
    is_valid = all(map(math.isfinite, edges)) and left < right and top < bottom
    return (left, top, right, bottom) if is_valid else None
