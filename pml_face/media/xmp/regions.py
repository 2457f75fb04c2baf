"""The faces that a packet names: MWG's or Microsoft's regions, and our markers in a video."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from pml_face.media.orientation import Box
from pml_face.media.xmp.packet import Node, field, items, text

#: The name of the list of markers that we write for a video.
OUR_TRACK = "People, by pml-face"
# Programs draw a face's box more or less widely.
_LEAST_OVERLAP = 0.15


@dataclass(frozen=True)
class Region:
    """A face, with an empty `name` if it has none. In a video, it is in that box at `time`."""

    name: str
    box: Box
    time: float = 0.0

    def is_like(self, other: "Region") -> bool:
        return abs(self.time - other.time) < 1e-3 and bool(self.overlap(other.box))

    def overlap(self, box: Box) -> float:
        """Intersection over union, or 0 if the two cannot be one face."""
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


def in_photo(packet: Node) -> list[Region]:
    """On the picture as it is stored. Microsoft's count unless others have written MWG's."""
    listed = list(face_items(packet))
    found = [replace(region, name="") if is_guess(item) else region for item, region in listed]
    return found + (list(_microsofts(packet)) if all(is_ours(item) for item, _ in listed) else [])


def in_video(packet: Node) -> list[Region]:
    markers = (marker for track in our_tracks(packet) for marker in items(track, "xmpDM:markers"))
    return list(filter(None, map(of_marker, markers)))


def of_marker(marker: Node) -> Region | None:
    """None for a guess."""
    parameters = items(marker, "xmpDM:cuePointParams")
    said = {text(each, "xmpDM:key"): text(each, "xmpDM:value") for each in parameters}
    time, *edges = _numbers(said.get("face", "").split(), 5)
    if said.get("status") == "confirmed" and time >= 0 and (box := _within(*edges)):
        return Region(text(marker, "xmpDM:name"), box, time)
    return None


def face_items(packet: Node) -> Iterator[tuple[Node, Region]]:
    """MWG's, each with its element."""
    for item in items(field(packet, "mwg-rs:Regions"), "mwg-rs:RegionList"):
        area = field(item, "mwg-rs:Area")
        x, y, width, height = _numbers([text(area, f"stArea:{key}") for key in "xywh"], 4)
        box = _within(x - width / 2, y - height / 2, x + width / 2, y + height / 2)
        is_in_shares = text(area, "stArea:unit") in ("", "normalized")
        if text(item, "mwg-rs:Type").lower() == "face" and is_in_shares and box:
            yield item, Region(text(item, "mwg-rs:Name"), box)


def our_tracks(packet: Node) -> list[Node]:
    return [t for t in items(packet, "xmpDM:Tracks") if text(t, "xmpDM:trackName") == OUR_TRACK]


def is_ours(item: Node) -> bool:
    return bool(text(field(item, "mwg-rs:Extensions"), "pmlface:Added"))


def is_named_by_us(item: Node) -> bool:
    """Another program may have put its user's name over ours."""
    ours = text(field(item, "mwg-rs:Extensions"), "pmlface:Name")
    return bool(ours) and ours == text(item, "mwg-rs:Name")


def is_guess(item: Node) -> bool:
    status = text(field(item, "mwg-rs:Extensions"), "pmlface:Status")
    return status == "guess" and is_named_by_us(item)


def _microsofts(packet: Node) -> Iterator[Region]:
    for item in items(field(packet, "MP:RegionInfo"), "MPRI:Regions"):
        left, top, width, height = _numbers(text(item, "MPReg:Rectangle").split(","), 4)
        if box := _within(left, top, left + width, top + height):
            yield Region(text(item, "MPReg:PersonDisplayName"), box)


def _numbers(texts: list[str], count: int) -> list[float]:
    try:
        numbers = list(map(float, texts))
    except ValueError:
        numbers = []
    return numbers if len(numbers) == count else [math.nan] * count


def _within(*edges: float) -> Box | None:
    """The part that is on the picture, if any is."""
    left, top, right, bottom = (min(max(edge, 0.0), 1.0) for edge in edges)
    is_sound = all(map(math.isfinite, edges)) and left < right and top < bottom
    return (left, top, right, bottom) if is_sound else None
