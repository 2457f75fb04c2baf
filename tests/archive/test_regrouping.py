"""Splitting groups, and refusing requests from an outdated view."""

import numpy as np
import pytest

from pml_face import Archive
from pml_face.archive import ClientView, groups
from pml_face.archive.database import Database
from pml_face.errors import DataError
from tests.support.archives import all_tracks, is_whole, state_of
from tests.support.tracks import add_video, made_up_track

AXES = np.eye(8)


def film(archive, name, count=6):
    add_video(archive, name, [made_up_track(AXES[0], 2 * n, 2 * n + 1) for n in range(count)])


@pytest.fixture
def twins(tmp_path):
    """One group of six tracks that look just alike."""
    film(archive := Archive.create(tmp_path / "a.pmla", embedder="edgeface"), "1")
    return archive


def test_what_was_split_never_merges_again_and_is_undone_after_more_footage(twins):
    twins.split(["t5", "t6"])
    film(twins, "2", count=30)
    assert twins.tracks("t5")[0].group == twins.tracks("t6")[0].group != twins.tracks("t1")[0].group
    twins.undo()
    assert len({twins.tracks(f"t{n}")[0].group for n in range(1, 7)}) == 1
    assert is_whole(twins.path)
    with pytest.raises(DataError, match="leave at least one"):
        twins.split([each.track for each in all_tracks(twins)])


def test_faces_that_were_passed_over_stay_nameless_though_they_match(twins):
    twins.label("Ann", ["t1", "t2"], besides=["t3", "t4", "t5", "t6"])
    assert [each.person for each in all_tracks(twins)] == ["Ann"] * 2 + [None] * 4
    twins.forget("Ann", tracks=False)
    assert b"Ann" not in twins.path.read_bytes()
    twins.undo()
    assert len({each.group for each in all_tracks(twins)}) == 1


def test_a_moved_face_does_not_return_when_its_new_person_is_forgotten(twins):
    twins.label("Ann", ["t1", "t2"])
    before = state_of(twins)
    twins.label("Twin", ["t2", "t3"], is_move=True)
    twins.forget("Twin", tracks=False)
    assert [twins.tracks(each)[0].person for each in ("t1", "t2", "t3")] == ["Ann", None, None]
    assert b"Twin" not in twins.path.read_bytes()
    twins.undo()
    assert state_of(twins) == before


def test_an_erasure_takes_no_face_that_was_not_shown(twins):
    change = twins.label("Ann", "t1").id
    erased = [each.track for each in twins.forget("Ann", tracks=True, dry_run=True).erased]
    film(twins, "2")
    with pytest.raises(DataError, match="more faces would go"):
        twins.forget("Ann", tracks=True, shown=ClientView(change, {"p1": "Ann"}, erased=erased))
    assert len(all_tracks(twins)) == 12


def test_a_near_miss_that_has_been_named_meanwhile_is_not_erased(twins):
    change = twins.label("Ann", "t1", besides=["t2", "t3"]).id
    erased = [each.track for each in twins.forget("Ann", tracks=True, dry_run=True).erased]
    shown = ClientView(change, erased=[*erased, "t2", "t3"])
    twins.label("Twin", "t2")
    with pytest.raises(DataError, match="have been changed"):
        twins.forget("Ann", tracks=True, also="t2", shown=shown)
    assert len(all_tracks(twins)) == 6
    with pytest.raises(DataError, match="t3 has the name Twin"):
        twins.forget("Ann", tracks=True, also="t3", shown=shown)
    shown = ClientView(twins.label("Twin", "t3", is_them=False).id, erased=shown.erased)
    twins.forget("Ann", tracks=True, also="t3", shown=shown)
    assert {"t2", "t3"} & state_of(twins).keys() == {"t2"}


def test_a_request_is_refused_only_for_its_own_faces(twins):
    twins.label("Ann", "t1", shown=ClientView(0))
    typo = twins.label("Bbo", "t2", shown=ClientView(0)).id
    twins.label("Bob", "t2", shown=ClientView(0, own=[typo]))
    with pytest.raises(DataError, match="have been changed"):
        twins.label("Ann", "t3", besides="t2", shown=ClientView(0))


WIDE = np.eye(128)


def clear_tracks(face, count, first=0):
    """Each differs from the face in a direction of its own."""
    own = range(first, first + count)
    return [made_up_track(0.9 * face + 0.44 * WIDE[20 + n], 2 * n, 2 * n + 1) for n in own]


@pytest.fixture
def mixed(made_up_archive):
    """Two people in one group, as an earlier release could leave them."""
    archive = made_up_archive
    add_video(archive, "1", clear_tracks(WIDE[0], 6) + clear_tracks(WIDE[1], 4, first=6))
    with Database(archive.path).writing() as db:
        groups.unite(db, groups.stored(db, sorted(groups.codes(db)[0])))
    assert len(archive.people()) == 1
    return archive


def test_a_group_that_turns_out_to_be_two_people_is_split_and_most_keep_its_id(mixed):
    (before,) = mixed.people()
    add_video(mixed, "2", clear_tracks(WIDE[0], 3, first=10))
    found = [each.group == before.id for each in all_tracks(mixed)]
    assert found == [True] * 6 + [False] * 4 + [True] * 3
    assert is_whole(mixed.path)


def test_a_group_that_the_user_has_named_as_one_is_not_split(mixed):
    mixed.label("Ann", mixed.people()[0].id)
    add_video(mixed, "2", clear_tracks(WIDE[0], 3, first=10))
    assert len({mixed.tracks(f"t{n}")[0].group for n in range(1, 11)}) == 1


def test_an_ignored_group_stays_ignored_in_later_videos_until_that_is_undone(twins):
    twins.ignore(twins.people()[0].id)
    film(twins, "2")
    assert (twins.info().tracks, twins.info().ignored) == (0, 12)
    twins.undo()
    assert twins.info().tracks == 12


def test_a_group_stays_ignored_though_a_few_of_its_tracks_never_were(twins):
    twins.ignore(["t1", "t2", "t3", "t4", "t5"])
    film(twins, "2")
    assert twins.info().ignored == 11


def test_ignoring_some_of_a_groups_tracks_hides_no_later_ones(twins):
    twins.ignore(["t1", "t2"])
    film(twins, "2")
    assert twins.info().ignored == 2


def test_a_search_lists_the_nearest_tracks_of_a_large_group_however_poor(made_up_archive):
    archive = made_up_archive
    turned = [made_up_track(WIDE[0] + 0.7 * WIDE[1], n, n + 1, 0.5) for n in (0, 1)]
    add_video(archive, "1", turned + [made_up_track(WIDE[0], n, n + 1) for n in range(2, 300)])
    assert len(archive.people()) == 1
    assert {each.track for each in archive.find(like="t1", top=2)} == {"t1", "t2"}
