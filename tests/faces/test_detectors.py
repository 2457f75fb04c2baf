"""One contract for every detector."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from pml_face.cli.demo_videos import Role, film, photos
from pml_face.errors import WeightsError
from pml_face.faces import boxes
from pml_face.faces.detectors import DETECTORS, yunet
from pml_face.faces.detectors.rotation import refined
from pml_face.media import Frame
from pml_face.networks import device, runtime
from pml_face.networks.torch_network import TorchNetwork
from pml_face.settings import Settings
from tests.support.videos import ANN, BOB, CAST, CAT, blank, frames_of, turned

ROW = next(film([Role(name, (8,), 0, 1, seat) for seat, name in enumerate([ANN, BOB, CAT])]))


@pytest.fixture
def make(detecting):
    name = detecting["detector"]
    weights = detecting.get("weights", {}).get(name)
    return lambda min_face=None: DETECTORS[name](
        device.Device(), min_face, weights and str(weights)
    )


def centres(faces):
    return np.array(sorted(boxes.centres(face.box).tolist() for face in faces)).reshape(-1, 2)


def test_each_face_is_found_once_and_surely_with_its_landmarks_in_order(make):
    (faces,) = make().detect([ROW])
    assert (centres(faces)[:, 0] // 160).tolist() == [0, 1, 2]
    scores = [face.confidence for face in faces]
    assert 1 >= scores[0] >= scores[1] >= scores[2] >= make().sure > make().clear
    for face in faces:
        x, y = face.landmarks.T
        assert ((face.box[:2] < face.landmarks) & (face.landmarks < face.box[2:])).all()
        assert (x[0] < x[2] < x[1], x[3] < x[4], y[:2].max() < y[2] < y[3:].min()) == (True,) * 3


@pytest.mark.parametrize("shape", [(160, 160), (1, 1), (10, 800), (800, 3)])
def test_an_empty_picture_of_any_shape_has_no_face(make, shape):
    assert make().detect([np.full((*shape, 3), 90, np.uint8)]) == [[]]


def test_a_batch_of_mixed_sizes_gives_what_each_gives_alone(make, monkeypatch):
    images, detector = [ROW, ROW[:, ::-1].copy(), blank(0.1)[0], frames_of()[0], ROW], make()
    alone = [detector.detect([image])[0] for image in images]
    monkeypatch.setattr(device.Device, "batch_size", lambda *_, on_cpu: 64)  # as on a GPU
    assert detector.detect([]) == []
    for together, wanted in zip(detector.detect(images), alone, strict=True):
        assert_allclose(centres(together), centres(wanted), atol=0.01)


@pytest.mark.parametrize("scale", [0.4, 3, 9])
def test_a_face_is_in_the_same_place_at_any_size(make, scale):
    image = frames_of()[0]
    scaled = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    small, large = make().detect([image, scaled])
    assert_allclose(centres(large) / scale, centres(small), atol=5)


def test_min_face_decides_whether_a_small_face_in_a_large_frame_is_found(make):
    frame = np.full((1500, 2100, 3), 48, np.uint8)
    frame[700:780, 1330:1410] = cv2.resize(frames_of()[0], (80, 80), interpolation=cv2.INTER_AREA)
    assert make(90).detect([frame]) == [[]]
    assert_allclose(centres(make(18).detect([frame])[0]), [[1365, 750]], atol=5)


def test_threads_may_share_a_detector(make):
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(make().detect, [[ROW]] * 8))
    assert all(np.array_equal(centres(each[0]), centres(found[0][0])) for each in found)


def test_following_finds_what_detecting_does(make):
    images, detector = list(film([Role(ANN, (8,), 0, 4), Role(BOB, (8,), 1.4, 3, 2)]))[::2], make()
    frames = [Frame(image, n / 5, (n + 1) / 5) for n, image in enumerate(images)]
    follow = detector.follower() or (lambda batch: detector.detect([f.image for f in batch]))
    followed = follow(frames[:10]) + follow(frames[10:])
    assert [len(faces) for faces in followed] == [1] * 7 + [2] * 8 + [1] * 5
    for faces, wanted in zip(followed, detector.detect(images), strict=True):
        assert_allclose(centres(faces), centres(wanted), atol=4)


def test_tiny_faces_in_hd_are_followed_with_few_fine_searches(edgeface, monkeypatch):
    tiny = cv2.resize(photos(CAT)[8], (33, 40), interpolation=cv2.INTER_AREA) * [1, 0.8, 0.7]
    images = np.full((40, 720, 1280, 3), 48, np.uint8)
    images[:, 300:412, 200:292] = photos(ANN)[8]
    images[13:22, 100:140, 900:933] = images[33:36, 500:540, 700:733] = tiny
    frames = [Frame(image, n / 5, (n + 1) / 5) for n, image in enumerate(images)]
    for before_a_cut in (32, 35):
        frames[before_a_cut] = replace(frames[before_a_cut], cut_at=(before_a_cut + 1) / 5)
    detector, widths = yunet.YuNet(weights=str(edgeface["weights"]["yunet"])), []
    infer = detector._infer
    monkeypatch.setattr(
        detector, "_infer", lambda ps: widths.extend(p.shape[1] for p in ps) or infer(ps)
    )
    follow = detector.follower()
    found = [faces for first in range(0, 40, 10) for faces in follow(frames[first : first + 10])]
    assert [len(faces) for faces in found] == [1] * 13 + [2] * 9 + [1] * 11 + [2] * 3 + [1] * 4
    fine = [width for width in widths if width > 512]
    assert 20 < len(fine) < 25
    assert replace(detector, min_face=24).follower() is None
    assert detector.follower(is_slanted=True) is None


def test_yunet_with_joined_heads_equals_the_published_file_in_both_runtimes(edgeface):
    file = edgeface["weights"]["yunet"]
    images = np.random.default_rng(0).integers(0, 256, (2, 64, 96, 3), "u1")
    published = runtime.onnx_function(runtime.onnx_session(file, device.Device()))
    heads = published(runtime.as_batch(images[..., ::-1], 0, 1))
    wanted = np.concatenate([np.hstack(heads[n : n + 3]) for n in (0, 3, 6, 9)], axis=2)
    blueprint = yunet.YuNet(weights=str(file)).blueprint()
    for network in runtime.load_network(blueprint, device.Device()), TorchNetwork(blueprint, "cpu"):
        found = network(images)[0].transpose(0, 2, 1).copy()
        found[..., :2] = expit(found[..., :2])
        assert_allclose(found, wanted, atol=1e-3)


def test_faces_are_looked_at_again_in_a_batch_as_they_are_alone(make):
    detector = make()
    images = [ROW, *(turned(frames_of(ANN, 0.1), angle)[0] for angle in (25, -20))]
    found = zip(images, detector.detect(images), strict=True)
    located = [(image, face) for image, faces in found for face in faces]
    assert len(located) == 5
    for together, each in zip(refined(detector, located), located, strict=True):
        assert_allclose(together.landmarks, refined(detector, [each])[0].landmarks, atol=0.01)


def test_yunet_finds_a_face_once_wherever_it_lies_on_its_tiles(edgeface):
    detector = yunet.YuNet(min_face=20, weights=str(edgeface["weights"]["yunet"]))
    huge = np.tile(ROW, (16, 6, 1))  # three tiles each way
    assert len(detector.detect([huge])[0]) == 16 * 6 * 3


def test_another_network_is_not_taken_for_yunet(models):
    with pytest.raises(WeightsError, match="not a YuNet"):
        yunet.YuNet(weights=str(models / "scrfd_2.5g.onnx")).detect([ROW])


def test_the_detector_follows_the_embedder_unless_it_is_named():
    given = [{}, {"embedder": "hog"}, {"embedder": "hog+EdgeFace"}, {"detector": "MTCNN"}]
    assert [Settings.resolve(**each).detector for each in given] == [
        "yunet",
        "mtcnn",
        "yunet",
        "mtcnn",
    ]


def test_4k_shows_at_least_the_faces_that_a_720p_copy_does(make):
    frame = np.full((2160, 3840, 3), 48, np.uint8)
    for number, person in enumerate(CAST):
        left = 200 + 400 * number
        frame[700:812, left : left + 92] = photos(person)[8]
    copy = cv2.resize(frame, (1280, 720), interpolation=cv2.INTER_AREA)
    detector = make()
    in_4k, in_720p = (
        sum(f.confidence >= detector.clear for f in faces)
        for faces in detector.detect([frame, copy])
    )
    assert in_4k == len(CAST) >= in_720p
