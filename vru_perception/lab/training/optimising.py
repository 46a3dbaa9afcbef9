"""The optimiser of the networks that start from a trained backbone."""

import torch
from torch import Tensor, nn


class Optimiser(torch.optim.AdamW):
    """The backbone learns at a share of the rate, and only kernels decay."""

    def __init__(
        self, network: nn.Module, rate: float, backbone_share: float, weight_decay: float
    ) -> None:
        groups: dict[tuple[bool, bool], list[Tensor]] = {}
        for name, parameter in network.named_parameters():
            if parameter.requires_grad:
                groups.setdefault(("backbone" in name, parameter.ndim == 4), []).append(parameter)
        settings = [
            {
                "params": parameters,
                "peak_lr": rate * (backbone_share if in_backbone else 1),
                "weight_decay": weight_decay * is_kernel,
            }
            for (in_backbone, is_kernel), parameters in groups.items()
        ]
        super().__init__(settings, fused=True)

    def descend(self, loss: Tensor, rate_share: float, max_gradient_norm: float) -> None:
        for group in self.param_groups:
            group["lr"] = group["peak_lr"] * rate_share
        self.zero_grad()
        loss.backward()
        parameters = [each for group in self.param_groups for each in group["params"]]
        nn.utils.clip_grad_norm_(parameters, max_gradient_norm, foreach=True)
        self.step()
