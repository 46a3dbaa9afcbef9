"""The training loop. It runs for a number of steps, and resumes from its last checkpoint."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from vru_perception.errors import UserError
from vru_perception.training.pose.batches import Batches
from vru_perception.training.pose.loss import losses
from vru_perception.training.pose.network import Network
from vru_perception.training.pose.people import People

BATCH_SIZE = 48
LEARNING_RATE, BACKBONE_RATE_SHARE = 4e-3, 0.4
WEIGHT_DECAY = 0.05
# Also after a resume: the optimiser's moments are not saved, and form again in this time.
WARM_UP_STEPS = 40
# The learning rate holds for this part of the steps, and then falls in a line to nothing.
STEADY_SHARE = 0.5
MAX_GRADIENT_NORM = 5.0
CHECKPOINT_STEPS = 250


def train(
    network: Network, sets: Mapping[str, People], steps: int, checkpoint: Path
) -> Iterator[tuple[int, Tensor]]:
    """At each checkpoint, yields the steps done and the recent mean losses."""
    start = _resume(network, checkpoint) if checkpoint.exists() else 0
    torch.manual_seed(start)
    network.to(memory_format=torch.channels_last).train().freeze_shallow_stages()
    batches, optimiser = Batches(sets, np.random.default_rng(start)), _optimiser(network)
    recent = []
    for step in range(start + 1, steps + 1):
        share = min((step - start) / WARM_UP_STEPS, 1, (1 - step / steps) / (1 - STEADY_SHARE))
        for group in optimiser.param_groups:
            group["lr"] = group["peak_lr"] * share
        batch = batches.draw(BATCH_SIZE)
        terms = losses(network(torch.from_numpy(batch.crops)), batch)
        optimiser.zero_grad()
        terms.sum().backward()
        nn.utils.clip_grad_norm_(network.parameters(), MAX_GRADIENT_NORM, foreach=True)
        optimiser.step()
        recent.append(terms.detach())
        if step % CHECKPOINT_STEPS == 0 or step == steps:
            _save(network, step, checkpoint)
            yield step, torch.stack(recent).mean(dim=0)
            recent = []


def _optimiser(network: Network) -> torch.optim.Optimizer:
    groups = [
        {
            "params": [
                parameter
                for name, parameter in network.named_parameters()
                if (name.startswith("backbone"), parameter.ndim == 4) == (in_backbone, is_kernel)
            ],
            "peak_lr": LEARNING_RATE * (BACKBONE_RATE_SHARE if in_backbone else 1),
            "weight_decay": WEIGHT_DECAY * is_kernel,
        }
        for in_backbone in (False, True)
        for is_kernel in (False, True)
    ]
    return torch.optim.AdamW(groups, fused=True)


def _save(network: Network, step: int, checkpoint: Path) -> None:
    tensors = {name: tensor.contiguous() for name, tensor in network.state_dict().items()}
    partial = checkpoint.with_suffix(".partial")
    save_file({**tensors, "step": torch.tensor(step)}, partial)
    partial.replace(checkpoint)


def _resume(network: Network, checkpoint: Path) -> int:
    try:
        tensors = load_file(checkpoint)
        step = int(tensors.pop("step"))
        network.load_state_dict(tensors)
    except (SafetensorError, KeyError, RuntimeError):
        raise UserError(
            f"{checkpoint} does not fit this network; start anew with --force."
        ) from None
    return step
