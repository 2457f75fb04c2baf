"""The middleware that authenticates and checks every request before it reaches a route."""

import hashlib
import hmac
import ipaddress
import secrets
from base64 import b64encode
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import (
    HTMLResponse,
    JSONResponse,
    RedirectResponse,
    Response,
)
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pml_face.server import read_only

# A browser that has logged in knows the secret path, in storage that no other port can read.
_REDIRECT_SCRIPT = (
    "const { pathname, search, hash } = location, { home } = localStorage;"
    "if (home && !pathname.startsWith('/~')) location.replace(home + pathname + search + hash);"
)
_REDIRECT_SCRIPT_HASH = b64encode(hashlib.sha256(_REDIRECT_SCRIPT.encode()).digest()).decode()
_HEADERS = {
    "Content-Security-Policy": f"script-src 'self' 'sha256-{_REDIRECT_SCRIPT_HASH}'; "
    "default-src 'self'; img-src 'self' data: blob:; "
    "media-src 'self' blob:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    # Faces must not outlive `forget` in a browser's cache.
    "Cache-Control": "no-store",
}
_COOKIE = "pml-face"
_NO_TOKEN = "send the token that `pml-face serve` printed, as Authorization: Bearer TOKEN"
_NOT_LOGGED_IN = "you are not logged in; open the link that pml-face printed when it was started"


@dataclass(frozen=True)
class Guard:
    """ASGI middleware that checks the host name, the origin, the token and the size of the body.

    A web page can point a name of its own at this machine (DNS rebinding), so only known `hosts`
    pass. It cannot do that with a bare address, and those pass if `any_address` is set.

    Programs send the token. Browsers send a cookie, and would send it to every port of the host, so
    it is tied to a secret path under which they find the app. Neither gives away the token.

    If `is_read_only`, only searching and watching pass, and the link's token is a derived one.
    """

    app: ASGIApp
    token: str
    hosts: Collection[str]
    any_address: bool
    max_upload: float  # megabytes
    #: Gives the limit for a backup, which is written to disk and never decoded.
    max_backup: Callable[[], float] | None = None
    is_read_only: bool = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
        elif scope["type"] == "http":
            is_at_home = _same(scope["path"][: len(self._home)], self._home)
            home = self._home if is_at_home else ""
            scope = {**scope, "path": scope["path"].removeprefix(home) or "/"}
            scope["state"] = {
                **scope.get("state", {}),
                "home": home,
                "is_read_only": self.is_read_only,
            }
            handler = self._answer_for(Request(scope)) or self.app
            await handler(scope, self._limited(scope, receive), send_guarded)

    def _answer_for(self, request: Request) -> Response | None:
        """Return a refusal or a log-in redirect, or None if the request may reach the app."""
        host = request.headers.get("host", "").lower()
        if not self._knows(host):
            return _refusal(request, 403, "this host name is not served; see --allow-host")
        if _is_cross_site(request, host):
            return _refusal(request, 403, "requests from other sites are refused")
        login = self._derived("cookie")
        if request.scope["path"] == "/" and self._accepts(request.query_params.get("token")):
            answer = RedirectResponse(f"{self._home}/", 303)
            answer.set_cookie(_COOKIE, login, path=self._home, httponly=True, samesite="lax")
            return answer
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        is_program = scheme.lower() == "bearer" and self._accepts(bearer.strip())
        if not (is_program or (request.state.home and _same(request.cookies.get(_COOKIE), login))):
            is_browser = "sec-fetch-site" in request.headers or _wants_a_page(request)
            return _refusal(request, 401, _NOT_LOGGED_IN if is_browser else _NO_TOKEN)
        if self.is_read_only and not read_only.allows(request.method, request.scope["path"]):
            return _refusal(request, 403, read_only.REFUSAL)
        megabytes, too_large = self._limit(request.scope)
        if int(request.headers.get("content-length", 0)) > megabytes * 1e6:
            return _refusal(request, 413, too_large)
        return None

    def _accepts(self, token: str | None) -> bool:
        return _same(token, self.token) or _same(token, self._links_token)

    @property
    def _links_token(self) -> str:
        return read_only.viewers_token(self.token) if self.is_read_only else self.token

    @property
    def _home(self) -> str:
        """The secret path prefix under which browsers find the app."""
        return f"/~{self._derived('path')[:20]}"

    def _derived(self, purpose: str) -> str:
        """Return a secret for this purpose, derived from the token by HMAC."""
        return hmac.new(self._links_token.encode(), purpose.encode(), "sha256").hexdigest()

    def _knows(self, host: str) -> bool:
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        with suppress(ValueError):
            if ipaddress.ip_address(name).is_loopback or self.any_address:
                return True
        return name in self.hosts

    def _limited(self, scope: Scope, receive: Receive) -> Receive:
        """Wrap `receive` to enforce the size limit on a body that declares no length."""
        received, (megabytes, too_large) = 0, self._limit(scope)

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > megabytes * 1e6:
                raise HTTPException(413, too_large)
            return message

        return counted

    def _limit(self, scope: Scope) -> tuple[float, str]:
        """Return the request's size limit in megabytes, and the message for exceeding it."""
        if self.max_backup and scope["path"] == "/api/restore":
            room = self.max_backup()
            return room, f"the archive's disk has room to restore a backup of up to {room:.0f} MB"
        return self.max_upload, f"an upload may have up to {self.max_upload:g} MB; see --max-upload"


def _is_cross_site(request: Request, host: str) -> bool:
    """Return whether a request comes from another site, unless it is only a link to a page."""
    origin = request.headers.get("origin")
    if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
        return True
    is_link = request.method == "GET" and request.headers.get("sec-fetch-dest") == "document"
    is_ours = request.headers.get("sec-fetch-site", "none") in ("same-origin", "none")
    return not (is_ours or (is_link and not request.scope["path"].startswith("/api/")))


def _same(given: str | None, wanted: str) -> bool:
    """Return whether two secrets are equal, compared in constant time."""
    return given is not None and secrets.compare_digest(given.encode(), wanted.encode())


def _wants_a_page(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "")


def _refusal(request: Request, status: int, reason: str) -> Response:
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    if _wants_a_page(request):
        script = f"<script>{_REDIRECT_SCRIPT}</script>" if status == 401 else ""
        return HTMLResponse(
            f"<!doctype html><p>Not allowed: {reason}.</p>{script}", status, headers
        )
    return JSONResponse({"detail": reason}, status, headers)
