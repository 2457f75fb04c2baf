"""A minimal RTSP server on loopback. Each client gets one video, as H.264 over TCP."""

import re
import struct
import threading
import time
from contextlib import contextmanager, suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer

import av

from pml_face.cli.demo_videos import FPS

SDP = (
    "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=test\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\n"
    "a=rtpmap:96 H264/90000\r\na=fmtp:96 packetization-mode=1\r\na=control:video\r\n"
)
PAYLOAD = 1400


def units_of(images):
    """For each frame, its NAL units. Each key frame carries the parameter sets."""
    encoder, packets = av.CodecContext.create("libx264", "w"), []
    encoder.height, encoder.width = images[0].shape[:2]
    encoder.pix_fmt, encoder.framerate, encoder.gop_size = "yuv420p", FPS, FPS
    encoder.options = {"tune": "zerolatency", "crf": "18"}
    for number, image in enumerate(images):
        frame = av.VideoFrame.from_ndarray(image, format="rgb24")
        frame.pts, frame.time_base = number, 1 / encoder.framerate
        packets += encoder.encode(frame)
    return [re.split(b"\0?\0\0\1", bytes(packet))[1:] for packet in packets]


def fragments(unit):
    """RFC 6184: a NAL unit whole, or in FU-A pieces."""
    if len(unit) <= PAYLOAD:
        yield unit
        return
    for at in range(1, len(unit), PAYLOAD):
        flags = 0x80 * (at == 1) | 0x40 * (at + PAYLOAD >= len(unit))
        yield bytes([unit[0] & 0xE0 | 28, flags | unit[0] & 0x1F]) + unit[at : at + PAYLOAD]


class Handler(StreamRequestHandler):
    def handle(self):
        with suppress(ConnectionError):
            while head := b"".join(iter(lambda: self.rfile.readline().lstrip(), b"")).decode():
                status, headers, body = self.answer(method := head.split()[0], head)
                sequence = re.search(r"CSeq: *(\d+)", head)[1]
                lines = [f"RTSP/1.0 {status}", f"CSeq: {sequence}", *headers]
                lines += [f"Content-Length: {len(body)}", "", body]
                self.wfile.write("\r\n".join(lines).encode())
                if method == "PLAY":
                    self.play()
                    return

    def answer(self, method, head):
        if method == "DESCRIBE":
            return "200 OK", ["Content-Type: application/sdp"], SDP
        if method == "SETUP":
            return "200 OK", ["Session: 1", "Transport: RTP/AVP/TCP;unicast;interleaved=0-1"], ""
        return "200 OK", [], ""

    def play(self):
        began, sent = time.monotonic(), 0
        for number, units in enumerate(self.server.frames):
            time.sleep(max(0, began + number / FPS - time.monotonic()))
            pieces = [piece for unit in units for piece in fragments(unit)]
            for place, piece in enumerate(pieces, 1):
                kind, sent = 96 | 0x80 * (place == len(pieces)), (sent + 1) % 2**16
                packet = struct.pack("!BBHII", 0x80, kind, sent, number * 90000 // FPS, 1) + piece
                self.wfile.write(struct.pack("!cBH", b"$", 0, len(packet)) + packet)


@contextmanager
def serving(images, tls=None):
    """With an SSL context, it serves `rtsps`."""
    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.frames, server.daemon_threads = units_of(images), True
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"{'rtsps://localhost' if tls else 'rtsp://127.0.0.1'}:{server.server_address[1]}/live"
        server.shutdown()
