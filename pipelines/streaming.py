"""Serving a video on loopback at real speed, as a camera would."""

import io
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import av


class Broadcast:
    """Each connection gets the video from its start as MPEG-TS, and is then cut.

    `began` has the clock's reading at the start of each. While `is_down`, requests get 503.
    """

    def __init__(self, video: Path) -> None:
        self._chunks, self.began, self.is_down = _chunks(video), list[float](), False
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self.address = f"http://127.0.0.1:{self._server.server_port}/live"

    def __enter__(self) -> "Broadcast":
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def _handler(self) -> type[BaseHTTPRequestHandler]:
        broadcast = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                self.send_response(503 if (is_down := broadcast.is_down) else 200)
                self.end_headers()
                if not is_down:
                    with suppress(OSError):
                        broadcast._play(self.wfile)

            def log_message(self, *_: Any) -> None:
                pass

        return Handler

    def _play(self, connection: io.BufferedIOBase) -> None:
        self.began.append(began := time.monotonic())
        for due, chunk in self._chunks:
            time.sleep(max(0, began + due - time.monotonic()))
            connection.write(chunk)


def _chunks(video: Path) -> list[tuple[float, bytes]]:
    """The stream's bytes, packet by packet, with the time at which each is due."""
    stream, ends = io.BytesIO(), []
    with av.open(str(video)) as source, av.open(stream, "w", "mpegts") as target:
        original = source.streams.video[0]
        copy = target.add_stream_from_template(original)
        for number, packet in enumerate(p for p in source.demux(original) if p.dts is not None):
            packet.stream = copy
            target.mux(packet)
            ends.append((number / float(original.average_rate or 25), stream.tell()))
    whole, starts = stream.getvalue(), [0, *(end for _, end in ends)]
    ends.append((ends[-1][0], len(whole)))
    return [(due, whole[start:end]) for start, (due, end) in zip(starts, ends, strict=True)]
