"""Undo and redo, and changes that must say what they do before they are made."""

import pytest

from pml_face import Archive
from pml_face.archive import ClientView, SideEffectError
from pml_face.errors import DataError
from tests.support.archives import all_tracks, group_of, is_whole, state_of, track_in
from tests.support.videos import ANN, BOB, CAT


def contents(archive):
    """All that a change can alter. A group is known by its tracks, as a redo renumbers it."""
    tracks = all_tracks(archive)
    mates = {t.track: {o.track for o in tracks if o.group == t.group} for t in tracks}
    named = [(p.id, p.person, p.face) for p in archive.people(named=True)]
    info = archive.info()
    return mates, {t.track: (t.person, t.confirmed) for t in tracks}, named, info.clips, info.undo


def test_every_kind_of_change_is_undone_and_redone_exactly(archive, demo):
    ann, other = (track_in(archive, f"{ANN}-{number}") for number in (1, 2))
    changes = [
        lambda: archive.label("Ann", ann.track),
        lambda: archive.label("Bob", group_of(archive, BOB)),
        lambda: archive.label("Twin", other.track, is_move=True),
        lambda: archive.rename("Twin", "Ann"),
        lambda: archive.choose_portrait(other.track),
        lambda: archive.split(track_in(archive, f"{CAT}-1").track),
        lambda: archive.add_face("Drawn", ann.video_id, 0, (0.0, 0.0, 0.2, 0.2)),
        lambda: archive.label("Bob", archive.tracks(ann.video_id)[-1].track),
        lambda: archive.enroll("New", demo.people / "s27/clip1.mp4"),
        lambda: archive.refit(false_alarm=0.001),
        lambda: archive.ignore(ann.track),
    ]
    states, made = [contents(archive)], []
    for change in changes:
        made.append(change().id)
        states.append(contents(archive))
    for _ in range(2):
        for before in states[-2::-1]:
            archive.undo()
            assert contents(archive) == before
        assert [each.id for each in archive.undone()] == made
        for number, after in zip(made, states[1:], strict=True):
            assert archive.redo(number).id == number
            assert contents(archive) == after
    assert archive.info().false_alarm == 0.001
    assert is_whole(archive.path)


@pytest.mark.parametrize(
    "meanwhile",
    [
        lambda other: other.label("Cat", group_of(other, CAT)),
        lambda other: (other.label("Cat", group_of(other, CAT)), other.undo()),
        lambda other: other.undo(),
        lambda other: other.erase(track_in(other, f"{BOB}-1").track),
        lambda other: other.remove(track_in(other, f"{BOB}-1").video),
    ],
)
def test_nothing_is_redone_once_the_archive_has_changed(archive, meanwhile):
    archive.label("Ann", group_of(archive, ANN))
    archive.label("Bobby", group_of(archive, BOB))
    archive.undo()
    assert b"Bobby" not in archive.path.read_bytes()
    meanwhile(Archive(archive.path))
    assert archive.undone() == []
    with pytest.raises(DataError, match="nothing to redo"):
        archive.redo()


@pytest.mark.parametrize(
    ("change", "effect"),
    [
        (lambda a, shown: a.label("Bob", "p1", shown=shown), "Ann would lose 4 confirmed faces"),
        (lambda a, shown: a.ignore("p1", shown=shown), "Ann would lose 4 confirmed faces"),
        (lambda a, shown: a.rename("Ann", "Bob", shown=shown), "Ann would be merged"),
    ],
)
def test_a_side_effect_waits_until_it_is_accepted(archive, change, effect):
    archive.label("Ann", group_of(archive, ANN))
    last, before = archive.label("Bob", group_of(archive, BOB)).id, state_of(archive)
    with pytest.raises(SideEffectError, match=effect) as refusal:
        change(archive, ClientView(last, accepted=[]))
    assert state_of(archive) == before
    assert change(archive, ClientView(last, accepted=refusal.value.effects)).id


@pytest.mark.parametrize("tracks", [False, True])
def test_an_old_view_does_not_forget_somebody_who_was_merged_in(archive, tracks):
    archive.label("Ann", group_of(archive, ANN))
    shown = ClientView(archive.label("Bob", group_of(archive, BOB)).id, {"p1": "Ann"})
    archive.rename("Bob", "Ann")
    with pytest.raises(DataError, match="changed meanwhile"):
        archive.forget("Ann", tracks=tracks, shown=shown)
    archive.undo()
    assert archive.names() == ["Ann", "Bob"]


def test_forgetting_takes_no_face_with_another_name_and_spares_those_asked(archive):
    archive.label("Ann", track_in(archive, f"{ANN}-1").track)
    archive.label("Bob", track_in(archive, f"{BOB}-1").track)
    before, guess = state_of(archive), track_in(archive, f"{ANN}-2").track
    for number in (1, 2):  # confirmed, and guessed
        with pytest.raises(DataError, match="has the name Bob"):
            archive.forget("Ann", tracks=True, also=track_in(archive, f"{BOB}-{number}").track)
    assert state_of(archive) == before
    assert len(archive.forget("Ann", tracks=True, besides=guess).erased) == 3
    assert guess in state_of(archive)
