"""Writing of names into an XMP packet. Each change is recorded, so that it can be reverted."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from pml_face.media.orientation import Box
from pml_face.media.pictures import Header
from pml_face.media.xmp import regions
from pml_face.media.xmp.edits import Edit, edits_of, write_edits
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
from pml_face.media.xmp.regions import FaceItem, Region

_PEOPLE, _OUR_PEOPLE = "Iptc4xmpExt:PersonInImage", "pmlface:People"


@dataclass(frozen=True)
class FaceLabel:
    """An archive's label or guess for one face, which in a video lasts from `start` to `end`."""

    region: Region
    is_guess: bool = False
    is_not: Collection[str] = ()
    start: float = 0.0
    end: float = 0.0
    #: Whether the name was read from XMP, so that a newer one there overrides it.
    is_imported: bool = False

    @property
    def status(self) -> str:
        return "guess" if self.is_guess else "confirmed" if self.region.name else "rejected"


@dataclass(frozen=True)
class EditScope:
    """The names in a packet that an archive may change: those that it has read or written.

    `only` limits that to some people. `picture` is a checksum of the item's pictures.
    """

    only: Collection[str] = ()
    is_known: Callable[[Region], bool] = lambda region: True
    is_forgotten: Callable[[str], bool] = lambda name: False
    archive: str = ""
    picture: str = ""

    def concerns(self, name: str) -> bool:
        """Return whether this person is within the scope."""
        return not self.only or name in self.only

    def is_for_other_pictures(self, region: Region) -> bool:
        """Return whether pml-face wrote the region for different pictures than this item's."""
        return region.picture not in ("", self.picture)

    def may_take_back(self, region: Region, edit: Edit) -> bool:
        """Return whether this archive may revert an earlier edit of a region."""
        is_own = edit.archive == self.archive
        if self.is_forgotten(region.name) or (is_own and self.is_for_other_pictures(edit.region)):
            return True
        if edit.status == "rejected":
            return is_own and self.concerns(edit.replaced)
        return self.concerns(region.name) and (edit.status == "guess" or self.is_known(region))


def into_photo(
    packet: Node, faces: Sequence[FaceLabel], photo: Header, reach: EditScope
) -> list[Region]:
    """Write a photo's faces into the packet, and return the regions whose old names are restored.

    The boxes are in the photo's stored orientation.
    """
    editor = _PhotoEditor(packet, reach)
    editor.take_back(reach.may_take_back)
    is_current = regions.fit_to(packet, photo) != "other shape"
    if not (is_current or regions.face_items(packet)):
        drop(field(packet, "mwg-rs:Regions"), "mwg-rs:AppliedToDimensions")
    unclaimed = [item for item in regions.face_items(packet) if editor.applies(item, is_current)]
    for face in faces:
        editor.write(face, _claim(unclaimed, face.region), photo)
    editor.finish()
    return editor.restored


def remove_forgotten(packet: Node, reach: EditScope) -> None:
    """Remove forgotten people's names from what pml-face wrote, and change nothing else."""
    for marker in (
        m for track in regions.our_tracks(packet) for m in items(track, "xmpDM:markers")
    ):
        if reach.is_forgotten(text(marker, "xmpDM:name")):
            drop_item(marker)
    editor = _PhotoEditor(packet, reach)
    editor.take_back(lambda region, edit: reach.is_forgotten(region.name))
    editor.finish()


class _PhotoEditor:
    """Edits a packet's regions, and records each change so that it can be reverted."""

    def __init__(self, packet: Node, reach: EditScope) -> None:
        self._packet, self._reach, self._found = packet, reach, regions.face_items(packet)
        self._edits = {f.node: edit for f, edit in edits_of(packet, self._found).items()}
        #: The regions whose earlier names were restored.
        self.restored: list[Region] = []

    def take_back(self, is_wanted: Callable[[Region, Edit], bool]) -> None:
        for item in (each for each in self._found if each.node in self._edits):
            edit = self._edits.pop(item.node)
            if self._reach.is_forgotten(edit.replaced):
                edit = replace(edit, replaced="")
            if not is_wanted(item.region, edit):
                self._edits[item.node] = edit
            elif edit.is_added:
                drop_item(item.node)
            else:
                _set_name(item, edit.replaced)
                self.restored.append(replace(item.region, name=edit.replaced))

    def applies(self, item: FaceItem, is_current: bool) -> bool:
        """Return whether a region is for this picture, given whether the packet's size fits it."""
        edit = self._edits.get(item.node)
        if edit and edit.region.picture:
            return edit.region.picture == self._reach.picture
        return is_current

    def write(self, face: FaceLabel, found: Sequence[FaceItem], photo: Header) -> None:
        """Write a face's name into its existing regions, and add an MWG region if it has none."""
        name, stands = face.region.name, []
        for item in found:
            if item.region.name != name and self._overrules(face, item.region):
                self._rename(item, face)
            elif item.region.name:
                stands.append(item)
        if any(not item.is_microsofts for item in found):
            return
        if not any(face.is_guess or item.region.name != name for item in stands):
            for item in (each for each in stands if each.node not in self._edits):
                self._rename(item, face)  # so that it is not mistaken for a copy of our region
            self._rename(_add_region(self._packet, photo, face.region.box), face, is_added=True)

    def finish(self) -> None:
        if self._edits:  # digiKam stops reading at the first region that has no name
            for item in items(field(self._packet, "mwg-rs:Regions"), "mwg-rs:RegionList"):
                if not text(item, "mwg-rs:Name") and (parent := item.getparent()) is not None:
                    parent.append(item)
        faces = regions.face_items(self._packet)
        now = {item.region.name for item in faces} | regions.marked_names(self._packet)
        _list_people(self._packet, now, {item.region.name for item in self._found} - now)
        write_edits(self._packet, faces, filter(None, (self._edits.get(f.node) for f in faces)))

    def _overrules(self, face: FaceLabel, theirs: Region) -> bool:
        is_known = theirs in self.restored or self._reach.is_known(theirs)
        is_label = face.region.name and not face.is_guess and (is_known or not face.is_imported)
        return bool(is_label) or theirs.name in ("", *face.is_not)

    def _rename(self, item: FaceItem, face: FaceLabel, is_added: bool = False) -> None:
        region = replace(item.region, name=face.region.name, picture=self._reach.picture)
        first = Edit(region, item.is_microsofts, face.status, is_added, item.region.name)
        edit = self._edits.get(item.node, first)
        archive = self._reach.archive
        self._edits[item.node] = replace(edit, region=region, status=face.status, archive=archive)
        _set_name(item, region.name)


def _claim(unclaimed: list[FaceItem], face: Region) -> list[FaceItem]:
    """Remove and return the face's matching region in each schema from `unclaimed`.

    Programs that rotate a photo leave Microsoft's boxes unchanged, so those are matched by name.
    """

    def overlap(item: FaceItem) -> float:
        return item.region.overlap(face.box)

    mwgs = [item for item in unclaimed if not item.is_microsofts]
    main = max(filter(overlap, mwgs), key=overlap, default=None)
    named = {item.region.name for item in mwgs} - {""}

    def is_twin(item: FaceItem) -> bool:
        if item.region.name in named:
            return main is not None and main.region.name == item.region.name
        return bool(overlap(item))

    twins = (item for item in unclaimed if item.is_microsofts and is_twin(item))
    found = list(filter(None, [main, max(twins, key=overlap, default=None)]))
    for item in found:
        unclaimed.remove(item)
    return found


def into_video(packet: Node, faces: Sequence[FaceLabel], lead: float, reach: EditScope) -> None:
    """Write a marker for each named face of a video, in milliseconds on a player's clock."""
    track = next(iter(regions.our_tracks(packet)), None)
    for marker in items(track, "xmpDM:markers"):
        region = regions.of_marker(marker)
        is_repeated = region and any(face.region.is_like(region) for face in faces)
        is_ours = not region or is_repeated or reach.is_known(region)
        name = text(marker, "xmpDM:name")
        if (is_ours and reach.concerns(name)) or reach.is_forgotten(name):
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
        for key, value in [("status", face.status), ("face", place), ("picture", reach.picture)]:
            parameter = add_item(marker, "xmpDM:cuePointParams", "Seq")
            put(parameter, {"xmpDM:key": key, "xmpDM:value": value})
    _list_people(packet, regions.marked_names(packet), ())


def _add_region(packet: Node, photo: Header, box: Box) -> FaceItem:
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
    return FaceItem(item, Region("", box), is_microsofts=False)


def _set_name(item: FaceItem, name: str) -> None:
    """Set or clear a region's name. An unnamed region overrides a wrong name in the photo."""
    put(item.node, {item.name_field: name})  # which gives the element the same form either way
    if not name:
        drop(item.node, item.name_field)


def listed_by_us(packet: Node) -> set[str]:
    """Return the names that pml-face has added to the packet's list of people."""
    return {each.text or "" for each in items(packet, _OUR_PEOPLE)}


def _list_people(packet: Node, names: Collection[str], overruled: Collection[str]) -> None:
    ours = listed_by_us(packet)
    drop(packet, _OUR_PEOPLE)
    for each in items(packet, _PEOPLE):
        if each.text in ours or each.text in overruled:
            drop_item(each)
    theirs = {each.text for each in items(packet, _PEOPLE)}
    for name in sorted(set(names) - theirs - {""}):
        add_item(packet, _PEOPLE, "Bag", name)
        add_item(packet, _OUR_PEOPLE, "Bag", name)
