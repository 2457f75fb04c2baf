"""Whether held-out cases say that a change helps."""

import numpy as np

from pml_face.arrays import Floats

_STANDARD_ERRORS = 2.0


def beats_chance(gains: Floats) -> bool:
    return bool(gains.mean() > _STANDARD_ERRORS * gains.std(ddof=1) / np.sqrt(len(gains)))
