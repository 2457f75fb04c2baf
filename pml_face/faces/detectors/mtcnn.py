"""The MTCNN face detector, arranged so that a known face needs only the last of its stages."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, groupby, islice, pairwise
from typing import Any

import numpy as np

from pml_face.arrays import Floats, Image
from pml_face.faces import boxes
from pml_face.faces.crops import Face, Located, cut_box
from pml_face.faces.detectors.base import Detector, Follower
from pml_face.faces.detectors.cascade_tracker import CascadeTracker
from pml_face.faces.nms import nms
from pml_face.media.pictures import resize, resize_quickly
from pml_face.networks.runtime import Blueprint, Network, load_network, loaded_once

_WINDOW, _STRIDE = 12, 2  # of the first network, in pixels
_PYRAMID_STEP = 0.709
_PROPOSE_ABOVE, _SCREEN_ABOVE, _ACCEPT_ABOVE = 0.6, 0.7, 0.8
# A face in video has many chances to be proposed, and is then followed both ways.
# So a busy frame's weak proposals, which cost most of a search, are screened only up to a count.
_STRONG_ABOVE, _WEAK_PROPOSALS = 0.9, 96
_MOST_PROPOSALS = 4000  # per scale and in all: bounds the cost of a frame full of texture
_TILE = 1200  # pixels a side: the first network needs 170 bytes for each pixel
_CENTRED = 0.06  # of a face's size


def _stage(name: str) -> Any:
    from pml_face.faces.detectors.mtcnn_stages import build_stage  # this imports torch

    return build_stage(name)


STAGES = (
    Blueprint("pnet-2", partial(_stage, "PNet"), 48, any_size=True),
    Blueprint("rnet-2", partial(_stage, "RNet"), 24),
    Blueprint("onet-2", partial(_stage, "ONet"), 48),
)


class Mtcnn(Detector):
    """The MTCNN face detector: a cascade of P-Net, R-Net and O-Net that needs no download."""

    sure = 0.98
    clear = 0.9
    upright = 0.99

    def detect(self, images: Sequence[Image], smallest: float | None = None) -> list[list[Face]]:
        found, size = [], self.device.batch_size(on_cpu=1)
        for _, run in groupby(images, lambda image: image.shape):
            while alike := list(islice(run, size)):
                proposals = self._propose(alike, smallest or self.smallest_face(alike[0]))
                found += self._confirm(alike, self._screen(alike, proposals))
        return found

    def find_again(self, located: Sequence[Located]) -> list[Face]:
        found = self._confirm([image for image, _ in located], [f.box[None] for _, f in located])
        return [
            replace(faces[0], confidence=guess.confidence) if faces else guess
            for (_, guess), faces in zip(located, found, strict=True)
        ]

    def follower(self, is_slanted: bool = False) -> Follower | None:
        return CascadeTracker(self)

    def search(self, image: Image, region: Floats | None = None) -> Floats:
        """Return candidate boxes from P-Net and R-Net, in a region or the whole frame.

        This is the costly step.
        """
        height, width = image.shape[:2]
        left, top, right, bottom = (0, 0, width, height) if region is None else region.astype(int)
        part, smallest = image[top:bottom, left:right], self.smallest_face(image)
        (proposals,) = self._propose([part], smallest)
        kept = max(_WEAK_PROPOSALS, np.count_nonzero(proposals[:, 4] > _STRONG_ABOVE))
        return self._screen([image], [proposals[:kept] + np.array([left, top, left, top, 0])])[0]

    def confirm(self, image: Image, candidates: Sequence[Floats] | Floats) -> list[Face]:
        """Return the faces that O-Net finds at or near the candidate boxes."""
        return self._confirm([image], [np.reshape(candidates, (-1, 4))])[0]

    def _confirm(self, images: Sequence[Image], candidates: list[Floats]) -> list[list[Face]]:
        found = self._refine(images, candidates)
        # A face that was off centre is looked at again, so its box barely depends on the guess.
        moved = [n for n, own in enumerate(found) if own and not _is_centred(own, candidates[n])]
        again = self._refine([images[n] for n in moved], [_boxes_of(found[n]) for n in moved])
        for index, faces in zip(moved, again, strict=True):
            found[index] = faces
        return found

    @loaded_once
    def _stages(self) -> list[Network]:
        return [load_network(stage, self.device) for stage in STAGES]

    def _propose(self, images: Sequence[Image], smallest: float) -> list[Floats]:
        """Return P-Net's boxes and scores, the best first, for each of images of one size."""
        height, width = images[0].shape[:2]
        shorter, scale = min(height, width), _WINDOW / smallest
        found: list[list[Floats]] = [[np.empty((0, 5))] for _ in images]
        while shorter * scale >= _WINDOW:
            size = math.ceil(width * scale), math.ceil(height * scale)
            images = [resize_quickly(image, *size) for image in images]
            for own, offsets, chances in zip(found, *self._slide(images), strict=True):
                own.append(_likely_windows(offsets, chances[1], scale))
            scale *= _PYRAMID_STEP
        return [
            rows[nms(rows[:, :4], rows[:, 4], 0.7)[:_MOST_PROPOSALS]]
            for rows in map(np.vstack, found)
        ]

    def _slide(self, level: Sequence[Image]) -> list[Floats]:
        """Return P-Net's output maps, computed in tiles so that a huge photo fits in memory."""
        overlap = _WINDOW - _STRIDE
        tops, lefts = (range(0, side - overlap, _TILE) for side in level[0].shape[:2])

        def tile(top: int, left: int) -> list[Floats]:
            part = np.s_[top : top + _TILE + overlap, left : left + _TILE + overlap]
            return self._stages[0]([image[part] for image in level])

        tiles = [[tile(top, left) for left in lefts] for top in tops]
        return [np.block([[each[output] for each in row] for row in tiles]) for output in (0, 1)]

    def _screen(self, images: Sequence[Image], proposals: list[Floats]) -> list[Floats]:
        """Return each image's proposals that R-Net accepts, after NMS and box regression."""

        def accepted(squares: Floats, offsets: Floats, chances: Floats) -> Floats:
            likely = np.flatnonzero(chances[:, 1] > _SCREEN_ABOVE)
            kept = likely[nms(squares[likely], chances[likely, 1], 0.7)]
            return boxes.shifted(squares[kept], offsets[kept])

        squares = [boxes.squared(each[:, :4]) for each in proposals]
        outputs = self._on_patches(1, images, squares, resize_quickly)
        return [accepted(s, *own) if own else s for s, own in zip(squares, outputs, strict=True)]

    def _refine(self, images: Sequence[Image], candidates: list[Floats]) -> list[list[Face]]:
        """Return each image's candidates that O-Net accepts, after box regression and NMS."""
        squares = [boxes.squared(each).round() for each in candidates]
        outputs = self._on_patches(2, images, squares, resize)
        return [
            _faces(image, own_squares, *own) if own else []
            for image, own_squares, own in zip(images, squares, outputs, strict=True)
        ]

    def _on_patches(
        self,
        stage: int,
        images: Sequence[Image],
        squares: list[Floats],
        scale: Callable[[Image, int, int], Image],
    ) -> list[list[Floats]]:
        """Run a stage on all images' squares at once, and return each image's share, if any."""
        patches = [
            cut_box(image, box, STAGES[stage].side, scale)
            for image, own in zip(images, squares, strict=True)
            for box in own
        ]
        outputs = self._stages[stage](patches) if patches else []
        edges = pairwise(accumulate(map(len, squares), initial=0))
        return [[each[a:b] for each in outputs] if a < b else [] for a, b in edges]


def _faces(
    image: Image, squares: Floats, offsets: Floats, marks: Floats, chances: Floats
) -> list[Face]:
    """Decode O-Net's outputs for the squares of one image."""
    marks = marks.reshape(-1, 2, 5).transpose(0, 2, 1)
    landmarks = squares[:, None, :2] + marks * boxes.sizes(squares)[:, None] - 0.5
    found = boxes.shifted(squares, offsets)
    centres = boxes.centres(found)
    in_frame = ((centres > 0) & (centres < image.shape[1::-1])).all(axis=1)
    has_size = boxes.sizes(found).min(axis=1) > _WINDOW / 2
    likely = np.flatnonzero((chances[:, 1] > _ACCEPT_ABOVE) & in_frame & has_size)
    kept = likely[nms(found[likely], chances[likely, 1], 0.7, of_smaller=True)]
    return [Face(found[i], landmarks[i], float(chances[i, 1])) for i in kept]


def _boxes_of(faces: list[Face]) -> Floats:
    return np.array([face.box for face in faces])


def _is_centred(faces: list[Face], candidates: Floats) -> bool:
    """Return whether every candidate gave a face, and each face lies where a candidate did."""
    found, guessed = boxes.squared(_boxes_of(faces)), boxes.squared(candidates)
    moved = np.abs(found[:, None] - guessed).max(axis=2).min(axis=1) / boxes.sizes(found)[:, 0]
    return len(faces) == len(candidates) and moved.max() < _CENTRED


def _likely_windows(offsets: Floats, chances: Floats, scale: float) -> Floats:
    """Decode one pyramid level of P-Net's maps into rows of a box and a score, after NMS."""
    rows, columns = np.nonzero(chances > _PROPOSE_ABOVE)
    best = np.argsort(-chances[rows, columns], kind="stable")[:_MOST_PROPOSALS]
    rows, columns = rows[best], columns[best]
    corners, scores = np.column_stack([columns, rows]) * _STRIDE, chances[rows, columns]
    windows = np.hstack([corners, corners + _WINDOW]) / scale
    found = np.column_stack([boxes.shifted(windows, offsets[:, rows, columns].T), scores])
    return found[nms(windows, scores, 0.5)]
