"""Retrying with smaller batches when a GPU runs out of memory."""

import logging
import math
from collections.abc import Callable

import numpy as np

from pml_face.arrays import Floats
from pml_face.errors import ResourceError

log = logging.getLogger(__name__)

# Only torch's own allocator has an error class for it. The other libraries have only messages.
_OOM_MESSAGES = ("out of memory", "ALLOC_FAILED", "Failed to allocate memory")


def with_oom_retry(network: Callable[[Floats], list[Floats]]) -> Callable[[Floats], list[Floats]]:
    """Wrap a network so that it halves a batch that runs out of GPU memory.

    Later batches start at the smaller size.
    """
    most_values = math.inf

    def run(batch: Floats) -> list[Floats]:
        nonlocal most_values
        if len(batch) == 1 or batch.size <= most_values:
            try:
                return network(batch)
            except Exception as error:  # ONNX Runtime's errors share no narrower base
                if not any(message in str(error) for message in _OOM_MESSAGES):
                    raise
            # Outside the handler, as the error's traceback holds on to the memory.
            if len(batch) == 1:
                raise ResourceError("the GPU has no memory for even one picture; try --device cpu")
            most_values = math.ceil(len(batch) / 2) * batch[0].size
            log.info("The GPU ran out of memory, so batches of %d are halved", len(batch))
        halves = map(run, np.array_split(batch, 2))
        return [np.concatenate(parts) for parts in zip(*halves, strict=True)]

    return run
