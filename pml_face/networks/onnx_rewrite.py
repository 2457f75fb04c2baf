"""Rewriting a published ONNX file so that it runs at all, in batches, and fast."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
import onnxruntime
from onnx.helper import make_node
from onnx.numpy_helper import from_array, to_array

from pml_face.arrays import Floats


def for_inference(path: Path, trial: Floats) -> bytes:
    """Return an ONNX model rewritten for fast inference on batches of any size.

    Quantised weights are expanded, and folded with the layers that only scale them. `trial` is an
    input on which the result must run.
    """
    model = onnx.load(path, load_external_data=False)
    graph = model.graph
    del graph.input[1:], graph.value_info[:]  # a weight that is listed as an input is never folded
    for end in (graph.input[0], graph.output[0]):
        end.type.tensor_type.shape.dim[0].dim_param = "faces"
    model = _folded(model, trial)
    nodes = [node.SerializeToString() for node in _without_prelu(model.graph)]
    del model.graph.node[:]
    model.graph.node.extend(map(onnx.NodeProto.FromString, nodes))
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


def _without_prelu(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    """Yield the graph's nodes, with each PReLU rewritten as a·x + (1 − a)·relu(x).

    The runtime then keeps its fast memory layout, and takes half the time.
    """
    weights = {each.name: each for each in graph.initializer}

    def scaling(source: str, gains: Floats, result: str) -> onnx.NodeProto:
        graph.initializer.append(from_array(gains[:, None], f"{result}/gain"))
        return make_node("Conv", [source, f"{result}/gain"], [result], group=len(gains))

    for node in graph.node:
        if node.op_type != "PRelu":
            yield node
            continue
        x, out, slopes = node.input[0], node.output[0], to_array(weights[node.input[1]])
        slopes = slopes.reshape(-1, 1, 1)
        sloped, kinked, inner = (f"{out}/{part}" for part in ("sloped", "kinked", "inner"))
        if slopes.max() < 0.99:  # then 1 − a may go first, where the layer before absorbs it
            graph.initializer.append(from_array(1 - slopes, f"{inner}/gain"))
            yield make_node("Mul", [x, f"{inner}/gain"], [inner])
            yield make_node("Relu", [inner], [kinked])
            yield scaling(inner, slopes / (1 - slopes), sloped)
        else:
            yield make_node("Relu", [x], [inner])
            yield scaling(inner, 1 - slopes, kinked)
            yield scaling(x, slopes, sloped)
        yield make_node("Add", [sloped, kinked], [out])
