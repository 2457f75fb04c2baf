import json
import logging
import os
import ssl
import subprocess
import threading
import time
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import islice

import numpy as np
import pytest
import trustme

from pipelines.streaming import Broadcast
from pml_face import Recognizer
from pml_face.live import feed, watch
from tests.support import rtsp
from tests.support.archives import group_of
from tests.support.commands import PML_FACE
from tests.support.videos import ANN, BOB, STRANGER, blank, encode, frames_of


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    frames = frames_of(ANN, 2) + blank(2) + frames_of(STRANGER, 2) + blank(2) + frames_of(BOB, 2)
    return encode(tmp_path_factory.mktemp("live") / "recording.ts", frames)


@contextmanager
def answering(status, headers=(), body=b"", padding=b""):
    """A server that always answers so. Gives its address, and the requests that it has had."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append((self.path, self.headers.get("Authorization")))
            self.send_response(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)
            with suppress(ConnectionError):
                while padding:
                    self.wfile.write(padding)
                    time.sleep(0.01)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}", asked
        server.shutdown()


def test_standard_input_gives_a_line_for_each_event(demo_model, recording):
    command = [*PML_FACE, "watch", demo_model, "-", "--json"]
    done = subprocess.run(command, input=recording.read_bytes(), capture_output=True, check=True)
    events = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(e["event"], e["track"], e["person"]) for e in events] == [
        *[("enter", 1, None), ("name", 1, ANN), ("leave", 1, ANN)],
        *[("enter", 2, None), ("leave", 2, None)],
        *[("enter", 3, None), ("name", 3, BOB), ("leave", 3, BOB)],
    ]
    assert [e["time"] for e in events] == sorted(e["time"] for e in events)
    assert 8 <= events[-2]["time"] <= 10


@pytest.mark.skipif(os.name != "posix", reason="uses a named pipe")
def test_a_named_pipe_is_read(recognizer, recording, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=(recording.read_bytes(),), daemon=True).start()
    assert [e.person for e in watch(recognizer, pipe) if e.event == "name"] == [ANN, BOB]


def test_watching_goes_on_after_a_cut_and_hides_the_password(recognizer, tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "pml_face")
    stream = Broadcast(encode(tmp_path / "a.mp4", frames_of(ANN, 3)))
    address = stream.address.replace("//", "//me:hunter2@")
    with stream, closing(watch(recognizer, address)) as events:
        first = next(each for each in events if each.event == "name")
        stream.is_down = True
        assert next(events).event == "leave"
        threading.Timer(1, setattr, (stream, "is_down", False)).start()
        second = next(each for each in events if each.event == "name")
    assert (first.person, second.person, second.track) == (ANN, ANN, 2)
    assert second.time > first.time + 1
    assert "Lost" in caplog.text
    assert "hunter2" not in caplog.text


def test_an_rtsp_stream_is_watched_and_tried_again(recognizer):
    with rtsp.serving(frames_of(BOB, 2)) as address, closing(watch(recognizer, address)) as events:
        named = islice((each for each in events if each.event == "name"), 2)
        assert [(each.track, each.person) for each in named] == [(1, BOB), (2, BOB)]


@pytest.mark.parametrize(
    ("host", "is_trusted"), [("localhost", True), ("localhost", False), ("camera.invalid", True)]
)
def test_an_rtsps_stream_needs_a_trusted_certificate_for_its_host(
    recognizer, tmp_path, monkeypatch, host, is_trusted
):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(host).configure_cert(tls)
    if is_trusted:
        authority.cert_pem.write_to_path(tmp_path / "ca.pem")
        monkeypatch.setenv("PML_FACE_CA_FILE", str(tmp_path / "ca.pem"))
    with (
        rtsp.serving(frames_of(BOB, 2), tls) as address,
        closing(watch(recognizer, address)) as events,
    ):
        if is_trusted and host == "localhost":
            assert next(each.person for each in events if each.event == "name") == BOB
        else:
            with pytest.raises(Exception, match="certificate cannot be verified"):
                next(events)


def test_a_stream_that_sends_only_padding_is_lost(recognizer, tmp_path, caplog):
    body, null_packet = (
        encode(tmp_path / "a.ts", frames_of(ANN, 3)).read_bytes(),
        b"\x47\x1f\xff\x10".ljust(188, b"\xff"),
    )
    with (
        answering(200, body=body, padding=null_packet * 7) as (host, asked),
        closing(watch(recognizer, f"http://{host}/")) as events,
    ):
        assert [each.event for each in islice(events, 4)] == ["enter", "name", "leave", "enter"]
    assert (len(asked), "Lost" in caplog.text) == (2, True)


@pytest.mark.parametrize("start", ["rstp://me:", "me:", "http:/me:", "http://"])
def test_a_mistyped_address_shows_no_password(cli, demo_model, start):
    with answering(401) as (host, _):
        outcome = cli("watch", demo_model, f"{start}hunter2@{host}/live")
    assert outcome.status
    assert "hunter2" not in outcome.err


@pytest.mark.parametrize("debug", [[], ["--debug"]])
def test_a_refusal_shows_no_password(demo_model, debug):
    with answering(401) as (host, asked):
        source = f"http://me:hunter2@{host}/live?password=hunter2"
        command = [*PML_FACE, "watch", demo_model, source, *debug]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert asked[0][1].startswith("Basic ")
    assert done.returncode == 1
    assert "answers 401" in done.stderr
    assert "hunter2" not in done.stderr + done.stdout


def test_nothing_is_opened_but_the_source(cli, demo_model, recording, tmp_path):
    with answering(200, body=recording.read_bytes()) as (other, asked):
        playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\nhttp://{other}/a.ts\n"
        with answering(302, [("Location", f"http://{other}/a.ts")]) as (host, _):
            assert cli("watch", demo_model, f"http://{host}/").fails(1, "not followed")
        with answering(200, body=playlist.encode()) as (host, _):
            assert cli("watch", demo_model, f"http://{host}/a.m3u8").fails(1, "not followed")
        (tmp_path / "a.m3u8").write_text(playlist)
        assert cli("watch", demo_model, tmp_path / "a.m3u8").fails(1, "not followed")
        assert cli("watch", demo_model, f"ftp://{other}/a.ts").fails(2, "rtsp, http or https")
    assert asked == []


def test_a_camera_is_read_by_its_number(recognizer, monkeypatch):
    class Camera:
        def __init__(self, number):
            assert threading.current_thread() is threading.main_thread()  # as macOS wants
            self.isOpened, self.release = lambda: number == 1, lambda: None

        def read(self):
            time.sleep(0.05)
            return True, frames_of(BOB, 0.1)[0]

    monkeypatch.setattr("cv2.VideoCapture", Camera)
    with closing(watch(recognizer, 1)) as events:
        assert next(each.person for each in events if each.event == "name") == BOB
    with pytest.raises(Exception, match="camera 0: it is missing"):
        next(watch(recognizer, 0))


def test_a_slow_reader_gets_fresh_frames_and_none_pile_up(monkeypatch):
    clock, made = [0.0], []
    monkeypatch.setattr(feed.time, "monotonic", lambda: clock[0])

    def arrivals():
        for number in range(100):
            made.append(number)
            yield number / 5, lambda: np.zeros((2, 2, 3), np.uint8)

    times = []
    for frame in feed.Feed(arrivals(), 5, 0.0):
        times.append(frame.time)
        clock[0] += 5
        due = min(100, 5 * (clock[0] - 0.3))
        while len(made) < due:  # the source goes on while the reader is busy
            time.sleep(0.01)
    assert len(times) < 12
    assert times[-1] == 99 / 5


@pytest.mark.parametrize("store", ["model", "archive"])
def test_somebody_who_is_forgotten_meanwhile_is_named_no_more(
    cli, model_file, archive, tmp_path, store
):
    archive.label(ANN, group_of(archive, ANN))
    known = Recognizer.load(model_file) if store == "model" else archive.recognizer()
    events = watch(
        known, encode(tmp_path / "a.ts", frames_of(ANN, 2) + blank(2) + frames_of(ANN, 2))
    )
    assert [each.person for each in islice(events, 2)] == [None, ANN]
    target = [model_file, ANN] if store == "model" else [archive.path, ANN, "--name-only"]
    assert cli("forget", *target).status == 0
    later = [(each.event, each.person) for each in events]
    assert later[0] == ("name", None)
    assert ("enter", None) in later
    assert ANN not in [person for _, person in later]
