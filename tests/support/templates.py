"""Made-up templates, in which each of twenty people is one axis."""

import math

import numpy as np

from pml_face.identity import Calibration, ClipFeatures

AXES = np.eye(60, dtype="f4")
NOBODY = AXES[-1]
KNOWN = Calibration(0.4, knows_faces=True, unrecognisable=tuple(NOBODY.tolist()))


def face(person, cosine=1.0, noise=0, blur=0.0):
    """At a cosine to a person. Each `noise` is a direction of its own, and `blur` is nobody's."""
    sharp = cosine * AXES[person] + math.sqrt(1 - cosine**2) * AXES[20 + noise]
    return math.sqrt(1 - blur**2) * sharp + blur * NOBODY


def clip(features, quality=1.0):
    features = np.atleast_2d(features).astype("f4")
    return ClipFeatures("", features, "", qualities=np.broadcast_to(quality, len(features)))


def template(features, quality=1.0, calibration=KNOWN):
    return calibration.template(clip(features, quality))
