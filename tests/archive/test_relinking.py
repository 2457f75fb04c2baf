"""Grouping an archive's tracks afresh, across its videos."""

import numpy as np
import pytest

from tests.support.archives import all_tracks, is_whole
from tests.support.tracks import add_video, made_up_track

AXES = np.eye(128)


def tracks_of(*people, first=0):
    """Each is too poor for the test that splits a group, and has a direction of its own."""
    return [
        made_up_track(0.9 * AXES[person] + 0.44 * AXES[20 + n], 2 * n, 2 * n + 1, quality=0.6)
        for n, person in enumerate(people, start=first)
    ]


def groups_of(archive):
    return [each.group for each in all_tracks(archive)]


def test_a_videos_mistaken_group_is_taken_apart_and_its_id_goes_with_most_of_it(made_up_archive):
    add_video(made_up_archive, "1", tracks_of(0, 0, 0, 1), as_one=True)
    assert groups_of(made_up_archive) == ["g1", "g1", "g1", "g2"]
    add_video(made_up_archive, "2", tracks_of(1, 1, 0, first=4), as_one=True)
    assert groups_of(made_up_archive) == ["g1", "g1", "g1", "g2", "g2", "g2", "g1"]
    assert is_whole(made_up_archive.path)


@pytest.mark.parametrize("is_split", [False, True])
def test_what_the_user_has_decided_stays_as_more_footage_comes(made_up_archive, is_split):
    archive = made_up_archive
    add_video(archive, "1", tracks_of(*[0] * 12, *[1] * 12), as_one=True)
    if is_split:
        archive.split(["t1", "t2"])
    else:
        archive.label("Ann", "g1")
    before = groups_of(archive)
    add_video(archive, "2", tracks_of(*[0, 1] * 6, first=24), as_one=True)
    after = groups_of(archive)
    assert after[:24] == before
    assert set(after[24::2]) <= set(before[:12])
    assert set(after[25::2]) == {before[-1]}
