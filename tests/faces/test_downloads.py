"""Downloads, against a real server on loopback."""

import hashlib
import threading
from contextlib import nullcontext
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from pml_face import progress
from pml_face.errors import WeightsError
from pml_face.networks import published

WEIGHTS = bytes(range(256)) * 1000
GOOD, LOGIN_PAGE, BUSY = (200, WEIGHTS, 0), (200, b"<html>Sign in</html>", 0), (503, b"", 0)
CUT_OFF = (200, WEIGHTS[:999], len(WEIGHTS))


@pytest.fixture
def replies():
    """What the server will answer, in turn. The last one stands."""
    return [GOOD]


@pytest.fixture
def facenet(replies, monkeypatch, tmp_path):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body, length = replies.pop(0) if replies[1:] else replies[0]
            self.send_response(status)
            self.send_header("Content-Length", length or len(body))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    monkeypatch.setenv("PML_FACE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url, digest = f"http://127.0.0.1:{server.server_port}/w.pt", hashlib.sha256(WEIGHTS)
        served = replace(published.FACENET, url=url, sha256=digest.hexdigest())
        monkeypatch.setitem(published.PUBLISHED, "facenet", served)
        yield served
        server.shutdown()


def test_weights_are_fetched_once_with_progress(facenet, replies):
    shown = []
    with progress.shown_by(lambda _, total: nullcontext(lambda done: shown.append(done / total))):
        assert facenet.locate().read_bytes() == WEIGHTS
    assert 0 < shown[0] < shown[-1] == 1
    replies[:] = [BUSY]
    assert facenet.locate().read_bytes() == WEIGHTS


@pytest.mark.parametrize("trouble", [LOGIN_PAGE, BUSY, CUT_OFF], ids=["login", "busy", "cut"])
def test_passing_trouble_is_retried(facenet, replies, trouble):
    replies[:0] = [trouble] * 2
    assert facenet.locate().read_bytes() == WEIGHTS


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [(LOGIN_PAGE, "checksum"), (BUSY, "503"), (CUT_OFF, "connection")],
    ids=["login", "busy", "cut"],
)
def test_a_bad_reply_is_never_kept(facenet, replies, cli, trouble, cause):
    replies[:] = [trouble]
    assert cli("download", "facenet").fails(1, cause, "PML_FACE_MODELS")
    assert not list(published.weights_folder().iterdir())


@pytest.mark.parametrize(("kept", "is_used"), [(WEIGHTS, True), (b"<html>", False)], ids=["a", "b"])
def test_a_copy_in_torchs_cache_is_used_only_if_it_is_sound(facenet, tmp_path, kept, is_used):
    (copy := tmp_path / "torch/checkpoints/w.pt").parent.mkdir(parents=True)
    copy.write_bytes(kept)
    assert (facenet.locate() == copy, facenet.locate().read_bytes()) == (is_used, WEIGHTS)


def test_a_folder_of_downloads_serves_an_offline_machine(
    facenet, replies, cli, tmp_path, monkeypatch
):
    (done,) = cli("download", "facenet", "--out", tmp_path / "stick", "--json").json
    replies[:] = [BUSY]
    monkeypatch.setenv("PML_FACE_CACHE", str(tmp_path / "other machine"))
    monkeypatch.setenv("PML_FACE_MODELS", str(tmp_path / "stick"))
    assert facenet.locate() == Path(done["path"]) == tmp_path / "stick/w.pt"

    Path(done["path"]).write_text("mine")
    with pytest.raises(WeightsError, match="checksum differs"):
        facenet.locate()
    assert cli("download", "facenet", "--out", tmp_path / "stick").fails(1, "--force")
    assert Path(done["path"]).read_text() == "mine"


def test_weights_come_though_the_cache_cannot_be_written(facenet, tmp_path, caplog):
    (tmp_path / "cache").touch()
    assert facenet.locate().read_bytes() == WEIGHTS
    assert "cannot be written" in caplog.text


def test_clearing_the_cache_keeps_downloads(facenet, cli):
    path = facenet.locate()
    assert cli("cache", "clear").status == 0
    assert path.exists()


def test_an_unknown_network_is_named(cli):
    assert cli("download", "facnet").fails(2, "did you mean 'facenet'")


def test_a_damaged_copy_can_be_mended_in_place(facenet, cli, tmp_path, monkeypatch):
    (tmp_path / "w.pt").write_text("damaged")
    monkeypatch.setenv("PML_FACE_MODELS", str(tmp_path))
    assert cli("download", "facenet", "--out", tmp_path, "--force").status == 0
    assert facenet.locate().read_bytes() == WEIGHTS


def test_the_makers_other_host_is_tried_when_the_first_fails(facenet, replies):
    replies[:0] = [BUSY] * 3
    assert replace(facenet, mirrors=(facenet.url,)).locate().read_bytes() == WEIGHTS
    assert replies == [GOOD]
