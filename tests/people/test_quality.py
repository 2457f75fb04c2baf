import cv2
import numpy as np
import pytest

from pml_face import Recognizer
from pml_face.faces.crops import brightened_frame
from pml_face.timeline import cluster, scan, track
from tests.support.videos import ANN, BOB, CAT, blank, encode, frames_of

SPOILERS = {
    "dark": lambda frame: frame // 14,
    "blurred": lambda frame: cv2.GaussianBlur(frame, (0, 0), 5),
}


def spoiled(person, how, seconds=1.2):
    return [SPOILERS[how](frame) for frame in frames_of(person, seconds, (0,))]


@pytest.mark.parametrize("how", SPOILERS)
def test_a_spoiled_face_has_a_low_quality(edgeface, how):
    (clear,), (poor,) = (track(each, **edgeface) for each in (frames_of(ANN), spoiled(ANN, how)))
    assert poor.quality < 0.4 < 0.7 < clear.quality


@pytest.mark.parametrize("how", SPOILERS)
def test_two_poor_faces_are_not_one_person(networks, tmp_path, how):
    videos = [encode(tmp_path / f"{who}.mp4", spoiled(who, how)) for who in (ANN, CAT)]
    recognizer = Recognizer.train({BOB: [frames_of(BOB, 0.2)]}, views=0, **networks)
    assert not recognizer.verify(*videos).same
    recognizer.enroll(ANN, videos[0])
    assert recognizer.classify(videos[1]).person is None
    assert {each.person for each in scan(recognizer, videos[1])} <= {None}
    both = recognizer.classify(spoiled(ANN, how, 2) + blank(2) + spoiled(CAT, how))
    assert both.frames == recognizer.classify(spoiled(ANN, how, 2)).frames
    labels = [each.cluster for each in cluster(videos, **networks).appearances]
    assert len(set(labels)) == len(labels)


def test_verify_says_when_faces_are_too_poor_to_tell(cli, demo_model, tmp_path):
    video = encode(tmp_path / "v.mp4", spoiled(ANN, "blurred"))
    assert "too poor to tell" in cli("verify", demo_model, video, video).out


def test_only_a_frame_that_is_dark_all_over_is_brightened():
    stage = np.full((720, 1280, 3), 4, np.uint8)
    stage[300:460, 500:660] = frames_of()[0]
    assert (brightened_frame(stage) == stage).all()
    assert brightened_frame(stage // 10).max() > 100
