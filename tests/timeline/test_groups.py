"""Linking one person's tracks within a scene, and naming them together."""

import math

import cv2
import numpy as np
import pytest

from pml_face import Recognizer
from pml_face.arrays import unit_rows
from pml_face.demo.footage import photos
from pml_face.faces import Track
from pml_face.faces.grouping import Grouper, meetings
from pml_face.settings import Overrides
from pml_face.timeline import cluster, scan
from pml_face.timeline.naming import name_scene
from pml_face.timeline.scenes import Scene, SceneBuilder
from tests.support.videos import CAST, encode

AXES = np.eye(40, dtype="f4")
RED, BLUE = np.eye(2)
GROUPER = Grouper(same_person=0.4, poor_bias=0.0)


def face(person, cosine, noise):
    """Features at a cosine to a person's own axis. Each `noise` is a direction of its own."""
    return cosine * AXES[person] + math.sqrt(1 - cosine**2) * AXES[20 + noise]


def track(features, start, clothes=RED, quality=1.0):
    times = np.array([float(start)])
    return Track(
        *(times, np.zeros((1, 4)), start + 1, unit_rows(features)[None], 1, b""),
        qualities=np.array([quality]),
        sample_times=times,
        clothes=clothes,
    )


def sizes(tracks):
    return sorted(map(len, GROUPER.within_scene(tracks)))


def test_clothes_link_a_poor_face_that_is_a_little_alike():
    clear, other = track(AXES[0], 0), track(AXES[1], 0, BLUE)
    assert sizes([clear, other, track(face(0, 0.25, 0), 5, RED, quality=0.3)]) == [1, 2]
    assert sizes([clear, other, track(face(0, 0.25, 0), 5, BLUE, quality=0.3)]) == [1, 1, 1]


def test_clothes_never_link_clear_faces():
    others = [track(AXES[1], 0, BLUE), track(face(0, 0.35, 0), 5)]
    assert sizes([track(AXES[0], 0), *others]) == [1, 1, 1]


def test_clothes_count_for_nothing_where_people_dress_alike():
    others = [track(AXES[1], 0), track(face(0, 0.25, 0), 5, quality=0.3)]
    assert sizes([track(AXES[0], 0), *others]) == [1, 1, 1]


def test_faces_in_one_frame_are_never_one_group():
    assert sizes([track(AXES[0], 0), track(AXES[0], 0)]) == [1, 1]


def test_one_misplaced_track_does_not_keep_a_persons_groups_apart():
    frontal = [track(AXES[0], second) for second in range(10)]
    turned = [track(face(0, 0.5, 0), second) for second in [9, *range(20, 30)]]
    tracks = frontal + turned
    similarity = np.array([[1, 0.5], [0.5, 1]])
    groups = GROUPER._merged_despite_strays([frontal, turned], similarity, tracks, meetings(tracks))
    assert sorted(map(len, groups)) == [1, 20]
    assert not any(meetings(group).any() for group in groups)


def test_scenes_hold_a_bounded_stretch_and_release_every_track_once():
    held, released = [], []
    builder = SceneBuilder(lambda tracks: held.append(len(tracks)) or [tracks])
    tracks = [track(AXES[0], second) for second in range(3000)]
    for arrivals, settled in [*(([each], each.end) for each in tracks), ([], math.inf)]:
        if scene := builder.add(arrivals, settled):
            released += scene.tracks
    assert released == tracks
    assert max(held) < 300


@pytest.fixture(scope="module")
def by_axis():
    """People 0 to 3, who are named up to a distance of 0.5."""
    people = {str(person): [AXES[[person]]] for person in range(4)}
    model = Recognizer.train(people, method="mean").model
    return Recognizer(model, overrides=Overrides.of(threshold=0.5))


def names(recognizer, *groups, labels=None, closed_set=False):
    scene = Scene([track for group in groups for track in group], list(groups))
    return [each.person for each in name_scene(recognizer, scene, labels or {}, closed_set)]


def test_a_group_is_named_from_its_best_track(by_axis):
    good, poor = track(face(0, 0.9, 0), 0), track(face(0, 0.1, 1), 5, quality=0.3)
    assert names(by_axis, [good, poor]) == ["0", "0"]
    assert names(by_axis, [good], [poor]) == ["0", None]
    assert names(by_axis, [good], [poor], closed_set=True) == ["0", "0"]


def test_weak_tracks_earn_a_name_together(by_axis):
    weak = [track(face(0, 0.4, noise), 5 * noise) for noise in range(6)]
    assert set(names(by_axis, *([each] for each in weak))) == {None}
    assert set(names(by_axis, weak)) == {"0"}


def test_a_track_that_matches_someone_else_keeps_its_own_name(by_axis):
    assert names(by_axis, [track(AXES[0], 0), track(face(1, 0.6, 0), 5)]) == ["0", "1"]


def test_two_faces_together_share_a_name_only_if_both_are_beyond_doubt(by_axis):
    clear = [track(AXES[0], 0)]
    assert names(by_axis, clear, [track(face(0, 0.6, 0), 0)]) == ["0", None]
    assert names(by_axis, clear, [track(face(0, 0.9, 0), 0)]) == ["0", "0"]


def test_a_users_label_stands_over_the_models_guess(by_axis):
    seen = track(AXES[0], 0)
    assert names(by_axis, [seen], labels={seen: "2"}) == ["2"]


def in_uniform(person, photo, scale):
    """A frame of one room, with the face at some distance above one red shirt."""
    figure = np.full((230, 150, 3), (150, 140, 110), np.uint8)
    figure[10:122, 29:121], figure[122:] = photos(person)[photo], (170, 30, 30)
    small = cv2.resize(figure, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    frame = np.full((240, 320, 3), (150, 140, 110), np.uint8)
    frame[-len(small) :, 80 : 80 + small.shape[1]] = small
    return frame


@pytest.mark.parametrize("embedder", ["edgeface", "facenet"])
def test_people_in_one_shirt_and_room_stay_apart(edgeface, facenet_weights, tmp_path, embedder):
    options = edgeface if embedder == "edgeface" else {"weights": facenet_weights}
    shots = [(person, *how) for how in [(8, 1.0), (9, 0.5)] for person in CAST]
    video = encode(tmp_path / "v.mp4", [in_uniform(*shot) for shot in shots for _ in range(10)])
    enrolled = {person: [np.array(photos(person)[:2])] for person in CAST[:4]}

    def people_in(each):
        return {person for person, *_ in shots[round(each.start) : round(each.end)]}

    named = [each for each in scan(Recognizer.train(enrolled, **options), video, 0) if each.person]
    assert all(people_in(each) == {each.person} for each in named)
    assert {each.person for each in named} == set(enrolled)
    groups = cluster([video], **options).by_cluster().values()
    assert {len(set().union(*map(people_in, group))) for group in groups} == {1}
