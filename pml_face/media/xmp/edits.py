"""The record, in an XMP packet, of each face region that pml-face has added or changed.

It is stored outside the regions, as digiKam rewrites those without the fields it does not know.
"""

from base64 import b64decode, b64encode
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from pml_face.media.xmp import regions
from pml_face.media.xmp.packet import Node, add_item, drop, field, items, put, text
from pml_face.media.xmp.regions import FaceItem, Region

_EDITS = "pmlface:Edits"
_SAME_BOX = 0.5  # IoU. Other programs round a box to whole pixels


@dataclass(frozen=True)
class Edit:
    """A region as pml-face last wrote it. Its `status` is `confirmed`, `guess` or `rejected`."""

    region: Region
    is_microsofts: bool
    status: str
    is_added: bool = False
    #: The name that the region had before.
    replaced: str = ""
    #: The identity of the archive that made the edit.
    archive: str = ""


def edits_of(packet: Node, faces: Sequence[FaceItem]) -> dict[FaceItem, Edit]:
    """Map each region to its edit, unless somebody has given it another name or place since."""
    recorded = [*filter(None, map(_read, items(packet, _EDITS))), *_in_regions(faces)]
    found = {}
    for face in faces:
        # digiKam writes each face in both schemas, whichever it has read.
        fits = [
            (edit.is_microsofts == face.is_microsofts, share, at)
            for at, edit in enumerate(recorded)
            if edit.region.name == face.region.name
            and (share := edit.region.overlap(face.region.box)) >= _SAME_BOX
        ]
        if fits:
            found[face] = recorded[max(fits)[2]]
    return found


def write_edits(packet: Node, faces: Iterable[FaceItem], edits: Iterable[Edit]) -> None:
    """Replace the packet's record of edits, and remove old-format marks from its regions."""
    drop(packet, _EDITS)
    for marks in (field(face.node, "mwg-rs:Extensions") for face in faces):
        for name in ("Added", "Name", "Status"):
            drop(marks, f"pmlface:{name}")
    for edit in dict.fromkeys(edits):
        values = {
            "Name": edit.region.name,
            "Box": " ".join(f"{edge:.4f}" for edge in edit.region.box),
            "Schema": "MP" if edit.is_microsofts else "mwg-rs",
            "Status": edit.status,
            "Added": edit.is_added,
            # Encoded, so that a search of the tags for a wrong name no longer finds the photo.
            "Replaced": b64encode(edit.replaced.encode()).decode(),
            "Picture": edit.region.picture,
            "Archive": edit.archive,
        }
        put(add_item(packet, _EDITS, "Bag"), {f"pmlface:{k}": v for k, v in values.items() if v})


def in_photo(packet: Node) -> list[Region]:
    """List a photo's face regions, in its stored orientation. pml-face's guesses get no name.

    Microsoft's regions are ignored if another program has written MWG's.
    """
    faces = regions.face_items(packet)
    ours = edits_of(packet, faces)
    if any(not (f.is_microsofts or (f in ours and ours[f].is_added)) for f in faces):
        faces = [face for face in faces if not face.is_microsofts]
    return [_as_read(face.region, ours.get(face)) for face in faces]


def _as_read(region: Region, edit: Edit | None) -> Region:
    if edit is None:
        return region
    name = "" if edit.status == "guess" else region.name
    return replace(region, name=name, picture=edit.region.picture)


def _read(item: Node) -> Edit | None:
    def own(name: str) -> str:
        return text(item, f"pmlface:{name}")

    replaced = ""
    with suppress(ValueError):
        replaced = b64decode(own("Replaced")).decode()
    if not (box := regions.box_within(*regions.numbers(own("Box").split(), 4))):
        return None
    region, is_added = Region(own("Name"), box, picture=own("Picture")), own("Added") == "True"
    return Edit(region, own("Schema") == "MP", own("Status"), is_added, replaced, own("Archive"))


def _in_regions(faces: Iterable[FaceItem]) -> Iterable[Edit]:
    """Read the marks that the release with archive format 2 put into the regions themselves."""
    for face in faces:
        marks = field(face.node, "mwg-rs:Extensions")
        is_added, name = bool(text(marks, "pmlface:Added")), text(marks, "pmlface:Name")
        if name == face.region.name and (name or is_added):
            yield Edit(face.region, False, text(marks, "pmlface:Status") or "rejected", is_added)
