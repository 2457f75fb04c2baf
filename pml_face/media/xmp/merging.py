"""Writing names into a packet. What we add is marked, so that a later run can take it back."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from pml_face.media.pictures import Header
from pml_face.media.xmp import regions
from pml_face.media.xmp.packet import (
    Node,
    add_item,
    drop,
    drop_item,
    field,
    items,
    put,
    struct,
    text,
)
from pml_face.media.xmp.regions import Region

_PEOPLE, _OUR_PEOPLE = "Iptc4xmpExt:PersonInImage", "pmlface:People"


@dataclass(frozen=True)
class Said:
    """What an archive says of one face, which in a video stays from `start` to `end`."""

    region: Region
    is_guess: bool = False
    is_not: Collection[str] = ()
    start: float = 0.0
    end: float = 0.0
    #: Whether the name was read from XMP, so that a newer one there stands over it.
    is_imported: bool = False

    @property
    def status(self) -> str:
        return "guess" if self.is_guess else "confirmed"


@dataclass(frozen=True)
class Reach:
    """Which names in a packet may be changed: those that the archive has read or written.

    `only` has the people concerned, if not everybody is.
    """

    only: Collection[str] = ()
    is_known: Callable[[Region], bool] = lambda region: True

    def concerns(self, name: str) -> bool:
        return not self.only or name in self.only


def into_photo(packet: Node, faces: Sequence[Said], photo: Header, reach: Reach) -> None:
    """The faces are on the picture as it is stored."""
    before = {region.name for _, region in regions.face_items(packet)}
    for item, region in list(regions.face_items(packet)):
        is_ours = regions.is_guess(item) or (
            regions.is_named_by_us(item) and reach.is_known(region)
        )
        if is_ours and reach.concerns(region.name):
            _take_back(item)
    unclaimed = dict(regions.face_items(packet))
    for face in faces:
        name, box = face.region.name, face.region.box
        overlaps = {item: share for item, r in unclaimed.items() if (share := r.overlap(box))}
        if not overlaps:
            _give_name(_add_region(packet, photo, box), face)
            continue
        theirs = unclaimed.pop(item := max(overlaps, key=overlaps.__getitem__))
        is_label = name and not face.is_guess and (reach.is_known(theirs) or not face.is_imported)
        if theirs.name != name and (is_label or theirs.name in ("", *face.is_not)):
            _give_name(item, face)
    after = [region.name for _, region in regions.face_items(packet)]
    _list_people(packet, after, before.difference(after))


def into_video(packet: Node, faces: Sequence[Said], lead: float, reach: Reach) -> None:
    """One marker for each named face, in milliseconds by a player's clock."""
    track = next(iter(regions.our_tracks(packet)), None)
    for marker in items(track, "xmpDM:markers"):
        region = regions.of_marker(marker)
        is_repeated = region and any(face.region.is_like(region) for face in faces)
        is_ours = not region or is_repeated or reach.is_known(region)
        if is_ours and reach.concerns(text(marker, "xmpDM:name")):
            drop_item(marker)
    for face in (each for each in faces if each.region.name):
        if track is None:
            track = add_item(packet, "xmpDM:Tracks", "Bag")
            put(track, {"xmpDM:trackName": regions.OUR_TRACK, "xmpDM:trackType": "Comment"})
            put(track, {"xmpDM:frameRate": "f1000"})
        marker = put(add_item(track, "xmpDM:markers", "Seq"), {"xmpDM:name": face.region.name})
        put(marker, {"xmpDM:startTime": round(1000 * (lead + face.start))})
        put(marker, {"xmpDM:duration": round(1000 * (face.end - face.start))})
        place = " ".join(f"{number:.4f}" for number in (face.region.time, *face.region.box))
        for key, value in [("status", face.status), ("face", place)]:
            parameter = add_item(marker, "xmpDM:cuePointParams", "Seq")
            put(parameter, {"xmpDM:key": key, "xmpDM:value": value})
    _list_people(packet, [text(each, "xmpDM:name") for each in items(track, "xmpDM:markers")], ())


def _add_region(packet: Node, photo: Header, box: Sequence[float]) -> Node:
    whole, (left, top, right, bottom) = struct(packet, "mwg-rs:Regions"), box
    if field(whole, "mwg-rs:AppliedToDimensions") is None:
        size = {"stDim:w": photo.width, "stDim:h": photo.height, "stDim:unit": "pixel"}
        put(struct(whole, "mwg-rs:AppliedToDimensions"), size)
    if not text(packet, "tiff:Orientation"):  # some readers look no further than the sidecar
        put(packet, {"tiff:Orientation": photo.orientation})
    item = put(add_item(whole, "mwg-rs:RegionList", "Bag"), {"mwg-rs:Type": "Face"})
    shares = (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
    area = put(struct(item, "mwg-rs:Area"), {"stArea:unit": "normalized"})
    put(area, {f"stArea:{key}": f"{share:.6f}" for key, share in zip("xywh", shares, strict=True)})
    put(struct(item, "mwg-rs:Extensions"), {"pmlface:Added": "True"})
    return item


def _give_name(item: Node, face: Said) -> None:
    """A region with no name stands over a wrong one in the photo itself."""
    drop(item, "mwg-rs:Name")
    if name := face.region.name:
        put(item, {"mwg-rs:Name": name})
        marks = struct(item, "mwg-rs:Extensions")
        put(marks, {"pmlface:Name": name, "pmlface:Status": face.status})


def _take_back(item: Node) -> None:
    marks = field(item, "mwg-rs:Extensions")
    if regions.is_ours(item):
        drop_item(item)
    drop(item, "mwg-rs:Name")
    drop(marks, "pmlface:Name")
    drop(marks, "pmlface:Status")


def _list_people(packet: Node, names: Sequence[str], overruled: Collection[str]) -> None:
    ours = {each.text for each in items(packet, _OUR_PEOPLE)}
    drop(packet, _OUR_PEOPLE)
    for each in items(packet, _PEOPLE):
        if each.text in ours or each.text in overruled:
            drop_item(each)
    theirs = {each.text for each in items(packet, _PEOPLE)}
    for name in sorted(set(names) - theirs - {""}):
        add_item(packet, _PEOPLE, "Bag", name)
        add_item(packet, _OUR_PEOPLE, "Bag", name)
