"""Rewrites an int8 detector's first layer so that it is quicker and gives the same bytes.

ONNX Runtime's fast convolution needs a multiple of four channels. So four pixels of a row are read
as one cell of twelve channels, and each cell gives two of the layer's columns.
"""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from vru_perception.base.arrays import Array
from vru_perception.detection.runtime.model_info import INPUT_NAME

CELL_PX = 4
# The places of a QLinearConv's weights, and of what it has for each output channel.
_WEIGHTS, _BY_OUTPUT = 3, (4, 5, 8)


def fold_stem(graph: onnx.GraphProto) -> None:
    """`graph` transposes the image's bytes, and then convolves them by 3 x 3 at a stride of 2."""
    transpose = next(node for node in graph.node if INPUT_NAME in node.input)
    stem, *others = (node for node in graph.node if transpose.output[0] in node.input)
    constants = {each.name: each for each in graph.initializer}
    weights = numpy_helper.to_array(constants[stem.input[_WEIGHTS]])
    outputs, colours = weights.shape[:2]
    if others or colours % 4 == 0:
        return
    values = {_WEIGHTS: _folded(weights)}
    values |= {
        at: np.tile(numpy_helper.to_array(constants[stem.input[at]]), 2) for at in _BY_OUTPUT
    }
    for at, value in values.items():
        constants[stem.input[at]].CopyFrom(numpy_helper.from_array(value, stem.input[at]))
    geometry = {"kernel_shape": [3, 2], "strides": [2, 1], "pads": [1, 1, 1, 0]}
    del stem.attribute[:]
    stem.attribute.extend(helper.make_attribute(*each) for each in geometry.items())

    def regrouped(source: str, target: str, channels: int) -> onnx.NodeProto:
        shape = numpy_helper.from_array(np.array([0, 0, -1, channels]), f"{target}_shape")
        graph.initializer.append(shape)
        return helper.make_node("Reshape", [source, shape.name], [target])

    result, stem.output[0], transpose.input[0] = stem.output[0], "stem/out", "stem/cells"
    # ONNX Runtime convolves with the channels last, so it drops these transposes.
    unfolding = [
        helper.make_node("Transpose", ["stem/out"], ["stem/pairs"], perm=[0, 2, 3, 1]),
        regrouped("stem/pairs", "stem/columns", outputs),
        helper.make_node("Transpose", ["stem/columns"], [result], perm=[0, 3, 1, 2]),
    ]
    for place, node in enumerate(unfolding, list(graph.node).index(stem) + 1):
        graph.node.insert(place, node)
    graph.node.insert(0, regrouped(INPUT_NAME, "stem/cells", CELL_PX * colours))


def _folded(weights: Array) -> Array:
    """From (output, colour, 3, 3) to (column and output, pixel and colour, 3, cell)."""
    # Over the eight pixels of two cells, the second cell's columns are centred on pixels 4 and 6.
    spread = [np.pad(weights, [(0, 0)] * 3 + [(first, 5 - first)]) for first in (3, 5)]
    by_cell = np.vstack(spread).reshape(-1, *weights.shape[1:3], 2, CELL_PX)
    return by_cell.transpose(0, 4, 1, 2, 3).reshape(len(by_cell), -1, 3, 2)
