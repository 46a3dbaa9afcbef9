import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

from vru_perception.lab.training.detector.stem_folding import fold_stem


def stem(colours, random):
    constants = {
        "scale": np.float32(0.1),
        "grey": np.uint8(114),
        "weights": random.integers(-60, 60, (16, colours, 3, 3), np.int8),
        "weight_scales": random.uniform(0.01, 0.02, 16).astype(np.float32),
        "weight_zeros": np.zeros(16, np.int8),
        "out_scale": np.float32(0.3),
        "out_zero": np.uint8(100),
        "biases": random.integers(-999, 999, 16, np.int32),
    }
    nodes = [
        helper.make_node("Transpose", ["image"], ["planes"], perm=[0, 3, 1, 2]),
        helper.make_node(
            "QLinearConv", ["planes", *constants], ["out"], strides=[2, 2], pads=[1] * 4
        ),
    ]
    ends = [[helper.make_tensor_value_info(n, TensorProto.UINT8, None)] for n in ("image", "out")]
    values = [numpy_helper.from_array(np.array(value), name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "stem", *ends, values)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


@pytest.mark.parametrize("colours", [3, 4])
def test_a_folded_first_layer_gives_the_same_bytes(colours):
    random = np.random.default_rng(colours)
    model, image = stem(colours, random), random.integers(0, 256, (2, 32, 64, colours), np.uint8)

    def run():
        session = onnxruntime.InferenceSession(model.SerializeToString())
        return session.run(None, {"image": image})[0]

    before = run()
    fold_stem(model.graph)
    assert before.std() > 10
    assert np.array_equal(before, run())
    assert model.graph.initializer[2].dims[1] % 4 == 0
