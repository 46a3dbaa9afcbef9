"""Late, early and halfway fusion on MSRS's pairs, in two folds that share no scene.

    .venv-export/bin/python benchmarks/pair_fusion.py MSRS [--minutes 1.5] [--weights FILE]

Each network starts from the shipped weights, learns from one fold for the same time, and is scored
in float on the other. The figures pool both folds. The models saw test data, so none is kept.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from vru_perception.base.paths import SHIPPED_MODELS
from vru_perception.cli.train import FINE_TUNING_LEARNING_RATE
from vru_perception.detection.camera.finder import PeopleFinder
from vru_perception.lab.datasets.image_set import ImageSet
from vru_perception.lab.datasets.labels import PERSON_AND_BICYCLE, LabelledImage, read_users_yolo
from vru_perception.lab.evaluation.box_metrics import curve_of
from vru_perception.lab.evaluation.detection import score_samples
from vru_perception.lab.evaluation.detection_sets import Sample, read_samples
from vru_perception.lab.training.detector import validation
from vru_perception.lab.training.detector.loop import Training
from vru_perception.lab.training.detector.network import Fusion
from vru_perception.lab.training.detector.onnx_export import export_float
from vru_perception.lab.training.detector.weights import starting_network
from vru_perception.settings import DetectionSettings, SyncSettings

# Late fusion's rules take calibrated scores, which this many of a fold's images give.
CALIBRATION_IMAGES = 60


def folds(samples: list[Sample]) -> list[list[Sample]]:
    """Frames are numbered as they were recorded. Day and night are each cut near their middle,
    at the longest gap in the numbers, which lies between two scenes.
    """
    halves: list[list[Sample]] = [[], []]
    for light in "DN":
        run = sorted((each for each in samples if each.name.endswith(light)), key=lambda s: s.name)
        gaps = np.diff([int(each.name[:-1]) for each in run])
        low, high = int(0.4 * len(run)), int(0.6 * len(run))
        cut = low + int(gaps[low:high].argmax()) + 1
        halves[0] += run[:cut]
        halves[1] += run[cut:]
    return halves


def image_sets(folder: Path, samples: list[Sample], fusion: Fusion | None) -> list[ImageSet]:
    pairs = []
    for sample in samples:
        labels = read_users_yolo(folder / "labels" / f"{sample.name}.txt", PERSON_AND_BICYCLE)
        pairs.append(LabelledImage(sample.files[0], labels, thermal_twin=sample.files[1]))
    if fusion:
        return [ImageSet("pairs", pairs)]
    return [
        ImageSet("visible", [replace(each, thermal_twin=None) for each in pairs]),
        ImageSet("thermal", [LabelledImage(e.thermal_twin, e.labels, True) for e in pairs]),
    ]


def trained(
    arguments: argparse.Namespace, sets: list[ImageSet], fusion: Fusion | None
) -> PeopleFinder:
    with TemporaryDirectory() as folder:
        model, duration_s = Path(folder) / "model.onnx", 60 * arguments.minutes
        network = starting_network(arguments.weights, fusion)
        training = Training(network, Path(folder) / "checkpoint", FINE_TUNING_LEARNING_RATE)
        list(training.run(sets, duration_s, duration_s))
        export_float(training.average, validation.Calibration(), model)
        settings = DetectionSettings(model=str(model))
        images = sets[-1].training[:: max(1, len(sets[-1].training) // CALIBRATION_IMAGES)]
        results = validation.detect_all(PeopleFinder(settings).detector, images)
        export_float(training.average, validation.calibrate(results), model)
        return PeopleFinder(settings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--minutes", type=float, default=1.5)
    parser.add_argument("--weights", type=Path, default=SHIPPED_MODELS / "detector.safetensors")
    arguments = parser.parse_args()
    halves = folds(read_samples(arguments.folder))
    print(f"Folds of {len(halves[0])} and {len(halves[1])} pairs")
    for fusion in (None, "early", "halfway"):
        matches = defaultdict(list)
        for taught, scored in (halves, halves[::-1]):
            finder = trained(arguments, image_sets(arguments.folder, taught, fusion), fusion)
            tallies = score_samples(
                finder, scored, [finder.fusion], SyncSettings().max_image_side_px
            )
            for group, images in tallies[finder.fusion].groups.items():
                matches[group] += images
        day, night = (curve_of(matches[light]).log_average_miss_rate for light in ("day", "night"))
        ap50 = curve_of(matches["person"]).average_precision
        rates = f"miss rate {day:.3f} by day and {night:.3f} at night"
        print(f"{fusion or 'late'}: {rates}; AP50 {ap50:.3f}", flush=True)


if __name__ == "__main__":
    main()
