"""Fits the path model: the shipped one, or one for a fold of ETH/UCY."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import trange

from vru_perception.base.arrays import Array
from vru_perception.base.files import write_whole
from vru_perception.intent.forecast import forecast_times_s
from vru_perception.intent.scene import MotionState
from vru_perception.lab.datasets import trajectories
from vru_perception.lab.datasets.walks import tabulate
from vru_perception.lab.training.onnx_graph import traced
from vru_perception.lab.training.paths.examples import clean_examples, joined
from vru_perception.lab.training.paths.mixture import mixed_examples
from vru_perception.lab.training.paths.network import OUTPUT_NAMES, PathNetwork

INPUT_NAMES = ("own", "neighbours", "velocity_mps", "spreads")
BATCH_SIZE = 512
LEARNING_RATE = 3e-3
# The curves are smooth, so the times between these teach nothing new.
TRAINED_TIMES_S = np.array([0, 0.2, 0.5, 0.8, 1.1, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0])
WIDTH, WEIGHT_DECAY = 160, 0.1
ETH_UCY_COPIES = 6
# The scenes' paces differ much more than those of one street's people.
ETH_UCY_PACE_RANGE = 0.4


@dataclass(frozen=True)
class Recipe:
    paths: int
    steps: int
    # Weights of the losses, beside 1 for the first path's error.
    likelihood: float
    best_path: float
    motion_state: float


SHIPPED = Recipe(5, 16_000, likelihood=0.08, best_path=0.0, motion_state=0.06)
# That benchmark scores the best of 20 paths, and neither weights nor spreads.
ETH_UCY = Recipe(20, 2_500, likelihood=0.0, best_path=2.0, motion_state=0.0)


def train_shipped(root: Path, out: Path) -> None:
    examples = mixed_examples(root, TRAINED_TIMES_S, np.random.default_rng(0))
    _fit(examples, TRAINED_TIMES_S, SHIPPED, out)


def train_eth_ucy_fold(root: Path, scene: str, out: Path) -> None:
    random, step_s = np.random.default_rng(0), trajectories.ETH_UCY_STEP_S
    walks = tabulate(trajectories.eth_ucy(root, scene, "train"), step_s)
    times_s = forecast_times_s(trajectories.ETH_UCY_HORIZON_S, step_s)[2::2]
    examples = [
        clean_examples(walks, trajectories.ETH_UCY_SEEN_STEPS, times_s, random, ETH_UCY_PACE_RANGE)
        for _ in range(ETH_UCY_COPIES)
    ]
    _fit(joined(examples), times_s, ETH_UCY, out)


def _fit(examples: dict[str, Array], times: Array, recipe: Recipe, out: Path) -> None:
    torch.manual_seed(0)
    # Far paths have likelihoods so small that the processor would crawl through them.
    torch.set_flush_denormal(True)
    table = {name: torch.from_numpy(column) for name, column in examples.items()}
    times_s = torch.tensor(times, dtype=torch.float32)
    network = PathNetwork(table, recipe.paths, float(times[-1]), WIDTH)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, LEARNING_RATE, recipe.steps, pct_start=0.05, anneal_strategy="linear"
    )
    for _ in trange(recipe.steps, desc=out.stem, unit="step", leave=False, disable=None):
        rows = torch.randint(len(table["own"]), (BATCH_SIZE,))
        batch = {name: column[rows] for name, column in table.items()}
        guess = network(*(batch[name] for name in INPUT_NAMES), times_s)
        optimiser.zero_grad()
        _loss(guess, batch, times_s, recipe).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
        optimiser.step()
        schedule.step()

    example = {name: table[name][:3] for name in INPUT_NAMES} | {"times_s": times_s}
    axes = {name: {0: "person"} for name in (*INPUT_NAMES, *OUTPUT_NAMES)}
    axes |= {name: {0: "person", 2: "time"} for name in ("means_m", "covariances_m2")}
    out.parent.mkdir(parents=True, exist_ok=True)
    model = traced(network, example, OUTPUT_NAMES, axes | {"times_s": {0: "time"}})
    write_whole(out, model.SerializeToString())


def _loss(
    guess: tuple[Tensor, ...], batch: dict[str, Tensor], times_s: Tensor, recipe: Recipe
) -> Tensor:
    weights, means_m, covariances_m2, motion = guess
    # A recording may end before the horizon does.
    is_known = ~batch["truth_m"][..., 0].isnan()
    dx, dy = (means_m - batch["truth_m"].nan_to_num()[:, None]).unbind(dim=-1)
    # Errors grow with time; unscaled, the last second would drown the first.
    errors_m = (dx**2 + dy**2 + 1e-5).sqrt() * (is_known / (0.5 + times_s / 4))[:, None]
    loss = errors_m[:, 0].mean()
    if recipe.best_path:
        best_m = errors_m.mean(dim=2).amin(dim=1) + errors_m[..., -1].amin(dim=1) / 2
        loss = loss + recipe.best_path * best_m.mean()
    if recipe.likelihood:
        # Each time is scored alone, so that the mixture is calibrated at every horizon.
        xx, xy, yy = covariances_m2.unbind(dim=-1)
        determinants = (xx * yy - xy**2).clamp(min=1e-12)
        distances = (yy * dx**2 - 2 * xy * dx * dy + xx * dy**2) / determinants
        logs = (weights + 1e-9).log()[..., None] - (distances + determinants.log()) / 2
        loss = loss - recipe.likelihood * (logs.logsumexp(dim=1) * is_known).mean()
    if recipe.motion_state:
        classes = batch["labels"] - MotionState.WAITING
        surprise = torch.nn.functional.nll_loss((motion + 1e-9).log(), classes, ignore_index=-1)
        loss = loss + recipe.motion_state * surprise
    return loss
