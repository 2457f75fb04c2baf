"""JSON and HTML responses. Templates escape whatever a user typed."""

import json
import os
from base64 import b64encode
from calendar import month_name
from functools import cache, partial
from typing import Any

from fastapi import Request
from fastapi.responses import HTMLResponse, JSONResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from lucide.jinja import lucide

from pml_face.names import counted, counted_items, printable
from pml_face.report.formats import clock
from pml_face.server.notices import plain

_TEMPLATES = Environment(
    loader=PackageLoader("pml_face.server"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "clock": lambda seconds: clock(round(seconds))[:-2],
    "counted": counted,
    "counted_items": counted_items,
    "plain": plain,
    "file_name": os.path.basename,
    "folder_name": os.path.dirname,
    "month": lambda date: f"{month_name[int(date[5:7] or 0)]} {date[:4]}".strip(),
    "sentence": lambda text: text[:1].upper() + text[1:] + "." * (text[-1:] not in ".?"),
}
_TEMPLATES.globals["icon"] = cache(partial(lucide, size=None, aria_hidden="true"))


class AnyJson(JSONResponse):
    """A JSON response in ASCII, which can also hold file names that are not valid Unicode."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, allow_nan=False, separators=(",", ":")).encode()


def data_url(jpeg: bytes) -> str:
    """Return a URL that holds a picture itself."""
    return f"data:image/jpeg;base64,{b64encode(jpeg).decode()}"


def render(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    """Return an HTML response made from one of the app's templates."""
    page = _TEMPLATES.get_template(template).render(
        values, url=request.url, home=request.state.home, can_edit=not request.state.is_read_only
    )
    return HTMLResponse(printable(page), status)
