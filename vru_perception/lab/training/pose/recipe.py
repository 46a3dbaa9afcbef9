"""From labelled people to a finished pose model. It reads as the method."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from vru_perception.detection.camera.pose_model import PoseModel
from vru_perception.lab.training.detector.quantisation import quantise
from vru_perception.lab.training.detector.weights import starting_network
from vru_perception.lab.training.pose import loop, validation
from vru_perception.lab.training.pose.batches import Batches
from vru_perception.lab.training.pose.network import Network
from vru_perception.lab.training.pose.onnx_export import export_float
from vru_perception.lab.training.pose.outputs import PoseOutputs
from vru_perception.lab.training.pose.people import People

QUANTISATION_EXAMPLES = 128


def first_network(detector_weights: Path) -> Network:
    """A backbone that already finds people learns their joints sooner than ImageNet's does."""
    torch.manual_seed(0)
    network = Network()
    network.backbone = starting_network(detector_weights, None).backbone
    return network


def train(network: Network, sets: Mapping[str, People], steps: int, outputs: PoseOutputs) -> None:
    for step, losses in loop.train(network, sets, steps, outputs.weights):
        joints, facing, head = losses.tolist()
        print(
            f"Step {step} of {steps}: joints {joints:.3f}, facing {facing:.3f}, head {head:.3f}",
            flush=True,
        )


def finish(network: Network, sets: Mapping[str, People], outputs: PoseOutputs) -> dict[str, Any]:
    """Calibrates, exports and quantises. Gives the int8 model's scores, by set."""
    export_float(network, np.ones(6), outputs.float_model)
    gains = validation.calibrate(PoseModel(outputs.float_model), sets)
    export_float(network, gains, outputs.float_model)
    examples = Batches(sets, np.random.default_rng(0)).draw(QUANTISATION_EXAMPLES).crops
    quantise(outputs.float_model, examples, outputs.int8_model, folds=False)

    model = PoseModel(outputs.int8_model)
    scores = {name: validation.score(model, people) for name, people in sets.items()}
    outputs.scores.write_text(json.dumps(scores, indent=2) + "\n")
    return scores
