"""Rendering a template to one self-contained HTML file."""

from base64 import b64encode
from pathlib import Path
from typing import Any

from pml_face.names import counted
from pml_face.outputs import OutputKind
from pml_face.report import formats
from pml_face.storage import write_text

# How base.html begins. Keep it so, or earlier reports will look like other people's pages.
_OPENING = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{}</title>
<style>"""
SCAN_REPORT = OutputKind.starting_with(
    "exists and is not a scan report", _OPENING.format("Who appears when")
)
CONTACT_SHEET = OutputKind.starting_with(
    "exists and is not a contact sheet", _OPENING.format("Faces by cluster")
)
EVALUATION_REPORT = OutputKind.starting_with(
    "exists and is not an evaluation report", _OPENING.format("Evaluation")
)


def write_page(template: str, path: str | Path, **values: Any) -> None:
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
    write_text(path, environment.get_template(template).render(values))


def _data_url(content: bytes, kind: str = "jpeg") -> str:
    return f"data:image/{kind};base64,{b64encode(content).decode()}"
