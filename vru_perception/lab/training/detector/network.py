"""The detector: a backbone, a top-down feature pyramid, and an anchor-free head at each level."""

import copy
import math
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from vru_perception.lab.training.detector.backbone import (
    CHANNELS_AT_STRIDE,
    INPUT_GREY,
    INPUT_SPREAD,
    convolution,
    stages,
)

Fusion = Literal["early", "halfway"]

PYRAMID_CHANNELS = 48
REFINER_WIDTHS = {8: 48, 16: 128, 32: 128}
# Each cell gives: its person's centre, the log of their size, person or not, and riding or not.
PERSON, RIDING, OUTPUTS = 4, 5, 6
# Width and height of the first guess, in cells: someone standing.
FIRST_GUESS_CELLS = (2.0, 5.0)
FIRST_GUESS_SCORE = 0.01
# The stages before the pyramid's first level, which find edges and textures.
SHALLOW_STAGES = 2
STEM = "0.0.conv"


class Guesses(NamedTuple):
    """By image and cell."""

    xyxy_px: Tensor
    person_logits: Tensor
    riding_logits: Tensor
    # By cell alone.
    centres_px: Tensor


class Refiner(nn.Sequential):
    """A residual block that starts by changing nothing, so it can be added to a trained network."""

    def __init__(self, channels: int, wide: int) -> None:
        super().__init__(convolution(channels, wide, 3), convolution(wide, channels, relu=False))
        nn.init.zeros_(self.get_parameter("1.bn.weight"))

    def forward(self, features: Tensor) -> Tensor:
        return features + super().forward(features)


class Network(nn.Module):
    """Takes uint8 NHWC images: BGR, or after `add_thermal_input` BGR and thermal."""

    def __init__(self) -> None:
        super().__init__()
        width = PYRAMID_CHANNELS
        self.backbone = nn.Sequential(*stages())
        self.laterals = nn.ModuleList(
            convolution(channels, width, relu=False) for channels in CHANNELS_AT_STRIDE.values()
        )
        self.blends = nn.ModuleList(convolution(width, width, 3) for _ in CHANNELS_AT_STRIDE)
        # Far people are told from posts at stride 8, where the backbone is only five layers deep.
        self.refiners = nn.ModuleDict(
            {"fine": Refiner(CHANNELS_AT_STRIDE[8], CHANNELS_AT_STRIDE[8])}
            | {f"stride_{stride}": Refiner(width, wide) for stride, wide in REFINER_WIDTHS.items()}
        )
        self.heads = nn.ModuleList(
            nn.Sequential(convolution(width, width, 3, depthwise=True), convolution(width, width))
            for _ in CHANNELS_AT_STRIDE
        )
        self.outputs = nn.ModuleList(_output_layer() for _ in CHANNELS_AT_STRIDE)
        self.fusion: Fusion | None = None

    def add_thermal_input(self, fusion: Fusion) -> None:
        """Starts as the mean of what the network makes of each image, and learns from there."""
        self.fusion = fusion
        stem = self.backbone.get_submodule(STEM)
        colour = stem.get_parameter("weight").detach()
        grey = colour.sum(dim=1, keepdim=True)
        if fusion == "early":
            stem.weight = nn.Parameter(torch.cat([colour, grey], dim=1) / 2)
            return
        # Each stream's stem is given all four channels, and is blind to the other's.
        self.thermal_backbone = copy.deepcopy(self.backbone[: SHALLOW_STAGES + 1])
        stem.weight = nn.Parameter(torch.cat([colour, 0 * grey], dim=1))
        thermal_stem = self.thermal_backbone.get_submodule(STEM)
        thermal_stem.weight = nn.Parameter(torch.cat([0 * colour, grey], dim=1))
        channels = CHANNELS_AT_STRIDE[8]
        self.join = nn.Conv2d(2 * channels, channels, 1, bias=False)
        self.join.weight = nn.Parameter(torch.eye(channels).repeat(1, 2)[..., None, None] / 2)

    def freeze_stem(self) -> None:
        """It works on the most pixels, and edges look the same in every data set."""
        # Early fusion must learn in its very first layer how to weigh the cameras.
        if self.fusion != "early":
            self.backbone[0].eval().requires_grad_(False)
        if self.fusion == "halfway":
            self.thermal_backbone[0].eval().requires_grad_(False)

    def forward(self, images: Tensor) -> Guesses:
        pixels = (images.float().permute(0, 3, 1, 2) - INPUT_GREY) / INPUT_SPREAD
        levels = [self.backbone[: SHALLOW_STAGES + 1](pixels)]
        if self.fusion == "halfway":
            levels = [self.join(torch.cat([levels[0], self.thermal_backbone(pixels)], dim=1))]
        levels = [self.refiners["fine"](levels[0])]
        for stage in self.backbone[SHALLOW_STAGES + 1 :]:
            levels.append(stage(levels[-1]))
        guesses, above = [], None
        for level, stride in reversed(list(enumerate(CHANNELS_AT_STRIDE))):
            features = self.laterals[level](levels[level])
            if above is not None:
                features = features + functional.interpolate(above, scale_factor=2.0)
            above = self.refiners[f"stride_{stride}"](self.blends[level](features))
            features = self.heads[level](above)
            # Boxes need more than the three digits of bfloat16.
            with torch.autocast(features.device.type, enabled=False):
                guesses.append(_decoded(self.outputs[level](features.float()), stride))
        xyxy, person, riding, centres = zip(*guesses, strict=True)
        return Guesses(
            torch.cat(xyxy, 1), torch.cat(person, 1), torch.cat(riding, 1), torch.cat(centres)
        )


def _output_layer() -> nn.Conv2d:
    layer = nn.Conv2d(PYRAMID_CHANNELS, OUTPUTS, 1)
    nn.init.normal_(layer.weight, std=0.01)
    first_guess = [0, 0, *map(math.log, FIRST_GUESS_CELLS), math.log(FIRST_GUESS_SCORE), -1]
    layer.bias = nn.Parameter(torch.tensor(first_guess))
    return layer


def _decoded(output: Tensor, stride_px: int) -> Guesses:
    rows, columns = torch.meshgrid(
        *(torch.arange(size, device=output.device) for size in output.shape[2:]), indexing="ij"
    )
    centres = (torch.stack([columns, rows], dim=-1).reshape(-1, 2).float() + 0.5) * stride_px
    cells = output.permute(0, 2, 3, 1).flatten(1, 2)
    middle = centres + cells[..., :2] * stride_px
    half = cells[..., 2:4].clamp(max=6).exp() * (stride_px / 2)
    xyxy = torch.cat([middle - half, middle + half], dim=-1)
    return Guesses(xyxy, cells[..., PERSON], cells[..., RIDING], centres)
