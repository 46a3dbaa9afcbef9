"""Scores facing on labelled boxes, so that the detector's misses play no part."""

from pathlib import Path
from typing import Any

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.classes import RoadUserClass
from vru_perception.base.errors import UserError
from vru_perception.base.facing import on_grid, peak_and_spread, wrapped
from vru_perception.detection.camera.pose_model import PoseModel
from vru_perception.lab.datasets.facings import read_facings
from vru_perception.lab.evaluation.distance_bands import percentile, ratio
from vru_perception.tools.image_files import images_in, read_image

MIN_HEIGHT_PX = 40
# Nearer to the opposite direction than to either side.
FLIP_DEG = 135
# The stated deviation of a single clear peak; more means that a flip is thought possible.
SURE_STD_DEG = 30


def score_facing(folder: Path, model: PoseModel, max_side_px: int) -> dict[str, Any]:
    rows = []
    for path in images_in(folder / "image_2"):
        labels = folder / "label_2" / f"{path.stem}.txt"
        if not labels.is_file():
            raise UserError(f"{labels} is missing; each image needs its KITTI labels.")
        people = read_facings(labels, MIN_HEIGHT_PX)
        if len(people.kinds):
            image = read_image(path, False, max_side_px).image
            scale = np.tile(image.pixels.shape[1::-1] / image.source_size_px, 2)
            poses = model.estimate([image.pixels] * len(people.kinds), people.xyxy_px * scale)
            errors = facing_errors_deg(poses.facing_harmonics, people.facings_rad)
            rows.append([*errors, people.kinds, people.occlusions])
    if not rows:
        raise UserError(f"{folder} labels nobody of {MIN_HEIGHT_PX} px or more with an `alpha`.")
    errors_deg, stds_deg, kinds, occlusions = np.hstack(rows)
    groups = {
        "pedestrian": kinds == RoadUserClass.PEDESTRIAN,
        "cyclist": kinds == RoadUserClass.CYCLIST,
        "fully_visible": occlusions == 0,
        "sure": stds_deg <= SURE_STD_DEG,
        "unsure": stds_deg > SURE_STD_DEG,
    }
    by_group = {name: summary(errors_deg[among], stds_deg[among]) for name, among in groups.items()}
    return {**summary(errors_deg, stds_deg), "by_group": by_group}


def facing_errors_deg(harmonics: Array, true_rad: Array) -> tuple[Array, Array]:
    """Each error, from 0 to 180, and the deviation that the model stated."""
    found_rad, stds_rad = peak_and_spread(on_grid(harmonics))
    return np.degrees(abs(wrapped(found_rad - true_rad))), np.degrees(stds_rad)


def summary(errors_deg: Array, stds_deg: Array) -> dict[str, float]:
    """If the stated deviations are honest, the two root-mean-squares are equal."""
    count = len(errors_deg)
    return {
        "people": count,
        "median_error_deg": percentile(errors_deg, 50),
        "p75_error_deg": percentile(errors_deg, 75),
        "p90_error_deg": percentile(errors_deg, 90),
        "flip_share": ratio(int((errors_deg > FLIP_DEG).sum()), count),
        "rms_error_deg": ratio(float(errors_deg @ errors_deg), count) ** 0.5,
        "rms_stated_std_deg": ratio(float(stds_deg @ stds_deg), count) ** 0.5,
        "within_2_stds": ratio(int((errors_deg <= 2 * stds_deg).sum()), count),
    }
