"""The rendering of a report's template to one self-contained HTML page."""

from base64 import b64encode
from typing import Any

from pml_face.files.outputs import OutputKind
from pml_face.names import counted, printable
from pml_face.report import formats

SCAN_REPORT = OutputKind("a scan report")
CONTACT_SHEET = OutputKind("a contact sheet")
EVALUATION_REPORT = OutputKind("an evaluation report")


def page(template: str, **values: Any) -> str:
    """Return the HTML of a report's template, filled with these values."""
    from jinja2 import Environment, PackageLoader, StrictUndefined  # most runs write no page

    environment = Environment(
        loader=PackageLoader("pml_face.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "clock": formats.clock,
        "percent": formats.percent,
        "counted": counted,
        "embedded": _data_url,
    }
    return printable(environment.get_template(template).render(values))


def _data_url(content: bytes, kind: str = "jpeg") -> str:
    return f"data:image/{kind};base64,{b64encode(content).decode()}"
