"""The detection stage: boxes from each camera, ground and clusters from the LiDAR."""

from dataclasses import replace
from math import nan
from pathlib import Path

import numpy as np

from vru_perception.detection.boxes import Boxes
from vru_perception.detection.clusters import find_clusters
from vru_perception.detection.detections import CameraBoxes, Detections
from vru_perception.detection.detector import Detector
from vru_perception.errors import BadDataError, UserError
from vru_perception.paths import DEFAULT_HUB_MODEL, exported_model_path
from vru_perception.sensors.sets import CameraFrame, SensorSet, SensorStatus
from vru_perception.settings import DetectionSettings


def require_model(settings: DetectionSettings) -> Path:
    path = Path(settings.model or exported_model_path(DEFAULT_HUB_MODEL))
    if not path.is_file():
        raise UserError(
            f"There is no model file {path}; correct the path, or make a model with "
            f"`vru-perception models export {DEFAULT_HUB_MODEL}`."
        )
    return path


class DetectionStage:
    def __init__(self, settings: DetectionSettings) -> None:
        self.detector = Detector(require_model(settings), settings.provider, settings.threads)
        self._min_score = settings.min_score

    def process(self, sensor_set: SensorSet) -> Detections:
        context, frames = sensor_set.context, sensor_set.frames
        try:
            found = self.detector.detect([frame.pixels for frame in frames], self._min_score)
            cameras = [_in_source_pixels(*pair) for pair in zip(frames, found, strict=True)]
        except BadDataError as error:
            # A model that fails has not seen an empty road.
            failed, cameras = {frame.view.name for frame in frames}, []
            health = [
                replace(sensor, status=SensorStatus.BAD_DATA, detail=str(error), range_m=nan)
                if sensor.name in failed
                else sensor
                for sensor in context.sensors
            ]
            health = [
                replace(s, contributed=s.contributed and s.name not in failed) for s in health
            ]
            context = replace(context, sensors=health)
        return Detections(context, cameras, [find_clusters(scan) for scan in sensor_set.scans])


def _in_source_pixels(frame: CameraFrame, boxes: Boxes) -> CameraBoxes:
    scale = np.tile(frame.source_px_per_px, 2).astype(np.float32)
    return CameraBoxes(frame.view, replace(boxes, xyxy_px=boxes.xyxy_px * scale))
