"""A face network that needs no weights, so that tests take the paths that SFace takes."""

from functools import cache

import cv2
import numpy as np

from pml_face.arrays import unit_rows
from pml_face.faces.crops import Face
from pml_face.faces.embedders.hog import Hog
from pml_face.faces.self_calibration import photos
from pml_face.identity import Calibration, Strangers
from pml_face.networks.device import Device
from pml_face.settings import Extraction
from tests.support.videos import CAST

#: Its name in `EMBEDDERS`. Only this process and its forks know it.
CALIBRATED = "calibrated"

_AXES = np.eye(128)
# Where the face is in the shipped photos, on average.
_BOX = np.array([9.0, 19, 81, 110])
_LANDMARKS = np.array([[27.0, 54], [61, 54], [44, 72], [30, 87], [58, 87]])


class Calibrated(Hog):
    """HOG, projected so that each of the `CAST` has an axis, and each photo a part of its own.

    It has seen all their photos, so it says nothing about accuracy.
    """

    assumed = Calibration(
        same_person=0.55,
        knows_faces=True,
        poor_bias=0.4,
        two_people=0.1,
        strangers=Strangers(0.1, 0.1, 0.02, 0.08),
        unrecognisable=tuple(_AXES[-1].tolist()),
    )

    def embed(self, crops):
        mean, projection = _projection()
        return ((super().embed(crops) - mean) @ projection).astype("f4")


@cache
def _projection():
    """A ridge regression from shaken, blurred and mirrored photos to the wanted features."""
    hog, random = Hog(Extraction(), Device()), np.random.default_rng(0)
    crops, wanted = [], []
    for axis, person in enumerate(CAST):
        for photo in photos(person):
            own = np.pad(unit_rows(random.normal(size=127 - len(CAST))), (len(CAST), 1))
            for blur in (0.1, 0.5, 0.8, 1.2, 2.5) * 2:
                points = _LANDMARKS + random.normal(0, 3, 2) + random.normal(0, 1.5, (5, 2))
                crop = hog.crop(cv2.GaussianBlur(photo, (0, 0), blur), Face(_BOX, points, 1.0))
                crops += [crop, crop[:, ::-1]]
                wanted += [_AXES[axis] + 0.6 * own + 0.3 * _AXES[-1]] * 2
    mean = (features := hog.embed(crops)).mean(axis=0)
    centred = features - mean
    gram = centred @ centred.T + 3 * np.eye(len(crops), dtype="f4")
    return mean, centred.T @ np.linalg.solve(gram, wanted)
