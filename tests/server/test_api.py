import io
import os
import re
import shutil
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import pytest
from fastapi.testclient import TestClient

from pml_face import Archive, Clip, Recognizer
from pml_face.archive import index
from pml_face.report import exports
from pml_face.server import create_app
from tests.server.write_lock import write_lock
from tests.support.archives import copy_footage, group_of, is_whole
from tests.support.commands import wait_until
from tests.support.photos import photo
from tests.support.serving import TOKEN, Server
from tests.support.videos import ANN, BOB, CAT, STRANGER, blank, encode, frames_of

PAGES = [
    "/",
    "/people/p1",
    "/review",
    "/videos",
    "/videos/v1",
    "/search",
    "/add",
    "/archive",
    "/same",
    "/forget/p1",
    "/static/app.js",
]


@pytest.fixture(scope="module")
def home(tmp_path_factory, demo, demo_model):
    folder = tmp_path_factory.mktemp("served")
    archive = Archive.create(folder / "videos.pmla", embedder="hog")
    archive.index(copy_footage(demo, folder / "footage"))
    for person in (ANN, BOB, CAT):
        archive.label(person, group_of(archive, person))
    shutil.copy(demo_model, folder / "people.pml")
    (folder / "scratch").mkdir()
    return folder


@pytest.fixture(scope="module")
def on_archive(home):
    flags = ["--folder", home / "footage", "--max-upload", 3]
    with Server(home / "videos.pmla", *flags, scratch=home / "scratch") as server:
        yield server


@pytest.fixture(scope="module")
def on_model(home):
    with Server(home / "people.pml") as server:
        yield server


@pytest.fixture(params=["on_archive", "on_model"])
def server(request):
    return request.getfixturevalue(request.param)


def test_classify_answers_as_the_command_does(cli, on_model, home, demo):
    (wanted,) = cli("classify", home / "people.pml", demo.probe, "--json").json
    answer = on_model.upload("classify", demo.probe).json()
    assert answer.keys() == wanted.keys()
    assert (answer["clip"], answer["person"]) == ("new.mp4", ANN)
    assert answer["candidates"][0] == pytest.approx(wanted["candidates"][0])


def test_verify_compares_two_uploads(server, demo):
    for person, is_same in [(ANN, True), (BOB, False)]:
        other = (demo.people / person / "clip1.mp4").read_bytes()
        files = {"first": demo.probe.read_bytes(), "second": other}
        assert server.client.post("/api/verify", files=files).json()["same"] is is_same


def test_a_bad_upload_is_named_and_a_faceless_one_is_an_answer(server, tmp_path):
    (tmp_path / "notes.mp4").write_text("no video")
    refused = server.upload("classify", tmp_path / "notes.mp4")
    assert refused.status_code == 422
    assert "notes.mp4" in refused.json()["detail"]
    empty = encode(tmp_path / "empty.mp4", blank(1))
    assert server.upload("classify", empty).json()["status"] == "no-face"


def test_a_misspelt_field_changes_nothing(server):
    answer = server.client.post("/api/forget", json={"person": ANN, "clips": "clip1.mp4"})
    assert (answer.status_code, answer.json()["detail"][:5]) == (422, "clips")
    assert ANN in server.client.get("/api/info").json()["people"]


def test_warnings_come_with_the_answer(server, demo):
    clip = demo.people / ANN / "clip3.mp4"
    assert f"looks like {ANN}" in server.upload("enroll", clip, person="Twin").json()["warnings"][0]
    assert (
        server.client.post("/api/forget", json={"person": "Twin", "tracks": False}).status_code
        == 200
    )


def test_no_route_gives_data_without_the_token(server):
    paths = server.client.get("/openapi.json").json()["paths"]
    routes = [(m, re.sub("{.*}", "v1", path)) for path, own in paths.items() for m in own]
    routes += [("get", page) for page in [*PAGES, "/openapi.json", "/?token=wrong", "/nowhere"]]
    assert len(routes) > 15
    cookie = f"pml-face-{server.port}=wrong"
    for headers in [{}, {"Authorization": "Bearer wrong"}, {"Cookie": cookie}]:
        with server.new_client(headers) as client:
            assert {client.request(*route).status_code for route in routes} == {401}


def test_the_printed_link_logs_in_with_a_cookie_that_other_ports_never_get(server):
    with server.new_client() as client:
        home = client.get(server.link, follow_redirects=True).url
        assert client.get(f"{home}api/health").json()["status"] == "ok"
        (cookie,) = client.cookies.jar
        assert "cookie" not in client.build_request("GET", "http://127.0.0.1:1/api/health").headers
    assert TOKEN not in cookie.value + cookie.path
    for headers in [
        {"Cookie": f"{cookie.name}={cookie.value}"},
        {"Authorization": f"Bearer {cookie.value}"},
        {},
    ]:
        with server.new_client(headers) as client:
            assert client.get("/api/health" if headers else f"{home}api/health").status_code == 401


def test_an_archive_must_be_told_what_to_forget(on_archive):
    assert on_archive.client.post("/api/forget", json={"person": ANN}).status_code == 400
    asked = {"person": ANN, "tracks": True, "dry_run": True}
    assert len(on_archive.client.post("/api/forget", json=asked).json()["erased"]) == 4
    assert ANN in on_archive.client.get("/api/info").json()["people"]


def client_of(path, **options):
    headers = {"Authorization": f"Bearer {TOKEN}"}
    return TestClient(create_app(path, TOKEN, **options), "http://localhost", headers=headers)


def test_an_uploaded_backup_cannot_open_other_folders(archive, demo, tmp_path):
    client = client_of(archive.path)
    (backup := tmp_path / "b.pmla").write_bytes(client.get("/api/backup").content)
    assert client.post("/api/restore", files={"backup": backup.read_bytes()}).is_success
    Archive(backup).index(demo.probe)
    for content, reason in [
        (backup.read_bytes(), "outside the folders"),
        (b"mine" * 99, "the upload"),
    ]:
        assert reason in client.post("/api/restore", files={"backup": content}).json()["detail"]
    assert not list(tmp_path.glob(".*.part*"))


def test_cuts_are_downloaded_without_ever_having_a_name_on_disk(home, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    named, write_cut = [], exports.write_cut
    monkeypatch.setattr(
        exports, "write_cut", lambda *a: (write_cut(*a), named.append([*tmp_path.iterdir()]))[0]
    )
    client = client_of(home / "videos.pmla")
    packed = zipfile.ZipFile(io.BytesIO(client.get(f"/api/export?form=cuts&person={BOB}").content))
    assert named == [[]] * 3
    assert [Clip(packed.read(name)).duration() > 1 for name in packed.namelist()] == [True] * 3


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.org"},
        {"Origin": "http://example.org"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_other_hosts_and_origins_are_refused_even_with_the_token(on_archive, headers):
    assert on_archive.client.get("/api/people", headers=headers).status_code == 403
    assert on_archive.client.post("/api/undo", headers=headers).status_code == 403


def test_uploads_have_a_limit_and_are_not_kept(on_archive, home, tmp_path):
    large = tmp_path / "large.mp4"
    large.write_bytes(bytes(3_100_000))
    assert "up to 3 MB" in on_archive.upload("classify", large).json()["detail"]
    request = on_archive.client.build_request("POST", "/", files={"clip": large.read_bytes()})
    kind = {"Content-Type": request.headers["Content-Type"]}
    unsized = on_archive.client.post("/api/classify", content=iter([request.read()]), headers=kind)
    assert unsized.status_code == 413
    cached = sorted(os.walk(os.environ["PML_FACE_CACHE"]))
    encode(large, frames_of(CAT, 0.7))
    large.write_bytes(large.read_bytes() + bytes(2_000_000))  # so that it is spooled to disk
    assert on_archive.upload("find", large).json()[0]["person"] == CAT
    assert sorted(os.walk(os.environ["PML_FACE_CACHE"])) == cached
    assert not [each for each in (home / "scratch").rglob("*") if each.is_file()]


def test_only_folders_within_those_given_can_be_added(on_archive, home, demo):
    allowed, client = home / "footage", on_archive.client
    (allowed / "link").symlink_to(demo.people)
    for folder in [demo.people, allowed / "..", allowed / "link", f"{allowed}-2"]:
        assert client.post("/api/index", json={"folder": str(folder)}).status_code == 403
    (allowed / "link").unlink()
    (allowed / "more").mkdir()
    shutil.copy(demo.people / "s27/clip1.mp4", allowed / "more")
    (allowed / "more/linked.mp4").symlink_to(demo.people / "s34/clip1.mp4")
    assert client.post("/api/index", json={"folder": "more"}).status_code == 202
    wait_until(lambda: client.get("/api/index").json()["state"] != "running")
    done = client.get("/api/index").json()
    assert (done["state"], done["added"], len(done["problems"])) == ("done", 1, 1)


def test_videos_are_served_by_id_and_by_range(on_archive):
    client, video = on_archive.client, on_archive.client.get("/api/videos/v1").json()
    answer = client.get("/api/videos/v1/file", headers={"Range": "bytes=4-11"})
    original = (path := Path(video["path"])).read_bytes()
    assert (answer.status_code, answer.content) == (206, original[4:12])
    encode(path, blank(1))
    assert "no longer" in client.get("/api/videos/v1/file").json()["detail"]
    path.write_bytes(original)
    assert client.get("/api/videos/v999/file").status_code == 404
    assert client.get("/api/videos/videos.pmla/file").status_code == 400


def test_a_long_job_blocks_no_other_request(on_archive, home, demo):
    with ThreadPoolExecutor(1) as pool:
        with write_lock(home / "videos.pmla"):
            waiting = pool.submit(
                on_archive.client.post, "/api/rename", json={"old": CAT, "new": CAT}
            )
            assert on_archive.upload("classify", demo.probe).json()["person"] == ANN
            assert on_archive.client.get("/api/people").status_code == 200
            assert not waiting.done()
        assert waiting.result().status_code == 200


def test_eight_clients_get_right_answers_and_lose_nothing(server, home, demo, tmp_path):
    def work(number):
        person = (ANN, BOB, CAT)[number % 3]
        clip = encode(tmp_path / f"{number}.mp4", frames_of(STRANGER, 0.4, photos=[number]))
        assert server.upload("enroll", clip, person=f"New {number}").status_code == 200
        return (
            server.upload("classify", demo.people / person / "clip2.mp4").json()["person"] == person
        )

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, range(8)))
    if server.client.get("/api/health").json()["serving"] == "model":
        names = Recognizer.load(home / "people.pml").people
    else:
        assert is_whole(home / "videos.pmla")
        names = Archive(home / "videos.pmla").names()
    assert {f"New {number}" for number in range(8)} <= set(names)


def test_schemathesis_finds_no_server_error(server, tmp_path):
    """Last in this file, as it changes names at random."""
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.address}/openapi.json"]
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance,ignored_auth"
    command += ["-H", f"Authorization: Bearer {TOKEN}", "--checks", checks, "--seed", "0"]
    command += ["--max-examples", "8", "--phases", "examples,fuzzing"]
    # These jobs would outlast the test, and download a detector. test_redaction_api.py has them.
    command += ["--exclude-name", "POST /api/videos/{video}/redaction"]
    command += ["--exclude-name", "POST /api/videos/{video}/redaction/search"]
    command += ["--request-timeout", "120"]  # to catch a hang; speed is for the benchmarks
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["nowhere.pml"], 1, "no such"),
        (["people.pml", "--folder", "."], 2, "only an archive"),
        (["videos.pmla", "--folder", "nowhere"], 2, "not a folder"),
    ],
)
def test_a_wrong_start_gets_one_line(cli, home, monkeypatch, arguments, status, message):
    monkeypatch.chdir(home)
    assert cli("serve", *arguments, "--port", 0).fails(status, message)


def test_a_port_in_use_gets_one_line(cli, home, on_model):
    assert cli("serve", home / "people.pml", "--port", on_model.port).fails(1, "already in use")


def test_the_apps_own_backup_is_restored_whatever_has_left_and_however_large(
    archive, footage, demo
):
    client = client_of(archive.path, max_upload=0.01)
    shutil.copy(footage / "meeting.mp4", footage / "copy.mp4")
    archive.index(footage)
    first = client.get("/api/backup").content
    archive.remove(footage)
    archive.index(demo.probe)
    second = client.get("/api/backup").content
    counts = [client.post("/api/restore", files={"backup": b}).json() for b in (first, second)]
    assert [each.get("videos", each) for each in counts] == [7, 1]
    assert client.post("/api/classify", files={"clip": first}).status_code == 413


def test_a_restore_waits_for_a_folder_and_cancelling_that_keeps_finished_photos(
    archive, tmp_path, monkeypatch
):
    for shot in range(6):
        photo(tmp_path / f"album/{shot}.jpg", ANN, shot=shot)
    client, may_go_on, read_photo = (
        client_of(archive.path, folders=[tmp_path]),
        Event(),
        index.read_photo,
    )
    monkeypatch.setattr(
        index, "read_photo", lambda f, p: (p.stem < "3" or may_go_on.wait()) and read_photo(f, p)
    )
    backup = client.get("/api/backup").content
    client.post("/api/index", json={"folder": "album"})
    try:
        wait_until(lambda: client.get("/api/index").json()["finished"] == 3)
        assert client.post("/api/restore", files={"backup": backup}).status_code == 409
        client.post("/api/index/cancel")
    finally:
        may_go_on.set()
    wait_until(lambda: client.get("/api/index").json()["state"] == "cancelled")
    assert archive.info().photos == 4
