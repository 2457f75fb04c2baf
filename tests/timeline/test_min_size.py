"""Leaving out the time in which a face is small."""

from dataclasses import replace

import numpy as np
import pytest

from pml_face.identity import Verdict
from pml_face.people.stored_video import NamedTrack
from pml_face.timeline.intervals import IntervalBuilder
from tests.support.tracks import made_up_track
from tests.support.videos import ANN, BOB, blank, encode, frames_of


def intervals_of(*tracks, step=1, max_gap=3):
    """Each track is a start, and a face's height in each `step` of seconds."""
    builder = IntervalBuilder("a.mp4", max_gap, True, 0.2)
    for start, heights in tracks:
        track = made_up_track([1.0], start, start + len(heights))
        track = replace(track, boxes=np.array([[0, 0, 0.1, each] for each in heights]))
        times = {key: step * getattr(track, key) for key in ("times", "shown_until", "end")}
        track = replace(track, **times, sample_times=times["times"][:1])
        builder.add(NamedTrack(track, Verdict("Ada"), 1))
    return [(e.start, e.end, e.seconds, len(e.sightings)) for e in builder.close(np.inf)]


def test_a_face_counts_only_while_it_is_large():
    assert intervals_of((0, [0.1, 0.1, 0.2, 0.3, 0.1])) == [(2, 4, 2, 2)]
    assert intervals_of((0, [0.1, 0.1])) == []
    assert intervals_of((0, [0.1, 0.3, 0.1]), step=0.2) == []  # which would be a flash in a reel


def test_an_absence_and_a_dip_are_bridged_and_a_wide_shot_is_not():
    assert intervals_of((0, [0.3]), (3, [0.3])) == [(0, 4, 2, 2)]
    assert intervals_of((0, [0.3, 0.1, 0.3]), step=0.2) == [(0, 0.6, 0.4, 2)]
    assert intervals_of((0, [0.3]), (1, [0.1, 0.1]), (3, [0.3])) == [(0, 1, 1, 1), (3, 4, 1, 1)]
    distant = (0, [0.3, *18 * [0.1], 0.3])
    assert intervals_of(distant) == [(0, 1, 1, 1), (19, 20, 1, 1)]
    assert intervals_of(distant, (9, [0.3])) == [(0, 1, 1, 1), (9, 10, 1, 1), (19, 20, 1, 1)]


def test_a_dip_splits_nothing_even_if_no_absence_is_bridged():
    jitter = (0, [0.3, 0.1, 0.1, 0.3, 0.3])
    assert intervals_of(jitter, step=0.2, max_gap=0) == [(0, 1, 0.6, 3)]
    assert len(intervals_of(jitter, (6, [0.3]), step=0.2, max_gap=0)) == 2


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """ANN is near all the time, and BOB beside her is half as large."""
    far = [np.vstack([each, blank(0.1)[0]]) for each in frames_of(BOB, 2)]
    near = [each.repeat(2, 0).repeat(2, 1) for each in frames_of(ANN, 2)]
    frames = list(map(np.hstack, zip(near, far, strict=True)))
    return encode(tmp_path_factory.mktemp("sizes") / "a.mp4", frames)


def test_a_scan_leaves_out_background_faces_and_keeps_their_cuts(cli, demo_model, video, tmp_path):
    def people(*flags):
        found = cli("scan", demo_model, video, "--closed-set", "--cuts", tmp_path, "--json", *flags)
        return {row["person"] for row in found.json}

    assert people() == {ANN, BOB}
    assert people("--min-size", 0.35) == {ANN}
    assert len(list(tmp_path.glob("*/*.mp4"))) == 2
    asked = ("scan", demo_model, video, "--closed-set", "--person", BOB, "--min-size", 0.35)
    assert "No such moment was found" in cli(*asked).out
    for share in ("15", "-0.1", "nan"):
        assert cli("scan", demo_model, video, f"--min-size={share}").fails(2, "from 0 to 1")
