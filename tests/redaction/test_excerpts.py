"""What the user has corrected in an archive holds for excerpts and new encodings."""

import shutil
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import pytest

from pml_face import Archive, Clip
from pml_face.archive import excerpts
from pml_face.archive.redaction_edits import RedactionEdits
from pml_face.cli.demo_videos import FPS
from pml_face.media import read_frames
from pml_face.redaction import redact
from tests.support.archives import all_tracks, track_in
from tests.support.photos import LEFT, RIGHT, photo
from tests.support.videos import ANN, BOB, CAT, STRANGER, blank, encode, frames_of

#: Cat for 2 seconds, Ann for 2 and Bob for 2.
FRAMES = [*frames_of(CAT), *frames_of(ANN), *frames_of(BOB)]


def part(start, end):
    return FRAMES[round(start * FPS) : round(end * FPS)]


@pytest.fixture
def archive(tmp_path, sface):
    archive = Archive.create(tmp_path / "a.pmla", **sface)
    archive.index(encode(tmp_path / "talk.mp4", FRAMES))
    archive.enroll("Ann", photo(tmp_path / "ann.jpg", ANN))
    return archive


@pytest.fixture
def rejected(archive):
    archive.label("Ann", track_in(archive, "talk", 3).track, is_them=False)
    return archive


@pytest.fixture
def decoded(monkeypatch):
    """The name of the file in each decoding that the search starts."""
    names = []

    def noting(clip, fps):
        names.append(clip.path.name)
        return read_frames(clip, fps)

    monkeypatch.setattr(excerpts, "read_frames", noting)
    return names


def carried(archive, path, shown=("Ann",)):
    found = archive.recognizer().faces_to_cover(Clip(path), True)
    return [each.rows for each in found if each.must_be_covered(shown, ())]


def spans(archive, path):
    return [(rows[0, 0], rows[-1, 1]) for rows in carried(archive, path)]


def about(*wanted):
    return [pytest.approx(span, abs=0.21) for span in wanted]


def holds(faces, x, y):
    rows = np.vstack(faces)
    return bool(((rows[:, 2:4] < (x, y)) & (rows[:, 4:] > (x, y))).all())


def test_a_rejected_face_is_not_shown_in_an_excerpt(archive, tmp_path, models, monkeypatch):
    monkeypatch.setenv("PML_FACE_MODELS", str(models))
    excerpt = encode(tmp_path / "excerpt.mp4", part(2.3, 3.8))

    def visible(name):
        (done,) = redact(excerpt, tmp_path / name, people=archive.recognizer(), keep="Ann")
        face = [f.image[60:110, 60:100].std() > 8 for f in read_frames(Clip(done.out), FPS)]
        return any(face)

    assert visible("before.mp4")
    archive.label("Ann", track_in(archive, "talk", 3).track, is_them=False)
    assert not visible("after.mp4")


@pytest.mark.parametrize("correction", ["ignore", "erase"])
def test_a_correction_holds_until_it_is_undone(archive, tmp_path, correction):
    excerpt = encode(tmp_path / "excerpt.mp4", part(1.1, 5))
    getattr(archive, correction)(track_in(archive, "talk", 3).track)
    assert spans(archive, excerpt) == about((0.9, 2.9))
    assert holds(carried(archive, excerpt), 0.5, 0.6)
    if correction == "ignore":
        archive.undo()
        assert not carried(archive, excerpt)


def test_other_codecs_sizes_and_frame_rates_are_matched(rejected, tmp_path):
    smaller = [cv2.resize(frame, (96, 96), interpolation=cv2.INTER_AREA) for frame in part(1, 5)]
    times = [number / FPS for number in range(0, len(smaller), 2)]
    copy = encode(tmp_path / "copy.mkv", smaller[::2], "mpeg4", times=times)
    assert spans(rejected, copy) == about((1, 3))


def test_a_second_from_the_middle_of_a_track_is_covered_throughout(rejected, tmp_path):
    assert spans(rejected, encode(tmp_path / "a.mp4", part(2.5, 3.5))) == [pytest.approx((0, 1))]


def test_boxes_follow_the_picture_between_black_bars(rejected, tmp_path):
    wide = [np.pad(frame, [(0, 0), (160, 160), (0, 0)]) for frame in part(2, 4)]
    (rows,) = carried(rejected, encode(tmp_path / "wide.mp4", wide))
    assert holds([rows], 0.5, 0.6)
    assert 1 / 3 < rows[:, 2].min() < rows[:, 4].max() < 2 / 3


@pytest.mark.parametrize("batch", [600, 12])
def test_an_edit_of_several_videos_is_matched(rejected, tmp_path, monkeypatch, batch):
    monkeypatch.setattr(excerpts, "_BATCH", batch)
    other = [*blank(9), *frames_of(STRANGER, 3)]  # the face spans two windows
    rejected.index(encode(tmp_path / "other.mp4", other))
    rejected.ignore(track_in(rejected, "other", 10).track)
    edit = encode(tmp_path / "edit.mp4", [*other[-3 * FPS :], *part(0, 2), *part(3, 4), *blank(1)])
    found = spans(rejected, edit)
    seconds = [any(start <= time < end for start, end in found) for time in np.arange(0.5, 7)]
    assert seconds == [True, True, True, False, False, True, False]


def test_other_footage_of_the_same_person_is_left_alone(rejected, tmp_path):
    assert not carried(rejected, encode(tmp_path / "b.mp4", frames_of(ANN, 3, (0, 1))[::-1]))
    assert not carried(rejected, encode(tmp_path / "c.mp4", part(0, 1.8)))


@pytest.mark.parametrize("is_erased", [False, True])
def test_a_drawn_face_holds_for_a_smaller_photo(tmp_path, sface, is_erased):
    image = np.array(PIL.Image.open(path := photo(tmp_path / "a.png", STRANGER, ANN)))
    noise = np.random.default_rng(0).integers(0, 255, (10, 10, 3), np.uint8)
    image[:, :160] = cv2.resize(noise, (160, 160))
    PIL.Image.fromarray(image).save(path)
    PIL.Image.fromarray(image).resize((200, 100)).save(copy := tmp_path / "small.jpg")
    archive = Archive.create(tmp_path / "a.pmla", **sface)
    archive.index(path)
    archive.add_face("Dan", "v1", 0, LEFT)
    if is_erased:
        archive.erase(["t2"])
    ((row,),) = carried(archive, copy)
    assert row[2:] == pytest.approx(LEFT, abs=0.01)
    assert bool(carried(archive, copy, shown=["Dan"])) == is_erased
    assert not holds([row[None]], RIGHT[0], RIGHT[1])


def test_a_face_that_was_hidden_in_the_editor_is_covered_in_an_excerpt(archive, tmp_path):
    excerpt = encode(tmp_path / "excerpt.mp4", part(1.1, 5))
    for action, wanted in [("hide", about((0.9, 2.9))), ("keep", []), ("delete", [])]:
        click = {"action": action, "time": 3, "x": 0.5, "y": 0.6}
        archive.save_redaction_edits("v1", RedactionEdits(decisions=[click]))
        assert spans(archive, excerpt) == wanted


@pytest.mark.parametrize(("start", "end", "covered"), [(0, None, (0, 3)), (2, 3, (1, 2))])
def test_a_box_from_the_editor_is_wholly_covered_in_an_excerpt(
    tmp_path, sface, models, monkeypatch, start, end, covered
):
    monkeypatch.setenv("PML_FACE_MODELS", str(models))
    tagged = np.array(FRAMES)
    tagged[:, 144:156, 40:120] = 255
    archive = Archive.create(tmp_path / "a.pmla", **sface)
    archive.index(encode(tmp_path / "talk.mp4", tagged))
    box = {"box": (0.25, 0.9, 0.75, 0.975), "start": start, "end": end}
    archive.save_redaction_edits("v1", RedactionEdits(add=[box]))
    archive.enroll("Ann", photo(tmp_path / "ann.jpg", ANN))
    excerpt = encode(tmp_path / "excerpt.mp4", tagged[FPS : 4 * FPS])
    people = archive.recognizer()
    (done,) = redact(excerpt, tmp_path / "out.mp4", people=people, keep="Ann", margin=0)
    frames = list(read_frames(Clip(done.out), FPS))
    tags = [f.image[145:155, 41:119] for f in frames if covered[0] <= f.time < covered[1]]
    assert max(each.max() for each in tags) < 128
    assert "Ann" in {each.person for each in done.visible}


def test_a_box_from_the_editor_holds_for_a_smaller_photo(tmp_path, sface):
    archive = Archive.create(tmp_path / "a.pmla", **sface)
    archive.index(path := photo(tmp_path / "a.png", STRANGER, ANN))
    archive.save_redaction_edits("v1", RedactionEdits(add=[{"box": LEFT}]))
    PIL.Image.open(path).resize((200, 100)).save(copy := tmp_path / "small.jpg")
    ((row,),) = carried(archive, copy)
    assert row[2:] == pytest.approx(LEFT, abs=0.01)


def test_an_erased_face_is_found_with_no_thumbnail_left(archive, tmp_path):
    archive.erase([each.track for each in all_tracks(archive)])
    assert spans(archive, encode(tmp_path / "a.mp4", part(2.5, 3.5))) == about((0, 1))


def test_a_rejected_face_that_has_another_name_is_shown_only_under_that(rejected, tmp_path):
    excerpt = encode(tmp_path / "excerpt.mp4", part(2, 4))
    rejected.enroll("Bob", photo(tmp_path / "bob.jpg", BOB))
    rejected.label("Grace", track_in(rejected, "talk", 3).track)
    choices = [[], ["Ann"], ["Ann", "Bob"], ["Bob"], ["Grace"], ["Ann", "Grace"]]
    is_covered = [bool(carried(rejected, excerpt, shown=shown)) for shown in choices]
    assert is_covered == [True, True, True, True, False, False]


def test_a_rejection_is_carried_to_the_indexed_file_too(rejected, tmp_path):
    assert spans(rejected, tmp_path / "talk.mp4") == about((2, 4))
    rejected.enroll("Bob", photo(tmp_path / "bob.jpg", BOB))
    assert not carried(rejected, tmp_path / "talk.mp4", shown=["Bob"])


def test_the_thumbnail_stands_in_for_an_offline_file(rejected, tmp_path, caplog):
    (tmp_path / "talk.mp4").unlink()
    ((start, end),) = spans(rejected, encode(tmp_path / "copy.mkv", FRAMES, "mpeg4"))
    assert (start, end) == pytest.approx((2, 4), abs=0.21)
    assert "talk.mp4 is missing" in caplog.text


def test_nothing_is_decoded_without_corrections_or_for_an_indexed_file(archive, tmp_path, decoded):
    assert not carried(archive, encode(tmp_path / "excerpt.mp4", part(2, 4)))
    archive.ignore(track_in(archive, "talk", 3).track)
    assert spans(archive, tmp_path / "talk.mp4") == about((2, 4))
    assert decoded == []


def test_only_a_few_of_many_corrected_files_are_decoded(archive, tmp_path, decoded):
    shots = [(person, shot) for person in (BOB, CAT, STRANGER) for shot in range(8)]
    archive.index([photo(tmp_path / f"{p}-{shot}.png", p, shot=shot) for p, shot in shots])
    archive.ignore([each.track for each in all_tracks(archive)])
    assert carried(archive, photo(tmp_path / "copy.jpg", CAT, shot=5))
    assert decoded[:2] == ["copy.jpg", f"{CAT}-5.png"]
    assert len(decoded) <= 10


def test_an_unreadable_clip_is_left_for_the_redaction_to_report(rejected, tmp_path):
    (broken := tmp_path / "broken.mp4").write_bytes(b"not a video")
    assert carried(rejected, broken) == []


@pytest.mark.parametrize("version", [1, 2])
def test_an_archive_of_an_earlier_format_is_searched_too(version, tmp_path):
    fixture = Path(__file__).parents[1] / f"fixtures/format-{version}.pmla"
    archive = Archive(shutil.copy(fixture, tmp_path))
    archive.ignore([each.track for each in all_tracks(archive)])
    assert carried(archive, encode(tmp_path / "copy.mp4", frames_of(ANN)))
