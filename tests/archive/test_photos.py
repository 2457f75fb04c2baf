"""Each photo is an item of its own."""

import shutil

import numpy as np
import PIL.Image
import pytest

from pml_face import Archive
from pml_face.archive import index
from pml_face.datasets import load_dataset
from pml_face.errors import DataError
from tests.support.archives import all_tracks, sql, state_of
from tests.support.photos import box_of, confirmed, photo, xmp
from tests.support.videos import ANN, BOB, CAST, CAT, encode, frames_of, write_pictures


@pytest.fixture
def album(tmp_path):
    photo(tmp_path / "album/2019/pair.jpg", ANN, BOB, date="2019:07:04 12:30:00")
    photo(tmp_path / "album/2020/ann.png", ANN, shot=9)
    return tmp_path / "album"


@pytest.fixture
def kept(album, demo_model):
    made = Archive.create(album.parent / "album.pmla", embedder="hog")
    made.index(album)
    made.label("Ann", min(made.tracks("v1"), key=lambda t: box_of(made, t)[0]).track)
    return made


@pytest.fixture
def reads(monkeypatch):
    read, real = [], index.read_photo
    monkeypatch.setattr(index, "read_photo", lambda f, p: read.append(p.name) or real(f, p))
    return read


def test_a_photo_has_faces_and_a_date_but_no_screen_time(kept, album):
    encode(album / "2019/bob.mp4", frames_of(BOB))
    done = kept.index(album)
    assert (done.added, done.unchanged, done.videos, done.photos) == (1, 2, 1, 2)
    items = [(v.is_photo, v.tracks, v.date) for v in kept.videos()]
    assert items == [(False, 1, None), (True, 2, "2019-07-04T12:30:00"), (True, 1, None)]
    (ann,) = kept.people(named=True)
    assert (ann.seconds, ann.videos, ann.photos) == (0, 0, ann.tracks)


def test_adding_moving_or_deleting_one_reads_no_other_and_keeps_the_labels(kept, album, reads):
    before = confirmed(kept)
    photo(album / "2019/a.jpg", CAT)
    assert kept.index(album).added == 1
    shutil.move(album / "2019/pair.jpg", album)
    assert kept.index(album).moved == 1
    (album / "2020/ann.png").unlink()
    assert len(kept.index(album, prune=True).removed_videos) == 1
    assert (reads, confirmed(kept)) == (["a.jpg"], before)


def test_a_photo_that_is_retagged_and_moved_at_once_is_the_same_photo(kept, album):
    before = state_of(kept)
    (album / "2019/pair.jpg").unlink()
    photo(album / "new.jpg", ANN, BOB, date="1999:01:01 10:00:00", xmp=xmp())
    done = kept.index(album)
    assert (done.added, done.moved, done.missing, state_of(kept)) == (0, 1, 0, before)
    assert kept.video("v1").date == "1999-01-01T10:00:00"


def test_an_erased_face_stays_erased_when_its_photo_is_retagged(kept, album):
    kept.erase(next(t.track for t in kept.tracks("v1") if t.confirmed))
    photo(album / "2019/pair.jpg", ANN, BOB, date="1999:01:01 10:00:00")
    kept.index(album)
    assert len(kept.tracks("v1")) == 1


def test_labels_come_back_with_a_removed_photo(kept, album):
    before = confirmed(kept)
    assert kept.remove(album / "2019").summary.startswith("Removed 1 photo with 2 tracks")
    kept.index(album)
    assert confirmed(kept) == before
    assert {each.end for each in all_tracks(kept)} == {0}


def test_a_live_photo_or_a_raw_file_counts_once_but_a_film_with_a_poster_twice(kept, album):
    for name in ("IMG_1", "film"):
        photo(album / f"{name}.JPG", CAT, shot=8 + (name == "film"))
    encode(album / "IMG_1.MOV", frames_of(CAT, 3))
    encode(album / "film.mov", frames_of(CAT, 6))
    (album / "IMG_1.CR2").write_bytes(b"II*\0raw")
    done = kept.index(album)
    assert (done.added, done.videos, done.failures) == (3, 1, ())


def test_a_damaged_photo_costs_no_other(kept, album, cli):
    (album / "bad.jpg").write_bytes(photo(album / "good.jpg", CAT).read_bytes()[:900])
    assert cli("index", kept.path, album).fails(1, "bad.jpg", "damaged")
    assert kept.info().photos == 3


def test_a_folder_of_frames_stays_one_video(kept, album, caplog, cli, tmp_path):
    frames = write_pictures(album / "frames", frames_of(CAT, 0.4))
    assert cli("index", kept.path, frames, "--frames", "--json").json["added"] == 1
    kept.label("Cat", kept.tracks("v3")[0].track)
    before = state_of(kept)
    assert kept.index(album).unchanged == 3
    photo(frames / "0.png", BOB)
    assert (kept.index(album).added, state_of(kept)) == (0, before)
    assert "Add --frames" in caplog.text
    assert cli("export", kept.path, "--cuts", tmp_path / "cuts").status == 0


def test_a_photo_from_format_1_loses_its_screen_time(kept, album):
    sql(kept.path, "DELETE FROM recordings")
    sql(kept.path, "UPDATE videos SET duration = 0.2")
    sql(kept.path, "UPDATE tracks SET end = 0.2")
    before = confirmed(kept)
    assert (kept.index(album).added, kept.info().photos, confirmed(kept)) == (0, 2, before)


def test_every_output_takes_photos(kept, album, cli, tmp_path):
    encode(album / "ann.mp4", frames_of(ANN))
    kept.index(album)
    kept.label("Ann", kept.tracks("v3")[0].track)
    forms = ["csv", "boxes", "report", "otio", "subtitles", "edl", "elan", "cuts", "annotate"]
    flags = [part for form in forms for part in (f"--{form}", tmp_path / form)]
    done = cli("export", kept.path, "--person", "Ann", *flags, "--json")
    assert done.status == 0
    assert {(row["is_photo"], row["seconds"]) for row in done.json} == {(False, 2), (True, 0)}
    assert len(list((tmp_path / "cuts").glob("*/*"))) == 1
    assert "pair.jpg" in (tmp_path / "report").read_text()


def test_small_faces_in_a_24_megapixel_photo_are_found(tmp_path, sface):
    canvas = PIL.Image.new("RGB", (6000, 4000), (48, 48, 48))
    for number, person in enumerate(CAST):  # the faces are 32 to 65 pixels high
        side, face = 56 + 9 * number, PIL.Image.fromarray(frames_of(person, 0.1)[0])
        canvas.paste(face.resize((side, side)), (300 + 700 * number, 200 + 450 * number))
    canvas.save(tmp_path / "crowd.jpg", quality=92)
    made = Archive.create(tmp_path / "a.pmla", **sface)
    made.index(tmp_path / "crowd.jpg")
    lefts = sorted(6000 * box_of(made, track)[0] for track in all_tracks(made))
    assert lefts == pytest.approx(330 + 700 * np.arange(len(CAST)), abs=25)


def test_a_flat_folder_names_each_file_after_its_person(tmp_path, kept):
    for name, person in [("Ada Lovelace", CAT), ("Ada Lovelace (2)", CAT), ("Bob", BOB)]:
        photo(tmp_path / f"flat/{name}.jpg", person, shot=8 + ("2" in name))
    assert "3 clips of Ada Lovelace, Bob" in kept.enroll_all(tmp_path / "flat").summary
    photo(tmp_path / "flat/IMG_0001.jpg", BOB)
    with pytest.raises(DataError, match="not named after a person"):
        load_dataset(tmp_path / "flat")
