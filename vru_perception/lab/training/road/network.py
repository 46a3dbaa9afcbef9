"""The road head: a small top-down decoder on the detector's three levels of features."""

from collections.abc import Sequence
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from vru_perception.detection.camera.road_head import OUTPUT_NAME
from vru_perception.lab.training.detector.backbone import CHANNELS_AT_STRIDE, convolution
from vru_perception.lab.training.onnx_graph import traced

CLASSES = 3
WIDE, NARROW = 64, 32
# Each view is seen several times with the same features, so whole channels of them are hidden.
DROPPED_SHARE = 0.1


class Block(nn.Sequential):
    def __init__(self, channels: int, dilation: int = 1) -> None:
        spread = nn.Conv2d(channels, channels, 3, padding=dilation, dilation=dilation, bias=False)
        super().__init__(spread, nn.BatchNorm2d(channels))

    def forward(self, features: Tensor) -> Tensor:
        return (features + super().forward(features)).relu()


def _reader(stride_px: int, outputs: int) -> nn.Sequential:
    inputs = CHANNELS_AT_STRIDE[stride_px]
    return nn.Sequential(
        nn.BatchNorm2d(inputs, affine=False),
        nn.Dropout2d(DROPPED_SHARE),
        convolution(inputs, outputs),
    )


class RoadNetwork(nn.Module):
    """From uint8 NHWC features to the logits of each class, at half the finest stride."""

    def __init__(self) -> None:
        super().__init__()
        self.coarse = nn.Sequential(_reader(32, WIDE), Block(WIDE), Block(WIDE, 2), Block(WIDE, 3))
        self.read_middle, self.read_fine = _reader(16, WIDE), _reader(8, NARROW)
        self.middle = nn.Sequential(Block(WIDE), Block(WIDE, 2), convolution(WIDE, NARROW))
        self.fine = nn.Sequential(Block(NARROW), nn.Conv2d(NARROW, 4 * CLASSES, 1))

    def forward(self, *maps: Tensor) -> Tensor:
        fine, middle, coarse = (each.float().permute(0, 3, 1, 2) for each in maps)
        features = self.middle(self.read_middle(middle) + _doubled(self.coarse(coarse)))
        return functional.pixel_shuffle(self.fine(self.read_fine(fine) + _doubled(features)), 2)


def _doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0, mode="bilinear")


class _Contract(nn.Module):
    def __init__(self, network: RoadNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, *maps: Tensor) -> Tensor:
        logits: Tensor = self.network(*maps)
        return logits.permute(0, 2, 3, 1).softmax(dim=3)


def export(network: RoadNetwork, feature_names: Sequence[str], path: Path) -> None:
    """Its inputs are named as the outputs of the one detector that it fits."""
    example = {
        name: torch.zeros((1, 64 // stride_px, 96 // stride_px, channels), dtype=torch.uint8)
        for name, (stride_px, channels) in zip(
            feature_names, CHANNELS_AT_STRIDE.items(), strict=True
        )
    }
    axes = {name: {1: f"{name}_rows", 2: f"{name}_columns"} for name in [*example, OUTPUT_NAME]}
    onnx.save(traced(_Contract(network), example, [OUTPUT_NAME], axes), path)
