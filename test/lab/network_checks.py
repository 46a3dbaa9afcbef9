"""Runs under PyTorch, and prints how far things that must be equal are apart, as JSON."""

import json
import sys
from pathlib import Path

import torch
from safetensors.torch import save_file

from vru_perception.lab.training.detector.depthwise import FixedDepthwise
from vru_perception.lab.training.detector.network import Network, Refiner
from vru_perception.lab.training.detector.weights import starting_network


def gradient_error(kernel, stride, size):
    layer, gradients = FixedDepthwise(8, kernel, stride), []
    features = torch.randn(2, 8, *size, requires_grad=True)
    for is_training in (True, False):
        gradients += torch.autograd.grad(
            layer.train(is_training)(features).square().sum(), features
        )
    return (gradients[0] - gradients[1]).abs().max().item()


def old_weights_error(path):
    """Release 0.1.0's network is this one without its refiners."""
    old = Network().eval()
    for name, module in old.refiners.items():
        assert isinstance(module, Refiner)
        old.refiners[name] = torch.nn.Identity()
    save_file(old.state_dict(), path)
    images = torch.randint(256, (1, 64, 96, 3), dtype=torch.uint8)
    pairs = zip(old(images), starting_network(path, None).eval()(images), strict=True)
    return max((first - second).abs().max().item() for first, second in pairs)


torch.manual_seed(0)
shapes = [(5, 1, (8, 12)), (5, 2, (8, 12)), (3, 2, (7, 9))]
errors = {
    "gradients": max(gradient_error(*shape) for shape in shapes),
    "old_weights": old_weights_error(Path(sys.argv[1]) / "old.safetensors"),
}
print(json.dumps(errors))
