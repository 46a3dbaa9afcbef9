"""Measures how far an exported graph strays from the PyTorch model that it came from."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from vru_perception.base.arrays import Array
from vru_perception.base.errors import BadDataError
from vru_perception.detection.runtime.model_info import BOXES_NAME, INPUT_NAME, SCORES_NAME
from vru_perception.detection.runtime.session import Session


class _SameQueries(torch.overrides.TorchFunctionMode):
    """Makes PyTorch's first top-k choose as the graph did; the two break ties differently."""

    def __init__(self, choices: list[Array]) -> None:
        super().__init__()
        self._choices = choices

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func in (torch.topk, torch.Tensor.topk) and self._choices:
            indices = torch.from_numpy(self._choices.pop())
            return torch.return_types.topk((args[0].gather(-1, indices), indices))
        return func(*args, **(kwargs or {}))


def largest_error(
    model: torch.nn.Module, graph: onnx.ModelProto, images: Array, scratch_file: Path
) -> float:
    """In probability, or in fractions of the image. Infinite if the graph cannot take `images`."""
    choice_names = [node.output[1] for node in graph.graph.node if node.op_type == "TopK"][:1]
    probe = onnx.ModelProto()
    probe.CopyFrom(graph)
    probe.graph.output.extend(
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.INT64, None)
        for name in choice_names
    )
    scratch_file.write_bytes(probe.SerializeToString())
    try:
        outputs = Session(scratch_file, "cpu").run({INPUT_NAME: images})
    except BadDataError:
        return np.inf

    with torch.no_grad(), _SameQueries([outputs[name] for name in choice_names]):
        boxes, scores = model(torch.from_numpy(images))
    if boxes.shape != outputs[BOXES_NAME].shape:
        return np.inf
    box_error = np.abs(outputs[BOXES_NAME] - boxes.numpy()).max() / max(images.shape[1:3])
    return float(np.max([box_error, np.abs(outputs[SCORES_NAME] - scores.numpy()).max()]))
