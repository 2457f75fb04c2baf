"""The YuNet face detector (Wu, Peng and Yu, 2023), run on tiles of an image pyramid."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import cv2
import numpy as np

from pml_face.arrays import Floats, Image
from pml_face.errors import ResourceError, WeightsError
from pml_face.faces import boxes
from pml_face.faces.crops import Face, cut_box
from pml_face.faces.detectors.base import Detector, Follower
from pml_face.faces.detectors.multiscale import MultiscaleSearch
from pml_face.faces.nms import nms
from pml_face.files.digests import file_digest
from pml_face.media.pictures import resize_quickly
from pml_face.networks import published
from pml_face.networks.runtime import Network, load_onnx, loaded_once

_STRIDES = (8, 16, 32)
_OVERLAP = 0.3
# The smallest face is scaled to this many pixels. Time grows with its square. On the sitcom of
# pipelines/real_footage.py, a smaller value loses faces and a larger one gains none.
_FINEST = 16
# The network was trained on faces up to about this size, so larger ones need a smaller copy.
_LARGEST, _LEVEL_STEP = 200, 4
# Pixels a side. In the smaller close-up, landmarks are steadier, but always level.
_CLOSE_UP, _EXACT_CLOSE_UP, _CLOSE_UP_MARGIN = 64, 128, 1.6
_SAME_FACE = 0.25  # face sizes between two centres
_TILE = 1280  # pixels a side, which bounds the memory that a huge photo needs


@dataclass(frozen=True)
class _Tile:
    """A tile of one pyramid level of image `owner`, responsible for faces centred in `core`."""

    owner: int
    pixels: Image
    origin: Floats
    scale: Floats
    core: Floats
    is_coarse: bool

    def own(self, rows: Floats) -> Floats:
        """Return the detections that this tile is responsible for, in the image's pixels."""
        points = rows[:, :14].reshape(-1, 7, 2) + self.origin
        centres = (points[:, 0] + points[:, 1]) / 2
        is_own = ((self.core[:2] <= centres) & (centres < self.core[2:])).all(axis=1)
        if self.is_coarse:  # smaller faces are seen better in the finer copy
            is_own &= boxes.sizes(rows[:, :4]).max(axis=1) > 0.75 * _LARGEST / _LEVEL_STEP
        return np.column_stack([(points / self.scale).reshape(-1, 14), rows[:, 14]])[is_own]


class YuNet(Detector):
    """The YuNet face detector: one small network that takes images of any size."""

    sure = 0.86  # flowers and jars reach 0.85
    clear = 0.7
    upright = 0.9  # a face that is upside down reaches 0.89
    has_weights = True
    least_score = 0.6
    #: How far beyond the frame a face's centre may be, as a share of the frame.
    overhang = 0.0

    def detect(self, images: Sequence[Image], smallest: float | None = None) -> list[list[Face]]:
        batches, limits = defaultdict(list), [smallest or self.smallest_face(i) for i in images]
        for owner, image in enumerate(images):
            for tile in self._tiles(owner, image, limits[owner]):
                batches[tile.pixels.shape].append(tile)
        rows: list[list[Floats]] = [[] for _ in images]
        size = self.device.batch_size(on_cpu=1)  # one frame at a time stays in the CPU's cache
        for alike in batches.values():
            for tiles in (alike[first : first + size] for first in range(0, len(alike), size)):
                for tile, own in zip(tiles, self._infer([t.pixels for t in tiles]), strict=True):
                    rows[tile.owner].append(tile.own(own))
        return list(map(self._faces, map(np.vstack, rows), images, limits))

    def follower(self, is_slanted: bool = False) -> Follower | None:
        """Return a `MultiscaleSearch`, or None where every frame should be searched in full.

        That is so on a GPU, which is faster with whole batches, and where exactness was asked for.
        """
        wants_all = self.device.is_gpu or self.needs_exact_landmarks or self.min_face
        # The follower would take the larger picture's size for the frame's.
        return None if wants_all or is_slanted else MultiscaleSearch(self)

    def refine(self, image: Image, face: Face) -> Face:
        """Detect the face again in a centred crop of fixed size, for steadier landmarks.

        They then no longer depend on where the face lies on the network's grid.
        """
        return self._close_up(
            image, face, _EXACT_CLOSE_UP if self.needs_exact_landmarks else _CLOSE_UP
        )

    def find_again(self, image: Image, face: Face) -> Face:
        return self._close_up(image, face, _EXACT_CLOSE_UP)

    def _close_up(self, image: Image, face: Face, side: int) -> Face:
        window = boxes.squared(face.box, _CLOSE_UP_MARGIN).round()
        (rows,) = self._infer([cut_box(image, window, side, resize_quickly)])
        points = rows[:, :14].reshape(-1, 7, 2) * (boxes.sizes(window) / side) + window[:2]
        is_own = boxes.separation(points[:, :2].reshape(-1, 4), face.box) < _SAME_FACE
        if not is_own.any():
            return face
        weights = (rows[:, 14] - self.least_score + 1e-6) * is_own
        mean = (weights @ points.reshape(-1, 14)).reshape(7, 2) / weights.sum()
        return Face(mean[:2].ravel(), mean[2:], face.confidence)

    def _infer(self, pictures: list[Image]) -> list[Floats]:
        """Run the network on images of one size, and return each one's detections before NMS.

        A row holds seven points (two box corners and five landmarks) and a score.
        """
        batch = _as_input(pictures)
        return _decode(self._network(batch), batch.shape[2:], self.least_score)

    def fingerprint(self) -> str:
        return file_digest(self._file)

    def _tiles(self, owner: int, image: Image, smallest: float) -> Iterator[_Tile]:
        size, level = np.array(image.shape[1::-1]), image
        scale, is_coarse = _FINEST / smallest, False
        while True:
            width, height = np.maximum(size * scale, 1).round().astype(int).tolist()
            level = resize_quickly(level, width, height)
            for top, bottom, above, below in _spans(height):
                for left, right, before, after in _spans(width):
                    origin, core = np.array([left, top]), np.array([before, above, after, below])
                    pixels = level[top:bottom, left:right]
                    yield _Tile(owner, pixels, origin, [width, height] / size, core, is_coarse)
            if min(width, height) <= _LARGEST:
                return
            scale, is_coarse = scale / _LEVEL_STEP, True

    def _faces(self, rows: Floats, image: Image, smallest: float) -> list[Face]:
        off_centre = np.abs(boxes.centres(rows[:, :4]) / image.shape[1::-1] - 0.5)
        rows = rows[(off_centre < 0.5 + self.overhang).all(axis=1)]
        rows = rows[boxes.sizes(rows[:, :4]).max(axis=1) >= 0.75 * smallest]
        rows = rows[nms(rows[:, :4], rows[:, 14], _OVERLAP)]
        rows = rows[nms(rows[:, :4], rows[:, 14], 0.8, of_smaller=True)]
        return [Face(row[:4], row[4:14].reshape(5, 2), float(row[14])) for row in rows]

    @cached_property
    def _file(self) -> Path:
        return published.YUNET.locate(self.weights)

    @loaded_once
    def _network(self) -> Network:
        path = self._file
        try:
            network = load_onnx(path, self.device)
            shapes = [output.shape[1:] for output in network(np.zeros((1, 3, 32, 64), np.float32))]
        except ResourceError:
            raise
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise WeightsError(f"{path}: not a YuNet network that takes any size") from error
        if shapes != [(32 * 64 // step**2, n) for n in (1, 1, 4, 10) for step in _STRIDES]:
            raise WeightsError(f"{path}: not a YuNet network, going by its outputs")
        return network


def _spans(length: int) -> Iterator[tuple[int, int, float, float]]:
    """Yield each tile's start and end along one axis, and those of its core, which is unshared."""
    margin = _LARGEST // 2
    count = max(1, math.ceil((length - 2 * margin) / (_TILE - 2 * margin)))
    for number in range(count):
        start = number * (_TILE - 2 * margin)
        low = start + margin if number else -math.inf
        yield start, start + _TILE, low, start + _TILE - margin if number < count - 1 else math.inf


def _padded(side: int) -> int:
    return side + -side % _STRIDES[-1]


def _as_input(pictures: list[Image]) -> Floats:
    """Return the images as a BGR batch from 0 to 255, padded below and to the right."""
    height, width = pictures[0].shape[:2]
    batch = np.zeros((len(pictures), 3, _padded(height), _padded(width)), np.float32)
    for planes, picture in zip(batch, pictures, strict=True):
        for plane, colour in zip(planes[::-1], cv2.split(picture), strict=True):
            plane[:height, :width] = colour
    return batch


@lru_cache(maxsize=64)
def _cells(height: int, width: int) -> Floats:
    """Return the left, top and stride of each grid cell, in the order of the network's outputs."""
    grids = [(np.mgrid[:height:step, :width:step], step) for step in _STRIDES]
    return np.vstack(
        [np.column_stack([x.ravel(), y.ravel(), np.full(x.size, step)]) for (y, x), step in grids]
    )


def _decode(outputs: list[Floats], shape: tuple[int, ...], least_score: float) -> list[Floats]:
    classes, objects, offsets, marks = (
        np.concatenate(outputs[first : first + len(_STRIDES)], axis=1)
        for first in range(0, len(outputs), len(_STRIDES))
    )
    squared_scores = (classes * objects)[..., 0]
    likely = np.nonzero(squared_scores > least_score**2)
    offsets, cells = offsets[likely], _cells(*shape)[likely[1]]
    centres, halves = offsets[:, :2].astype(float), np.exp(offsets[:, 2:]) / 2
    steps = np.concatenate([centres - halves, centres + halves, marks[likely]], axis=1)
    points = steps.reshape(-1, 7, 2) * cells[:, None, 2:] + cells[:, None, :2]
    rows = np.column_stack([points.reshape(-1, 14), np.sqrt(squared_scores[likely])])
    return [rows[likely[0] == picture] for picture in range(len(classes))]
