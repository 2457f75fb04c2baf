"""Uploads take turns by the memory that they need."""

import io
import mimetypes
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import PIL.Image
import pytest
from fastapi.testclient import TestClient

from pml_face.people import Identification, People
from pml_face.server import create_app, upload_queue
from tests.support.commands import wait_until
from tests.support.serving import TOKEN
from tests.support.videos import encode


def png(side):
    PIL.Image.new("1", (side, side)).save(content := io.BytesIO(), "PNG")
    return content.getvalue()


@pytest.fixture
def client(demo_model):
    headers = {"Authorization": f"Bearer {TOKEN}"}
    with TestClient(create_app(demo_model, TOKEN), "http://localhost", headers=headers) as made:
        yield made


@pytest.mark.parametrize(("side", "at_once"), [(11_300, 1), (7000, 2), (100, 5)])
def test_only_so_many_run_at_once_and_a_long_queue_is_refused(client, monkeypatch, side, at_once):
    inside, may_leave, most = [], threading.Event(), []

    def classify(self, clip, **_):
        inside.append(clip)
        most.append(len(inside))
        may_leave.wait()
        return Identification(inside.pop().name, "no-face")

    monkeypatch.setattr(People, "classify", classify)
    monkeypatch.setattr(upload_queue, "MOST_WAITING", 5 - at_once or 5)
    files = {"clip": png(side)}
    with ThreadPoolExecutor(6) as pool:
        try:
            sent = []
            for count in range(1, at_once + 1):
                sent.append(pool.submit(client.post, "/api/classify", files=files))
                wait_until(lambda count=count: len(inside) == count)
            if at_once < 5:
                sent += [
                    pool.submit(client.post, "/api/classify", files=files)
                    for _ in range(6 - at_once)
                ]
                wait_until(lambda: any(each.done() for each in sent))
            assert client.get("/api/people").status_code == 200
        finally:
            may_leave.set()
    statuses = sorted(each.result().status_code for each in sent)
    assert (max(most), statuses) == (at_once, [200] * 5 + [429] * (at_once < 5))


def test_a_video_beyond_4k_is_refused_by_its_header(client, tmp_path):
    video = encode(tmp_path / "8k.mp4", [np.zeros((2400, 4200, 3), np.uint8)])
    answer = client.post("/api/classify", files={"clip": video.read_bytes()})
    assert (answer.status_code, "up to 4K" in answer.json()["detail"]) == (422, True)


def test_scripts_are_served_as_scripts_whatever_the_system_says(demo_model, request):
    mimetypes.add_type("text/plain", ".js")
    kind = request.getfixturevalue("client").get("/static/app.js").headers["content-type"]
    assert kind.startswith("text/javascript")
