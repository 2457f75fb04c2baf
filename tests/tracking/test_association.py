"""Association, sampling and linking, on made-up boxes and features."""

from dataclasses import replace

import numpy as np
import pytest

from pml_face.tracking.association import NEW, Associator
from pml_face.tracking.linker import Evidence, Linker
from pml_face.tracking.observation import Observation, Sighting, pack, unpack
from pml_face.tracking.sampler import Reason, Sampler

ANN, BOB, ANN_TURNED = np.array([[1, 0, 0], [0, 1, 0], [0.3, 0, 0.954]])


def at(*lefts, side=40):
    return np.array([[left, 0, left + side, side] for left in lefts], float).reshape(-1, 4)


def links(*frames, camera=(0, 0)):
    associator = Associator()
    return [associator.update(found, camera).tolist() for found in frames][1:]


@pytest.mark.parametrize("seed", range(5))
def test_wandering_faces_keep_their_predecessors_in_any_order(seed):
    random, associator = np.random.default_rng(seed), Associator()
    places, before = np.arange(6) * 200.0, None
    for _ in range(20):
        places, order = places + random.uniform(-6, 6, 6), random.permutation(6)
        follows = associator.update(at(*places[order]))
        assert (follows == NEW).all() if before is None else (before[follows] == order).all()
        before = order


def test_a_face_that_gathers_speed_is_kept_and_so_is_one_that_stops():
    assert links(at(0), at(20), at(55), at(105), at(105)) == [[0]] * 4


def test_a_leap_a_change_of_size_and_an_empty_frame_break_a_link():
    assert links(at(0), at(100), at(90, side=70), at(), at(90)) == [[NEW], [NEW], [], [NEW]]


def test_faces_too_close_to_tell_apart_are_left_to_their_features():
    assert links(at(0, 30), at(14, 16)) == [[NEW, NEW]]


def test_a_pan_by_the_distance_between_two_faces_does_not_swap_them():
    assert links(at(0, 100, 200), at(0, 100, 200), camera=(-100, 0)) == [[1, 2, NEW]]


def test_nothing_is_linked_across_a_cut():
    assert links(at(0), at(0), camera=None) == [[NEW]]


def face(left, features=None, follows=NEW, score=0.9):
    points = np.vstack([at(left).reshape(2, 2), np.zeros((5, 2))])
    return Sighting(
        points, score, 0.5, follows, features is not None, features, b"jpeg", np.ones(4)
    )


def observed(*frames):
    return [
        Observation(n / 5, (n + 1) / 5, (n + 1) / 5, (400, 100), False, n == len(frames) - 1, faces)
        for n, faces in enumerate(frames)
    ]


def routine_sample(features, quality):
    return replace(face(0, features, follows=0), is_doubtful=False, quality=quality)


def tracks(*frames, knows_faces=True):
    evidence = Evidence(0.4, 0.2, 0.5, sure=0.85, clear=0.7, knows_faces=knows_faces)
    batches = Linker(evidence).link(observed(*frames))
    found = [track for batch in batches for track in batch.convincing(is_stills=True)]
    return [(t.times * 5).round().astype(int).tolist() for t in sorted(found, key=lambda t: t.id)]


def test_a_face_that_changes_in_place_stays_on_its_track_unless_it_is_another():
    frames = [face(0, ANN)], [face(0, follows=0)], [face(0, ANN_TURNED, 0)], [face(0, BOB, 0)]
    assert tracks(*frames) == [[0, 1, 2], [3]]


def test_a_routine_sample_of_another_person_starts_a_track_if_the_embedder_knows_faces():
    frames = [face(0, ANN)], [routine_sample(ANN_TURNED, 0.5)], [routine_sample(BOB, 0.5)]
    assert tracks(*frames) == [[0, 1], [2]]
    assert tracks(*frames, knows_faces=False) == [[0, 1, 2]]


@pytest.mark.parametrize(("quality", "lengths"), [(0.9, [6, 2]), (0.3, [8])])
def test_only_poor_faces_may_stray_from_their_track_in_small_steps(quality, lengths):
    steps = [ANN] * 4 + [0.6 * ANN + 0.8 * BOB, BOB, BOB]
    found = tracks([face(0, ANN)], *([routine_sample(each, quality)] for each in steps))
    assert list(map(len, found)) == lengths


def test_a_long_tracklet_is_never_left_unchecked_for_long_and_less_so_after_a_doubt():
    looks = np.repeat([ANN, BOB], [200, 40], axis=0)
    # The face nods ever further, so that no frame repeats an earlier one.
    nods = np.arange(240)[:, None] / 100
    templates = np.hstack([looks * np.cos(nods), looks * np.sin(nods)])
    sampler = Sampler()
    reasons = [sampler.choose(template, is_clear=True) for template in templates]
    embedded = np.flatnonzero(reasons)
    assert np.diff(embedded).max() == 25
    assert reasons[200] is Reason.DOUBT
    assert embedded[embedded > 200][0] == 210


def test_a_lost_face_needs_a_clear_likeness_nearby_to_rejoin():
    assert tracks([face(0, ANN)], [], [face(10, ANN)]) == [[0, 2]]
    assert tracks([face(0, ANN)], [], [face(10, ANN_TURNED)]) == [[0], [2]]
    assert tracks([face(0, ANN)], [], [face(300, ANN)]) == [[0], [2]]


def test_two_who_swap_places_keep_their_tracks():
    assert tracks([face(0, ANN), face(30, BOB)], [face(0, BOB, 0)], [face(30, ANN)]) == [
        [0, 2],
        [0, 1],
    ]


def test_a_doubtful_face_counts_only_if_it_looks_like_a_sure_one():
    later = [face(100, ANN, score=0.75), face(300, BOB, score=0.75)]
    assert tracks([face(0, ANN)], *[[]] * 9, later) == [[0], [10]]


def test_observations_come_back_from_their_arrays():
    frames = observed([face(0, ANN), face(50, BOB)], [], [face(0, follows=0)])
    frames[1].warnings = ("Zoë",)
    for name, array in pack(unpack(pack(frames))).items():
        assert np.array_equal(array, pack(frames)[name])
    assert np.array_equal(unpack(pack(frames))[0].sightings[1].features, BOB)
    assert unpack(pack([])) == []
