"""The training loop. It runs for a given time, and resumes from its last checkpoint."""

import copy
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from vru_perception.base.arrays import Array
from vru_perception.base.errors import UserError
from vru_perception.base.files import write_whole
from vru_perception.lab.datasets.image_set import ImageSet
from vru_perception.lab.training.detector.assignment import stacked
from vru_perception.lab.training.detector.hardware import CACHE_BYTES, CORES, find_hardware
from vru_perception.lab.training.detector.images import PictureCache
from vru_perception.lab.training.detector.loss import losses
from vru_perception.lab.training.detector.mosaics import Mosaics
from vru_perception.lab.training.detector.network import Network
from vru_perception.lab.training.optimising import Optimiser

WARM_UP_STEPS = 200
# The learning rate holds for this part of the time, and then falls in a line to nothing.
STEADY_SHARE = 0.4
# The backbone already knows something, which small sets would wear away at the full rate.
BACKBONE_RATE_SHARE = 0.5
WEIGHT_DECAY = 0.05
MAX_GRADIENT_NORM = 10.0
# The result is a running average of the weights over about this many steps.
AVERAGED_STEPS = 1000
CHECKPOINT_PERIOD_S = 120.0

Batch = tuple[Array, Array, Array]


class _Batches(IterableDataset):
    def __init__(self, mosaics: Mosaics, size: int, seed: int) -> None:
        self._mosaics, self._size, self._seed = mosaics, size, seed

    def __iter__(self) -> Iterator[Batch | UserError]:
        cv2.setNumThreads(0)
        loader = get_worker_info()
        self._mosaics.reseed(np.random.default_rng([self._seed, loader.id if loader else 0]))
        try:
            while True:
                drawn = [self._mosaics.draw() for _ in range(self._size)]
                pixels = np.stack([each.pixels for each in drawn])
                yield pixels, *stacked([each.labels for each in drawn])
        except UserError as error:
            # Raised here, in the loader's process, it would reach the user as a traceback.
            yield error


class Training:
    def __init__(self, network: Network, checkpoint: Path, learning_rate: float) -> None:
        self._hardware = hardware = find_hardware()
        self._network = network.to(hardware.device, memory_format=torch.channels_last).train()
        if hardware.device == "cpu":
            network.freeze_stem()
        else:
            network.requires_grad_(True)
        self._average = copy.deepcopy(network).eval()
        rate = learning_rate * hardware.rate_factor
        self._optimiser = Optimiser(network, rate, BACKBONE_RATE_SHARE, WEIGHT_DECAY)
        self._averaged = [
            [tensor for tensor in each.state_dict().values() if tensor.is_floating_point()]
            for each in (self._average, network)
        ]
        self._cache: PictureCache | None = None
        self._checkpoint = checkpoint
        self.steps, self.elapsed_s = 0, 0.0
        if checkpoint.exists():
            try:
                self._resume()
            except (SafetensorError, KeyError, RuntimeError):
                raise UserError(
                    f"{checkpoint} does not fit this network; resume with the same options."
                ) from None

    @property
    def average(self) -> Network:
        """A copy on the CPU."""
        return copy.deepcopy(self._average).cpu()

    def run(self, sets: Sequence[ImageSet], until_s: float, duration_s: float) -> Iterator[Tensor]:
        """Goes on to `until_s` of a schedule that lasts `duration_s`. Yields recent mean losses."""
        if self.elapsed_s >= until_s:
            return
        mosaics = Mosaics(sets, np.random.default_rng(), self._filled_cache(sets))
        batches = DataLoader(
            _Batches(mosaics, self._hardware.batch_size, seed=self.steps),
            batch_size=None,
            num_workers=self._hardware.loaders,
            pin_memory=self._hardware.device == "cuda",
            multiprocessing_context="fork",
        )
        recent = []
        started_s = time.monotonic() - self.elapsed_s
        saved_s = self.elapsed_s
        for batch in batches:
            if isinstance(batch, UserError):
                raise batch
            recent.append(self._step(batch, self.elapsed_s / duration_s))
            self.elapsed_s = time.monotonic() - started_s
            if self.elapsed_s >= min(saved_s + CHECKPOINT_PERIOD_S, until_s):
                self._save()
                yield torch.stack(recent).mean(dim=0)
                recent, saved_s = [], self.elapsed_s
            if saved_s >= until_s:
                return

    def _filled_cache(self, sets: Sequence[ImageSet]) -> PictureCache:
        if self._cache is None:
            self._cache = PictureCache()
            images = [image for each in sets for image in each.training]
            # Pictures of people are drawn most often.
            images.sort(key=lambda image: not image.labels.is_person.any())
            self._cache.fill(images, CACHE_BYTES, CORES)
        return self._cache

    def _step(self, batch: Sequence[Tensor], progress: float) -> Tensor:
        device = self._hardware.device
        images, xyxy_px, kinds = (each.to(device, non_blocking=True) for each in batch)
        self.steps += 1
        share = min(self.steps / WARM_UP_STEPS, 1, (1 - progress) / (1 - STEADY_SHARE))
        with torch.autocast(device, torch.bfloat16, enabled=self._hardware.has_bfloat16):
            guesses = self._network(images)
        terms = losses(guesses, xyxy_px, kinds)
        self._optimiser.descend(terms.sum(), share, MAX_GRADIENT_NORM)

        newest_share = max(1 / AVERAGED_STEPS, 10 / (self.steps + 9))
        get_ema_multi_avg_fn(1 - newest_share)(*self._averaged, None)
        return terms.detach()

    def _save(self) -> None:
        tensors = self._modules().state_dict()
        for name, parameter in self._network.named_parameters():
            for key, value in self._optimiser.state.get(parameter, {}).items():
                tensors[f"optimiser.{name}.{key}"] = value
        tensors["progress"] = torch.tensor([self.steps, self.elapsed_s], dtype=torch.float64)
        write_whole(self._checkpoint, save({name: t.contiguous() for name, t in tensors.items()}))

    def _resume(self) -> None:
        tensors = load_file(self._checkpoint)
        modules = self._modules()
        modules.load_state_dict({name: tensors[name] for name in modules.state_dict()})
        for name, parameter in self._network.named_parameters():
            if parameter.requires_grad:
                state = self._optimiser.state[parameter]
                state["step"] = tensors[f"optimiser.{name}.step"].to(parameter.device)
                for key in ("exp_avg", "exp_avg_sq"):
                    # The fused optimiser needs each moment laid out in memory as its parameter is.
                    state[key] = torch.empty_like(parameter).copy_(
                        tensors[f"optimiser.{name}.{key}"]
                    )
        steps, self.elapsed_s = tensors["progress"].tolist()
        self.steps = int(steps)

    def _modules(self) -> nn.Module:
        return nn.ModuleDict({"network": self._network, "average": self._average})
