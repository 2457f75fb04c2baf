"""Opening of a camera, a stream or a pipe, without following its redirects or playlists."""

import errno
import io
import math
import os
import re
import sys
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import unquote, urlsplit

import av
import cv2
import requests
import urllib3

from pml_face.arrays import Image
from pml_face.errors import UnreadableClipError, UsageError
from pml_face.limits import MAX_PIXELS
from pml_face.media.containers import CONTAINERS
from pml_face.media.video import Video
from pml_face.names import without_secrets

#: A frame's time in seconds, and a function that converts it to an image. Most frames are dropped
#: unconverted.
Arrival = tuple[float, Callable[[], Image]]

# Seconds without a picture after which a stream counts as lost. The first waits for a key frame.
_PATIENCE, _PATIENCE_AT_FIRST = 5.0, 20.0
_UNTRUSTED = "its certificate cannot be verified; PML_FACE_CA_FILE can name one to trust"
_UNTIMED = ("mjpeg", "mpjpeg")
_FORMATS = ",".join([CONTAINERS, *_UNTIMED])
# By default FFmpeg probes five seconds of a stream before it returns the first frame.
_QUICK_START = {"analyzeduration": "500000", "fpsprobesize": "0"}
_LOGIN = re.compile(r"^[^/\\:]+:(?!\\).*@")  # of a URL whose start was left out or mistyped
_URL = re.compile(r"([a-z][a-z\d+]+)://", re.IGNORECASE)


@dataclass
class LiveSource:
    """A camera, stream URL or pipe. Once `is_over`, reconnecting would give no new frames."""

    address: str
    stream: int | None = None
    is_over: bool = False
    _deadline: float = math.inf

    def __post_init__(self) -> None:
        self._scheme = (found := _URL.match(self.address)) and found[1].lower()
        if self._scheme not in (None, "http", "https", "rtsp", "rtsps"):
            raise UsageError(f"a URL must start with rtsp, http or https, not {self._scheme}")

    @property
    def name(self) -> str:
        """The address without credentials, which is safe to print."""
        if self.address == "-":
            return "standard input"
        return without_secrets(self.address if self._scheme else _LOGIN.sub("***@", self.address))

    def connect(self) -> Generator[Arrival, None, None]:
        """Open a connection, and return a generator of its frames.

        A camera is opened before this returns, as macOS requires that on the main thread.
        """
        if not re.fullmatch(r"[0-9]{1,2}|/dev/(video[0-9]+|v4l/.+)", self.address):
            return self._frames_with_safe_errors()
        camera = cv2.VideoCapture(int(self.address) if self.address.isdigit() else self.address)
        if not camera.isOpened():
            camera.release()
            raise UnreadableClipError(f"camera {self.name}", "it is missing, or in use")
        return _from_camera(camera)

    def _frames_with_safe_errors(self) -> Generator[Arrival, None, None]:
        """Yield the stream's frames, replacing error messages, which may contain the URL."""
        try:
            yield from self._from_stream()
            return
        except (requests.Timeout, av.ExitError):
            reason = "it does not answer"
        except requests.exceptions.SSLError:
            reason = _UNTRUSTED
        except requests.ConnectionError:
            reason = "it cannot be reached"
        except (av.InvalidDataError, av.ArgumentError):
            reason = (
                "it sent no video that can be read live; playlists and redirects are not followed"
            )
        except (av.FFmpegError, OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or "it cannot be opened"
            if self._scheme == "rtsps" and getattr(error, "errno", None) == errno.EIO:
                reason = f"it cannot be reached securely, or {_UNTRUSTED}"
        raise UnreadableClipError(self.name, reason)

    def _from_stream(self) -> Iterator[Arrival]:
        with ExitStack() as stack:
            self._wait_for(_PATIENCE_AT_FIRST)
            container = self._open(stack)
            video = Video.of_stream(container, self.name, self.stream, self._has_stalled)
            stack.enter_context(video)
            is_timed, until = container.format.name not in _UNTIMED, 0.0
            for frame, at, until in video.timed_frames():  # noqa: B007
                yield at if is_timed else time.monotonic(), partial(video.upright, frame)
                self._wait_for(_PATIENCE)
            is_whole = video.duration is not None and until >= video.duration - 1
            self.is_over = self._scheme is None or is_whole

    def _wait_for(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds if self._scheme else math.inf

    def _has_stalled(self) -> bool:
        """Return whether the next frame is overdue, even if padding or audio still arrives."""
        return time.monotonic() > self._deadline

    def _open(self, stack: ExitStack) -> av.container.InputContainer:
        opening: Any = partial(av.open, mode="r", options={"max_pixels": str(MAX_PIXELS)})
        if self._scheme in ("rtsp", "rtsps"):
            allowed = {"format_whitelist": "rtsp", "protocol_whitelist": "tcp,tls"}
            options = _QUICK_START | allowed | {"rtsp_transport": "tcp"}
            if self._scheme == "rtsps":
                options |= {"tls_verify": "1", "ca_file": _trusted_certificates()}
            return opening(self.address, container_options=options, timeout=_PATIENCE)
        content: io.FileIO | _Download
        if self._scheme:
            content = _Download(stack.enter_context(closing(self._request())), self._has_stalled)
        elif self.address == "-":
            content = io.FileIO(sys.stdin.fileno(), closefd=False)
        else:
            content = stack.enter_context(io.FileIO(self.address))
        allowed = {"format_whitelist": _FORMATS, "protocol_whitelist": "none"}
        return opening(content, container_options=_QUICK_START | allowed)

    def _request(self) -> requests.Response:
        """Request the URL with `requests`, as FFmpeg would follow a redirect to any address."""
        session, parts = requests.Session(), urlsplit(self.address)
        session.trust_env, session.verify = False, _trusted_certificates()
        get = partial(
            session.get, self.address, stream=True, allow_redirects=False, timeout=_PATIENCE
        )
        response = get()
        if response.headers.get("WWW-Authenticate", "").startswith("Digest") and parts.username:
            response.close()
            login = unquote(parts.username), unquote(parts.password or "")
            response = get(auth=requests.auth.HTTPDigestAuth(*login))
        if response.status_code != requests.codes.ok:
            response.close()
            advice = "; redirects are not followed" if response.is_redirect else ""
            raise UnreadableClipError(self.name, f"it answers {response.status_code}{advice}")
        return response


def _from_camera(camera: cv2.VideoCapture) -> Generator[Arrival, None, None]:
    try:
        while (read := camera.read())[0]:
            yield time.monotonic(), partial(cv2.cvtColor, read[1], cv2.COLOR_BGR2RGB)
    finally:
        camera.release()


def _trusted_certificates() -> str:
    """Return the CA bundle's path, which can be overridden as many cameras are self-signed."""
    return os.environ.get("PML_FACE_CA_FILE") or requests.utils.DEFAULT_CA_BUNDLE_PATH


class _Download:
    """A file-like HTTP response that returns what has arrived, and ends if the stream breaks."""

    def __init__(self, response: requests.Response, has_stalled: Callable[[], bool]) -> None:
        self._raw, self._has_stalled, self._has_ended = response.raw, has_stalled, False

    def read(self, size: int) -> bytes:
        self._has_ended |= self._has_stalled()
        with suppress(urllib3.exceptions.HTTPError, OSError):
            return b"" if self._has_ended else self._raw.read1(size, decode_content=True)
        return b""
