"""Fits the road head to cached examples."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from vru_perception.lab.training.optimising import Optimiser
from vru_perception.lab.training.road.examples import Example
from vru_perception.lab.training.road.network import RoadNetwork

BATCH, LEARNING_RATE, WEIGHT_DECAY, MAX_GRADIENT_NORM = 8, 4e-3, 0.05, 5.0
WARM_UP_SHARE, REPORTED_STEPS = 0.03, 200
# Layers are normalised as in use for the last steps, since a batch shows one shape of camera only.
FIXED_NORMS_SHARE = 0.2


def fit(network: RoadNetwork, groups: Sequence[Sequence[Example]], steps: int) -> Iterator[str]:
    """Gives a line of progress now and then."""
    random, sizes = np.random.default_rng(0), np.array([len(group) for group in groups])
    network.to(memory_format=torch.channels_last).train()
    optimiser, losses = Optimiser(network, LEARNING_RATE, 1.0, WEIGHT_DECAY), []
    for step in range(1, steps + 1):
        group = groups[int(random.choice(len(groups), p=sizes / sizes.sum()))]
        batch = [group[row] for row in random.integers(len(group), size=BATCH).tolist()]
        *maps, shares = (torch.from_numpy(np.stack(each)) for each in zip(*batch, strict=True))
        done = step / steps
        for layer in network.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.momentum = max(0.02, 1 / step)
                layer.train(step == 1 or done < 1 - FIXED_NORMS_SHARE)
        loss = _loss(network(*maps).contiguous(), shares.permute(0, 3, 1, 2).contiguous() / 255)
        rate_share = min(done / WARM_UP_SHARE, (1 + math.cos(math.pi * done)) / 2)
        optimiser.descend(loss, rate_share, MAX_GRADIENT_NORM)
        losses.append(loss.item())
        if step % REPORTED_STEPS == 0 or step == steps:
            yield f"step {step} of {steps}: loss {np.mean(losses[-REPORTED_STEPS:]):.3f}"


def _loss(logits: Tensor, shares: Tensor) -> Tensor:
    """Cross entropy, and one less the soft IoU, without which narrow pavements count for little."""
    logs, scored = logits.log_softmax(dim=1), shares.sum(dim=1, keepdim=True)
    said, true = logs[:, 1:].exp() * scored, shares[:, 1:]
    shared, both = ((each).sum(dim=(0, 2, 3)) for each in (said * true, said + true))
    entropy = -(logs * shares).sum() / scored.sum().clamp(min=1)
    return entropy + 0.5 * (1 - shared / (both - shared + 1)).mean()
