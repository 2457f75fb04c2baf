"""Reading precomputed embeddings from `.npy` files and arrays."""

import logging

import numpy as np

from pml_face.arrays import Features, spread
from pml_face.errors import UnreadableClipError
from pml_face.limits import MAX_FEATURE_DIMENSION, MAX_FEATURE_VALUES
from pml_face.media import Clip

log = logging.getLogger(__name__)

# Learning makes several copies of a clip, and more frames than this change no subspace.
_MOST_VALUES, _MOST_ROWS = 2**24, 2**18
_VALUES_AT_ONCE = 2**20


def read_features(clip: Clip) -> Features:
    """Return a clip's precomputed embeddings as float32 of shape (n_frames, dim).

    A file is validated before it is loaded. Rows of zeros are dropped, and a very long clip is
    subsampled evenly.
    """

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
    holds_values = np.empty(len(array), bool)
    step = _VALUES_AT_ONCE // array.shape[1]
    for first in range(0, len(array), step):
        with np.errstate(over="ignore"):
            block = array[first : first + step].astype(np.float32)
        if not np.isfinite(block).all():
            raise refusal("it holds NaN or infinity")
        holds_values[first : first + step] = block.any(axis=1)
    rows = np.flatnonzero(holds_values)  # zero rows are padding, and have no direction
    if not len(rows):
        raise refusal("it holds only zeros")
    kept = rows[spread(len(rows), min(_MOST_VALUES // array.shape[1], _MOST_ROWS))]
    if len(kept) < len(rows):
        log.warning(
            "%s: %d of its %d frames were used, evenly spaced", clip.name, len(kept), len(rows)
        )
    return np.ascontiguousarray(array[kept], np.float32)
