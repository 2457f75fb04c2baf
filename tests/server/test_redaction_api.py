"""The routes of a redaction, as a program calls them."""

import pytest
from fastapi.testclient import TestClient

from pml_face import Clip
from pml_face.redaction.face_search import every_frame
from pml_face.redaction.redactor import Redactor
from pml_face.server import create_app
from tests.support.archives import track_in
from tests.support.commands import wait_until
from tests.support.videos import ANN


@pytest.fixture
def client(archive, models, monkeypatch):
    monkeypatch.setenv("PML_FACE_MODELS", str(models))
    app, headers = create_app(archive.path, "token"), {"Authorization": "Bearer token"}
    with TestClient(app, "http://localhost/api", headers=headers) as opened:
        yield opened


def finished(client, route):
    wait_until(lambda: client.get(route).json()["state"] != "running")
    return client.get(route).json()


def test_one_request_makes_a_copy_that_lasts_until_the_names_change(archive, client):
    archive.label("Ann", (track := track_in(archive, f"{ANN}-1")).track)
    asked = {"keep": ["Ann"], "style": "fill", "add": [{"box": [0, 0, 0.05, 0.05], "end": 0.5}]}
    assert client.post(f"videos/{track.video_id}/redaction", json=asked).status_code == 202
    job = finished(client, "redaction")
    assert {each["person"] for each in job["visible"]} == {"Ann"}
    first, *_, last = every_frame(Clip(client.get(f"redaction/{job['id']}").content))
    assert abs(first.image[:6, :6].mean() - 40) < 3 < abs(last.image[:6, :6].mean() - 40)
    archive.label("Ann", track.track, is_them=False)
    assert client.get(f"redaction/{job['id']}").status_code == 404
    assert client.get("redaction").json()["state"] == "stale"


def test_one_search_serves_every_plan_and_the_copy(archive, client, monkeypatch):
    route = f"videos/{track_in(archive, f'{ANN}-1').video_id}/redaction"
    assert client.post(f"{route}/plan", json={}).status_code == 409
    client.post(f"{route}/search")
    assert finished(client, "redaction/search")["state"] == "done"
    monkeypatch.delattr(Redactor, "search")
    assert client.post(f"{route}/search").json()["state"] == "done"

    covers = f"redaction/plans/{client.post(f'{route}/plan', json={}).json()['id']}"
    whole, part = (
        client.get(f"{covers}?start={s}&end={e}").json() for s, e in [(0, 30), (0.55, 1)]
    )
    first = whole["times"].index(part["times"][0])
    assert part["times"][0] < 0.55 < part["times"][1]
    wanted = whole["stretches"][0]["outlines"][first : first + len(part["times"])]
    assert part["stretches"][0]["outlines"] == wanted
    assert client.get(f"{covers}?start=0&end=31").status_code == 400
    client.post(route, json={})
    assert finished(client, "redaction")["state"] == "done"


@pytest.mark.parametrize(
    ("route", "body", "cause"),
    [
        ("", {"add": [{"box": [0.5, 0, 0.4, 1]}]}, "left before right"),
        ("/edits", {"edits": {"add": [{"box": [0, 0, 1, 1], "start": 2, "end": 1}]}}, "before"),
        ("/edits", {"edits": {"kept": ["Ann"]}}, "kept"),
        ("/follow", {"box": [0, 0, 1, 1], "time": 0, "until": 11}, "up to 10 seconds"),
    ],
)
def test_a_wrong_request_is_refused_with_its_cause(client, route, body, cause):
    answer = client.post(f"videos/v1/redaction{route}", json=body)
    assert (answer.is_client_error, cause in answer.json()["detail"]) == (True, True)
