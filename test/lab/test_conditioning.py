"""Preparing a graph for int8."""

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

from vru_perception.lab.training.detector.conditioning import WEIGHT_LEVELS, condition


def run(model, image):
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return session.run(None, {"image": image[None]})


@pytest.mark.parametrize("seed", range(3))
def test_the_graph_computes_the_same_with_even_channels_and_weights_on_the_grid(seed):
    random = np.random.default_rng(seed)
    loudness = np.geomspace(1, 10, 6)[:, None, None, None]
    kernels = {
        "a": loudness * random.normal(size=(6, 3, 1, 1)),
        "b": random.normal(size=(6, 1, 3, 3)),
    }
    nodes = [
        helper.make_node("Conv", ["image", "a"], ["summed"], "first"),
        helper.make_node("Relu", ["summed"], ["middle"]),
        helper.make_node("Conv", ["middle", "b"], ["out"], "second", group=6),
    ]
    image, *outputs = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, None)
        for name in ("image", "out", "summed")
    )
    weights = [numpy_helper.from_array(a.astype(np.float32), name) for name, a in kernels.items()]
    graph = helper.make_graph(nodes, "graph", [image], outputs, weights)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    images = random.normal(size=(4, 3, 40, 40)).astype(np.float32)
    before, _ = run(model, images[0])

    condition(model, ["first", "second"], images)
    after, summed = run(model, images[0])
    assert np.abs(after - before).max() < 0.03 * np.abs(before).max()
    peaks = summed.max(axis=(0, 2, 3))
    assert peaks.max() < 2.5 * peaks.min()
    for tensor in model.graph.initializer:
        rows = numpy_helper.to_array(tensor).reshape(6, -1)
        levels = WEIGHT_LEVELS * rows / np.abs(rows).max(axis=1, keepdims=True)
        np.testing.assert_allclose(levels, np.rint(levels), atol=1e-3)
