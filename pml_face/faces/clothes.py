"""A colour descriptor of the clothes below a face, which is stable through a scene."""

import cv2
import numpy as np

from pml_face.arrays import Floats, Image
from pml_face.faces import boxes
from pml_face.faces.crops import Face

_BINS = 6  # for each of lightness and the two axes of colour
_CHROMA = 36  # colours beyond this far from grey share the outer bins
_SIDE = 16
CLOTHES_LENGTH = _BINS**3

_CENTRES = np.array([np.linspace(16, 240, _BINS), *[128 + np.linspace(-1, 1, _BINS) * _CHROMA] * 2])


def describe_clothes(image: Image, face: Face | None) -> Floats:
    """Return a Lab colour histogram of the area below a face, or zeros if it is out of frame.

    Its square root is taken, so that a dot product compares two.
    """
    if face is None:
        return np.zeros(CLOTHES_LENGTH, np.float32)
    height, middle = boxes.sizes(face.box)[1], boxes.centres(face.box)[0]
    wanted = np.array([-0.7, 0.3, 0.7, 1.3]) * height + np.tile([middle, face.box[3]], 2)
    left, top, right, bottom = wanted.clip(0, np.tile(image.shape[1::-1], 2)).astype(int).tolist()
    if (right - left) * (bottom - top) < max(1, 0.25 * boxes.sizes(wanted).prod()):
        return np.zeros(CLOTHES_LENGTH, np.float32)
    chest = cv2.resize(image[top:bottom, left:right], (_SIDE, _SIDE))
    colours = cv2.cvtColor(chest, cv2.COLOR_RGB2Lab).reshape(-1, 3).T
    # Each pixel is shared between its neighbouring bins, so that no slight change of light jumps.
    inside = colours.clip(_CENTRES[:, :1], _CENTRES[:, -1:])
    spacing = np.diff(_CENTRES[:, :2])[:, None]
    light, green_red, blue_yellow = (
        1 - np.abs(inside[..., None] - _CENTRES[:, None]) / spacing
    ).clip(0)
    counts = light.T @ (green_red[:, :, None] * blue_yellow[:, None]).reshape(_SIDE**2, -1)
    return np.sqrt(counts.ravel() / _SIDE**2).astype(np.float32)
