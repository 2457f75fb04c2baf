"""Files that are made for one answer. They never have a name on disk, so none can be left there."""

from collections.abc import Callable
from tempfile import TemporaryFile
from typing import IO, Any
from urllib.parse import quote

from fastapi.responses import Response, StreamingResponse

from pml_face.files.storage import safe_name


def gives(*kinds: str) -> dict[str, Any]:
    """Tells OpenAPI of a route that answers with a file."""
    content = {kind: {"schema": {"type": "string", "format": "binary"}} for kind in kinds}
    return {"response_class": Response, "responses": {200: {"content": content}}}


def download(name: str, write: Callable[[IO[bytes]], object]) -> Response:
    spool = TemporaryFile()  # noqa: SIM115, as it must outlast this call
    write(spool)
    spool.seek(0)
    stem, dot, suffix = name.rpartition(".")
    name = quote(safe_name(stem) + dot + suffix)
    return StreamingResponse(
        iter(lambda: spool.read(2**20), b""),
        media_type="application/octet-stream",
        headers={"Content-Disposition": f"attachment; filename*=utf-8''{name}"},
    )
