"""Fits the road head to fresh views of the streets, on a GPU if there is one."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset

from vru_perception.base.arrays import Array
from vru_perception.detection.runtime.session import Session
from vru_perception.lab.datasets.road_sets import OTHER, PAVEMENT, ROAD
from vru_perception.lab.training.detector.hardware import find_hardware
from vru_perception.lab.training.optimising import Optimiser
from vru_perception.lab.training.road.examples import Street, draw_views, features_of
from vru_perception.lab.training.road.network import RoadNetwork

BATCH, LEARNING_RATE, WEIGHT_DECAY, MAX_GRADIENT_NORM = 8, 3e-3, 0.05, 5.0
WARM_UP_SHARE, REPORTED_STEPS = 0.02, 400
# Layers are normalised as in use for the last steps, since a batch shows one shape of camera only.
FIXED_NORMS_SHARE = 0.2
# A view's features cost more than a step on them, so each is used about this often.
USES, FIRST_BATCHES, KEPT_BATCHES = 5, 120, 500
IOU_WEIGHT, FEET_WEIGHT = 0.5, 0.2


class _FreshBatches(Dataset[list[Array]]):
    """The three maps of features, the masks and the weights of feet."""

    def __init__(self, backbone_path: Path, streets: Sequence[Street], count: int) -> None:
        self._path, self._streets, self._count = backbone_path, streets, count
        self._backbone: Session | None = None

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, number: int) -> list[Array]:
        # Each loader opens its own, after the fork.
        self._backbone = self._backbone or Session(self._path, "cpu", threads=1)
        views = draw_views(self._streets, BATCH, np.random.default_rng(number))
        return [*features_of(views.pixels, self._backbone), views.mask, views.foot_weights]


class _RecentViews:
    def __init__(self) -> None:
        self._by_shape: dict[torch.Size, list[Sequence[Tensor]]] = defaultdict(list)
        self._shapes: deque[torch.Size] = deque()

    def add(self, batch: Sequence[Tensor]) -> None:
        self._shapes.append(batch[0].shape)
        # A loader's tensors each hold a file open.
        self._by_shape[batch[0].shape] += zip(*(each.clone() for each in batch), strict=True)
        if len(self._shapes) > KEPT_BATCHES:
            del self._by_shape[self._shapes.popleft()][:BATCH]

    def batch(self, random: Generator) -> list[Tensor]:
        views = self._by_shape[self._shapes[int(random.integers(len(self._shapes)))]]
        chosen = [views[row] for row in random.integers(len(views), size=BATCH).tolist()]
        return [torch.stack(each) for each in zip(*chosen, strict=True)]


def fit(
    network: RoadNetwork, backbone_path: Path, streets: Sequence[Street], steps: int
) -> Iterator[str]:
    """Gives a line of progress now and then."""
    hardware, random, recent = find_hardware(), np.random.default_rng(0), _RecentViews()
    first = min(FIRST_BATCHES, steps)
    # OpenCV's threads do not survive a fork.
    cv2.setNumThreads(0)
    source = _FreshBatches(backbone_path, streets, first + steps // USES)
    fresh = iter(
        DataLoader(source, None, num_workers=hardware.loaders, multiprocessing_context="fork")
    )
    for _ in range(first):
        recent.add(next(fresh))
    network.to(hardware.device, memory_format=torch.channels_last).train()
    norms = [layer for layer in network.modules() if isinstance(layer, torch.nn.BatchNorm2d)]
    optimiser, losses = Optimiser(network, LEARNING_RATE, 1.0, WEIGHT_DECAY), []
    for step in range(1, steps + 1):
        if step % USES == 0:
            recent.add(next(fresh))
        *maps, masks, foot_weights = (each.to(hardware.device) for each in recent.batch(random))
        done = step / steps
        for layer in norms:
            layer.momentum = max(0.02, 1 / step)
            layer.train(step == 1 or done < 1 - FIXED_NORMS_SHARE)
        loss = _loss(network(*maps).contiguous(), masks, foot_weights)
        optimiser.descend(loss, min(done / WARM_UP_SHARE, 1 - done), MAX_GRADIENT_NORM)
        losses.append(loss.item())
        if step % REPORTED_STEPS == 0 or step == steps:
            yield f"step {step} of {steps}: loss {np.mean(losses[-REPORTED_STEPS:]):.3f}"
    network.cpu()


def _loss(logits: Tensor, masks: Tensor, foot_weights: Tensor) -> Tensor:
    """Cross entropy, with terms for narrow pavements and far people, who have few pixels."""
    kinds = torch.stack([masks == kind for kind in (OTHER, ROAD, PAVEMENT)], dim=1).float()
    shares = functional.avg_pool2d(kinds, 2)
    logs, scored = logits.log_softmax(dim=1), shares.sum(dim=1, keepdim=True)
    entropy = -(logs * shares).sum() / scored.sum().clamp(min=1)

    said, true = logs[:, 1:].exp() * scored, shares[:, 1:]
    shared, both = (each.sum(dim=(0, 2, 3)) for each in (said * true, said + true))
    soft_iou = (shared / (both - shared + 1)).mean()

    feet = functional.avg_pool2d(kinds[:, 1:] * foot_weights[:, None], 2)
    places = -(logits[:, 1:].log_softmax(dim=1) * feet).sum() / feet.sum().clamp(min=1)
    return entropy + IOU_WEIGHT * (1 - soft_iou) + FEET_WEIGHT * places
