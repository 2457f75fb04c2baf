"""The translation of exceptions into HTTP responses, with a status and a one-line cause."""

from dataclasses import dataclass
from typing import Any

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from starlette.exceptions import HTTPException

from pml_face.archive import SideEffectError
from pml_face.errors import ClipError, DataError, NotFoundError, PmlFaceError, UsageError
from pml_face.names import printable
from pml_face.server.responses import render


@dataclass(frozen=True)
class Problem:
    """The body of an error response, which gives the cause in one line."""

    detail: str


_MEANINGS = {
    400: "An argument is wrong.",
    401: "The token is missing or wrong.",
    403: "The host name, the origin or the folder is not allowed, or the link is read-only.",
    404: "There is no such person, track, group or video.",
    409: "The model or the archive does not hold what this needs, or is busy with a folder.",
    412: "The page was opened before a backup was restored.",
    413: "The upload is too large.",
    422: "A field is malformed, or the clip cannot be used.",
    428: "The change has `effects` that `shown.accepted` does not list.",
    429: "Too many uploads are waiting.",
    503: "The model, the archive or a network's weights cannot be read or written.",
}
RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem, "description": meaning} for status, meaning in _MEANINGS.items()
}
FORESEEN = (PmlFaceError, OSError, HTTPException, RequestValidationError)
_STATUSES = {
    SideEffectError: 428,
    NotFoundError: 404,
    UsageError: 400,
    ClipError: 422,
    DataError: 409,
}


def answer(request: Request, error: Exception) -> Response:
    """Return the response for an exception: an HTML page for a browser, and otherwise JSON."""
    status, detail = _explain(error)
    headers = getattr(error, "headers", None)
    if "text/html" in request.headers.get("accept", "") and request.app.state.has_pages:
        return render(request, "problem.html", status, problem=detail)
    more = {"effects": error.effects} if isinstance(error, SideEffectError) else {}
    return JSONResponse({"detail": printable(detail), **more}, status, headers)


def _explain(error: Exception) -> tuple[int, str]:
    """Return the HTTP status and the message for an exception."""
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if isinstance(error, RequestValidationError):
        fault = error.errors()[0]
        return 422, f"{'.'.join(map(str, fault['loc'][1:])) or 'body'}: {fault['msg']}"
    status = next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 503)
    return status, getattr(error, "strerror", None) or str(error)
