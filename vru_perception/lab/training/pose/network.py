"""The pose model: the detector's backbone, a map for each joint, and a small head for angles."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from vru_perception.detection.camera.pose_crops import CROP_PX
from vru_perception.detection.camera.pose_model import JOINTS
from vru_perception.lab.training.detector.backbone import (
    CHANNELS_AT_STRIDE,
    INPUT_GREY,
    INPUT_SPREAD,
    convolution,
    stages,
)
from vru_perception.lab.training.detector.network import SHALLOW_STAGES

MAP_STRIDE_PX = min(CHANNELS_AT_STRIDE)
MAP_CHANNELS, SUMMARY_CHANNELS, ANGLE_CHANNELS = 64, 48, 128
# A joint is placed by the cells this near its best one, and not by those on the other leg.
PEAK_REACH_PX = 1.5 * MAP_STRIDE_PX
# Sure beliefs have harmonics of 10 or more, which a layer is slow to reach unaided.
HARMONIC_GAIN = 3.0

CELLS_PX = torch.cartesian_prod(
    *(torch.arange((MAP_STRIDE_PX - 1) / 2, side, MAP_STRIDE_PX) for side in CROP_PX[::-1])
).flip(1)
_IS_NEAR = (torch.cdist(CELLS_PX, CELLS_PX) < PEAK_REACH_PX).float()


class Guesses(NamedTuple):
    # By person and joint: each cell, and last that the joint is not to be seen.
    log_probabilities: Tensor
    keypoints: Tensor
    facing: Tensor
    head: Tensor


class Network(nn.Module):
    """Takes uint8 NHWC crops in BGR."""

    def __init__(self) -> None:
        super().__init__()
        width, deepest = MAP_CHANNELS, max(CHANNELS_AT_STRIDE)
        self.backbone = nn.Sequential(*stages())
        self.laterals = nn.ModuleList(
            convolution(channels, width, relu=False) for channels in CHANNELS_AT_STRIDE.values()
        )
        self.blends = nn.ModuleList(
            nn.Sequential(convolution(width, width, 3, depthwise=True), convolution(width, width))
            for _ in CHANNELS_AT_STRIDE
        )
        self.summary = convolution(CHANNELS_AT_STRIDE[deepest], SUMMARY_CHANNELS)
        whole = (CROP_PX[1] // deepest, CROP_PX[0] // deepest)
        # Layers of this name stay in float when the rest is quantised.
        self.outputs = nn.ModuleList(
            [nn.Conv2d(width, JOINTS, 1), nn.Conv2d(SUMMARY_CHANNELS, ANGLE_CHANNELS, whole)]
        )
        # Convolutions cannot tell where in the crop they are, and heads are nearly always on top.
        self.usual_places = nn.Parameter(torch.full((JOINTS, len(CELLS_PX)), -4.0))
        self.from_joints = nn.Linear(3 * JOINTS, ANGLE_CHANNELS)
        self.angles = nn.Sequential(nn.ReLU(), nn.Dropout(0.15), nn.Linear(ANGLE_CHANNELS, 6))

    def freeze_shallow_stages(self) -> None:
        self.backbone[:SHALLOW_STAGES].eval().requires_grad_(False)

    def forward(self, crops: Tensor) -> Guesses:
        pixels = (crops.float().permute(0, 3, 1, 2) - INPUT_GREY) / INPUT_SPREAD
        levels = [self.backbone[: SHALLOW_STAGES + 1](pixels)]
        for stage in self.backbone[SHALLOW_STAGES + 1 :]:
            levels.append(stage(levels[-1]))
        maps = self.blends[2](self.laterals[2](levels[2]))
        for level in (1, 0):
            above = functional.interpolate(maps, scale_factor=2.0)
            maps = self.blends[level](self.laterals[level](levels[level]) + above)
        logits = self.outputs[0](maps).flatten(2) + self.usual_places
        log_probabilities = torch.cat([logits, torch.zeros_like(logits[..., :1])], 2).log_softmax(2)
        probabilities = log_probabilities[..., :-1].exp()

        # Which shoulder is on which side, and whether a face shows, say much about facing.
        offsets = probabilities @ ((CELLS_PX - CELLS_PX.mean(dim=0)) / (CROP_PX[0] / 4))
        skeleton = torch.cat([offsets, probabilities.sum(dim=2, keepdim=True)], dim=2).flatten(1)
        looks = self.outputs[1](self.summary(levels[2])).flatten(1)
        angles = HARMONIC_GAIN * self.angles(looks + self.from_joints(skeleton.detach()))
        return Guesses(log_probabilities, _keypoints(probabilities), angles[:, :4], angles[:, 4:])


def _keypoints(probabilities: Tensor) -> Tensor:
    """A joint's confidence is the probability that it shows, and lies where it is placed."""
    near = probabilities * _IS_NEAR[probabilities.argmax(dim=2)] + 1e-12
    confidences = near.sum(dim=2, keepdim=True)
    return torch.cat([near @ CELLS_PX / confidences, confidences], dim=2)
