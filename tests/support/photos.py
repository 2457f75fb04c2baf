"""Photos of the shipped people, and XMP as other programs write it."""

from copy import deepcopy
from html import escape
from itertools import takewhile

import numpy as np
import PIL.Image
from lxml import etree

from tests.support.archives import all_tracks
from tests.support.videos import frames_of

#: Where the faces are in a photo of two.
LEFT, RIGHT = (0.13, 0.33, 0.37, 0.9), (0.63, 0.33, 0.87, 0.9)
_STORING = {2: 0, 3: 3, 4: 1, 5: 5, 6: 2, 7: 6, 8: 4}  # Pillow's transposition that each undoes
_NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "mwg-rs": "http://www.metadataworkinggroup.com/schemas/regions/",
    "stArea": "http://ns.adobe.com/xmp/sType/Area#",
    "stDim": "http://ns.adobe.com/xap/1.0/sType/Dimensions#",
    "MP": "http://ns.microsoft.com/photo/1.2/",
    "MPRI": "http://ns.microsoft.com/photo/1.2/t/RegionInfo#",
    "MPReg": "http://ns.microsoft.com/photo/1.2/t/Region#",
}
_PACKET = """<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF {}>
<rdf:Description rdf:about="" xmp:Rating="4" {}>{}</rdf:Description></rdf:RDF></x:xmpmeta>"""
_MWG = """<mwg-rs:Regions><rdf:Description>{}<mwg-rs:RegionList><rdf:Bag>{}</rdf:Bag>
</mwg-rs:RegionList></rdf:Description></mwg-rs:Regions>"""
_REGION = """<rdf:li><rdf:Description mwg-rs:Name="{}" mwg-rs:Type="Face">
<mwg-rs:Area stArea:x="{}" stArea:y="{}" stArea:w="{}" stArea:h="{}"/></rdf:Description></rdf:li>"""
_SIZE = '<mwg-rs:AppliedToDimensions stDim:w="{}" stDim:h="{}"/>'
_MICROSOFT = """<MP:RegionInfo rdf:parseType="Resource"><MPRI:Regions><rdf:Bag>{}</rdf:Bag>
</MPRI:Regions></MP:RegionInfo>"""
_RECTANGLE = '<rdf:li MPReg:PersonDisplayName="{}" MPReg:Rectangle="{}, {}, {}, {}"/>'


def photo(path, *people, orientation=1, date=None, shot=8, **saving):
    """The people side by side."""
    image = PIL.Image.fromarray(np.hstack([frames_of(p, 0.1, (shot,))[0] for p in people]))
    exif = PIL.Image.Exif()
    exif[0x0112] = orientation
    if date:
        exif.get_ifd(0x8769)[0x9003] = date
    path.parent.mkdir(parents=True, exist_ok=True)
    stored_as(image, orientation).save(path, exif=exif, quality=95, **saving)
    return path


def stored_as(image, orientation):
    return image.transpose(_STORING[orientation]) if orientation > 1 else image


def stored_box(box, orientation):
    """Found by turning a picture of the box, so that it does not rest on the code under test."""
    mask = PIL.Image.new("L", (1000, 1000))
    mask.paste(255, tuple(round(1000 * edge) for edge in box))
    return tuple(edge / 1000 for edge in stored_as(mask, orientation).getbbox())


def xmp(*regions, schemas=("mwg",), size=None, tags=()):
    """Each region is a name and a box."""
    named = [(escape(name), a, b, c - a, d - b) for name, (a, b, c, d) in regions]
    areas = "".join(_REGION.format(n, x + w / 2, y + h / 2, w, h) for n, x, y, w, h in named)
    parts = {
        "mwg": _MWG.format(_SIZE.format(*size) if size else "", areas),
        "microsoft": _MICROSOFT.format("".join(_RECTANGLE.format(*each) for each in named)),
    }
    declared = " ".join(f'xmlns:{prefix}="{uri}"' for prefix, uri in _NAMESPACES.items())
    fields = " ".join(f'{name}="{value}"' for name, value in dict(tags).items())
    return _PACKET.format(declared, fields, "".join(map(parts.get, schemas))).encode()


def _find(node, path):
    return node.xpath(path, namespaces=_NAMESPACES)


def _field(node, name):
    return _find(node, f"string(.//{name} | .//@{name})")


def _named_mwg_regions(tree):
    """digiKam stops at the first that has no name."""
    listed = _find(tree, "//mwg-rs:RegionList/*/rdf:li")
    return list(takewhile(lambda each: _field(each, "mwg-rs:Name"), listed))


def read_as_digikam(sidecar):
    """The names that digiKam would show. It reads both schemas."""
    tree = etree.parse(sidecar)
    names = {_field(e, "MPReg:PersonDisplayName") for e in _find(tree, "//MPRI:Regions/*/rdf:li")}
    return names - {""} | {_field(each, "mwg-rs:Name") for each in _named_mwg_regions(tree)}


def rewrite_as_digikam(sidecar, keeps_other_tags=True):
    """It writes all regions anew in both schemas, rounded, with only the fields that it knows."""
    tree, regions = etree.parse(sidecar), []
    for each in _named_mwg_regions(tree):
        x, y, w, h = (round(float(_field(each, f"stArea:{key}")), 2) for key in "xywh")
        regions.append((_field(each, "mwg-rs:Name"), (x - w / 2, y - h / 2, x + w / 2, y + h / 2)))
    new, both = (
        etree.fromstring(xmp(*regions, schemas=["mwg", "microsoft"])),
        "//mwg-rs:Regions | //MP:RegionInfo",
    )
    for old in _find(tree, both):
        old.getparent().remove(old)
    _find(tree, "//rdf:Description")[0].extend(map(deepcopy, _find(new, both)))
    sidecar.write_bytes(etree.tostring(tree if keeps_other_tags else new))


def confirmed(archive):
    """Each label's file name and person, and whether it is in the left half."""
    return {
        (t.video.replace("\\", "/").rpartition("/")[2], t.person, bool(box_of(archive, t)[0] < 0.4))
        for t in all_tracks(archive)
        if t.confirmed
    }


def box_of(archive, track):
    return archive.boxes(track.video_id, track.start, track.end + 1)[track.track][0, 2:]
