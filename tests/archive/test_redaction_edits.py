"""The edits of a redaction in the archive."""

import pytest

from pml_face import Archive
from pml_face.archive.redaction_edits import MOST_KEYFRAMES, RedactionEdits
from pml_face.errors import DataError, NotFoundError
from tests.support.archives import sql, track_in
from tests.support.videos import ANN, BOB, CAT, remux

BOX = {"box": (0.1, 0.2, 0.3, 0.6), "start": 0.5, "path": [(0.5, 0.1, 0.2, 0.3, 0.6)]}
CLICK = {"action": "hide", "time": 1, "x": 0.25, "y": 0.125}


@pytest.fixture
def named(archive):
    for name, person in {"Ann": ANN, "Bob": BOB, "Cat": CAT}.items():
        archive.label(name, track_in(archive, f"{person}-1").track)
    return archive


def ticked(archive):
    edits = archive.redaction_edits("v1").edits
    return edits.keep, edits.hide


def test_edits_are_kept_outside_the_history_and_go_with_their_video(named):
    edits = RedactionEdits(keep=["Ann"], margin=0.5, mute=True, add=[BOX], decisions=[CLICK])
    saved = named.save_redaction_edits("v1", edits)
    assert (saved.edits, Archive(named.path).redaction_edits("v1")) == (edits, saved)
    assert named.redaction_edits("v2").edits == RedactionEdits()
    assert "Cat" in named.undo().summary
    named.remove("v1")
    assert (
        sql(named.path, "SELECT video FROM redactions UNION SELECT 1 FROM redaction_people") == []
    )
    with pytest.raises(NotFoundError):
        named.save_redaction_edits("v1", edits)


def test_a_save_that_would_lose_other_edits_or_names_nobody_is_refused(named):
    empty = named.redaction_edits("v1")
    first = named.save_redaction_edits("v1", RedactionEdits(add=[BOX]), empty.version)
    with pytest.raises(DataError, match="meanwhile"):
        named.save_redaction_edits("v1", RedactionEdits(mute=True), empty.version)
    with pytest.raises(NotFoundError, match="Dan"):
        named.save_redaction_edits("v1", RedactionEdits(keep=["Dan"]), first.version)
    assert named.save_redaction_edits("v1", first.edits, empty.version) == first


def test_ticks_follow_a_rename_a_merge_and_its_undo_and_hiding_wins(named):
    named.save_redaction_edits("v1", RedactionEdits(keep=["Ann"], hide=["Bob"]))
    named.rename("Ann", "Anna")
    assert ticked(named) == (("Anna",), ("Bob",))
    named.rename("Bob", "Anna")
    assert ticked(named) == ((), ("Anna",))
    named.undo()
    assert ticked(named) == (("Anna",), ("Bob",))


def test_forgetting_leaves_no_name_and_shows_nobody_new(named):
    named.rename("Ann", "Annunziata")
    named.save_redaction_edits("v1", RedactionEdits(hide=["Annunziata", "Bob"], add=[BOX]))
    named.save_redaction_edits("v2", RedactionEdits(keep=["Annunziata", "Bob"]))
    named.forget("Annunziata", tracks=False)
    assert ticked(named) == ((), ())
    assert len(named.redaction_edits("v1").edits.add) == 1
    assert named.redaction_edits("v2").edits.keep == ("Bob",)
    assert b"Annunziata" not in named.path.read_bytes()


def test_forgetting_a_face_takes_the_clicks_that_would_show_it(named):
    video, on_it = track_in(named, f"{ANN}-1").video_id, {"time": 0.2, "x": 0.5, "y": 0.5}
    shown = [on_it | {"action": action} for action in ("keep", "delete")]
    others = [on_it | {"action": "hide"}, on_it | {"action": "keep", "x": 0.01}]
    named.save_redaction_edits(video, RedactionEdits(keep=["Ann"], decisions=shown + others))
    named.forget("Ann", tracks=True)
    assert named.redaction_edits(video).edits == RedactionEdits(decisions=others)


def test_edits_turn_with_a_video_whose_rotation_is_corrected(archive, footage):
    track = track_in(archive, f"{ANN}-1")
    archive.save_redaction_edits(track.video_id, RedactionEdits(add=[BOX], decisions=[CLICK]))
    path = next(footage.rglob(f"{ANN}-1.mp4"))
    turned = footage.parent / "turned.mp4"
    remux(path, turned, tweak=lambda stream: stream.set_display_rotation(90))
    turned.replace(path)
    archive.index(footage)
    edits = archive.redaction_edits(track.video_id).edits
    assert edits.add[0].path[0] == pytest.approx((0.5, 0.2, 0.7, 0.6, 0.9))
    assert (edits.decisions[0].x, edits.decisions[0].y) == (0.125, 0.75)


def test_keyframes_must_be_in_order_and_within_the_limit():
    row = (0.1, 0.2, 0.3, 0.6)
    with pytest.raises(ValueError, match="must increase"):
        RedactionEdits(add=[{"box": row, "path": [(1, *row), (1, *row)]}])
    half = {"box": row, "path": [(n, *row) for n in range(MOST_KEYFRAMES // 2 + 1)]}
    with pytest.raises(ValueError, match="100,000 keyframes"):
        RedactionEdits(add=[half, half])
