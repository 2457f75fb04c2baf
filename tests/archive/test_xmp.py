"""Names from other programs, and for them."""

import shutil
from pathlib import Path

import pytest

from pml_face import Archive
from tests.support.archives import all_tracks
from tests.support.photos import LEFT, RIGHT, box_of, confirmed, photo, stored_box, xmp
from tests.support.videos import ANN, BOB, CAT, encode, frames_of

BOTH = {("pair.jpg", "Ann", True), ("pair.jpg", "Bob", False)}
ODD_NAME = 'Zoë <b>"&" 李'


@pytest.fixture
def album(tmp_path):
    photo(tmp_path / "album/2019/pair.jpg", ANN, BOB, xmp=xmp(("Ann", LEFT), ("Bob", RIGHT)))
    return tmp_path / "album"


@pytest.fixture
def indexed(tmp_path, demo_model):
    def index(folder):
        made = Archive.create(
            tmp_path / f"{len(list(tmp_path.glob('*.pmla')))}.pmla", embedder="hog"
        )
        made.index(folder)
        return made

    return index


def track_of(archive, name):
    return next(t.track for t in all_tracks(archive) if t.person == name and t.confirmed)


def regions_in(tags):
    return {each.get("Name"): each["Area"] for each in tags["RegionInfo"]["RegionList"]}


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
def test_regions_land_and_are_written_back_in_every_orientation(
    tmp_path, indexed, exiftool, suffix
):
    for turn in range(1, 9):
        path = photo(tmp_path / f"album/{turn}{suffix}", ANN, BOB, orientation=turn, shot=turn)
        path.with_suffix(".xmp").write_bytes(xmp(("Ann", stored_box(LEFT, turn))))
    archive = indexed(tmp_path / "album")
    assert confirmed(archive) == {(f"{turn}{suffix}", "Ann", True) for turn in range(1, 9)}
    assert len(all_tracks(archive)) == 16
    archive.write_sidecars(tmp_path / "out")
    for track in (each for each in all_tracks(archive) if each.confirmed):
        path = Path(track.video)
        area = regions_in(exiftool(tmp_path / f"out/{path.name}.xmp"))["Ann"]
        left, top, right, bottom = stored_box(box_of(archive, track).tolist(), int(path.stem))
        wanted = (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
        assert [area[key] for key in "XYWH"] == pytest.approx(wanted, abs=0.002)


def test_the_real_samples_name_the_right_places(data, tmp_path, sface):
    archive = Archive.create(tmp_path / "a.pmla", **sface)
    assert archive.index(data / "xmp").labels == 13
    centres = {
        "Marie Curie": (0.368, 0.308),
        "Pierre Curie": (0.688, 0.239),
        "Joe": (0.441, 0.642),
        "Person1": (0.713, 0.380),
        "Person2": (0.286, 0.327),
        "raspberry": (0.503, 0.641),
        "leaf": (0.704, 0.149),
    }
    for track in all_tracks(archive):
        box = box_of(archive, track)
        assert (box[:2] + box[2:]) / 2 == pytest.approx(centres[track.person], abs=0.02)


def test_reading_is_one_change_that_stays_undone(album, indexed):
    archive = indexed(album)
    assert confirmed(archive) == BOTH
    assert archive.undo().summary == "Read 2 labels from XMP"
    shutil.move(album / "2019/pair.jpg", album)
    assert (archive.index(album).labels, archive.names()) == (0, [])


def test_a_label_given_here_stands_and_one_that_was_read_follows_its_tag(album, indexed):
    archive = indexed(album)
    archive.label("Anna", track_of(archive, "Ann"))
    (album / "2019/pair.jpg.xmp").write_bytes(xmp(("Annie", LEFT), ("Robert", RIGHT)))
    assert archive.index(album).labels == 1
    assert confirmed(archive) == {("pair.jpg", "Anna", True), ("pair.jpg", "Robert", False)}


@pytest.mark.parametrize("tracks", [False, True])
def test_a_forgotten_name_does_not_come_back(album, indexed, tracks):
    archive = indexed(album)
    archive.rename("Bob", "Robert")
    archive.forget("Robert", tracks=tracks)
    photo(album / "new.jpg", ANN, BOB, shot=9, xmp=xmp(("ROBERT", LEFT), ("Bob", RIGHT)))
    (album / "2019/pair.xmp").write_bytes(xmp(("Bob", (0.6, 0.25, 0.9, 0.8))))
    assert (archive.index(album).labels, archive.names()) == (0, ["Ann"])
    assert b"Bob" not in archive.path.read_bytes()


def test_an_old_name_in_a_new_photo_goes_to_the_renamed_person(album, indexed):
    archive = indexed(album)
    archive.rename("Bob", "Robert")
    photo(album / "new.jpg", ANN, BOB, shot=9, xmp=xmp(("Bob", RIGHT)))
    archive.index(album)
    assert ("new.jpg", "Robert", False) in confirmed(archive)
    assert archive.names() == ["Ann", "Robert"]


@pytest.mark.parametrize(
    "packet",
    [
        xmp(("Ann", LEFT))[:-40],
        b"\xff\xd8 not XML",
        b'<!DOCTYPE x [<!ENTITY e SYSTEM "secret.txt">]>' + xmp(("Ann", LEFT)),
        b"<a>" * 5000,
        xmp(("A" * 300, LEFT)),
        xmp(*[("Ann", LEFT)] * 300),
        xmp(("Ann", LEFT)) + b" " * 17_000_000,
    ],
    ids=["cut off", "binary", "entity", "deep", "long name", "too many", "huge"],
)
def test_a_bad_packet_gets_a_note_and_the_photo_is_indexed(tmp_path, indexed, packet, caplog):
    photo(tmp_path / "album/a.jpg", ANN, BOB).with_suffix(".xmp").write_bytes(packet)
    archive = indexed(tmp_path / "album")
    assert (len(all_tracks(archive)), archive.names()) == (2, [])
    assert [each.levelname for each in caplog.records].count("WARNING") == 1


def test_sidecars_give_a_new_archive_the_same_labels(album, indexed, exiftool, cli):
    encode(album / "cat.mp4", frames_of(CAT) + frames_of(ANN))
    photo(album / "guess.jpg", ANN)
    archive, media = indexed(album), {p: p.read_bytes() for p in album.rglob("*.*")}
    archive.label(ODD_NAME, archive.tracks("v1")[0].track)
    archive.label("Anna", track_of(archive, "Ann"))
    archive.label("Bob", track_of(archive, "Bob"), is_them=False)
    assert cli("export", archive.path, "--xmp", album, "--with-guesses").status == 0
    assert set(regions_in(exiftool(album / "guess.jpg.xmp"))) == {"Anna"}
    video = exiftool(album / "cat.mp4.xmp")
    marker = video["Tracks"][0]["Markers"][0]
    assert (marker["Name"], marker["StartTime"], marker["Duration"]) == (ODD_NAME, 0, 2000)
    assert ODD_NAME in video["PersonInImage"]
    assert confirmed(indexed(album)) == confirmed(archive) != set()
    assert media == {path: path.read_bytes() for path in media}


def test_a_sidecar_keeps_all_else_and_loses_what_no_longer_holds(tmp_path, indexed, exiftool):
    path = photo(tmp_path / "album/pair.jpg", ANN, BOB)
    path.with_suffix(".xmp").write_bytes(lightrooms := xmp(("Ann", LEFT)))
    archive, sidecar = indexed(path.parent), path.with_suffix(".jpg.xmp")
    archive.label("Bob", next(t.track for t in all_tracks(archive) if not t.confirmed))
    archive.write_sidecars(path.parent)
    tags = exiftool(sidecar)
    assert (tags["Rating"], tags["PersonInImage"]) == (4, ["Ann", "Bob"])
    assert regions_in(tags)["Ann"]["W"] == pytest.approx(LEFT[2] - LEFT[0])
    assert archive.write_sidecars(path.parent).written == ()
    archive.undo()
    assert archive.index(path.parent).labels == 0
    archive.write_sidecars(path.parent)
    assert b"Bob" not in sidecar.read_bytes()
    assert path.with_suffix(".xmp").read_bytes() == lightrooms


def test_a_damaged_sidecar_is_left_as_it_is(album, indexed, cli, tmp_path):
    archive = indexed(album)
    (sidecar := tmp_path / "out/2019/pair.jpg.xmp").parent.mkdir(parents=True)
    sidecar.write_text("<half")
    assert cli("export", archive.path, "--xmp", tmp_path / "out").fails(1, "left as it is")
    assert sidecar.read_text() == "<half"


def test_a_name_that_was_typed_since_the_last_run_outlasts_an_export(album, indexed):
    archive = indexed(album)
    (sidecar := album / "2019/pair.jpg.xmp").write_bytes(xmp(("Irene", LEFT)))
    archive.write_sidecars(album)
    assert b"Irene" in sidecar.read_bytes()
    archive.index(album)
    assert ("pair.jpg", "Irene", True) in confirmed(archive)


def test_a_correction_in_the_photo_stands_over_our_own_sidecar(album, indexed):
    archive = indexed(album)
    archive.write_sidecars(album)
    photo(album / "2019/pair.jpg", ANN, BOB, xmp=xmp(("Irene", LEFT), ("Bob", RIGHT)))
    assert archive.index(album).labels == 1
    assert ("pair.jpg", "Irene", True) in confirmed(archive)


def test_copies_with_other_rotation_tags_share_their_labels_and_each_get_a_sidecar(
    tmp_path, indexed
):
    first, turned = photo(tmp_path / "album/a/pair.jpg", ANN, BOB), tmp_path / "album/b/pair.jpg"
    turned.parent.mkdir()
    upright, sideways = (b"\x01\x12\0\3\0\0\0\1\0" + way for way in (b"\1", b"\6"))
    turned.write_bytes(first.read_bytes().replace(upright, sideways))
    assert turned.read_bytes() != first.read_bytes()
    turned.with_suffix(".xmp").write_bytes(xmp(("Ann", LEFT)))
    archive = indexed(tmp_path / "album")
    assert (len(all_tracks(archive)), confirmed(archive)) == (2, {("pair.jpg", "Ann", True)})
    archive.rename("Ann", "Anna")
    assert len(archive.write_sidecars(tmp_path / "album").written) == 2
    assert len(list(archive.timelines(video="b/*"))) == 1
