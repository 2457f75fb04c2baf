"""MTCNN's three networks, arranged so that a known face needs only the last."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pml_face.arrays import Floats, Image
from pml_face.faces import boxes
from pml_face.faces.crops import Face, cut_box
from pml_face.faces.device import Device
from pml_face.faces.runtime import Blueprint, as_batch, load_network
from pml_face.media.pictures import resize_quickly

_WINDOW, _STRIDE = 12, 2  # of the first network, in pixels
_PYRAMID_STEP = 0.709
_PROPOSE_ABOVE, _SCREEN_ABOVE, _ACCEPT_ABOVE = 0.6, 0.7, 0.8
_MOST_PROPOSALS = 4000  # per scale and in all: bounds the cost of a frame full of texture
_TILE = 1200  # pixels a side: the first network needs 170 bytes for each pixel
_CENTRED = 0.06  # of a face's size
_SMALLEST_FACE, _SMALLEST_SHARE = 20, 1 / 32


def _stage(name: str) -> Any:
    import facenet_pytorch

    from pml_face.faces.checkpoint import load_weights

    shipped = Path(facenet_pytorch.__file__).parent / "data" / f"{name.lower()}.pt"
    return load_weights(getattr(facenet_pytorch, name)(pretrained=False), shipped, "MTCNN")


STAGES = (
    Blueprint("pnet-1", partial(_stage, "PNet"), 48, any_size=True),
    Blueprint("rnet-1", partial(_stage, "RNet"), 24),
    Blueprint("onet-1", partial(_stage, "ONet"), 48),
)


class Detector:
    """Finds faces of `min_face` pixels and up: by default 1/32 of the frame, but at least 20."""

    def __init__(self, device: Device, min_face: int | None = None) -> None:
        self._min_face = min_face
        self._pnet, self._rnet, self._onet = (load_network(stage, device) for stage in STAGES)

    def search(self, image: Image, region: Floats | None = None) -> Floats:
        """Boxes that may hold a face, in a region or the whole frame. This is the costly step."""
        height, width = image.shape[:2]
        smallest = self._min_face or max(_SMALLEST_FACE, min(height, width) * _SMALLEST_SHARE)
        left, top, right, bottom = (0, 0, width, height) if region is None else region.astype(int)
        candidates = self._propose(image[top:bottom, left:right], smallest) + [left, top] * 2
        if not len(candidates):
            return candidates
        offsets, chances = self._rnet(as_batch([cut_box(image, box, 24) for box in candidates]))
        likely = np.flatnonzero(chances[:, 1] > _SCREEN_ABOVE)
        kept = likely[boxes.suppress(candidates[likely], chances[likely, 1], 0.7)]
        return boxes.shifted(candidates[kept], offsets[kept])

    def confirm(self, image: Image, candidates: Sequence[Floats] | Floats) -> list[Face]:
        """The faces at or near the given boxes."""
        faces = self._refine(image, candidates)
        if not faces:
            return faces
        # A face that was off centre is looked at again, so its box barely depends on the guess.
        found, guessed = (boxes.squared(np.array(b)) for b in ([f.box for f in faces], candidates))
        moved = np.abs(found[:, None] - guessed).max(axis=2).min(axis=1) / boxes.sizes(found)[:, 0]
        if len(faces) == len(candidates) and moved.max() < _CENTRED:
            return faces
        return self._refine(image, [face.box for face in faces])

    def _propose(self, image: Image, smallest: float) -> Floats:
        height, width = image.shape[:2]
        shorter, scale = min(height, width), _WINDOW / smallest
        found: list[Floats] = [np.empty((0, 4))]
        scores: list[Floats] = [np.empty(0)]
        level = image
        while shorter * scale >= _WINDOW:
            level = resize_quickly(level, math.ceil(width * scale), math.ceil(height * scale))
            offsets, chances = self._slide(level)
            rows, columns = np.nonzero(chances[0, 1] > _PROPOSE_ABOVE)
            best = np.argsort(-chances[0, 1, rows, columns], kind="stable")[:_MOST_PROPOSALS]
            rows, columns = rows[best], columns[best]
            corners = np.column_stack([columns, rows]) * _STRIDE
            windows = np.hstack([corners, corners + _WINDOW]) / scale
            kept = boxes.suppress(windows, chances[0, 1, rows, columns], 0.5)
            found.append(boxes.shifted(windows, offsets[0][:, rows, columns].T)[kept])
            scores.append(chances[0, 1, rows, columns][kept])
            scale *= _PYRAMID_STEP
        proposals = np.concatenate(found)
        kept = boxes.suppress(proposals, np.concatenate(scores), 0.7)
        return boxes.squared(proposals[kept[:_MOST_PROPOSALS]])

    def _slide(self, level: Image) -> list[Floats]:
        """The first network's maps, made in tiles so that a huge photo needs little memory."""
        overlap = _WINDOW - _STRIDE
        tops, lefts = (range(0, side - overlap, _TILE) for side in level.shape[:2])
        reach = _TILE + overlap
        tiles = [
            [self._pnet(as_batch([level[y : y + reach, x : x + reach]])) for x in lefts]
            for y in tops
        ]
        return [np.block([[tile[output] for tile in row] for row in tiles]) for output in (0, 1)]

    def _refine(self, image: Image, candidates: Sequence[Floats] | Floats) -> list[Face]:
        if not len(candidates):
            return []
        squares = boxes.squared(np.asarray(candidates)).round()
        offsets, marks, chances = self._onet(as_batch([cut_box(image, box, 48) for box in squares]))
        marks = marks.reshape(-1, 2, 5).transpose(0, 2, 1)
        landmarks = squares[:, None, :2] + marks * boxes.sizes(squares)[:, None] - 0.5
        found = boxes.shifted(squares, offsets)
        centres = boxes.centres(found)
        in_frame = ((centres > 0) & (centres < image.shape[1::-1])).all(axis=1)
        has_size = boxes.sizes(found).min(axis=1) > _WINDOW / 2
        likely = np.flatnonzero((chances[:, 1] > _ACCEPT_ABOVE) & in_frame & has_size)
        kept = likely[boxes.suppress(found[likely], chances[likely, 1], 0.7, of_smaller=True)]
        return [Face(found[i], landmarks[i], float(chances[i, 1])) for i in kept]
