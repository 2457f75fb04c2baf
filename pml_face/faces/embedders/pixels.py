"""The raw-pixel features of the Projection Metric Learning paper."""

import cv2
import numpy as np

from pml_face.arrays import Features, Image
from pml_face.faces.crops import TIGHT_LAYOUT, Face, aligned_crop
from pml_face.faces.embedders.base import Embedder
from pml_face.identity import Calibration


class Pixels(Embedder):
    """An embedder that takes a 20×20 grey crop, with its histogram equalised, as the features."""

    assumed = Calibration(0.97)

    def crop(self, image: Image, face: Face | None) -> Image:
        return cv2.cvtColor(aligned_crop(image, face, 20, TIGHT_LAYOUT), cv2.COLOR_RGB2GRAY)

    def embed(self, crops: list[Image]) -> Features:
        return np.array([cv2.equalizeHist(crop).ravel() for crop in crops], dtype=np.float32)
