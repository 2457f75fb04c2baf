"""Running a network in torch as a GPU needs it: in a few fixed shapes, replayed as CUDA graphs."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import accumulate, pairwise
from typing import TypeAlias

import numpy as np
import torch

from pml_face.arrays import Floats, Image
from pml_face.networks.oom_retry import with_oom_retry
from pml_face.networks.runtime import Blueprint

_Step: TypeAlias = Callable[[torch.Tensor], list[torch.Tensor]]
_Forward: TypeAlias = Callable[[], list[torch.Tensor]]

# Pixels in a batch. A smaller one takes no less time, and a larger one only takes more memory.
_LEAST_PIXELS, _MOST_PIXELS = 100_000, 4_000_000
_MOST_IMAGES = 256
_USES_BEFORE_GRAPH, _MOST_GRAPHS = 2, 100


class TorchNetwork:
    """A blueprint's module on a torch device, as a function from uint8 RGB images to its outputs.

    Batches are padded to a power of two, as each new shape costs as much as a hundred calls. It
    computes in float32, since cuDNN takes seconds to prepare each shape in float16.
    """

    def __init__(self, blueprint: Blueprint, device: str) -> None:
        self._device = torch.device(device)
        self._module = blueprint.build().eval().to(self._device)
        self._mean, self._std = (
            torch.tensor(each, dtype=torch.float32, device=device)
            for each in (blueprint.mean, blueprint.std)
        )
        self._uses, self._most_graphs = Counter[tuple[int, ...]](), _MOST_GRAPHS
        self._graphs: dict[tuple[int, ...], _Step] = {}
        self._recorder = _GraphRecorder(self._device) if self._device.type == "cuda" else None
        self._retrying = with_oom_retry(self._run)

    def __call__(self, images: Image) -> list[Floats]:
        """Return the outputs for images of shape (n, height, width, 3)."""
        return self.joined([images])[0]

    @torch.inference_mode()
    def joined(self, requests: list[Image]) -> list[list[Floats]]:
        """Run several batches of one image size as one, and return each one's outputs."""
        edges = list(pairwise(accumulate(map(len, requests), initial=0)))
        shape = (edges[-1][1], *requests[0].shape[1:])
        pixels = torch.empty(shape, dtype=torch.uint8, device=self._device)
        for (start, end), images in zip(edges, requests, strict=True):
            pixels[start:end].copy_(torch.from_numpy(images), non_blocking=True)
        most = _power_of_two(min(_MOST_PIXELS // _area(pixels), _MOST_IMAGES) // 2 + 1)
        parts = list(map(self._retrying, pixels.split(most)))
        outputs = list(map(np.concatenate, zip(*parts, strict=True))) if parts[1:] else parts[0]
        return [[each[start:end] for each in outputs] for start, end in edges]

    def _run(self, pixels: torch.Tensor) -> list[Floats]:
        try:
            return [each[: len(pixels)].cpu().numpy() for each in self._step_for(pixels)(pixels)]
        except RuntimeError:  # such as too little memory
            self._drop_graphs()  # they hold memory, and their padding would undo a smaller batch
            raise

    def _step_for(self, pixels: torch.Tensor) -> _Step:
        least = min(_LEAST_PIXELS // _area(pixels), _MOST_IMAGES)
        shape = (_power_of_two(max(len(pixels), least)), *pixels.shape[1:])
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

    def _of_any_shape(self, pixels: torch.Tensor) -> list[torch.Tensor]:
        # torch's own kernels are slower than cuDNN's, but take no time to choose.
        with torch.backends.cudnn.flags(enabled=False):
            return self._forward(pixels)

    def _fixed(self, shape: tuple[int, ...]) -> _Step:
        """Return a step for batches of up to this shape, which on CUDA replays a graph."""
        padded = torch.zeros(shape, dtype=torch.uint8, device=self._device)
        forward = partial(self._forward, padded)
        # TF32 would move features by more than rounding.
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            replay = self._recorder(forward) if self._recorder else forward

        def step(pixels: torch.Tensor) -> list[torch.Tensor]:
            padded[: len(pixels)] = pixels
            return replay()

        return step

    def _forward(self, pixels: torch.Tensor) -> list[torch.Tensor]:
        outputs = self._module((pixels.permute(0, 3, 1, 2).contiguous() - self._mean) / self._std)
        return list(outputs) if isinstance(outputs, tuple) else [outputs]


def _area(pixels: torch.Tensor) -> int:
    return pixels.shape[1] * pixels.shape[2]


def _power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()


class _GraphRecorder:
    """Records functions as CUDA graphs, which share memory and overwrite each other's outputs."""

    def __init__(self, device: torch.device) -> None:
        self._stream, self._memory = torch.cuda.Stream(device), torch.cuda.graph_pool_handle()

    def __call__(self, forward: _Forward) -> _Forward:
        """Return a function that does what `forward` does in one launch."""
        graph, usual = torch.cuda.CUDAGraph(), torch.cuda.current_stream(self._stream.device)
        self._stream.wait_stream(usual)
        # Not torch.cuda.graph, which would empty every cache each time.
        with torch.cuda.stream(self._stream):
            forward()  # libraries choose their kernels now, which they cannot do in a capture
            graph.capture_begin(self._memory, capture_error_mode="thread_local")
            try:
                outputs = forward()
            finally:
                graph.capture_end()
        usual.wait_stream(self._stream)

        def replay() -> list[torch.Tensor]:
            graph.replay()
            return outputs

        return replay
