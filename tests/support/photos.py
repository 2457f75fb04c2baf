"""Photos of the shipped people, and XMP as other programs write it."""

from html import escape

import numpy as np
import PIL.Image

from tests.support.archives import all_tracks
from tests.support.videos import frames_of

#: Where the faces are in a photo of two.
LEFT, RIGHT = (0.13, 0.33, 0.37, 0.9), (0.63, 0.33, 0.87, 0.9)
_STORING = {2: 0, 3: 3, 4: 1, 5: 5, 6: 2, 7: 6, 8: 4}  # Pillow's transposition that each undoes
_PACKET = """<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description rdf:about="" xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Rating="4"
 xmlns:mwg-rs="http://www.metadataworkinggroup.com/schemas/regions/"
 xmlns:stArea="http://ns.adobe.com/xmp/sType/Area#">
<mwg-rs:Regions><rdf:Description><mwg-rs:RegionList><rdf:Bag>{}</rdf:Bag></mwg-rs:RegionList>
</rdf:Description></mwg-rs:Regions></rdf:Description></rdf:RDF></x:xmpmeta>"""
_REGION = """<rdf:li><rdf:Description mwg-rs:Name="{}" mwg-rs:Type="Face">
<mwg-rs:Area stArea:x="{}" stArea:y="{}" stArea:w="{}" stArea:h="{}"/></rdf:Description></rdf:li>"""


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


def xmp(*regions):
    """Each region is a name and a box."""
    items = (
        _REGION.format(escape(name), (a + c) / 2, (b + d) / 2, c - a, d - b)
        for name, (a, b, c, d) in regions
    )
    return _PACKET.format("".join(items)).encode()


def confirmed(archive):
    """Each label's file name and person, and whether it is in the left half."""
    return {
        (t.video.replace("\\", "/").rpartition("/")[2], t.person, bool(box_of(archive, t)[0] < 0.4))
        for t in all_tracks(archive)
        if t.confirmed
    }


def box_of(archive, track):
    return archive.boxes(track.video_id, track.start, track.end + 1)[track.track][0, 2:]
