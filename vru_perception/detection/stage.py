"""The detection stage: boxes from each camera, ground and clusters from the LiDAR."""

from dataclasses import replace
from math import nan

import numpy as np

from vru_perception.detection.boxes import Boxes
from vru_perception.detection.clusters import find_clusters
from vru_perception.detection.detections import CameraBoxes, Detections
from vru_perception.detection.detector import Detector
from vru_perception.errors import BadDataError
from vru_perception.paths import require_model
from vru_perception.sensors.sets import CameraFrame, SensorSet, SensorStatus
from vru_perception.settings import DetectionSettings


class DetectionStage:
    def __init__(self, settings: DetectionSettings) -> None:
        self.detector = Detector(require_model(settings.model), settings.provider, settings.threads)
        self._working_score = self.detector.info.recommended_min_score
        self._min_score = settings.min_score or self._working_score

    def process(self, sensor_set: SensorSet) -> Detections:
        context, frames = sensor_set.context, sensor_set.frames
        try:
            found = self.detector.detect([frame.pixels for frame in frames], self._min_score)
            cameras = [self._for_fusion(*pair) for pair in zip(frames, found, strict=True)]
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

    def _for_fusion(self, frame: CameraFrame, boxes: Boxes) -> CameraBoxes:
        """In source pixels, and with the model's working threshold at a score of one half."""
        scale = np.tile(frame.source_px_per_px, 2).astype(np.float32)
        scores = np.interp(boxes.scores, [0, self._working_score, 1], [0, 0.5, 1]).astype(
            np.float32
        )
        return CameraBoxes(frame.view, Boxes(boxes.xyxy_px * scale, scores, boxes.classes))
