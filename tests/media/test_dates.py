"""When an item was made, by the local clock."""

import json
import subprocess
import time

import av
import pytest

from pml_face.media import dates
from pml_face.media.tags import of_photo, of_video
from tests.support.photos import photo, xmp
from tests.support.videos import ANN, blank, encode

UTC = {"creation_time": "2023-07-16T03:00:00.000000Z"}


@pytest.fixture(autouse=True)
def in_tokyo(monkeypatch):
    if not hasattr(time, "tzset"):
        pytest.skip("needs POSIX time zones")
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("tags", "date"),
    [
        ({"com.samsung.android.utc_offset": "-0700"}, "2023-07-15T20:00:00"),
        ({"com.android.version": "13"}, "2023-07-16T12:00:00"),
        ({"com.apple.quicktime.creationdate": "2023-07-15T20:00:00-0700"}, "2023-07-15T20:00:00"),
        ({"com.samsung.android.utc_offset": "soon"}, "2023-07-16T03:00:00"),
        ({}, "2023-07-16T03:00:00"),
    ],
)
def test_a_phones_utc_becomes_local_time(tags, date):
    assert dates.in_container(UTC | tags) == date
    twice = {key: f"{text};{text}" for key, text in (UTC | tags).items()}
    assert dates.in_container(twice) == date


@pytest.mark.parametrize(
    ("name", "beside"),
    [
        ("a.jpg", "a.jpg.json"),
        ("a.jpg", "a.jpg.supplemental-metadata.json"),
        ("a(1).jpg", "a.jpg.supplemental-metadata(1).json"),
        ("a-edited.jpg", "a.jpg.json"),
        ("PXL_20190704_123456789.MP.jpg", "PXL_20190704_123456789.MP.jpg.supplemental-met.json"),
    ],
)
def test_takeouts_date_is_found_under_each_of_its_names(tmp_path, name, beside):
    (tmp_path / beside).write_text(json.dumps({"photoTakenTime": {"timestamp": "1489838400"}}))
    assert of_photo(photo(tmp_path / name, ANN), pytest.fail).date == "2017-03-18T21:00:00"


@pytest.mark.parametrize(
    ("own", "takeout", "date"),
    [
        ("2017:03:18 05:00:00", '{"photoTakenTime": {"timestamp": 1489838400}}', "2017-03-18T05"),
        ("2000:01:01 00:00:00", '{"photoTakenTime": {"timestamp": 1489838400}}', "2017-03-18T21"),
        ("2000:01:01 00:00:00", "[1, 2", "2000-01-01T00"),
    ],
)
def test_takeout_overrules_a_photos_own_date_only_as_a_correction(tmp_path, own, takeout, date):
    (tmp_path / "a.jpg.json").write_text(takeout)
    assert of_photo(photo(tmp_path / "a.jpg", ANN, date=own), pytest.fail).date[:13] == date


def test_a_videos_date_in_xmp_stands_over_its_containers(tmp_path, exiftool):
    video = encode(tmp_path / "a.mp4", blank(1))
    tags = ["-QuickTime:CreateDate=2024:02:02 10:00:00", "-XMP:DateTimeOriginal=1998:06:14 12:00"]
    subprocess.run(["exiftool", "-q", "-overwrite_original", *tags, video], check=True)
    with av.open(video) as container:
        assert container.metadata["creation_time"].startswith("2024")
    assert of_video(video, pytest.fail).date[:10] == "1998-06-14"
    video.with_suffix(".xmp").write_bytes(xmp(tags={"photoshop:DateCreated": "2003-12-20"}))
    assert of_video(video, pytest.fail).date == "2003-12-20"
    photo(video.with_suffix(".jpg"), ANN)  # a poster, which then has the first claim
    assert of_video(video, pytest.fail).date[:10] == "1998-06-14"


def test_photos_whose_names_takeout_has_cut_alike_get_their_own_dates(tmp_path):
    for n, (number, stamp) in enumerate([("", 1489838400), ("(1)", 1524398400)]):
        said = {"title": f"{'x' * 50}{n}.jpg", "photoTakenTime": {"timestamp": stamp}}
        (tmp_path / f"{'x' * 46}{number}.json").write_text(json.dumps(said))
    found = [of_photo(photo(tmp_path / f"{'x' * 50}{n}.jpg", ANN), pytest.fail) for n in range(3)]
    assert [each.date and each.date[:4] for each in found] == ["2017", "2018", None]
