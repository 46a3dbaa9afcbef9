"""Writes models/pose.onnx, for GPUs, from models/pose.int8.onnx.

The weights stay int8 in the file, and ONNX Runtime turns them into floats as it loads it.
"""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

MODELS = Path(__file__).parent.parent / "models"


def in_floats(model: onnx.ModelProto) -> onnx.ModelProto:
    graph, nodes = model.graph, []
    values = {each.name: numpy_helper.to_array(each) for each in graph.initializer}

    def add(kind: str, *inputs: str | np.ndarray, output: str = "", **attributes: object) -> str:
        names = [each if isinstance(each, str) else constant(each) for each in inputs]
        nodes.append(helper.make_node(kind, names, [output or f"f{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def constant(value: np.ndarray) -> str:
        values[name := f"c{len(values)}"] = np.asarray(value, np.float32)
        return name

    def within_range(name: str, scale: str, zero: str, output: str) -> None:
        """The range of a quantised tensor also does the work of the ReLU before it."""
        low, high = (np.array([0, 255]) - int(values[zero])) * values[scale]
        add("Clip", name, low, high, output=output)

    first = next(node for node in graph.node if node.op_type == "QLinearConv")
    for node in graph.node:
        if node.op_type == "QLinearConv":
            x, x_scale, x_zero, weights, scales, zeros, scale, zero, bias = node.input
            assert not values[zeros].any()
            if node.output == first.output:
                x = add("Sub", add("Cast", x, to=TensorProto.FLOAT), values[x_zero])
                x = add("Mul", x, values[x_scale])
            weights = add("Cast", weights, to=TensorProto.FLOAT)
            weights = add("Mul", weights, values[scales].reshape(-1, 1, 1, 1))
            shape = {each.name: helper.get_attribute_value(each) for each in node.attribute}
            sums = add("Conv", x, weights, values[bias] * values[x_scale] * values[scales], **shape)
            within_range(sums, scale, zero, node.output[0])
        elif node.op_type == "QLinearAdd":
            within_range(add("Add", node.input[0], node.input[3]), *node.input[6:], node.output[0])
        elif node.op_type == "DequantizeLinear":
            add("Identity", node.input[0], output=node.output[0])
        else:
            nodes.append(node)
    used = sorted({name for node in nodes for name in node.input} & values.keys())
    tensors = [numpy_helper.from_array(values[name], name) for name in used]
    graph = helper.make_graph(nodes, "pose", graph.input, graph.output, tensors)
    opsets = [each for each in model.opset_import if not each.domain]
    return helper.make_model(graph, opset_imports=opsets, ir_version=model.ir_version)


if __name__ == "__main__":
    onnx.save(in_floats(onnx.load(MODELS / "pose.int8.onnx")), MODELS / "pose.onnx")
