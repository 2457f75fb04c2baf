"""What a service that was started with `--read-only` allows, and the token of its link."""

import hmac

REFUSAL = "this link can search and watch, and change nothing"
# All else that is posted is refused, so a new route is closed until it is listed here.
_QUESTIONS = {"/api/classify", "/api/verify", "/api/faces", "/api/find", "/api/searches"}
# These only read, but give away the whole archive or the machine's folders, or serve a change.
_FOR_OWNERS = (
    *("/api/backup", "/api/folders", "/api/index"),
    *("/add", "/archive", "/forget", "/redact", "/review", "/same"),
)


def allows(method: str, path: str) -> bool:
    """Return whether a request only searches or watches."""
    if method in ("GET", "HEAD"):
        return not (path.startswith(_FOR_OWNERS) or "redaction" in path.split("/"))
    return method == "POST" and path in _QUESTIONS


def viewers_token(token: str) -> str:
    """Return the token for a read-only link, which opens no other service that has `token`."""
    return hmac.new(token.encode(), b"read-only", "sha256").hexdigest()[:32]
