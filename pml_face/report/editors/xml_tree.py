"""Building XML from any values, with the user's text made safe for it."""

from lxml import etree

from pml_face.report.formats import one_line

Element = etree._Element


def add(parent: Element, tag: str, /, **attributes: object) -> Element:
    """Append an element with these attributes, leaving out those that are None."""
    given = {key: one_line(str(value)) for key, value in attributes.items() if value is not None}
    return etree.SubElement(parent, tag, given)


def fill(element: Element, /, **children: object) -> Element:
    """Append a child with each of these values as its text, and return the element."""
    for tag, value in children.items():
        text = str(value).upper() if isinstance(value, bool) else one_line(str(value))
        etree.SubElement(element, tag.removesuffix("_")).text = text
    return element


def document_text(root: Element) -> str:
    """Return the XML document of a root element."""
    head = f'<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE {root.tag!s}>\n'
    return head + etree.tostring(root, encoding="unicode", pretty_print=True)
