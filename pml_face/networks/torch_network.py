"""Running a network in torch as a GPU needs it: in a few fixed shapes, replayed as CUDA graphs."""

from collections import Counter
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, TypeAlias

import numpy as np
import torch

from pml_face.arrays import Floats, Image
from pml_face.networks.oom_retry import with_oom_retry
from pml_face.networks.runtime import Blueprint

_Step: TypeAlias = Callable[[torch.Tensor], list[torch.Tensor]]

_BATCH_SIZES = (1, 4, 16, 64)
_MOST_PIXELS = 4_000_000  # in a batch, which bounds the GPU's memory
_USES_BEFORE_GRAPH, _MOST_GRAPHS = 2, 100
_LEAST_COSINE = 0.999  # between an embedding in float16 and in float32


class TorchNetwork:
    """A blueprint's module on a torch device, as a function from uint8 RGB images to its outputs.

    Batches are padded to a few sizes, as each new shape costs far more than a call. An embedder
    that `may_be_half` runs in float16 if that leaves the embeddings of its first batch as they are.
    """

    def __init__(self, blueprint: Blueprint, device: str, may_be_half: bool = False) -> None:
        self._device = torch.device(device)
        self._module = blueprint.build().eval().to(self._device)
        self._mean, self._std = (
            torch.tensor(each, dtype=torch.float32, device=device)
            for each in (blueprint.mean, blueprint.std)
        )
        self.dtype, self._may_be_half = torch.float32, may_be_half
        self._uses = Counter[tuple[int, ...]]()
        self._graphs: dict[tuple[int, ...], _Step] = {}
        self._most_graphs = _MOST_GRAPHS
        self._memory = torch.cuda.graph_pool_handle() if self._device.type == "cuda" else None
        self._retrying = with_oom_retry(self._run)

    def __call__(self, images: Image) -> list[Floats]:
        """Return the outputs for images of shape (n, height, width, 3)."""
        fitting = [size for size in _BATCH_SIZES if size * images[0].size <= 3 * _MOST_PIXELS]
        most = max(fitting, default=1)
        parts = [self._retrying(images[n : n + most]) for n in range(0, len(images), most)]
        return [np.concatenate(each) for each in zip(*parts, strict=True)]

    def joined(self, requests: list[Image]) -> list[list[Floats]]:
        """Run several batches of one image size as one, and return each one's outputs."""
        outputs = self(np.concatenate(requests) if requests[1:] else requests[0])
        edges = pairwise(accumulate(map(len, requests), initial=0))
        return [[each[start:end] for each in outputs] for start, end in edges]

    @torch.inference_mode()
    def _run(self, images: Image) -> list[Floats]:
        try:
            pixels = torch.from_numpy(images).to(self._device)
            if self._may_be_half:
                self._choose_precision(pixels)
            return [each[: len(images)].cpu().numpy() for each in self._step_for(pixels)(pixels)]
        except RuntimeError:  # such as too little memory
            self._drop_graphs()  # they hold memory, and their padding would undo a smaller batch
            raise

    def _step_for(self, pixels: torch.Tensor) -> _Step:
        shape = (next(size for size in _BATCH_SIZES if size >= len(pixels)), *pixels.shape[1:])
        self._uses[shape] += 1
        is_due = self._uses[shape] > _USES_BEFORE_GRAPH and len(self._graphs) < self._most_graphs
        if is_due and shape not in self._graphs:
            try:
                self._graphs[shape] = self._fixed(shape)
            except RuntimeError:  # as for a module that waits for the GPU, which no graph can
                self._drop_graphs()
        return self._graphs.get(shape, self._of_any_shape)

    def _drop_graphs(self) -> None:
        self._graphs, self._most_graphs = {}, 0

    def _choose_precision(self, pixels: torch.Tensor) -> None:
        half = deepcopy(self._module).half()
        exact = self._of_any_shape(pixels)[0]
        with torch.backends.cudnn.flags(enabled=False):
            rough = self._forward(half, torch.float16, pixels)[0]
        if torch.cosine_similarity(exact, rough).min() >= _LEAST_COSINE:  # never so with a NaN
            self._module, self.dtype = half, torch.float16
        self._may_be_half = False

    def _of_any_shape(self, pixels: torch.Tensor) -> list[torch.Tensor]:
        # torch's own kernels are slower than cuDNN's, but take no time to choose.
        with torch.backends.cudnn.flags(enabled=False):
            return self._forward(self._module, self.dtype, pixels)

    def _fixed(self, shape: tuple[int, ...]) -> _Step:
        """Return a step for batches of up to this shape, which on CUDA replays a graph."""
        padded = torch.zeros(shape, dtype=torch.uint8, device=self._device)
        forward = partial(self._forward, self._module, self.dtype, padded)
        # TF32 would move features away from the CPU's by more than rounding.
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            replay = _captured(forward, self._memory) if self._memory else forward

        def step(pixels: torch.Tensor) -> list[torch.Tensor]:
            padded[: len(pixels)] = pixels
            return replay()

        return step

    def _forward(
        self, module: torch.nn.Module, dtype: torch.dtype, pixels: torch.Tensor
    ) -> list[torch.Tensor]:
        scaled = (pixels.permute(0, 3, 1, 2) - self._mean) / self._std
        outputs = module(scaled.to(dtype).contiguous())
        return [each.float() for each in (outputs if isinstance(outputs, tuple) else [outputs])]


def _captured(
    forward: Callable[[], list[torch.Tensor]], memory: Any
) -> Callable[[], list[torch.Tensor]]:
    """Record `forward` as a CUDA graph, and return the function that replays it in one launch.

    Graphs that share `memory` overwrite each other's outputs.
    """
    graph = torch.cuda.CUDAGraph()
    forward()  # libraries choose their kernels now, which they cannot do during a capture
    graph.capture_begin(memory)
    try:
        outputs = forward()
    finally:
        graph.capture_end()

    def replay() -> list[torch.Tensor]:
        graph.replay()
        return outputs

    return replay
