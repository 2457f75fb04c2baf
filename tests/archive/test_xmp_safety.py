"""A sidecar never names other pixels than it was made for, and never loses what a user typed."""

import re
import shutil
from pathlib import Path

import PIL.Image
import pytest

from pml_face import Archive
from tests.support.archives import all_tracks
from tests.support.photos import (
    LEFT,
    RIGHT,
    box_of,
    confirmed,
    photo,
    read_as_digikam,
    rewrite_as_digikam,
    xmp,
)
from tests.support.videos import ANN, BOB, CAT, STRANGER, encode, frames_of


@pytest.fixture
def pair(tmp_path, demo_model):
    return photo(tmp_path / "album/pair.jpg", ANN, BOB)


def indexed(path, name="a.pmla"):
    archive = Archive.create(path.parent.with_name(name), embedder="hog")
    archive.index(path.parent)
    return archive


def sidecar_of(path):
    return Path(f"{path}.xmp")


def left_in(archive):
    return min(all_tracks(archive), key=lambda track: box_of(archive, track)[0]).track


@pytest.mark.parametrize("schemas", [["mwg"], ["microsoft"], ["mwg", "microsoft"]])
@pytest.mark.parametrize("is_rejected", [False, True])
def test_a_users_name_returns_when_its_correction_is_undone(pair, schemas, is_rejected):
    sidecar_of(pair).write_bytes(xmp(("Ann", LEFT), ("Bob", RIGHT), schemas=schemas))
    archive = indexed(pair)
    archive.label("Ann" if is_rejected else "Oops", left_in(archive), is_them=not is_rejected)
    archive.write_sidecars(pair.parent)
    assert read_as_digikam(sidecar_of(pair)) == ({"Bob"} if is_rejected else {"Oops", "Bob"})
    archive.index(pair.parent)
    assert archive.write_sidecars(pair.parent).written == ()
    for _ in range(2):
        archive.undo()
    archive.write_sidecars(pair.parent)
    assert read_as_digikam(sidecar_of(pair)) == {"Ann", "Bob"}
    assert archive.index(pair.parent).labels == 0
    assert {name for _, name, _ in confirmed(indexed(pair, "b.pmla"))} == {"Ann", "Bob"}


def test_a_correction_is_undone_also_after_digikam_has_rounded_its_box(pair):
    sidecar_of(pair).write_bytes(xmp(("Ann", (0.1317, 0.3349, 0.3712, 0.8976))))
    archive = indexed(pair)
    archive.label("Oops", left_in(archive))
    archive.write_sidecars(pair.parent)
    rewrite_as_digikam(sidecar_of(pair))
    archive.undo()
    archive.write_sidecars(pair.parent)
    archive.index(pair.parent)
    assert (read_as_digikam(sidecar_of(pair)), archive.names()) == ({"Ann"}, ["Ann"])


def test_another_archive_does_not_take_a_rejection_back(pair):
    sidecar_of(pair).write_bytes(xmp(("Ann", LEFT)))
    archive = indexed(pair)
    archive.label("Ann", left_in(archive), is_them=False)
    archive.write_sidecars(pair.parent)
    indexed(pair, "b.pmla").write_sidecars(pair.parent)
    assert read_as_digikam(sidecar_of(pair)) == set()


@pytest.mark.parametrize("keeps_other_tags", [True, False])
def test_a_guess_that_digikam_has_saved_is_still_no_label(pair, keeps_other_tags):
    guessed = photo(pair.with_name("guess.jpg"), ANN)
    archive = indexed(pair)
    archive.enroll("Ann", photo(pair.parent.with_name("ann.jpg"), ANN))
    archive.write_sidecars(pair.parent, with_guesses=True)
    rewrite_as_digikam(sidecar_of(guessed), keeps_other_tags)
    assert read_as_digikam(sidecar_of(guessed)) == {"Ann"}
    assert archive.index(pair.parent).labels == 0
    if keeps_other_tags:
        assert confirmed(indexed(pair, "b.pmla")) == set()
        archive.write_sidecars(pair.parent)
        assert b"Ann" not in sidecar_of(guessed).read_bytes()
    sidecar_of(guessed).write_bytes(xmp(("Anne", (0.26, 0.33, 0.74, 0.9))))
    assert archive.index(pair.parent).labels == 1


@pytest.mark.parametrize("whose", ["ours", "the user's", "ours, for a new archive"])
@pytest.mark.parametrize("change", ["replaced", "cropped", "overwritten by a known photo"])
def test_a_region_does_not_follow_its_file_to_other_pixels(pair, whose, change):
    known = photo(pair.with_name("known.jpg"), STRANGER, CAT)
    if whose == "the user's":
        sidecar_of(pair).write_bytes(xmp(("Ann", LEFT)))
    archive = indexed(pair)
    if whose != "the user's":
        own = (each for each in all_tracks(archive) if each.video == str(pair))
        archive.label("Ann", min(own, key=lambda track: box_of(archive, track)[0]).track)
        archive.write_sidecars(pair.parent)
    if change == "cropped":
        photo(pair, BOB)
    elif change == "replaced":
        photo(pair, STRANGER, CAT, shot=9)
    else:
        shutil.copy(known, pair)
    archive.index(pair.parent)
    rewrite_as_digikam(sidecar_of(pair))
    archive.index(pair.parent)
    assert confirmed(indexed(pair, "b.pmla") if "new" in whose else archive) == set()
    archive.write_sidecars(pair.parent)
    assert read_as_digikam(sidecar_of(pair)) == ({"Ann"} if whose == "the user's" else set())


def test_our_marker_does_not_name_another_video(tmp_path, demo_model):
    (tmp_path / "album").mkdir()
    archive = indexed(video := encode(tmp_path / "album/a.mp4", frames_of(ANN)))
    archive.label("Ann", "t1")
    archive.write_sidecars(video.parent)
    assert confirmed(indexed(encode(video, frames_of(STRANGER)), "b.pmla")) == set()


def test_no_sidecar_is_written_for_a_photo_that_has_changed_since_it_was_indexed(pair):
    archive = indexed(pair)
    archive.label("Ann", left_in(archive))
    photo(pair, STRANGER, CAT)
    (failure,) = archive.write_sidecars(pair.parent).failures
    assert ("has changed" in failure, sidecar_of(pair).exists()) == (True, False)


@pytest.mark.parametrize(
    ("size", "shift", "names"),
    [((320, 160), 0, 2), ((960, 480), 0, 2), ((480, 160), 0, 0), ((480, 240), 0.1, 0)],
    ids=["same", "scaled", "cropped", "cropped to the same shape"],
)
def test_regions_count_only_on_the_picture_that_they_were_drawn_on(pair, size, shift, names):
    assert PIL.Image.open(pair).size == (320, 160)
    moved = [(a + shift, b, c + shift, d) for a, b, c, d in (LEFT, RIGHT)]
    sidecar_of(pair).write_bytes(xmp(*zip(["Ann", "Bob"], moved, strict=True), size=size))
    archive = indexed(pair)
    assert (len(archive.names()), len(all_tracks(archive))) == (names, 2)


@pytest.mark.parametrize(
    ("tags", "named"),
    [
        ({"photoshop:SidecarForExtension": "JPG"}, {"pair.jpg"}),
        ({"photoshop:SidecarForExtension": "CR2"}, set()),
        (
            {
                "photoshop:SidecarForExtension": "CR2",
                "exif:DateTimeOriginal": "2019-07-04T12:00:00",
            },
            {"pair.jpeg"},
        ),
        ({}, set()),
    ],
    ids=["its own", "a RAW file's", "the same shot's", "unclear"],
)
def test_a_shared_sidecar_names_only_its_own_photo(pair, tags, named):
    photo(pair.with_suffix(".jpeg"), STRANGER, CAT, date="2019:07:04 12:00:00")
    pair.with_suffix(".xmp").write_bytes(xmp(("Ann", LEFT), tags=tags))
    archive = indexed(pair)
    assert {file for file, *_ in confirmed(archive)} == named
    archive.write_sidecars(pair.parent)
    assert {e.stem for e in pair.parent.glob("*.*.xmp") if b"Ann" in e.read_bytes()} <= named


def test_a_forgotten_name_leaves_the_sidecars_of_removed_items_too(pair):
    video = encode(pair.with_name("a.mp4"), frames_of(ANN))
    archive = indexed(pair)
    for track in all_tracks(archive):
        archive.label("Ann" if box_of(archive, track)[0] < 0.5 else "Bob", track.track)
    archive.write_sidecars(pair.parent)
    archive.remove([pair, video])
    archive.forget("Ann", tracks=True)
    assert len(archive.write_sidecars(pair.parent).written) == 2
    assert b"Ann" not in sidecar_of(pair).read_bytes() + sidecar_of(video).read_bytes()
    assert read_as_digikam(sidecar_of(pair)) == {"Bob"}


def test_a_guess_that_the_last_release_marked_in_its_region_is_no_label(pair):
    marks = (
        '<mwg-rs:Extensions rdf:parseType="Resource" xmlns:p="urn:pml-face:xmp:1/">'
        "<p:Added>True</p:Added><p:Name>Ann</p:Name><p:Status>guess</p:Status></mwg-rs:Extensions>"
    )
    text = re.sub("(?=<mwg-rs:Area)", marks, xmp(("Ann", LEFT)).decode())
    sidecar_of(pair).write_text(text)
    archive = indexed(pair)
    archive.write_sidecars(pair.parent)
    assert (archive.names(), read_as_digikam(sidecar_of(pair))) == ([], set())
