"""Static int8 quantisation of the exported detector, for ONNX Runtime on a CPU."""

from collections.abc import Iterable
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnxruntime import quantization

from vru_perception.base.arrays import Array
from vru_perception.detection.runtime.model_info import INPUT_NAME, METADATA_KEY
from vru_perception.lab.training.detector.backbone import INPUT_GREY, INPUT_SPREAD
from vru_perception.lab.training.detector.conditioning import condition
from vru_perception.lab.training.detector.stem_folding import fold_stem

# The rest is clipped: one glint would otherwise coarsen every step of its layer.
RANGE_PERCENTILE = 99.99


class _Examples(quantization.CalibrationDataReader):
    def __init__(self, images: list[Array]) -> None:
        self._feeds = ({INPUT_NAME: image[None]} for image in images)

    def get_next(self) -> dict[str, Array] | None:
        return next(self._feeds, None)


def quantise(float_path: Path, examples: Iterable[Array], path: Path, folds: bool = True) -> None:
    """`examples` are typical images, from which the range of each layer is measured.

    `folds` makes the first layer quicker, which matters on large images.
    """
    # The calibrator prints its settings.
    with TemporaryDirectory() as folder, redirect_stdout(None):
        prepared = Path(folder) / "prepared.onnx"
        quantization.quant_pre_process(float_path, prepared, skip_symbolic_shape=True)
        model, images = onnx.load(prepared), list(examples)
        nodes = model.graph.node
        condition(model, _feature_nodes(nodes), images)
        onnx.save(model, prepared)
        normalised = next(node for node in nodes if node.op_type == "Conv").input[0]
        as_bytes = {
            "scale": np.array(1 / INPUT_SPREAD, np.float32),
            "zero_point": np.array(INPUT_GREY, np.uint8),
        }
        quantization.quantize_static(
            prepared,
            path,
            _Examples(images),
            quant_format=quantization.QuantFormat.QOperator,
            nodes_to_quantize=_feature_nodes(nodes),
            per_channel=True,
            # Without VNNI, pairs of products are summed in 16 bits, which 8-bit weights overflow.
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            calibrate_method=quantization.CalibrationMethod.Percentile,
            extra_options={
                "TensorQuantOverrides": {normalised: [as_bytes]},
                "CalibPercentile": RANGE_PERCENTILE,
            },
        )
    model = onnx.load(path)
    _read_bytes_directly(model.graph, normalised)
    if folds:
        fold_stem(model.graph)
    properties = onnx.load(float_path).metadata_props
    onnx.helper.set_model_props(
        model, {p.key: p.value for p in properties if p.key == METADATA_KEY}
    )
    onnx.save(model, path)


def _feature_nodes(nodes: Iterable[onnx.NodeProto]) -> list[str]:
    """From the first convolution up to the output layers: boxes need finer steps than 256."""
    features: set[str] = set()
    names = []
    for node in nodes:
        is_inside = node.op_type == "Conv" or not features.isdisjoint(node.input)
        if is_inside and "/outputs." not in node.name:
            features.update(node.output)
            names.append(node.name)
    return names


def _read_bytes_directly(graph: onnx.GraphProto, normalised: str) -> None:
    """Quantising the normalised image gives back its bytes, so both steps are cut out."""
    (last,) = (node for node in graph.node if normalised in node.input)
    made_by = {name: node for node in graph.node for name in node.output}
    transpose = onnx.helper.make_node("Transpose", [INPUT_NAME], last.output, perm=[0, 3, 1, 2])
    graph.node.remove(last)
    name = normalised
    while name != INPUT_NAME:
        graph.node.remove(made_by[name])
        name = made_by[name].input[0]
    graph.node.insert(0, transpose)
    used = {name for node in graph.node for name in node.input}
    for unused in [each for each in graph.initializer if each.name not in used]:
        graph.initializer.remove(unused)
