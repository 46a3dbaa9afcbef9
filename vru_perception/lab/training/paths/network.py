"""The path model: it picks a goal for each path, and then a smooth curve that ends there.

Both are offsets from the physical filter's straight line, in the person's own frame.
"""

from math import comb

import torch
from torch import Tensor, nn

NEIGHBOUR_WIDTH = 32
# Of the Bézier curves of a path and of its spread.
PATH_DEGREE, SPREAD_DEGREE = 6, 3
# For each step: the spread along and across, their correlation, and the filter's share in it.
SPREAD_VALUES = 4
MOTION_STATES = 4
# In `own`, the history starts at this column and has five for each step, beside so many others.
HISTORY_START, OTHER_INPUTS = 4, 17
RECENT_BENDS = 4
# About that of positions which are rounded to half a millimetre.
FINEST_BEND = 0.1
OUTPUT_NAMES = ("weights", "means_m", "covariances_m2", "motion_probabilities")


class Texture(nn.Module):
    """Magnifies the finest bends of the history, which tell a smoothed track from a raw one.

    They are a hundredth of the size of the other inputs, too small for training to find.
    """

    def __init__(self, own_width: int) -> None:
        super().__init__()
        steps = (own_width - OTHER_INPUTS) // 5
        first = HISTORY_START + steps
        columns = torch.arange(steps - 1) + torch.tensor([[first], [first + 2 * steps - 1]])
        self.register_buffer("columns", columns)
        changes = torch.eye(steps - 1)
        bends = [changes.diff(dim=1)[:, -RECENT_BENDS:] * 2, changes.diff(n=2, dim=1) * 4]
        self.register_buffer("differences", torch.cat(bends, dim=1))

    def forward(self, own: Tensor) -> Tensor:
        # Undoes the inputs' arcsinh. The exporter has no sinh.
        powers = own[:, self.columns].exp()
        bends = (powers - 1 / powers) @ self.differences
        sizes = bends.abs()
        roughness = (sizes[..., RECENT_BENDS:].mean(dim=2, keepdim=True) + FINEST_BEND).log()
        recent = (bends / (1 + sizes))[..., :RECENT_BENDS]
        return torch.cat([2 * recent, roughness], dim=2).flatten(1)


class PathNetwork(nn.Module):
    def __init__(
        self, example: dict[str, Tensor], paths: int, horizon_s: float, width: int
    ) -> None:
        super().__init__()
        self.paths, self.horizon_s = paths, horizon_s
        self.neighbour = nn.Sequential(
            nn.Linear(example["neighbours"].shape[-1], NEIGHBOUR_WIDTH),
            nn.ReLU(),
            nn.Linear(NEIGHBOUR_WIDTH, NEIGHBOUR_WIDTH),
        )
        own_width = example["own"].shape[-1]
        self.texture = Texture(own_width)
        self.entry = nn.Linear(own_width + 2 * (RECENT_BENDS + 1) + NEIGHBOUR_WIDTH, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.SiLU()) for _ in range(3)
        )
        self.goals = nn.Linear(width, 2 * paths)
        self.head_sizes = [paths * PATH_DEGREE * 2, paths * (SPREAD_DEGREE + 1) * SPREAD_VALUES]
        self.head_sizes += [paths - 1, MOTION_STATES]
        self.head = nn.Linear(width + 2 * paths, sum(self.head_sizes))
        with torch.no_grad():
            self.head.weight *= 0.05
            self.goals.weight *= 0.05
            # The first path starts as the filter's, and the others fan out round it.
            angles = torch.arange(paths) * 2 * torch.pi / (paths - 1)
            fan = torch.stack([angles.cos(), angles.sin()], dim=1) * (angles > 0)[:, None]
            self.goals.bias.copy_(0.7 * fan.flatten())

    def forward(
        self,
        own: Tensor,
        neighbours: Tensor,
        velocity_mps: Tensor,
        spreads: Tensor,
        times_s: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        counts = neighbours[..., :1]
        crowd = (counts * self.neighbour(neighbours)).sum(dim=1) / (1 + counts.sum(dim=1))
        state = self.entry(torch.cat([own, self.texture(own), crowd], dim=1))
        for block in self.blocks:
            state = state + block(state)
        goals = self.goals(state)
        heads = self.head(torch.cat([state, goals], dim=1)).split(self.head_sizes, dim=1)
        bends, widths, ranks, motion = heads
        # No path outweighs the first, which is trained to lie nearest the truth.
        log_weights = nn.functional.pad(-nn.functional.softplus(ranks + 1), (1, 0))
        return (
            log_weights.softmax(dim=1),
            self._means_m(goals, bends, velocity_mps[:, None, :, None], times_s),
            self._covariances_m2(widths, spreads, times_s),
            motion.softmax(dim=1),
        )

    def _means_m(
        self, goals: Tensor, bends: Tensor, velocity_mps: Tensor, times_s: Tensor
    ) -> Tensor:
        goals, bends = (
            goals.view(-1, self.paths, 2, 1),
            bends.reshape(-1, self.paths, 2, PATH_DEGREE),
        )
        along = torch.arange(PATH_DEGREE) / PATH_DEGREE
        controls = torch.cat([goals * along**1.5 + bends * (0.05 + 0.3 * along), goals], dim=-1)
        # Past the horizon of training, a path goes on as it was going.
        overrun = PATH_DEGREE * (times_s / self.horizon_s - 1).clamp(min=0)
        last_leg = torch.tensor([0.0] * (PATH_DEGREE - 1) + [-1, 1])[:, None]
        offsets = controls @ (self._basis(PATH_DEGREE, times_s) + last_leg * overrun)
        reach_m = 1.5 + 0.5 * velocity_mps[:, :, :1].abs()
        return (velocity_mps * times_s + reach_m * offsets).transpose(2, 3)

    def _covariances_m2(self, widths: Tensor, spreads: Tensor, times_s: Tensor) -> Tensor:
        controls = widths.reshape(-1, self.paths, SPREAD_VALUES, SPREAD_DEGREE + 1)
        along, across, tilt, kept = (controls @ self._basis(SPREAD_DEGREE, times_s)).unbind(dim=2)
        usual_m = 0.02 + 0.15 * times_s**1.4
        along_m, across_m = usual_m * along.clamp(-5, 4).exp(), usual_m * across.clamp(-5, 4).exp()
        learned = [along_m**2, 0.95 * tilt.tanh() * along_m * across_m, across_m**2]
        # The filter's doubt about the position always stays: no history can remove a bias.
        growth = (torch.stack([times_s, times_s**2], dim=1) @ spreads[:, 1:])[:, None]
        share = kept.sigmoid()
        return torch.stack(
            [learned[i] + spreads[:, :1, None, i] + share * growth[..., i] for i in range(3)],
            dim=-1,
        )

    def _basis(self, degree: int, times_s: Tensor) -> Tensor:
        """Bernstein polynomials, as (control point, time)."""
        along, powers = (times_s / self.horizon_s).clamp(max=1), torch.arange(degree + 1.0)[:, None]
        counts = torch.tensor([float(comb(degree, k)) for k in range(degree + 1)])[:, None]
        return counts * along**powers * (1 - along) ** (degree - powers)
