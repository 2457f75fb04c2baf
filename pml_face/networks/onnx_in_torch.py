"""Running a plain convolutional ONNX graph in torch, which is how YuNet and SFace reach a GPU."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx
import torch
from torch.nn import functional

_USUAL: dict[str, Any] = {"strides": 1, "pads": [0, 0], "dilations": 1, "group": 1}
#: Each takes a node's attributes and then its inputs.
_OPERATIONS: dict[str, Callable[..., torch.Tensor]] = {
    "Add": lambda _, a, b: a + b,
    "BatchNormalization": lambda given, x, scale, shift, mean, variance: functional.batch_norm(
        x, mean, variance, scale, shift, eps=given["epsilon"]
    ),
    "Concat": lambda given, *parts: torch.cat(parts, given["axis"]),
    "Conv": lambda given, x, weight, bias=None: functional.conv2d(
        x, weight, bias, given["strides"], given["pads"][:2], given["dilations"], given["group"]
    ),
    "Flatten": lambda _, x: x.flatten(1),
    "Gemm": lambda _, x, weight, bias: functional.linear(x, weight, bias),
    "MaxPool": lambda given, x: functional.max_pool2d(x, given["kernel_shape"], given["strides"]),
    "Mul": lambda _, a, b: a * b,
    "PRelu": lambda _, x, slopes: functional.prelu(x, slopes.flatten()),
    "Relu": lambda _, x: x.relu(),
    # These two ignore their tensors of sizes, as reading one would make the CPU wait for the GPU.
    "Reshape": lambda _, x, shape: x.flatten(2),
    "Resize": lambda _, x, region, scales: functional.interpolate(x, scale_factor=2),
    "Sub": lambda _, a, b: a - b,
}


class OnnxModule(torch.nn.Module):
    """A torch module that runs an ONNX graph.

    It supports only the operations of YuNet and SFace, in the ways that they use them.
    """

    def __init__(self, path: Path | bytes) -> None:
        super().__init__()
        graph = (onnx.load_from_string(path) if isinstance(path, bytes) else onnx.load(path)).graph
        self._names = [each.name for each in graph.initializer]
        self._constants = torch.nn.ParameterList(
            torch.nn.Parameter(torch.tensor(onnx.numpy_helper.to_array(each)), requires_grad=False)
            for each in graph.initializer
        )
        self._input, self._outputs = graph.input[0].name, [each.name for each in graph.output]
        self._steps = [
            (_OPERATIONS[node.op_type], _attributes(node), list(node.input), node.output[0])
            for node in graph.node
        ]

    def forward(self, images: torch.Tensor) -> tuple[torch.Tensor, ...]:
        values = dict(zip(self._names, self._constants, strict=True)) | {self._input: images}
        last_use = {name: step for step, (*_, names, _) in enumerate(self._steps) for name in names}
        for step, (operation, attributes, inputs, output) in enumerate(self._steps):
            values[output] = operation(attributes, *map(values.get, inputs))
            for name in inputs:
                if last_use[name] == step:
                    values.pop(name, None)
        return tuple(values[name] for name in self._outputs)


def _attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return _USUAL | {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
