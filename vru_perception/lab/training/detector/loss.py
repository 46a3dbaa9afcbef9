"""What training minimises."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from vru_perception.lab.datasets.labels import CYCLIST, UNKNOWN, Labels
from vru_perception.lab.training.detector.assignment import assign
from vru_perception.lab.training.detector.network import Guesses

BOX_WEIGHT, RIDING_WEIGHT = 1.2, 0.8


def losses(guesses: Guesses, labels: list[Labels]) -> Tensor:
    """The score, box and riding terms."""
    scores = guesses.person_logits.sigmoid()
    seen = zip(labels, guesses.xyxy_px.detach().numpy(), scores.detach().numpy(), strict=True)
    targets = [assign(each, guesses.centres_px.numpy(), *guess) for each, *guess in seen]
    images = torch.from_numpy(np.repeat(range(len(targets)), [len(t.cells) for t in targets]))
    cells = torch.from_numpy(np.concatenate([each.cells for each in targets]))
    kinds = torch.from_numpy(np.concatenate([each.kinds for each in targets]))
    boxes = torch.from_numpy(np.concatenate([each.xyxy_px for each in targets]))
    wanted = torch.from_numpy(np.stack([each.scores for each in targets]))
    is_scored = torch.from_numpy(np.stack([each.is_scored for each in targets]))
    weights = wanted[images, cells]

    # Quality focal loss (Li et al. 2020): the many easy cells of road and sky count for little.
    score = cross_entropy(guesses.person_logits, wanted, reduction="none")
    score = score * (scores - wanted).square() * is_scored
    box = (1 - _generalised_iou(guesses.xyxy_px[images, cells], boxes)) * weights
    riding = cross_entropy(
        guesses.riding_logits[images, cells], (kinds == CYCLIST).float(), reduction="none"
    )
    riding = riding * weights * (kinds != UNKNOWN)
    terms = [score.sum(), BOX_WEIGHT * box.sum(), RIDING_WEIGHT * riding.sum()]
    return torch.stack(terms) / weights.sum().clamp(min=1)


def _generalised_iou(first: Tensor, second: Tensor) -> Tensor:
    low, high = torch.minimum(first, second), torch.maximum(first, second)
    shared = (low[:, 2:] - high[:, :2]).clamp(min=0).prod(dim=1)
    hull = (high[:, 2:] - low[:, :2]).prod(dim=1)
    union = sum((box[:, 2:] - box[:, :2]).prod(dim=1) for box in (first, second)) - shared
    return shared / union - (hull - union) / hull
