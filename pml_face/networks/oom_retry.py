"""Retrying with smaller batches when a GPU runs out of memory."""

import logging
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from pml_face.arrays import Floats
from pml_face.errors import ResourceError

if TYPE_CHECKING:
    import torch

log = logging.getLogger(__name__)

Batch = TypeVar("Batch", Floats, "torch.Tensor")

# Only torch's own allocator has an error class for it. The other libraries have only messages.
_OOM_MESSAGES = ("out of memory", "ALLOC_FAILED", "Failed to allocate memory")


def with_oom_retry(network: Callable[[Batch], list[Floats]]) -> Callable[[Batch], list[Floats]]:
    """Wrap a network so that it halves a batch that runs out of GPU memory.

    Later batches start at the smaller size.
    """
    most_values = math.inf

    def run(batch: Batch) -> list[Floats]:
        nonlocal most_values
        half, values = math.ceil(len(batch) / 2), math.prod(batch.shape[1:])
        if len(batch) == 1 or len(batch) * values <= most_values:
            try:
                return network(batch)
            except Exception as error:  # ONNX Runtime's errors share no narrower base
                if not any(message in str(error) for message in _OOM_MESSAGES):
                    raise
            # Outside the handler, as the error's traceback holds on to the memory.
            if len(batch) == 1:
                raise ResourceError("the GPU has no memory for even one picture; try --device cpu")
            most_values = half * values
            log.info("The GPU ran out of memory, so batches of %d are halved", len(batch))
        halves = run(batch[:half]), run(batch[half:])
        return [np.concatenate(parts) for parts in zip(*halves, strict=True)]

    return run
