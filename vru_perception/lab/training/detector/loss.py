"""What training minimises."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from vru_perception.lab.datasets.labels import CYCLIST, UNKNOWN
from vru_perception.lab.training.detector.assignment import assign
from vru_perception.lab.training.detector.network import Guesses

BOX_WEIGHT, RIDING_WEIGHT = 1.2, 0.8


def losses(guesses: Guesses, xyxy_px: Tensor, kinds: Tensor) -> Tensor:
    """The score, box and riding terms, for labels that are `stacked`."""
    scores = guesses.person_logits.sigmoid()
    wanted, is_scored, owners = assign(
        torch, xyxy_px, kinds, guesses.centres_px, guesses.xyxy_px.detach(), scores.detach()
    )
    boxes, kinds = xyxy_px.take_along_dim(owners[..., None], 1), kinds.take_along_dim(owners, 1)

    # Quality focal loss (Li et al. 2020): the many easy cells of road and sky count for little.
    score = cross_entropy(guesses.person_logits, wanted, reduction="none")
    score = score * (scores - wanted).square() * is_scored
    box = (1 - _generalised_iou(guesses.xyxy_px, boxes)) * wanted
    riding = cross_entropy(guesses.riding_logits, (kinds == CYCLIST).float(), reduction="none")
    riding = riding * wanted * (kinds != UNKNOWN)
    terms = [score.sum(), BOX_WEIGHT * box.sum(), RIDING_WEIGHT * riding.sum()]
    return torch.stack(terms) / wanted.sum().clamp(min=1)


def _generalised_iou(first: Tensor, second: Tensor) -> Tensor:
    low, high = torch.minimum(first, second), torch.maximum(first, second)
    shared = (low[..., 2:] - high[..., :2]).clamp(min=0).prod(dim=-1)
    hull = (high[..., 2:] - low[..., :2]).prod(dim=-1)
    union = sum((box[..., 2:] - box[..., :2]).prod(dim=-1) for box in (first, second)) - shared
    # Cells that have no person may guess boxes of no size.
    union, hull = union.clamp(min=1), hull.clamp(min=1)
    return shared / union - (hull - union) / hull
