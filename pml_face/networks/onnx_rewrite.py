"""Rewriting a published ONNX file so that it runs at all, in batches, and fast on a CPU."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import onnxruntime
from onnx.helper import make_node
from onnx.numpy_helper import from_array, to_array

from pml_face.arrays import Floats

# With fewer input channels, quantising a layer's input costs as much as int8 then saves.
_LEAST_CHANNELS_FOR_INT8 = 256


class Weights:
    """A graph's constant tensors by name, to which more can be added."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph, self._tensors = graph, {each.name: each for each in graph.initializer}

    def __getitem__(self, name: str) -> Floats:
        return to_array(self._tensors[name])

    def add(self, name: str, values: np.ndarray) -> str:
        """Add a tensor to the graph, and return its name."""
        self._graph.initializer.append(from_array(np.ascontiguousarray(values), name))
        return name


def set_nodes(graph: onnx.GraphProto, nodes: Iterable[onnx.NodeProto]) -> None:
    """Replace a graph's nodes, which `nodes` may include, and drop the weights left unused."""
    copies = [onnx.NodeProto.FromString(node.SerializeToString()) for node in nodes]
    del graph.node[:]
    graph.node.extend(copies)
    used = {name for node in copies for name in node.input}
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name not in used:
            del graph.initializer[index]


def simplified(path: Path, trial: Floats) -> onnx.ModelProto:
    """Return an ONNX file's model with float32 weights, for batches of any size.

    Quantised weights are expanded, and folded with the layers that only scale them. `trial` is an
    input on which the result must run.
    """
    model = onnx.load(path, load_external_data=False)
    graph = model.graph
    del graph.input[1:], graph.value_info[:]  # a weight that is listed as an input is never folded
    for end in (graph.input[0], graph.output[0]):
        end.type.tensor_type.shape.dim[0].dim_param = "faces"
    return _folded(model, trial)


def for_cpu(path: Path, trial: Floats, in_int8: bool = False) -> bytes:
    """Return the `simplified` model, rewritten into the operations that a CPU runs fastest.

    `in_int8` also quantises the widest layers. Their inputs are scaled by their own range, so a
    face's result then depends a little on the others in its batch.
    """
    model = simplified(path, trial)
    if in_int8:
        set_nodes(model.graph, _with_int8_products(model.graph))
    set_nodes(model.graph, _without_prelu(model.graph))
    return _folded(model, trial).SerializeToString()


def _folded(model: onnx.ModelProto, trial: Floats) -> onnx.ModelProto:
    """Return the model after ONNX Runtime's basic optimisations, such as constant folding."""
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


def _with_int8_products(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    """Yield the nodes, with dense layers and wide 1×1 convolutions as int8 matrix products.

    A convolution's PReLU is taken in the product's own layout, as max(x, a·x).
    """
    weights, nodes = Weights(graph), list(graph.node)

    def product(layer: onnx.NodeProto, source: str, result: str) -> onnx.NodeProto:
        matrix = weights[layer.input[1]].squeeze().T
        # Without VNNI, x86 adds two neighbouring products in 16 bits, which must not overflow.
        steps = (np.abs(matrix[::2]) + np.abs(matrix[1::2])).max(axis=0).clip(1e-30) / 127
        whole = weights.add(f"{result}/int8", (matrix / steps).round().astype(np.int8))
        inputs = [source, whole, weights.add(f"{result}/steps", steps), "", *layer.input[2:]]
        return make_node("DynamicQuantizeMatMul", inputs, [result], domain="com.microsoft")

    def is_wide_before_prelu(node: onnx.NodeProto) -> bool:
        if node.op_type != "Conv" or not nodes or nodes[0].op_type != "PRelu":
            return False
        _, channels, *kernel = weights[node.input[1]].shape
        is_convex = weights[nodes[0].input[1]].max() <= 1
        return channels >= _LEAST_CHANNELS_FOR_INT8 and kernel == [1, 1] and is_convex

    while nodes:
        node = nodes.pop(0)
        if node.op_type == "Gemm":
            yield product(node, node.input[0], node.output[0])
        elif is_wide_before_prelu(node):
            prelu = nodes.pop(0)
            out = prelu.output[0]
            rows, x, sloped, kinked = (f"{out}/{n}" for n in ("rows", "x", "sloped", "kinked"))
            slopes = weights.add(f"{out}/slopes", weights[prelu.input[1]].ravel())
            yield make_node("Transpose", node.input[:1], [rows], perm=[0, 2, 3, 1])
            yield product(node, rows, x)
            yield make_node("Mul", [x, slopes], [sloped])
            yield make_node("Max", [x, sloped], [kinked])
            yield make_node("Transpose", [kinked], [out], perm=[0, 3, 1, 2])
        else:
            yield node


def _without_prelu(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    """Yield the graph's nodes, with each PReLU rewritten as a·x + (1 − a)·relu(x).

    The runtime then keeps its fast memory layout, and takes half the time.
    """
    weights = Weights(graph)

    def scaling(source: str, gains: Floats, result: str) -> onnx.NodeProto:
        kernel = weights.add(f"{result}/gain", gains[:, None])
        return make_node("Conv", [source, kernel], [result], group=len(gains))

    for node in graph.node:
        if node.op_type != "PRelu":
            yield node
            continue
        x, out, slopes = node.input[0], node.output[0], weights[node.input[1]].reshape(-1, 1, 1)
        sloped, kinked, inner = (f"{out}/{part}" for part in ("sloped", "kinked", "inner"))
        if slopes.max() < 0.99:  # then 1 − a may go first, where the layer before absorbs it
            yield make_node("Mul", [x, weights.add(f"{inner}/gain", 1 - slopes)], [inner])
            yield make_node("Relu", [inner], [kinked])
            yield scaling(inner, slopes / (1 - slopes), sloped)
        else:
            yield make_node("Relu", [x], [inner])
            yield scaling(inner, 1 - slopes, kinked)
            yield scaling(x, slopes, sloped)
        yield make_node("Add", [sloped, kinked], [out])
