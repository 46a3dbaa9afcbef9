"""From labelled images to finished model files. It reads as the method."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from vru_perception.detection.detector import Detector
from vru_perception.lab.datasets.image_set import ImageSet
from vru_perception.lab.training.detector import relabelling, validation
from vru_perception.lab.training.detector.comparison import Scores
from vru_perception.lab.training.detector.hardware import CORES
from vru_perception.lab.training.detector.loop import Training
from vru_perception.lab.training.detector.mosaics import Mosaics
from vru_perception.lab.training.detector.network import Network
from vru_perception.lab.training.detector.onnx_export import export_float
from vru_perception.lab.training.detector.outputs import Outputs
from vru_perception.lab.training.detector.public_sets import HeldOut
from vru_perception.lab.training.detector.quantisation import quantise
from vru_perception.lab.training.detector.weights import save_weights

# Parts of the time, after each of which the network is run on whole images to find its mistakes.
MINING_AT = (0.03, 0.28, 0.6)
# For each search, shared among the sets: a few minutes' work at most.
MINED_IMAGES = max(4000, 500 * CORES)
QUANTISATION_EXAMPLES = 32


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
    network: Network, sets: Sequence[ImageSet], held_out: HeldOut, outputs: Outputs
) -> Scores:
    """Calibrates, exports and quantises. Gives the int8 model's scores, by set."""
    outputs.prepare(resume=True)
    save_weights(network, outputs.weights)
    # Unlabelled people would make true boxes look false.
    complete = [image for each in sets if not each.has_gaps for image in each.validation]
    results = validation.detect_all(_draft(network, outputs), complete)
    export_float(network, validation.calibrate(results), outputs.float_model)

    mosaics = Mosaics(sets, np.random.default_rng(0))
    examples = (mosaics.draw().pixels for _ in range(QUANTISATION_EXAMPLES))
    quantise(outputs.float_model, examples, outputs.int8_model)
    return score(outputs.int8_model, sets, held_out)


def score(model: Path, sets: Sequence[ImageSet], held_out: HeldOut) -> Scores:
    detector = Detector(model, "cpu")
    scored = {f"{each.name} (validation)": each.validation for each in sets if each.validation}
    scored |= {f"{name} (held out)": images for name, images in held_out.cameras.items()}
    scores = {
        name: validation.summary(validation.detect_all(detector, images))
        for name, images in scored.items()
    }
    for name, images in held_out.postures.items():
        results = validation.detect_all(detector, images)
        scores[f"{name} (held out)"] = validation.recall(
            results, detector.info.recommended_min_score
        )
    return scores


def _with_mistakes(
    network: Network, sets: Sequence[ImageSet], search: int, outputs: Outputs
) -> list[ImageSet]:
    detector, random = _draft(network, outputs, threads=1), np.random.default_rng(search)
    all_shares = sum(each.share for each in sets)
    changed = []
    for number, each in enumerate(sets):
        rows = random.permutation(len(each.training)).tolist()
        # The first search finds everyone whom the labels leave out.
        if search or not each.has_gaps:
            rows = rows[: round(MINED_IMAGES * each.share / all_shares)]
        changed.append(
            relabelling.mark_mistakes(
                each,
                rows,
                lambda pixels: detector.detect([pixels], relabelling.MISTAKE_MIN_SCORE)[0],
                outputs.work / f"mistakes_{search}_{number}.npy",
            )
        )
    return changed


def _draft(network: Network, outputs: Outputs, threads: int = 0) -> Detector:
    """The network as the car would run it, but with its scores not yet calibrated."""
    path = outputs.work / "draft.onnx"
    export_float(network, validation.Calibration(), path)
    return Detector(path, "cpu", threads)
