"""Rewriting a published ONNX file so that it runs at all, in batches, and fast."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import NodeProto
from onnx.helper import get_attribute_value, make_node
from onnx.numpy_helper import from_array, to_array

from pml_face.arrays import Floats

# Narrower layers spend what eight bits save on converting their inputs.
_FEWEST_INPUTS_FOR_INT8 = 256
_LARGEST_WEIGHT = 63  # seven bits, as processors without VNNI overflow with eight


class _Weights:
    """A graph's constants."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph, self._named = graph, {each.name: each for each in graph.initializer}

    def __getitem__(self, name: str) -> NDArray[Any]:
        return to_array(self._named[name])

    def add(self, name: str, values: NDArray[Any]) -> str:
        self._graph.initializer.append(from_array(np.ascontiguousarray(values), name))
        return name


def for_inference(path: Path, trial: Floats, in_int8: bool = False) -> bytes:
    """Its quantised weights are expanded, and folded with the layers that only scale them.

    With `in_int8` its wide layers multiply integers, on a CPU. Their inputs are scaled by the
    range of the whole batch, so only batches of one give each face the same features every time.
    """
    model = onnx.load(path, load_external_data=False)
    graph = model.graph
    del graph.input[1:], graph.value_info[:]  # a weight that is listed as an input is never folded
    for end in (graph.input[0], graph.output[0]):
        end.type.tensor_type.shape.dim[0].dim_param = "faces"
    model = _folded(_rewritten(_folded(model, trial), _prelu_spelled_out), trial)
    if in_int8:
        model = _folded(_rewritten(model, _in_int8), trial)
    return model.SerializeToString()


def _folded(model: onnx.ModelProto, trial: Floats) -> onnx.ModelProto:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    options.log_severity_level = 4
    with TemporaryDirectory() as folder:
        options.optimized_model_filepath = str(Path(folder, "folded.onnx"))
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"]
        )
        session.run(None, {model.graph.input[0].name: trial})
        model = onnx.load(options.optimized_model_filepath)
    model.ir_version = max(model.ir_version, 4)  # before it, every weight had to be an input
    del model.graph.input[1:]
    return model


def _rewritten(
    model: onnx.ModelProto, rule: Callable[[NodeProto, _Weights], list[NodeProto]]
) -> onnx.ModelProto:
    """Each node gives way to those that the rule makes of it."""
    weights = _Weights(model.graph)
    nodes = [new.SerializeToString() for node in model.graph.node for new in rule(node, weights)]
    del model.graph.node[:]
    model.graph.node.extend(map(NodeProto.FromString, nodes))
    return model


def _prelu_spelled_out(node: NodeProto, weights: _Weights) -> list[NodeProto]:
    """As a·x + (1 − a)·relu(x). The runtime then keeps its fast layout, which halves the time."""
    if node.op_type != "PRelu":
        return [node]
    (x, slope), out = node.input, node.output[0]
    slopes = weights[slope].reshape(-1, 1, 1)

    def scaling(source: str, gains: Floats, result: str) -> NodeProto:
        kernel = weights.add(f"{result}/gain", gains[:, None])
        return make_node("Conv", [source, kernel], [result], group=len(gains))

    sloped, kinked, inner = (f"{out}/{part}" for part in ("sloped", "kinked", "inner"))
    if slopes.max() < 0.99:  # then 1 − a may go before the relu, where the layer above absorbs it
        steps = [
            make_node("Mul", [x, weights.add(f"{inner}/gain", 1 - slopes)], [inner]),
            make_node("Relu", [inner], [kinked]),
            scaling(inner, slopes / (1 - slopes), sloped),
        ]
    else:
        steps = [
            make_node("Relu", [x], [inner]),
            scaling(inner, 1 - slopes, kinked),
            scaling(x, slopes, sloped),
        ]
    return [*steps, make_node("Add", [sloped, kinked], [out])]


def _in_int8(node: NodeProto, weights: _Weights) -> list[NodeProto]:
    """A wide 1×1 convolution or dense layer as a product of integers."""
    given = {each.name: get_attribute_value(each) for each in node.attribute}
    is_dense = node.op_type == "Gemm" and given.get("transB") == 1
    is_pointwise = node.op_type == "Conv" and all(
        given.get(name, [1, 1]) == [1, 1] for name in ("kernel_shape", "strides")
    )
    if not (is_dense or is_pointwise):
        return [node]
    (x, kernel, *bias), out = node.input, node.output[0]
    if weights[kernel].shape[1] < _FEWEST_INPUTS_FOR_INT8:
        return [node]
    matrix = weights[kernel].reshape(len(weights[kernel]), -1).T
    steps = np.abs(matrix).max(axis=0).clip(1e-12) / _LARGEST_WEIGHT
    whole = weights.add(f"{out}/whole", np.rint(matrix / steps).astype(np.int8))
    factors = [whole, weights.add(f"{out}/steps", steps), "", *bias]
    rows, products = (x, out) if is_dense else (f"{out}/rows", f"{out}/products")
    product = make_node(
        "DynamicQuantizeMatMul", [rows, *factors], [products], domain="com.microsoft"
    )
    if is_dense:
        return [product]
    return [
        make_node("Transpose", [x], [rows], perm=[0, 2, 3, 1]),
        product,
        make_node("Transpose", [products], [out], perm=[0, 3, 1, 2]),
    ]
