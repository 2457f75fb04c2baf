"""Whether two clips show one person."""

import numpy as np

from pml_face.extraction import ClipFeatures
from pml_face.faces.grouping import shared_poorness
from pml_face.faces.quality import TOO_POOR
from pml_face.recognizer.answers import Verification
from pml_face.recognizer.deciding import Probe
from pml_face.recognizer.model import Model
from pml_face.recognizer.threshold import pair_distance


def verify_pair(
    model: Model, first: ClipFeatures, second: ClipFeatures, rate: float, fixed: float | None = None
) -> Verification:
    """At a false-alarm rate, or at a `fixed` threshold. Two poor faces need to be much nearer."""
    distance, length = pair_distance(model.fit.matcher, first.features, second.features)
    if fixed is not None:
        return Verification(distance <= fixed, distance, fixed)
    worse, better = np.sort([[Probe.of([clip], False).quality] for clip in (first, second)], axis=0)
    if better < TOO_POOR:
        return Verification(False, distance, 0.0, "both faces are too poor to tell")
    bias = shared_poorness(worse, better, model.source.grouper.poor_bias if model.source else 1.0)
    threshold = (
        model.fit.thresholds.pair_limits(np.array([length]), worse, rate) * (1 - bias)
    ).item()
    return Verification(distance <= threshold, distance, threshold)
