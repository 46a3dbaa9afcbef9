"""A depthwise convolution that trains quickly on a CPU.

PyTorch has no quick gradients for these layers if they have a stride or a kernel over 3 x 3.
Seven of them would take half of each step.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d


class FixedDepthwise(nn.Conv2d):
    """Its kernel stays as loaded, unless a GPU trains it. The normalisation after it learns."""

    def __init__(self, channels: int, kernel: int, stride: int) -> None:
        super().__init__(
            channels, channels, kernel, stride, kernel // 2, groups=channels, bias=False
        )
        self.requires_grad_(False)

    def forward(self, features: Tensor) -> Tensor:
        if self.weight.requires_grad or not (features.requires_grad and self.training):
            return super().forward(features)
        return _Convolve.apply(features, self.weight.to(features.dtype), self.stride[0])


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, features: Tensor, kernels: Tensor, stride: int) -> Tensor:
        context.kernels, context.stride, context.shape = kernels, stride, features.shape
        return conv2d(features, kernels, None, stride, kernels.shape[-1] // 2, groups=len(kernels))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        """The gradient is itself a convolution of stride 1, with the kernel turned round."""
        kernels, stride = context.kernels.flip(2, 3), context.stride
        if stride > 1:
            spread = torch.empty(
                context.shape, dtype=gradient.dtype, memory_format=torch.channels_last
            ).zero_()
            spread[..., ::stride, ::stride] = gradient
            gradient = spread
        return (
            conv2d(gradient, kernels, None, 1, kernels.shape[-1] // 2, groups=len(kernels)),
            None,
            None,
        )
