"""The YuNet face detector (Wu, Peng and Yu, 2023), run on tiles of an image pyramid."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path

import cv2
import numpy as np

from pml_face.arrays import Floats, Image
from pml_face.errors import WeightsError
from pml_face.faces import boxes
from pml_face.faces.crops import Face, Located, cut_box
from pml_face.faces.detectors.base import Detector, Follower
from pml_face.faces.detectors.multiscale import MultiscaleSearch
from pml_face.faces.nms import one_for_each_face
from pml_face.files.digests import file_digest
from pml_face.media.pictures import resize_quickly
from pml_face.networks import published
from pml_face.networks.runtime import Blueprint, Network, load_network, loaded_once, onnx_module

_STRIDES = (8, 16, 32)
# The smallest face is scaled to this many pixels. Time grows with its square. On the sitcom of
# pipelines/real_footage.py, a smaller value loses faces and a larger one gains none.
_FINEST = 16
# The network was trained on faces up to about this size, so larger ones need a smaller copy.
_LARGEST, _LEVEL_STEP = 200, 4
# Pixels a side. In the smaller close-up, landmarks are steadier, but always level.
_CLOSE_UP, _EXACT_CLOSE_UP, _CLOSE_UP_MARGIN = 64, 128, 1.6
_SAME_FACE = 0.25  # face sizes between two centres
_TILE = 1280  # pixels a side, which bounds the memory that a huge photo needs
_PIXELS_IN_CPU_CACHE = 40_000  # a larger batch is slower on a CPU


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
    has_weights = gains_from_a_gpu = True
    least_score = 0.6
    #: How far beyond the frame a face's centre may be, as a share of the frame.
    overhang = 0.0

    def detect(self, images: Sequence[Image], smallest: float | None = None) -> list[list[Face]]:
        batches, limits = defaultdict(list), [smallest or self.smallest_face(i) for i in images]
        for owner, image in enumerate(images):
            for tile in self._tiles(owner, image, limits[owner]):
                batches[tile.pixels.shape].append(tile)
        rows: list[list[Floats]] = [[] for _ in images]
        for tiles in batches.values():
            for tile, own in zip(tiles, self._infer([t.pixels for t in tiles]), strict=True):
                if len(own):
                    rows[tile.owner].append(tile.own(own))
        return list(map(self._faces, rows, images, limits))

    def follower(self, is_slanted: bool = False) -> Follower | None:
        """Return a `MultiscaleSearch`, or None where exactness was asked for."""
        wants_all = self.needs_exact_landmarks or self.min_face
        # The follower would take the larger picture's size for the frame's.
        return None if wants_all or is_slanted else MultiscaleSearch(self)

    def refine(self, located: Sequence[Located]) -> list[Face]:
        """Detect each face again in a centred crop of fixed size, for steadier landmarks.

        They then no longer depend on where the face lies on the network's grid.
        """
        side = _EXACT_CLOSE_UP if self.needs_exact_landmarks else _CLOSE_UP
        return self._close_ups(located, side)

    def find_again(self, located: Sequence[Located]) -> list[Face]:
        return self._close_ups(located, _EXACT_CLOSE_UP)

    def _close_ups(self, located: Sequence[Located], side: int) -> list[Face]:
        if not located:
            return []
        images, faces = zip(*located, strict=True)
        windows = boxes.squared(np.array([face.box for face in faces]), _CLOSE_UP_MARGIN).round()
        cut = partial(cut_box, side=side, scale=resize_quickly)
        found = self._infer(list(map(cut, images, windows)))
        return list(map(partial(self._mean_near, side), faces, windows, found))

    def _mean_near(self, side: int, face: Face, window: Floats, rows: Floats) -> Face:
        """Return the weighted mean of a close-up's detections of `face`, or else `face`."""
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
        padded = list(map(_padded, pictures))
        height, width = padded[0].shape[:2]
        size = self.device.batch_size(on_cpu=max(1, _PIXELS_IN_CPU_CACHE // (height * width)))
        outputs = (self._network(padded[n : n + size])[0] for n in range(0, len(padded), size))
        grid = _cells(height, width)
        return [rows for each in outputs for rows in _decode(each, grid, self.least_score)]

    def fingerprint(self) -> str:
        return file_digest(self._file)

    def blueprint(self) -> Blueprint:
        """Return how to build the network, from the file with its heads joined."""
        name, rewrite = f"yunet-{self.fingerprint()[:24]}", partial(_rewritten, self._file)
        build = partial(onnx_module, name, rewrite)
        return Blueprint(name, build, _CLOSE_UP, any_size=True, mean=0, std=1, for_cpu=rewrite)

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

    def _faces(self, by_tile: list[Floats], image: Image, smallest: float) -> list[Face]:
        if not by_tile:
            return []
        rows = np.vstack(by_tile)
        off_centre = np.abs(boxes.centres(rows[:, :4]) / image.shape[1::-1] - 0.5)
        rows = rows[(off_centre < 0.5 + self.overhang).all(axis=1)]
        rows = rows[boxes.sizes(rows[:, :4]).max(axis=1) >= 0.75 * smallest]
        rows = rows[one_for_each_face(rows[:, :4], rows[:, 14])]
        return [Face(row[:4], row[4:14].reshape(5, 2), float(row[14])) for row in rows]

    @cached_property
    def _file(self) -> Path:
        return published.YUNET.locate(self.weights)

    @loaded_once
    def _network(self) -> Network:
        return load_network(self.blueprint(), self.device)


def _rewritten(path: Path) -> bytes:
    from pml_face.faces.detectors.yunet_graph import with_joined_heads

    try:
        return with_joined_heads(path)
    except Exception as error:  # another network can fail in any way
        raise WeightsError(f"{path}: not a YuNet network that takes any size") from error


def _spans(length: int) -> Iterator[tuple[int, int, float, float]]:
    """Yield each tile's start and end along one axis, and those of its core, which is unshared."""
    margin = _LARGEST // 2
    count = max(1, math.ceil((length - 2 * margin) / (_TILE - 2 * margin)))
    for number in range(count):
        start = number * (_TILE - 2 * margin)
        low = start + margin if number else -math.inf
        yield start, start + _TILE, low, start + _TILE - margin if number < count - 1 else math.inf


def _padded(picture: Image) -> Image:
    """Return the picture with black below and to the right, up to a multiple of every stride."""
    below, right = (-side % _STRIDES[-1] for side in picture.shape[:2])
    if not (below or right):
        return picture
    return cv2.copyMakeBorder(picture, 0, below, 0, right, cv2.BORDER_CONSTANT)


@lru_cache(maxsize=64)
def _cells(height: int, width: int) -> Floats:
    """Return the left, top and stride of each grid cell, in the order of the network's outputs."""
    grids = [(np.mgrid[:height:step, :width:step], step) for step in _STRIDES]
    return np.vstack(
        [np.column_stack([x.ravel(), y.ravel(), np.full(x.size, step)]) for (y, x), step in grids]
    )


def _decode(outputs: Floats, cells: Floats, least_score: float) -> list[Floats]:
    """Return each picture's likely detections, from outputs of shape (n, 16, cells)."""
    # The score is the geometric mean of two sigmoids, so either alone can rule a cell out.
    lower = np.minimum(outputs[:, 0], outputs[:, 1])
    pictures, likely = np.nonzero(lower > -math.log(least_score**-2 - 1))
    values, cells = outputs[pictures, :, likely].astype(float), cells[likely]
    scores = (1 + np.exp(-values[:, :2])).prod(axis=1) ** -0.5
    centres, halves = values[:, 2:4], np.exp(values[:, 4:6]) / 2
    steps = np.concatenate([centres - halves, centres + halves, values[:, 6:]], axis=1)
    points = steps.reshape(-1, 7, 2) * cells[:, None, 2:] + cells[:, None, :2]
    rows = np.column_stack([points.reshape(-1, 14), scores])
    return [rows[(pictures == each) & (scores > least_score)] for each in range(len(outputs))]
