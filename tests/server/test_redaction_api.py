"""The routes of a redaction, as a program calls them."""

import pytest
from fastapi.testclient import TestClient

from pml_face import Clip
from pml_face.redaction import search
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
    assert "Ann" not in client.get("redaction").text


def test_a_plan_takes_names_as_the_archive_does_and_ends_with_them(archive, client):
    archive.label("Ann", (track := track_in(archive, f"{ANN}-1")).track)
    route = f"videos/{track.video_id}/redaction"
    client.post(f"{route}/search")
    finished(client, "redaction/search")
    assert client.post(f"{route}/plan", json={"hide": ["Anne"]}).status_code == 404
    assert client.post(f"{route}/plan", json={"keep": [" Ann "]}).json()["visible"]
    deleted = {"decisions": [{"action": "delete", "time": 0.2, "x": 0.5, "y": 0.5}]}
    plan = client.post(f"{route}/plan", json=deleted).json()
    assert [each["person"] for each in plan["visible"]] == ["Ann"]
    covers = f"redaction/plans/{plan['id']}?start=0&end=1"
    assert "Ann" in client.get(covers).text
    archive.forget("Ann", tracks=False)
    assert client.get(covers).status_code == 404


def test_a_cover_that_the_check_adds_is_planned_from_then_on_and_can_be_deleted(
    archive, client, monkeypatch
):
    monkeypatch.setattr(search, "search", lambda _, frames, __: ((each, []) for each in frames))
    monkeypatch.setattr(search, "_with", lambda faces, *_: faces)
    route = f"videos/{track_in(archive, f'{ANN}-1').video_id}/redaction"

    def states(edits):
        plan = client.post(f"{route}/plan", json=edits).json()["id"]
        window = client.get(f"redaction/plans/{plan}?start=0&end=1").json()
        assert all(each["is_late"] for each in window["stretches"])
        return [each["state"] for each in window["stretches"]]

    client.post(f"{route}/search")
    finished(client, "redaction/search")
    assert states({}) == []
    client.post(route, json={})
    assert "missed a face" in finished(client, "redaction")["doubts"][0]["reason"]
    deleted = {"decisions": [{"action": "delete", "time": 0.2, "x": 0.5, "y": 0.5}]}
    assert (states({}), states(deleted)) == (["covered"], ["deleted"])
    assert states({"decisions": [deleted["decisions"][0] | {"is_late": True}]}) == ["deleted"]
    client.post(route, json=deleted)
    copy = client.get(f"redaction/{finished(client, 'redaction')['id']}").content
    assert all(each.image[70:100, 65:95].std() > 4 for each in every_frame(Clip(copy)))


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
    assert not part["stretches"][0]["is_late"]
    x, y = part["stretches"][0]["centres"][0]
    kept = {"margin": 2, "decisions": [{"action": "keep", "time": 0.55, "x": x, "y": y}]}
    assert client.post(f"{route}/plan", json=kept).json()["visible"]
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
