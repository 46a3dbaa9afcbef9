"""Writes aligned visible and thermal images of simulated crowds, for `eval detection`."""

import argparse
from dataclasses import replace

import cv2
import numpy as np
from crowd import Crowd, boxes_of, scene_with

from vru_perception.base.paths import user_path
from vru_perception.lab.simulation import rig
from vru_perception.lab.simulation.meshes import placement
from vru_perception.lab.simulation.raycast import IndexedMesh
from vru_perception.lab.simulation.street import BLOCK_M, build_street

PAIRS = 120


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=user_path, metavar="DIR")
    out = parser.parse_args().out
    for name in ("image_2", "thermal", "label_2"):
        (out / name).mkdir(parents=True)
    rig.CAMERA = replace(rig.CAMERA, width=640, height=320)
    # With fewer pixels, and 5 cm to one side, as in one housing.
    beside = placement((0, 0.05, 0)) @ rig.CAMERA.base_from_optical
    rig.THERMAL = rig.Pinhole(480, 240, 0.75 * rig.CAMERA.focal_px, beside)
    random = np.random.default_rng(0)
    street = IndexedMesh(build_street(random))
    for number in range(PAIRS):
        x_m, night = random.uniform(0, BLOCK_M), number % 2 == 1
        base, people = placement((x_m, 0, 0)), Crowd(number, 6, (x_m + 10, x_m + 45)).at(0)
        scene, name = scene_with(street, people), f"{number:04}{'N' if night else 'D'}"
        for folder, render in (("image_2", rig.render_camera), ("thermal", rig.render_thermal)):
            cv2.imwrite(str(out / folder / f"{name}.png"), render(scene, base, night, random))
        boxes, are_seen = boxes_of(people, scene, rig.CAMERA, base)
        with (out / "label_2" / f"{name}.txt").open("w") as labels:
            for person, box, is_seen in zip(people, boxes, are_seen, strict=True):
                kind, occlusion = person.road_user_class.name.title(), 0 if is_seen else 2
                print(kind, 0, occlusion, 0, *box, file=labels)


if __name__ == "__main__":
    main()
