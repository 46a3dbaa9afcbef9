"""From labelled images to finished model files. It reads as the method."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from vru_perception.detection.detector import Detector
from vru_perception.lab.datasets.image_set import ImageSet
from vru_perception.lab.datasets.labels import LabelledImage
from vru_perception.lab.training.detector import relabelling, validation
from vru_perception.lab.training.detector.loop import Training
from vru_perception.lab.training.detector.mosaics import Mosaics
from vru_perception.lab.training.detector.network import Network
from vru_perception.lab.training.detector.onnx_export import export_float
from vru_perception.lab.training.detector.outputs import Outputs
from vru_perception.lab.training.detector.quantisation import quantise
from vru_perception.lab.training.detector.weights import save_weights

# Parts of the time, after each of which the network is run on whole images to find its mistakes.
MINING_AT = (0.35, 0.6)
# For each search, shared among the sets: a few minutes' work at most.
MINED_IMAGES = 2800
QUANTISATION_EXAMPLES = 32


def fill_gaps(sets: Sequence[ImageSet], teacher_path: Path, outputs: Outputs) -> list[ImageSet]:
    detect = relabelling.teacher(teacher_path)

    def filled(each: ImageSet) -> ImageSet:
        rows, cache = range(len(each.training)), outputs.work / "teacher" / each.name
        images = relabelling.relabel(each.training, rows, detect, relabelling.with_teacher, cache)
        return replace(each, training=images)

    return [filled(each) if each.has_gaps else each for each in sets]


def train(
    network: Network,
    sets: Sequence[ImageSet],
    duration_s: float,
    learning_rate: float,
    outputs: Outputs,
) -> Network:
    training = Training(network, outputs.work / "checkpoint.safetensors", learning_rate)
    for search, share in enumerate([*MINING_AT, 1.0]):
        for losses in training.run(sets, share * duration_s, duration_s):
            score, box, riding = losses.tolist()
            print(
                f"{training.elapsed_s / 60:.1f} of {duration_s / 60:g} min, step {training.steps}: "
                f"score loss {score:.3f}, box {box:.3f}, riding {riding:.3f}",
                flush=True,
            )
        if share < 1 and training.elapsed_s < duration_s:
            sets = _with_mistakes(training.average, sets, search, outputs)
    return training.average


def finish(
    network: Network,
    sets: Sequence[ImageSet],
    held_out: Mapping[str, list[LabelledImage]],
    outputs: Outputs,
) -> dict[str, dict[str, float]]:
    """Calibrates, exports and quantises. Gives the int8 model's scores, by set."""
    save_weights(network, outputs.weights)
    # Unlabelled people would make true boxes look false.
    complete = [image for each in sets if not each.has_gaps for image in each.validation]
    results = validation.detect_all(_draft(network, outputs), complete)
    export_float(network, validation.calibrate(validation.matches(results)), outputs.float_model)

    mosaics = Mosaics(sets, np.random.default_rng(0))
    examples = (mosaics.draw().pixels for _ in range(QUANTISATION_EXAMPLES))
    quantise(outputs.float_model, examples, outputs.int8_model)

    detector = Detector(outputs.int8_model, "cpu")
    scored = {f"{each.name} (validation)": each.validation for each in sets if each.validation}
    scored |= {f"{name} (held out)": images for name, images in held_out.items()}
    scores = {
        name: validation.summary(validation.detect_all(detector, images))
        for name, images in scored.items()
    }
    outputs.scores.write_text(json.dumps(scores, indent=2) + "\n")
    return scores


def _with_mistakes(
    network: Network, sets: Sequence[ImageSet], search: int, outputs: Outputs
) -> list[ImageSet]:
    detector, random = _draft(network, outputs), np.random.default_rng(search)
    all_shares = sum(each.share for each in sets)
    changed = []
    for number, each in enumerate(sets):
        count = round(MINED_IMAGES * each.share / all_shares)
        images = relabelling.relabel(
            each.training,
            random.permutation(len(each.training))[:count].tolist(),
            lambda pixels: detector.detect([pixels], relabelling.MISTAKE_MIN_SCORE)[0],
            relabelling.with_mistakes,
            outputs.work / f"mistakes_{search}" / f"{number}_{each.name}",
        )
        changed.append(replace(each, training=images))
    return changed


def _draft(network: Network, outputs: Outputs) -> Detector:
    """The network as the car would run it, but with its scores not yet calibrated."""
    path = outputs.work / "draft.onnx"
    export_float(network, validation.Calibration(), path)
    return Detector(path, "cpu")
