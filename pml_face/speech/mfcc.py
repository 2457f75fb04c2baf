"""MFCCs for LR-ASD's audio input, with the defaults of python_speech_features."""

import math
from functools import cache

import numpy as np
from scipy.fft import dct

from pml_face.arrays import Floats

RATE = 16_000
_WINDOW, _STEP, _TRANSFORM = 400, 160, 512  # samples
_BANDS, _COEFFICIENTS, _LIFTER, _EMPHASIS = 26, 13, 22, 0.97
_TINY = np.finfo(float).eps


def mfcc(samples: Floats) -> Floats:
    """Return an MFCC row for every 10 ms of samples in [−1, 1]. Column 0 is the log energy."""
    sound = samples.astype(float) * 2**15
    sound[1:] -= _EMPHASIS * sound[:-1]
    count = 1 + max(0, math.ceil((len(sound) - _WINDOW) / _STEP))
    sound = np.pad(sound, (0, (count - 1) * _STEP + _WINDOW - len(sound)))
    frames = np.lib.stride_tricks.sliding_window_view(sound, _WINDOW)[::_STEP]
    power = np.abs(np.fft.rfft(frames, _TRANSFORM)) ** 2 / _TRANSFORM
    cepstra = dct(np.log((power @ _mel_filter_bank()).clip(_TINY)), norm="ortho")[:, :_COEFFICIENTS]
    cepstra *= 1 + _LIFTER / 2 * np.sin(np.pi * np.arange(_COEFFICIENTS) / _LIFTER)
    cepstra[:, 0] = np.log(power.sum(axis=1).clip(_TINY))
    return cepstra.astype(np.float32)


@cache
def _mel_filter_bank() -> Floats:
    """Return the mel filter bank, with a column per band and corners rounded to whole bins."""
    hertz = np.geomspace(700, 700 + RATE / 2, _BANDS + 2) - 700
    corners, bins = np.floor((_TRANSFORM + 1) * hertz / RATE), np.arange(_TRANSFORM // 2 + 1)
    return np.column_stack([np.interp(bins, corners[n : n + 3], [0, 1, 0]) for n in range(_BANDS)])
