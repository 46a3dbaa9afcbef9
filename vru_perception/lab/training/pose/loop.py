"""The training loop. It runs for a number of steps, and resumes from its last checkpoint."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from vru_perception.base.errors import UserError
from vru_perception.base.files import write_whole
from vru_perception.lab.training.optimising import Optimiser
from vru_perception.lab.training.pose.batches import Batches
from vru_perception.lab.training.pose.loss import losses
from vru_perception.lab.training.pose.network import Network
from vru_perception.lab.training.pose.people import People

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
    optimiser = Optimiser(network, LEARNING_RATE, BACKBONE_RATE_SHARE, WEIGHT_DECAY)
    batches, recent = Batches(sets, np.random.default_rng(start)), []
    for step in range(start + 1, steps + 1):
        share = min((step - start) / WARM_UP_STEPS, 1, (1 - step / steps) / (1 - STEADY_SHARE))
        batch = batches.draw(BATCH_SIZE)
        terms = losses(network(torch.from_numpy(batch.crops)), batch)
        optimiser.descend(terms.sum(), share, MAX_GRADIENT_NORM)
        recent.append(terms.detach())
        if step % CHECKPOINT_STEPS == 0 or step == steps:
            _save(network, step, checkpoint)
            yield step, torch.stack(recent).mean(dim=0)
            recent = []


def _save(network: Network, step: int, checkpoint: Path) -> None:
    tensors = {name: tensor.contiguous() for name, tensor in network.state_dict().items()}
    write_whole(checkpoint, save({**tensors, "step": torch.tensor(step)}))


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
