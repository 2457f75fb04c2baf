import numpy as np
import pytest

from pml_face import Clip, Recognizer
from pml_face.faces.crops import ARCFACE_LAYOUT, Face
from pml_face.faces.detectors.rotation import RotationSearch
from pml_face.faces.rotation import Rotation
from pml_face.timeline import scan, track
from tests.support.videos import ANN, BOB, blank, encode, frames_of, turned

ANGLES = [-60, -45, -25, 35, 50, 90, -90, 180]


@pytest.mark.parametrize("angle", [0, *ANGLES])
def test_a_face_and_its_picture_turn_together_and_back(angle):
    face = Face(np.array([60.0, 20, 90, 60]), ARCFACE_LAYOUT * 30 + [60, 25], 0.9)
    image = np.zeros((100, 160, 3), np.uint8)
    image[39:41, 74:76] = 255
    rotation = Rotation.of_whole(image, angle)
    spot = np.argwhere(rotation.picture(image)[..., 0] > 100).mean(axis=0)[::-1] + 0.5
    assert spot == pytest.approx(rotation.to_rotated(face).box.reshape(2, 2).mean(axis=0), abs=0.5)
    np.testing.assert_allclose(
        rotation.to_frame(rotation.to_rotated(face)).landmarks, face.landmarks
    )


@pytest.mark.parametrize("angle", ANGLES)
def test_a_turned_clip_is_identified(detector_model, angle):
    frames = turned(frames_of(seconds=1), angle)
    assert Recognizer(detector_model).classify(Clip(iter(frames))).person == ANN


@pytest.mark.parametrize("angle", ANGLES)
def test_a_turned_photos_landmarks_rotate_with_it(detecting, angle):
    def roll(photo):
        (found,) = track(photo, **detecting)
        return Rotation.around(found.face_at(0, photo)).angle

    upright = frames_of(seconds=0.1)
    difference = roll(turned(upright, angle)[0]) - roll(upright[0]) - angle
    assert abs((difference + 180) % 360 - 180) < 10


def test_a_scan_follows_a_camera_that_is_turned_and_turned_back(detector_model, tmp_path):
    frames = frames_of(seconds=4) + turned(frames_of(BOB, 6), 90) + frames_of(seconds=4)
    found = scan(Recognizer(detector_model), encode(tmp_path / "v.mp4", frames))
    assert sorted((each.start, each.end, each.person) for each in found) == [
        pytest.approx(each, abs=0.3) for each in [(0, 4, ANN), (4, 10, BOB), (10, 14, ANN)]
    ]


@pytest.mark.parametrize(("frames", "most"), [(frames_of(seconds=4), 0), (blank(4), 5)])
def test_upright_or_still_footage_is_hardly_turned(recognizer, monkeypatch, frames, most):
    turns, of_whole = [], Rotation.of_whole
    monkeypatch.setattr(Rotation, "of_whole", lambda *a: turns.append(1) or of_whole(*a))
    recognizer.classify(Clip(iter(frames)))
    assert len(turns) == most


def test_no_face_points_to_the_smallest_size(recognizer):
    assert "--min-face" in recognizer.classify(blank(0.2)).message


def test_a_turned_clip_is_noticed_after_a_title_card(recognizer):
    card = [np.full_like(frame, 220) for frame in blank(2)]
    assert recognizer.classify(Clip(iter(card + turned(frames_of(), 90)))).person == ANN


def test_a_dark_clip_may_be_turned_too(detecting):
    frames = (frame // 9 for frame in turned(frames_of(seconds=1), 90))
    assert len(list(track(Clip(frames), **detecting))) == 1


@pytest.mark.parametrize("side", [97, 98, 99, 100])
def test_the_middle_of_a_turned_picture_has_the_same_pixels(side):
    image = np.random.default_rng(0).integers(0, 256, (90, 120, 3), np.uint8)
    rotation = Rotation(25, 50.3 + 41.7j, (side, side))
    inner = slice(side // 4, -(side // 4))
    whole = rotation.picture(image)[inner, inner].astype(int)
    np.testing.assert_allclose(rotation.middle().picture(image), whole, atol=1)


@pytest.mark.parametrize("is_tall", [False, True])
def test_a_long_picture_is_slanted_in_pieces(detector_model, is_tall, monkeypatch):
    detector, sizes = Recognizer(detector_model).extractor.finder.detector, []
    detect, (face,) = detector.detect, turned(frames_of(ANN, 0.1), 45)
    monkeypatch.setattr(detector, "detect", lambda e: sizes.extend(i.size for i in e) or detect(e))
    image = np.concatenate([*blank(1.5), face, *blank(0.4)], axis=int(not is_tall))
    (found,) = RotationSearch(detector).at_every_angle(image, [])
    centre = found.box.reshape(2, 2).mean(axis=0)[:: -1 if is_tall else 1]
    assert centre == pytest.approx([15.5 * 160, 80], abs=25)
    assert max(sizes) == image.size
