"""Gives a detector's two files further outputs: its backbone's features, for the road head.

Nothing that the boxes depend on is touched. Both files give the same bytes but for rounding, so one
head serves both. The outputs' names hold a digest of the weights, so it can serve no other.
"""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from vru_perception.base.errors import UserError
from vru_perception.base.paths import require_model
from vru_perception.detection.runtime.model_info import (
    FEATURE_STRIDES_PX,
    FEATURES_PREFIX,
    INPUT_NAME,
)
from vru_perception.lab.training.detector.outputs import Outputs

# An operator, its constant inputs and its attributes.
Step = tuple[str, list[float], dict[str, Any]]
_CHANNELS_LAST: Step = ("Transpose", [], {"perm": [0, 2, 3, 1]})


def expose_features(source: Outputs, target: Outputs) -> None:
    """The two may be the same folder, and a second run changes nothing."""
    int8, floats = _without_features(source.int8_model), _without_features(source.float_model)
    weights = b"".join(each.raw_data for each in floats.graph.initializer)
    digest = hashlib.sha256(weights).hexdigest()[:12]
    constants = {each.name: numpy_helper.to_array(each) for each in int8.graph.initializer}
    for level, stride_px in enumerate(FEATURE_STRIDES_PX):
        name = f"{FEATURES_PREFIX}{stride_px}_{digest}"
        quantised, scale, zero = _lateral(int8, level, "QLinearConv", source.int8_model).input[:3]
        _add_output(int8.graph, quantised, name, [_CHANNELS_LAST])
        exact = _lateral(floats, level, "Conv", source.float_model).input[0]
        # In plain steps, since TensorRT does not quantise to unsigned bytes.
        rounding: list[Step] = [
            ("Div", [float(constants[scale])], {}),
            ("Add", [float(constants[zero]) + 0.5], {}),
            ("Clip", [0, 255], {}),
            ("Cast", [], {"to": onnx.TensorProto.UINT8}),
        ]
        _add_output(floats.graph, exact, name, [_CHANNELS_LAST, *rounding])
    target.folder.mkdir(parents=True, exist_ok=True)
    onnx.save(int8, target.int8_model)
    onnx.save(floats, target.float_model)


def write_backbone(detector_path: Path, feature_names: list[str], path: Path) -> None:
    """Only the layers that the features need, which is quicker to train on."""
    onnx.utils.extract_model(detector_path, path, [INPUT_NAME], feature_names)


def _without_features(path: Path) -> onnx.ModelProto:
    require_model(path)
    try:
        model = onnx.load(path)
    except Exception as error:  # Protobuf's errors have no narrower public base.
        raise UserError(f"The model {path} is damaged or is not an ONNX file.") from error
    for entries in (model.graph.node, model.graph.initializer, model.graph.output):
        for row in reversed(range(len(entries))):
            if entries[row].name.startswith(FEATURES_PREFIX):
                del entries[row]
    return model


def _lateral(model: onnx.ModelProto, level: int, kind: str, path: Path) -> onnx.NodeProto:
    """The layer by which the pyramid reads that level of the backbone."""
    for node in model.graph.node:
        if f"/laterals.{level}/" in node.name and node.op_type == kind:
            return node
    raise UserError(f"The model {path} was not written by `train detector` or `adapt`.")


def _add_output(graph: onnx.GraphProto, source: str, name: str, steps: list[Step]) -> None:
    for number, (kind, values, attributes) in enumerate(steps, 1):
        result = name if number == len(steps) else f"{name}/{kind}"
        constants = [
            numpy_helper.from_array(np.array(value, np.float32), f"{result}_{index}")
            for index, value in enumerate(values)
        ]
        graph.initializer.extend(constants)
        inputs = [source, *(each.name for each in constants)]
        graph.node.append(helper.make_node(kind, inputs, [result], result, **attributes))
        source = result
    graph.output.append(helper.make_tensor_value_info(name, onnx.TensorProto.UINT8, [None] * 4))
