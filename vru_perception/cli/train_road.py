"""`vru-perception train road`: the head that tells road and pavement, for one detector."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from tqdm import tqdm

from vru_perception.base.errors import UserError
from vru_perception.base.paths import SHIPPED_MODELS, user_path
from vru_perception.cli.export_environment import require_export_environment
from vru_perception.detection.camera.road_head import FILE_NAME
from vru_perception.detection.detector import Detector
from vru_perception.lab.datasets.road_sets import read_road_folder
from vru_perception.lab.evaluation.road import score_road
from vru_perception.lab.training.detector.outputs import Outputs
from vru_perception.lab.training.road.examples import public_images, read_street

MAX_STEPS = 10_000_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--public", type=user_path, metavar="DIR", help="the public sets of docs/training.md")
    text = "your images and masks, laid out as for `eval road`"
    add("--camera", type=user_path, action="append", default=[], metavar="DIR", help=text)
    text = "what `train detector` or `adapt` wrote (default: the shipped detector)"
    add("--detector", type=user_path, default=SHIPPED_MODELS, metavar="DIR", help=text)
    add("--steps", type=int, default=15_000, help="batches in all (default: %(default)s)")
    add("--out", type=user_path, required=True, metavar="DIR")
    add("--force", action="store_true", help="replace the models in --out")


def run(arguments: argparse.Namespace) -> None:
    if not 1 <= arguments.steps <= MAX_STEPS:
        raise UserError(f"--steps must be from 1 to {MAX_STEPS}.")
    if not (arguments.public or arguments.camera):
        raise UserError("Give images to train on with --public or --camera.")
    outputs, head = Outputs(arguments.out), arguments.out / FILE_NAME
    if not arguments.force and any(
        p.exists() for p in (head, outputs.int8_model, outputs.float_model)
    ):
        raise UserError(f"{arguments.out} holds models; add --force to replace them.")
    require_export_environment(arguments.words)
    images, validation = public_images(arguments.public) if arguments.public else ([], {})
    images += [image for folder in arguments.camera for image in read_road_folder(folder)]

    from vru_perception.lab.training.road import exposure, loop, network

    exposure.expose_features(Outputs(arguments.detector), outputs)
    detector = Detector(outputs.int8_model, "cpu")
    if detector.channels != 3:
        raise UserError("The road head is for detectors of single images, and not of pairs.")
    streets = [read_street(image) for image in tqdm(images, "reading", disable=None)]
    trained = network.RoadNetwork()
    with TemporaryDirectory() as folder:
        backbone = Path(folder) / "backbone.onnx"
        exposure.write_backbone(outputs.int8_model, detector.feature_names, backbone)
        for line in loop.fit(trained, backbone, streets, arguments.steps):
            print(line, flush=True)
    network.export(trained, detector.feature_names, head)
    for name, held_out in validation.items():
        figures = score_road(detector, held_out)
        road, pavement = figures["road_iou"], figures["pavement_iou"]
        print(f"{name} (validation): IoU {road:.3f} for road and {pavement:.3f} for pavement")
    print(f"Wrote {head}. Keep it beside {outputs.int8_model}, and set detection.model to that.")
