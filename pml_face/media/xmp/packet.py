"""Access to an XMP packet's XML tree, in which any field may be an attribute or an element."""

from typing import TypeAlias

from lxml import etree

from pml_face.errors import DataError

Node: TypeAlias = etree._Element

LARGEST = 16_000_000  # bytes
NAMESPACES = {
    "x": "adobe:ns:meta/",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "mwg-rs": "http://www.metadataworkinggroup.com/schemas/regions/",
    "stArea": "http://ns.adobe.com/xmp/sType/Area#",
    "stDim": "http://ns.adobe.com/xap/1.0/sType/Dimensions#",
    "MP": "http://ns.microsoft.com/photo/1.2/",
    "MPRI": "http://ns.microsoft.com/photo/1.2/t/RegionInfo#",
    "MPReg": "http://ns.microsoft.com/photo/1.2/t/Region#",
    "Iptc4xmpExt": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "xmpDM": "http://ns.adobe.com/xmp/1.0/DynamicMedia/",
    "pmlface": "urn:pml-face:xmp:1/",
}
_EMPTY = '<x:xmpmeta xmlns:x="{x}"><rdf:RDF xmlns:rdf="{rdf}"/></x:xmpmeta>'.format(**NAMESPACES)


def parse(content: bytes) -> Node:
    """Parse XMP and return its `rdf:RDF` element. Empty content gives an empty packet."""
    if len(content) > LARGEST:
        raise DataError(f"its XMP is beyond the limit of {LARGEST // 10**6} MB")
    parser = etree.XMLParser(resolve_entities=False, no_network=True)
    try:
        root = etree.fromstring(content.lstrip() or _EMPTY, parser)
    except etree.XMLSyntaxError as error:
        raise DataError(f"its XMP is damaged ({error.msg})") from error
    if root.getroottree().docinfo.doctype:
        raise DataError("its XMP has a DOCTYPE, which XMP does not allow")
    if (found := next(root.iter(_full("rdf:RDF")), None)) is None:
        raise DataError("its XMP is damaged (it holds no RDF)")
    return found


def serialised(packet: Node) -> bytes:
    """Return the packet's whole document as indented UTF-8 XML."""
    etree.indent(tree := packet.getroottree(), " ")
    return etree.tostring(tree, encoding="utf-8", xml_declaration=False) + b"\n"


def field(node: Node | None, name: str) -> Node | None:
    """Return the element of the field `prefix:name`, or None if there is no such element."""
    found = (holder.find(_full(name)) for holder in _holders(node))
    return next((each for each in found if each is not None), None)


def text(node: Node | None, name: str) -> str:
    """Return a simple field's value, or an empty string if it is missing."""
    if (element := field(node, name)) is not None:
        return "".join(element.itertext()).strip()
    return next(filter(None, (holder.get(_full(name)) for holder in _holders(node))), "").strip()


def items(node: Node | None, name: str) -> list[Node]:
    """Return the items of a list field, or an empty list if it is missing."""
    listed = field(node, name)
    return [] if listed is None else listed.findall(f"*/{_full('rdf:li')}")


def drop(node: Node | None, name: str) -> None:
    """Remove a field, whether it is an attribute or an element."""
    for holder in _holders(node):
        holder.attrib.pop(_full(name), "")
        for each in holder.findall(_full(name)):
            holder.remove(each)


def drop_item(item: Node) -> None:
    """Remove an item from its list."""
    if (parent := item.getparent()) is not None:
        parent.remove(item)


def put(node: Node, values: dict[str, object]) -> Node:
    """Set simple fields on a node, and return the node."""
    for name, value in values.items():
        drop(node, name)
        _add(_open_holder(node), name).text = str(value)
    return node


def struct(node: Node, name: str) -> Node:
    """Return a structure field, which is created if it is missing."""
    found = field(node, name)
    return _as_struct(_add(_open_holder(node), name)) if found is None else found


def add_item(node: Node, name: str, kind: str, value: str | None = None) -> Node:
    """Append a text item, or else a structure, to a list field, and return the item.

    A missing list is created as this `kind`: Bag or Seq.
    """
    if (listed := field(node, name)) is None:
        listed = _add(_open_holder(node), name)
    container = listed.find("*")
    item = _add(_add(listed, f"rdf:{kind}") if container is None else container, "rdf:li")
    item.text = value
    return _as_struct(item) if value is None else item


def _full(name: str) -> str:
    prefix, local = name.split(":")
    return f"{{{NAMESPACES[prefix]}}}{local}"


def _holders(node: Node | None) -> list[Node]:
    return [] if node is None else [node, *node.findall(_full("rdf:Description"))]


def _open_holder(node: Node) -> Node:
    """Return the node to add an element to. RDF allows none beside a struct's bare attributes."""
    if len(holders := _holders(node)) > 1 or node.get(_full("rdf:parseType")):
        return holders[-1]
    holder = _add(node, "rdf:Description")
    holder.attrib.update(dict(node.attrib))
    node.attrib.clear()
    if node.tag == _full("rdf:RDF"):
        holder.set(_full("rdf:about"), "")
    return holder


def _add(parent: Node, name: str) -> Node:
    prefix = name.partition(":")[0]
    return etree.SubElement(parent, _full(name), nsmap={prefix: NAMESPACES[prefix]})


def _as_struct(node: Node) -> Node:
    node.set(_full("rdf:parseType"), "Resource")
    return node
