"""Trains a little on the rig's pictures, and stays near the model that it started from."""

import copy
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import nn

from vru_perception.detection.detector import Detector
from vru_perception.detection.runtime.model_info import ModelInfo
from vru_perception.lab.adapting.judging import as_bold_as
from vru_perception.lab.datasets.image_set import ImageSet
from vru_perception.lab.training.detector.loop import Training
from vru_perception.lab.training.detector.mosaics import Mosaics
from vru_perception.lab.training.detector.network import Network
from vru_perception.lab.training.detector.onnx_export import export_float
from vru_perception.lab.training.detector.outputs import Outputs
from vru_perception.lab.training.detector.quantisation import quantise
from vru_perception.lab.training.detector.validation import Calibration, Result, detect_all
from vru_perception.lab.training.detector.weights import save_weights, starting_network

LEARNING_RATE = 3e-4
# The mean of old and new weights keeps most of what each knows (Wortsman et al. 2022).
NEW_SHARE = 0.5
QUANTISATION_EXAMPLES = 16


def train(weights: Path, sets: Sequence[ImageSet], duration_s: float, work: Path) -> Network:
    network = starting_network(weights, None)
    old = copy.deepcopy(network.state_dict())
    training = Training(network, work / "checkpoint.safetensors", LEARNING_RATE)
    # A few streets must not replace the statistics of all that the network has seen.
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.eval()
    for _ in training.run(sets, duration_s, duration_s):
        minutes = f"{training.elapsed_s / 60:.1f} of {duration_s / 60:g} min"
        print(f"Training: {minutes}, step {training.steps}", flush=True)
    new = training.average
    tensors = new.state_dict().items()
    new.load_state_dict(
        {n: torch.lerp(old[n], t, NEW_SHARE) if t.is_floating_point() else t for n, t in tensors}
    )
    return new


def export(
    network: Network,
    sets: Sequence[ImageSet],
    old: Sequence[Result],
    info: ModelInfo,
    outputs: Outputs,
) -> None:
    """The first set is the rig's, and `old` is what the old model found in its held-out part."""
    save_weights(network, outputs.weights)
    export_float(network, Calibration(), outputs.float_model)
    draft = detect_all(Detector(outputs.float_model, "cpu"), sets[0].validation)
    export_float(network, as_bold_as(old, draft, info), outputs.float_model)
    mosaics = Mosaics(sets, np.random.default_rng(0))
    examples = (mosaics.draw().pixels for _ in range(QUANTISATION_EXAMPLES))
    quantise(outputs.float_model, examples, outputs.int8_model)
