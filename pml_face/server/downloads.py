"""Responses that download a generated file.

The file never has a name on disk, so it cannot be left behind there.
"""

import json
from collections.abc import Callable
from tempfile import TemporaryFile
from typing import IO, Any
from urllib.parse import quote

from fastapi.responses import Response, StreamingResponse

from pml_face.files.storage import safe_name
from pml_face.server.notices import plain
from pml_face.server.schemas import captured_warnings

_MOST_WARNINGS = 3  # a header must stay small


def openapi_file(*kinds: str) -> dict[str, Any]:
    """Return the route arguments that tell OpenAPI of a file response with these media types."""
    content = {kind: {"schema": {"type": "string", "format": "binary"}} for kind in kinds}
    return {"response_class": Response, "responses": {200: {"content": content}}}


def download(name: str, write: Callable[[IO[bytes]], object]) -> Response:
    """Return a response that downloads, under `name`, whatever `write` writes to an open file.

    The header `X-Warnings` has what it has logged, as a JSON list.
    """
    spool = TemporaryFile()  # noqa: SIM115, as it must outlast this call
    with captured_warnings() as warnings:
        write(spool)
    spool.seek(0)
    stem, dot, suffix = name.rpartition(".")
    name = quote(safe_name(stem) + dot + suffix)
    return StreamingResponse(
        iter(lambda: spool.read(2**20), b""),
        media_type="application/octet-stream",
        headers={
            "Content-Disposition": f"attachment; filename*=utf-8''{name}",
            "X-Warnings": json.dumps([plain(each) for each in warnings[-_MOST_WARNINGS:]]),
        },
    )
