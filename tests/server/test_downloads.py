"""A download has all that can be made, and says what it lacks. A search has all its matches."""

import io
import json
import re
import zipfile

import pytest
from fastapi.testclient import TestClient

from pml_face.server import create_app, search_page
from pml_face.server.exports import FORMATS
from tests.support.archives import group_of, track_in
from tests.support.photos import photo
from tests.support.serving import TOKEN
from tests.support.videos import ANN, BOB


@pytest.fixture
def client(archive):
    headers = {"Authorization": f"Bearer {TOKEN}"}
    return TestClient(create_app(archive.path, TOKEN), "http://localhost", headers=headers)


def warnings_of(answer):
    assert answer.is_success, answer.text
    return " ".join(json.loads(answer.headers["X-Warnings"]))


def test_an_empty_download_is_refused_and_a_missing_video_blocks_no_other(archive, client, footage):
    archive.label("Ann", group_of(archive, ANN))
    (footage / f"{ANN}-2.mp4").unlink()
    for each in FORMATS:
        empty = client.get(f"/api/export?form={each.form}&person=Ann&video={BOB}-1.mp4")
        assert (empty.status_code, "nothing to export" in empty.text) == (409, True), each
        answer = client.get(f"/api/export?form={each.form}&person=Ann&video={ANN}-*")
        if each.needs == "speech":
            assert "no line of speech" in answer.text
        else:
            is_left_out = each.needs == "footage" or each.form == "xmp"
            assert (f"{ANN}-2.mp4 is missing" in warnings_of(answer)) == is_left_out, each
    assert client.get(f"/api/screen-time/file?form=csv&video={BOB}-1.mp4").status_code == 409


def test_sidecars_of_several_folders_fit_the_folder_that_is_named(archive, client, tmp_path):
    files = [
        photo(tmp_path / name, ANN, shot=n)
        for n, name in enumerate(["a/x.jpg", "b/c/x.jpg", "b/bad.jpg"])
    ]
    archive.index([tmp_path / "a", tmp_path / "b"])
    archive.label(
        "Ann", [t.track for v in archive.videos() if v.is_photo for t in archive.tracks(v.id)]
    )
    (tmp_path / "b/bad.jpg.xmp").write_text("<broken")
    said = warnings_of(answer := client.get("/api/export?form=xmp"))
    assert "bad.jpg.xmp" in said
    zipfile.ZipFile(io.BytesIO(answer.content)).extractall(re.search("into (.*?), so", said)[1])
    assert all(b"Ann" in each.with_name("x.jpg.xmp").read_bytes() for each in files[:2])


def test_a_search_by_a_face_pages_through_all_its_matches(archive, client, monkeypatch):
    monkeypatch.setattr(search_page, "_TOPS", (2, 50))
    monkeypatch.setattr(search_page, "FACES", 3)
    first = client.get(f"/search?like={track_in(archive, f'{ANN}-1').track}")
    second = client.get(f"{first.url}&page=2")
    lists = [each.text.partition('id="others"')[0] for each in (first, second)]
    assert ['rel="next"' in each for each in lists] == [True, False]
    found = [track for each in lists for track in re.findall(r'data-play="(t\d+)"', each)]
    assert sorted(found) == sorted(each.track for each in archive.tracks(group_of(archive, ANN)))


def test_the_chart_takes_letters_from_other_fonts_and_warns_if_none_has_them(archive, client):
    archive.label("\U0001d49cnn", group_of(archive, ANN))  # of Matplotlib's fonts, only in STIX
    assert warnings_of(client.get("/api/screen-time/file?form=png")) == ""
    archive.label("\U00030edd", group_of(archive, BOB))
    assert "No installed font has" in warnings_of(client.get("/api/screen-time/file?form=png"))


def test_the_contact_sheet_has_those_who_were_asked_for(archive, client):
    archive.label("Ann", group_of(archive, ANN))

    def cards(query=""):
        return re.findall(r'"card" id="(\w+)"', client.get(f"/api/export?form=people{query}").text)

    assert sorted(cards()) == sorted(each.id for each in archive.people())
    assert cards("&person=Ann") == ["p1"]
    assert cards(f"&video={BOB}-1.mp4") == [group_of(archive, BOB)]
