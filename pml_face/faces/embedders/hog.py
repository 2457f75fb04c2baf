"""Histograms of oriented gradients (Dalal and Triggs, 2005), for a whole batch at once."""

import math

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pml_face.arrays import Features, Image, unit_rows
from pml_face.faces.crops import TIGHT_LAYOUT, Face, aligned_crop
from pml_face.faces.embedders.base import Embedder
from pml_face.identity import Calibration

_SIDE, _CELL, _BINS = 64, 8, 9
_CELLS = _SIDE // _CELL


class Hog(Embedder):
    """An embedder that computes HOG features of the aligned face, and needs no weights."""

    assumed = Calibration(0.925)
    mirror_below = math.inf

    def crop(self, image: Image, face: Face | None) -> Image:
        return cv2.cvtColor(aligned_crop(image, face, _SIDE, TIGHT_LAYOUT), cv2.COLOR_RGB2GRAY)

    def embed(self, crops: list[Image]) -> Features:
        grey = np.array(crops, dtype=np.float32)
        down, across = np.zeros_like(grey), np.zeros_like(grey)
        down[:, 1:-1] = grey[:, 2:] - grey[:, :-2]
        across[:, :, 1:-1] = grey[:, :, 2:] - grey[:, :, :-2]
        orientation = (np.arctan2(down, across) / np.pi % 1 * _BINS).astype(int) % _BINS

        face, row, column = np.ogrid[: len(grey), :_SIDE, :_SIDE]
        cell = (face * _CELLS + row // _CELL) * _CELLS + column // _CELL
        histograms = np.bincount(
            (cell * _BINS + orientation).ravel(),
            weights=np.hypot(down, across).ravel(),
            minlength=len(grey) * _CELLS**2 * _BINS,
        ).reshape(-1, _CELLS, _CELLS, _BINS)

        windows = sliding_window_view(histograms, (2, 2), axis=(1, 2))
        blocks = np.moveaxis(windows, 3, -1).reshape(len(grey), -1, 4 * _BINS).astype(float)
        clipped = unit_rows(np.minimum(unit_rows(blocks), 0.2))  # L2-Hys
        return clipped.reshape(len(grey), -1).astype(np.float32)
