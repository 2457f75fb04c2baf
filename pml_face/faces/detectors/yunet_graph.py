"""Rewriting YuNet's ONNX file so that its twelve heads run as three, with one output."""

from pathlib import Path

import numpy as np
import onnx
from onnx.helper import make_node, make_tensor_value_info

from pml_face.networks.onnx_rewrite import Weights, set_nodes

_LEVELS = 3
_CHANNELS = [1, 1, 4, 10]  # of the class, the objectness, the box and the landmarks


def with_joined_heads(path: Path) -> bytes:
    """Return a YuNet that takes RGB, and gives an array of shape (n, 16, cells).

    The two scores are logits. It raises if the file holds another network.
    """
    model = onnx.load(path, load_external_data=False)
    graph = model.graph
    weights, maker = Weights(graph), {node.output[0]: node for node in graph.node}
    if not graph.input[0].type.tensor_type.shape.dim[2].dim_param:
        raise ValueError("it takes pictures of one size only")

    def convolution_before(name: str) -> onnx.NodeProto:
        node = maker[name]
        return node if node.op_type == "Conv" else convolution_before(node.input[0])

    def joined(layers: list[onnx.NodeProto], result: str) -> list[str]:
        if [len(weights[layer.input[1]]) for layer in layers] != _CHANNELS:
            raise ValueError("its outputs are not YuNet's")
        parts = [np.concatenate([weights[each.input[n]] for each in layers]) for n in (1, 2)]
        return [weights.add(f"{result}/{n}", part) for n, part in enumerate(parts)]

    heads, replaced = [], set()
    by_cell = weights.add("by_cell", np.array([0, 0, -1], np.int64))
    for level in range(_LEVELS):
        depthwise = [convolution_before(each.name) for each in graph.output[level::_LEVELS]]
        pointwise = [maker[layer.input[0]] for layer in depthwise]
        (source,) = {layer.input[0] for layer in pointwise}
        mixed, maps = f"mixed{level}", f"maps{level}"
        heads += [
            make_node("Conv", [source, *joined(pointwise, mixed)], [mixed]),
            make_node("Conv", [mixed, *joined(depthwise, maps)], [maps], group=16, pads=[1] * 4),
            make_node("Reshape", [maps, by_cell], [f"cells{level}"]),
        ]
        replaced |= {layer.output[0] for layer in pointwise}
    heads.append(make_node("Concat", [f"cells{n}" for n in range(_LEVELS)], ["cells"], axis=2))

    body = []
    for node in graph.node:
        if replaced.isdisjoint([*node.input, *node.output]):
            body.append(node)
        else:
            replaced.update(node.output)
    first = body[0]
    first.input[1] = weights.add("from_rgb", weights[first.input[1]][:, ::-1])
    set_nodes(graph, body + heads)
    del graph.output[:], graph.value_info[:]
    graph.output.append(make_tensor_value_info("cells", onnx.TensorProto.FLOAT, None))
    return model.SerializeToString()
