"""Features that were made elsewhere."""

import numpy as np

from pml_face.arrays import Features
from pml_face.errors import UnreadableClipError
from pml_face.limits import MAX_FEATURE_DIMENSION, MAX_FEATURE_VALUES
from pml_face.media import Clip


def read_features(clip: Clip) -> Features:
    """A `.npy` file or an array of shape (n_frames, dim), checked before it is loaded."""

    def refusal(reason: str) -> UnreadableClipError:
        return UnreadableClipError(clip.name, reason)

    if clip.start is not None or clip.end is not None:
        raise refusal("ready features have no times, so start and end cannot apply")
    array = clip.source
    if not isinstance(array, np.ndarray):
        try:
            array = np.lib.format.open_memmap(str(clip.path), mode="r")
        except Exception as error:  # the header's parser raises many kinds
            if "objects" in str(error):
                raise refusal("it holds Python objects, not numbers") from error
            raise refusal("not a .npy file, or cut off") from error
    if array.dtype.kind not in "fiub":
        raise refusal(f"it holds {array.dtype}, not real numbers")
    if array.ndim != 2 or len(array) < 1 or array.shape[1] < 2:
        raise refusal(f"its shape is {array.shape}, not (n_frames, dim) with dim of 2 or more")
    if array.shape[1] > MAX_FEATURE_DIMENSION or array.size > MAX_FEATURE_VALUES:
        limits = f"{MAX_FEATURE_DIMENSION} features a frame and {MAX_FEATURE_VALUES} in all"
        raise refusal(f"its shape {array.shape} is beyond the limits of {limits}")
    with np.errstate(over="ignore"):
        features = np.array(array, dtype=np.float32, order="C")
    if not np.isfinite(features).all():
        raise refusal("it holds NaN or infinity")
    if not features.any():
        raise refusal("it holds only zeros")
    return features[features.any(axis=1)]  # zero rows are padding, and have no direction
