"""A PyTorch module as an ONNX graph."""

import io
import warnings
from collections.abc import Mapping, Sequence

import onnx
import torch

# The first with LayerNormalization, which TensorRT needs to keep that step in full precision.
OPSET = 17


def traced(
    module: torch.nn.Module,
    example: Mapping[str, torch.Tensor],
    output_names: Sequence[str],
    dynamic_axes: Mapping[str, Mapping[int, str]],
) -> onnx.ModelProto:
    file = io.BytesIO()
    # The tracer warns of every shape that it might bake in; callers run the graph at other sizes.
    # The newer exporter needs onnxscript, and writes no better graphs for these networks.
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module.eval(),
            tuple(example.values()),
            file,
            input_names=list(example),
            output_names=list(output_names),
            dynamic_axes=dynamic_axes,
            opset_version=OPSET,
            dynamo=False,
        )
    return onnx.load_from_string(file.getvalue())
