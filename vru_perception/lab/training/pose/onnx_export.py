"""Writes the network as the ONNX file that detection/pose_model.py reads."""

import copy
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from vru_perception.base.arrays import Array
from vru_perception.detection.camera.pose_crops import CROP_PX
from vru_perception.detection.camera.pose_model import OUTPUT_SHAPES
from vru_perception.detection.runtime.model_info import INPUT_NAME
from vru_perception.lab.training.onnx_graph import traced
from vru_perception.lab.training.pose.network import Network


class _Contract(nn.Module):
    def __init__(self, network: Network, gains: Array) -> None:
        super().__init__()
        self.network, self._gains = network, torch.from_numpy(gains).float()

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        guesses = self.network(crops)
        return guesses.keypoints, guesses.facing * self._gains[:4], guesses.head * self._gains[4:]


def export_float(network: Network, gains: Array, path: Path) -> None:
    """`gains` scale the harmonics of facing and then of the head."""
    plain = copy.deepcopy(network).to(memory_format=torch.contiguous_format)
    example = {INPUT_NAME: torch.zeros((1, *CROP_PX[::-1], 3), dtype=torch.uint8)}
    axes = {name: {0: "people"} for name in (INPUT_NAME, *OUTPUT_SHAPES)}
    model = traced(_Contract(plain, gains), example, list(OUTPUT_SHAPES), axes)
    for output, shape in zip(model.graph.output, OUTPUT_SHAPES.values(), strict=True):
        for axis, size in enumerate(shape, 1):
            output.type.tensor_type.shape.dim[axis].dim_value = size
    onnx.save(model, path)
