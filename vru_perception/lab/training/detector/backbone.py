"""MobileNetV4-Conv-Small (Qin et al. 2024). Its parameters are named as in the hub's file.

It has only convolutions, ReLU and additions, all of which have fast int8 kernels.
"""

from collections import OrderedDict

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn

from vru_perception.lab.training.detector.depthwise import FixedDepthwise

HUB_NAME = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
CHANNELS_AT_STRIDE = {8: 64, 16: 96, 32: 128}
# The input is BGR, less this grey and over this spread. Being the same for every channel, they
# are also an int8 zero point and scale, so a quantised graph reads the camera's bytes as they are.
INPUT_GREY, INPUT_SPREAD = 114, 64
# What the hub's weights expect instead.
HUB_MEAN_RGB, HUB_DEVIATION_RGB = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)


def convolution(
    inputs: int,
    outputs: int,
    kernel: int = 1,
    stride: int = 1,
    *,
    depthwise: bool = False,
    relu: bool = True,
) -> nn.Sequential:
    groups = inputs if depthwise else 1
    is_fixed = depthwise and (kernel > 3 or stride > 1)
    layers: OrderedDict[str, nn.Module] = OrderedDict(
        conv=FixedDepthwise(inputs, kernel, stride)
        if is_fixed
        else nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False),
        bn=nn.BatchNorm2d(outputs, momentum=0.03),
    )
    if relu:
        layers["relu"] = nn.ReLU(inplace=True)
    return nn.Sequential(layers)


class InvertedBottleneck(nn.Sequential):
    """A kernel size of 0 leaves that depthwise convolution out."""

    def __init__(
        self, inputs: int, wide: int, outputs: int, start: int, middle: int, stride: int = 1
    ) -> None:
        super().__init__()
        self.is_residual = stride == 1
        if start:
            self.dw_start = convolution(inputs, inputs, start, depthwise=True, relu=False)
        self.pw_exp = convolution(inputs, wide)
        if middle:
            self.dw_mid = convolution(wide, wide, middle, stride, depthwise=True)
        self.pw_proj = convolution(wide, outputs, relu=False)

    def forward(self, features: Tensor) -> Tensor:
        change = super().forward(features)
        return features + change if self.is_residual else change


def stages() -> list[nn.Sequential]:
    """The stages that end at strides 2, 4, 8, 16 and 32."""
    return [
        nn.Sequential(convolution(3, 32, 3, 2)),
        nn.Sequential(convolution(32, 32, 3, 2), convolution(32, 32)),
        nn.Sequential(convolution(32, 96, 3, 2), convolution(96, 64)),
        nn.Sequential(
            InvertedBottleneck(64, 192, 96, 5, 5, stride=2),
            *(InvertedBottleneck(96, 192, 96, 0, 3) for _ in range(4)),
            InvertedBottleneck(96, 384, 96, 3, 0),
        ),
        nn.Sequential(
            InvertedBottleneck(96, 576, 128, 3, 3, stride=2),
            InvertedBottleneck(128, 512, 128, 5, 5),
            InvertedBottleneck(128, 512, 128, 0, 5),
            InvertedBottleneck(128, 384, 128, 0, 5),
            InvertedBottleneck(128, 512, 128, 0, 3),
            InvertedBottleneck(128, 512, 128, 0, 3),
        ),
    ]


def load_imagenet_weights(backbone: nn.Module) -> None:
    """`backbone` holds `stages()` in order."""
    hub = load_file(hf_hub_download(HUB_NAME, "model.safetensors"))
    stem = hub["conv_stem.weight"] / torch.tensor(HUB_DEVIATION_RGB)[:, None, None]
    hub["bn1.running_mean"] -= stem.sum(dim=(2, 3)) @ (INPUT_GREY - torch.tensor(HUB_MEAN_RGB))
    hub["conv_stem.weight"] = stem.flip(1) * INPUT_SPREAD

    def hub_name(name: str) -> str:
        stage, rest = name.split(".", 1)
        if stage == "0":
            return rest.replace("0.conv", "conv_stem").replace("0.bn", "bn1")
        return f"blocks.{int(stage) - 1}.{rest if int(stage) > 2 else rest.replace('bn', 'bn1')}"

    backbone.load_state_dict({name: hub[hub_name(name)] for name in backbone.state_dict()})
