"""Rewriting a published ONNX file so that it runs at all, in batches, and fast."""

from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
import onnxruntime
from onnx.helper import make_node
from onnx.numpy_helper import from_array, to_array

from pml_face.arrays import Floats


def for_inference(path: Path, trial: Floats) -> bytes:
    """Its quantised weights are expanded, and folded with the layers that only scale them."""
    model = onnx.load(path, load_external_data=False)
    graph = model.graph
    del graph.input[1:], graph.value_info[:]  # a weight that is listed as an input is never folded
    for end in (graph.input[0], graph.output[0]):
        end.type.tensor_type.shape.dim[0].dim_param = "faces"
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    options.log_severity_level = 4
    with TemporaryDirectory() as folder:
        options.optimized_model_filepath = str(Path(folder, "folded.onnx"))
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"]
        )
        session.run(None, {graph.input[0].name: trial})
        model = onnx.load(options.optimized_model_filepath)
    model.ir_version = max(model.ir_version, 4)  # before it, every weight had to be an input
    del model.graph.input[1:]
    _spell_out_prelu(model.graph)
    return model.SerializeToString()


def _spell_out_prelu(graph: onnx.GraphProto) -> None:
    """As a·x + (1 − a)·relu(x). The runtime then keeps its fast layout, which halves the time."""
    weights, nodes = {each.name: each for each in graph.initializer}, []
    for node in graph.node:
        if node.op_type != "PRelu":
            nodes.append(node)
            continue
        (x, slope), out = node.input, node.output[0]
        slopes = to_array(weights[slope]).reshape(-1, 1, 1, 1)
        nodes.append(make_node("Relu", [x], [f"{out}/relu"]))
        for source, gains in ((x, slopes), (f"{out}/relu", 1 - slopes)):
            graph.initializer.append(from_array(gains, f"{source}/gain"))
            inputs = [source, f"{source}/gain"]
            nodes.append(make_node("Conv", inputs, [f"{source}/scaled"], group=len(gains)))
        nodes.append(make_node("Add", [f"{x}/scaled", f"{out}/relu/scaled"], [out]))
    copies = [onnx.NodeProto.FromString(node.SerializeToString()) for node in nodes]
    del graph.node[:]
    graph.node.extend(copies)
