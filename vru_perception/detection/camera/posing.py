"""The pose step: spends a set's budget of crops on the nearest people."""

from dataclasses import replace

import numpy as np

from vru_perception.base.scores import STRONG_SCORE
from vru_perception.detection.boxes import sizes
from vru_perception.detection.camera.pose_model import MIN_PERSON_PX, PoseModel
from vru_perception.detection.detections import BoxPosture, CameraBoxes
from vru_perception.sensors.sets import CameraFrame, SensorKind, SetContext
from vru_perception.settings import DetectionSettings


class PoseStep:
    def __init__(self, settings: DetectionSettings, on_gpu: bool = False) -> None:
        self._budget = settings.pose_people
        path, threads = settings.pose_model, settings.threads
        self._model = PoseModel(path, threads, on_gpu) if self._budget else None

    def add_postures(
        self, context: SetContext, frames: list[CameraFrame], cameras: list[CameraBoxes]
    ) -> list[CameraBoxes]:
        """`cameras` has an entry for each frame."""
        if self._model is None:
            return cameras
        chosen = _nearest_first(context, frames, cameras)[: self._budget]
        if not chosen:
            return cameras
        scales = np.array([frames[index].source_px_per_px for index, _ in chosen])
        boxes_px = np.array([cameras[index].boxes.xyxy_px[row] for index, row in chosen])
        boxes_px = boxes_px / np.tile(scales, 2)
        poses = self._model.estimate([frames[index].pixels for index, _ in chosen], boxes_px)
        # Pixel centres lie at whole numbers, in the frame as in its source.
        poses.keypoints[..., :2] = (poses.keypoints[..., :2] + 0.5) * scales[:, None] - 0.5
        for keypoints, (index, _) in zip(poses.keypoints, chosen, strict=True):
            keypoints[:, :2] = frames[index].view.to_source_px(keypoints[:, :2])
        heads_rad = poses.heads_rad(sizes(boxes_px)[:, 1]).tolist()

        postures: list[list[BoxPosture]] = [[] for _ in cameras]
        for at, (index, row) in enumerate(chosen):
            found = poses.facing_harmonics[at], heads_rad[at], poses.keypoints[at]
            postures[index].append(BoxPosture(row, *found))
        return [replace(c, postures=each) for c, each in zip(cameras, postures, strict=True)]


def _nearest_first(
    context: SetContext, frames: list[CameraFrame], cameras: list[CameraBoxes]
) -> list[tuple[int, int]]:
    """The camera and row of each box that can be posed. Weak boxes come after all strong ones."""
    # The model has learnt from no thermal image.
    visible = {sensor.name for sensor in context.sensors if sensor.kind == SensorKind.VISIBLE}
    ranked = []
    for index, (frame, camera) in enumerate(zip(frames, cameras, strict=True)):
        if frame.view.name in visible:
            heights_px, weak = sizes(camera.boxes.xyxy_px)[:, 1], camera.boxes.scores < STRONG_SCORE
            (rows,) = (heights_px >= MIN_PERSON_PX * frame.source_px_per_px[1]).nonzero()
            focal_px = frame.view.model.matrix[1, 1]
            ranked += [(weak[row], focal_px / heights_px[row], index, int(row)) for row in rows]
    return [(index, row) for _, _, index, row in sorted(ranked)]
