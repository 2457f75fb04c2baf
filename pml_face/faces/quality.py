"""A score of face image quality, from 0 to 1."""

import cv2
import numpy as np

from pml_face.arrays import Image
from pml_face.faces import boxes
from pml_face.faces.crops import Face

_AMPLE_HEIGHT = 64  # pixels
_AMPLE_CONTRAST = 12  # standard deviation, in grey levels
# Fine detail as a share of coarse detail: in a face blurred past knowing, and in any sharp one.
_BLURRED, _SHARP, _LEAST_SHARPNESS = 0.16, 0.42, 0.05
_PROFILE_WORTH = 0.5


def face_quality(image: Image, face: Face | None, patch: Image) -> float:
    """Return a face's quality from 0 to 1: the product of resolution, contrast and frontality.

    `patch` is the face as `crops.patch` cuts it. Resolution is the lower of its size and its
    sharpness, as a large blurred face holds no more than a small one.
    """
    grey = cv2.cvtColor(patch[8:-8, 10:-10], cv2.COLOR_RGB2GRAY).astype(np.float32)
    soft, softer = (cv2.GaussianBlur(grey, (0, 0), sigma) for sigma in (0.8, 3))
    contrast, fine, coarse = (
        cv2.meanStdDev(x)[1].item() for x in (grey, grey - soft, soft - softer)
    )
    sharpness = (fine / max(coarse, 1e-3) - _BLURRED) / (_SHARP - _BLURRED)
    height = image.shape[0] if face is None else boxes.sizes(face.box)[1]
    resolution = min(1, height / _AMPLE_HEIGHT, max(sharpness, _LEAST_SHARPNESS))
    pose = 1 - (1 - _PROFILE_WORTH) * (0 if face is None else _yaw(face))
    return float(resolution * min(1, contrast / _AMPLE_CONTRAST) * pose)


def _yaw(face: Face) -> float:
    """Estimate yaw from 0 (frontal) to 1 (profile), by how far the nose is off the midline."""
    left_eye, right_eye, nose, left_corner, right_corner = (face.landmarks @ [1, 1j]).tolist()
    eyes, mouth = (left_eye + right_eye) / 2, (left_corner + right_corner) / 2
    return min(1.0, 2 * abs(((nose - eyes) / ((mouth - eyes) or 1)).imag))
