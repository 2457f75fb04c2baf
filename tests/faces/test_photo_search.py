"""Small faces in large photos, which are looked for only where there is detail."""

import cv2
import numpy as np
import pytest

from pml_face.faces import boxes
from pml_face.faces.detectors.photo_search import detect_in_photo
from pml_face.faces.detectors.yunet import YuNet
from tests.support.videos import ANN, frames_of


@pytest.fixture
def detector(sface):
    return YuNet(weights=str(sface["weights"]["yunet"]))


def photo_with(places, side, gain=1.0):
    image = np.full((3000, 4000, 3), 48, np.uint8)
    face = cv2.resize(frames_of(ANN, 0.1)[0], (side, side), interpolation=cv2.INTER_AREA)
    for x, y in places:
        image[y : y + side, x : x + side] = face
    return cv2.convertScaleAbs(image, alpha=gain)


@pytest.mark.parametrize(("side", "gain"), [(90, 1), (90, 0.35), (200, 1), (280, 1)])
def test_a_face_is_found_once_wherever_it_lies_on_the_cells(detector, side, gain):
    places = [(0, 2000), (4000 - side, 3000 - side), *((n * 347, n * 301) for n in range(1, 9))]
    faces = detect_in_photo(detector, photo_with(places, side, gain))
    centres = sorted(boxes.centres(f.box).tolist() for f in faces if f.confidence >= detector.clear)
    np.testing.assert_allclose(centres, np.array(sorted(places)) + side / 2, atol=side / 5)


def test_a_plain_background_is_not_searched_finely(detector, monkeypatch):
    pixels, detect = [], detector.detect

    def counting(images, *smallest):
        pixels.extend(each.size // 3 for each in images)
        return detect(images, *smallest)

    monkeypatch.setattr(detector, "detect", counting)
    assert len(detect_in_photo(detector, photo_with([(2000, 1300)], 120))) == 1
    assert sum(pixels) < 3000 * 4000 / 4
