"""How wrong the network is about a batch: in joints, facing and head."""

import numpy as np
import torch
from torch import Tensor

from vru_perception.base.arrays import Array
from vru_perception.base.facing import GRID_WAVES, waves
from vru_perception.lab.training.pose.batches import Batch
from vru_perception.lab.training.pose.network import CELLS_PX, MAP_STRIDE_PX, Guesses

JOINT_WEIGHT, FACING_WEIGHT, HEAD_WEIGHT = 2.0, 0.7, 0.3
_GRID_WAVES = torch.from_numpy(GRID_WAVES).float()


def losses(guesses: Guesses, batch: Batch) -> Tensor:
    return torch.stack(
        [
            JOINT_WEIGHT * _joint_loss(guesses, torch.from_numpy(batch.joints_px).float()),
            FACING_WEIGHT * _angle_loss(guesses.facing, batch.facings_rad, batch.facing_weights),
            HEAD_WEIGHT * _angle_loss(guesses.head, batch.heads_rad, np.ones(len(batch.crops))),
        ]
    )


def _angle_loss(harmonics: Tensor, angles_rad: Array, weights: Array) -> Tensor:
    """The mean negative log-likelihood of the angles that are not NaN. A blind guess has 0."""
    count = harmonics.shape[1]
    labels = torch.from_numpy(waves(np.nan_to_num(angles_rad))[:, :count]).float()
    totals = (harmonics @ _GRID_WAVES[:, :count].T).logsumexp(dim=1) - np.log(len(GRID_WAVES))
    shares = torch.from_numpy(weights * np.isfinite(angles_rad)).float()
    return (totals - (harmonics * labels).sum(dim=1)) @ shares / shares.sum().clamp(min=1)


def _joint_loss(guesses: Guesses, joints_px: Tensor) -> Tensor:
    """A joint is shared among the four cells round it, so that their mean gives its place back."""
    inside_px = joints_px.clamp(CELLS_PX[0], CELLS_PX[-1]).nan_to_num(-1e3)
    closeness = (1 - (inside_px[:, :, None] - CELLS_PX).abs() / MAP_STRIDE_PX).clamp(min=0)
    unseen = joints_px[..., :1].isnan()
    targets = torch.cat([closeness[..., 0] * closeness[..., 1], unseen], dim=2)
    has_skeleton = (~unseen).any(dim=1)[:, 0].float()
    by_person = -(targets * guesses.log_probabilities).sum(dim=2).mean(dim=1)
    return by_person @ has_skeleton / has_skeleton.sum().clamp(min=1)
