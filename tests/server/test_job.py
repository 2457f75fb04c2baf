"""Indexing and redaction share one job runner: one at a time, with progress, cancel and failure."""

from threading import Event
from types import SimpleNamespace

import pytest
from fastapi.testclient import TestClient

from pml_face import Archive, progress
from pml_face.errors import DataError
from pml_face.redaction.redactor import Redactor
from pml_face.server import create_app
from tests.support.commands import wait_until


@pytest.fixture(params=["index", "redaction"])
def job(request, archive, footage, monkeypatch):
    """A job whose work stops halfway until `may_go_on` is set, and then raises any `error`."""
    app = create_app(archive.path, "token", folders=[footage])
    client = TestClient(app, "http://localhost", headers={"Authorization": "Bearer token"})
    route, body = {
        "index": ("index", {"folder": str(footage)}),
        "redaction": (f"videos/{archive.videos()[0].id}/redaction", {}),
    }[request.param]
    job = SimpleNamespace(
        kind=request.param,
        may_go_on=Event(),
        error=None,
        start=lambda: client.post(f"/api/{route}", json=body),
        cancel=lambda: client.post(f"/api/{request.param}/cancel"),
        status=lambda: client.get(f"/api/{request.param}").json(),
    )

    def work(*_, **options):
        if job.kind == "index" and not options:  # which names what a cancelled job finished
            return
        with progress.task("folder/a.mp4", 4) as update:
            update(2)
            job.may_go_on.wait()
            update(3)
        raise job.error

    monkeypatch.setattr(Archive, "index", work)
    monkeypatch.setattr(Redactor, "search", work)
    yield job
    job.may_go_on.set()


def step_of(status):
    if "steps" in status:
        return [(each["title"], each["share"]) for each in status["steps"]]
    return [(status["step"], status["share"])]


def test_a_running_job_shows_its_step_refuses_another_and_can_be_cancelled(job):
    assert job.start().json()["state"] == "running"
    wait_until(lambda: step_of(job.status()) == [("a.mp4", 0.5)])
    assert job.start().status_code == 409
    assert job.cancel().json()["state"] == "running"
    job.may_go_on.set()
    wait_until(lambda: job.status()["state"] != "running")
    assert job.status()["state"] == {"index": "cancelled", "redaction": "idle"}[job.kind]


@pytest.mark.parametrize(
    ("error", "line"), [(DataError("no room"), "no room"), (KeyError("x"), "KeyError('x')")]
)
def test_a_failure_is_one_line_and_an_earlier_cancel_stops_no_later_job(job, error, line):
    job.error = error
    job.may_go_on.set()
    for _ in range(2):
        job.cancel()
        assert job.start().status_code == 202
        wait_until(lambda: job.status()["state"] != "running")
        status = job.status()
        assert status["state"] == "failed"
        assert status.get("problems", [status.get("problem")]) == [line]
