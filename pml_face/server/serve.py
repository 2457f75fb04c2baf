"""Running the app on a port."""

import ipaddress
import logging
import os
import secrets
import socket
import threading
from collections.abc import Callable, Iterable
from importlib import import_module
from typing import Any
from urllib.parse import quote

import uvicorn

from pml_face.errors import PmlFaceError, ResourceError, UsageError
from pml_face.people import PeopleStore
from pml_face.server.app import create_app
from pml_face.server.read_only import viewers_token

log = logging.getLogger(__name__)


def serve(
    path: str | os.PathLike[str],
    host: str = "127.0.0.1",
    port: int = 8765,
    *,
    hosts: Iterable[str] = (),
    read_only: bool = False,
    announce: Callable[[str], None] = lambda link: log.info("Open %s", link),
    **options: Any,
) -> None:
    """Serve a model or an archive until interrupted. `options` are those of `create_app`.

    The token is `PML_FACE_TOKEN`, or else random. `announce` is given the link that logs in.
    """
    token = os.environ.get("PML_FACE_TOKEN", "").strip() or secrets.token_urlsafe(24)
    with _listen(host, port) as listener:
        address, port = listener.getsockname()[:2]
        bound = ipaddress.ip_address(address)
        own = [host] if bound.is_loopback else [host, socket.gethostname()]
        app = create_app(
            path,
            token,
            hosts=[*own, *hosts],
            any_address=not bound.is_loopback,
            read_only=read_only,
            **options,
        )
        if not bound.is_loopback:
            log.warning("Other machines can reach this port, and its traffic is not encrypted")
        threading.Thread(target=_warm_up, args=(app.state.served,), daemon=True).start()
        shown = "localhost" if bound.is_unspecified else f"[{host}]" if ":" in host else host
        token = viewers_token(token) if read_only else token
        announce(f"http://{shown}:{port}/?token={quote(token, safe='')}")
        # No access log, as addresses hold people's names and the token.
        config = uvicorn.Config(
            app, log_level="warning", access_log=False, timeout_graceful_shutdown=2
        )
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    if not 0 <= port < 2**16:
        raise UsageError(f"port must be from 0 to 65535, not {port}")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=512)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise ResourceError(
            f"cannot listen on {host}:{port}: {reason}; see --host and --port"
        ) from error
    # Connections inherit this. Without it, each short answer waits 40 ms for a delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _warm_up(served: PeopleStore) -> None:
    """Load the networks and the fitting code, so that the first request need not wait for them."""
    try:
        if served.source:
            served.extractor.warm_up()
    except PmlFaceError as error:  # labelling needs no network, so the server goes on
        log.warning("Clips cannot be read: %s", error)
    for module in ("pml_face.people.fit", "pml_face.metric.conjugate_gradient"):
        import_module(module)
