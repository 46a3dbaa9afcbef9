"""The pose step's time for eight people against the detector's, on one thread in the same run.

python benchmarks/pose.py
"""

import time

import cv2
import numpy as np

from vru_perception.detection.boxes import Boxes
from vru_perception.detection.camera.finder import PeopleFinder
from vru_perception.detection.camera.posing import PoseStep
from vru_perception.detection.detections import CameraBoxes
from vru_perception.sensors.camera_model import CameraModel
from vru_perception.sensors.sets import (
    CameraFrame,
    CameraView,
    EgoState,
    SensorHealth,
    SensorKind,
    SetContext,
)
from vru_perception.settings import DetectionSettings

WIDTH_PX, HEIGHT_PX = 1242, 375
PEOPLE_PX = np.array([300, 220, 160, 120, 90, 70, 55, 45], np.float32)
REPEATS = 25


def main():
    settings = DetectionSettings(provider="cpu", threads=1)
    detector, step = PeopleFinder(settings).detector, PoseStep(settings)
    noise = np.random.default_rng(0).integers(0, 256, (HEIGHT_PX, WIDTH_PX, 3), np.uint8)
    model = CameraModel(WIDTH_PX, HEIGHT_PX, np.diag([720.0, 720, 1]), np.zeros(0), fisheye=False)
    frame = CameraFrame(
        CameraView("camera", "camera", 0, model, np.eye(4)), cv2.blur(noise, (9, 9))
    )
    context = SetContext(0, 0, 0, "odom", EgoState(), [SensorHealth("camera", SensorKind.VISIBLE)])
    lefts_px, ones = 20 + 150 * np.arange(8), np.ones(8, np.float32)
    xyxy_px = np.column_stack([lefts_px, 50 * ones, lefts_px + 0.4 * PEOPLE_PX, 50 + PEOPLE_PX])
    camera = CameraBoxes(frame.view, Boxes(xyxy_px, ones, ones.astype(np.uint8)))

    marks_s = []
    for _ in range(REPEATS):
        began = time.thread_time()
        detector.detect([frame.pixels], 0.2)
        detected = time.thread_time()
        step.add_postures(context, [frame], [camera])
        marks_s.append((began, detected, time.thread_time()))
    detector_ms, pose_ms = 1e3 * np.median(np.diff(marks_s), axis=0)
    print(
        f"detector {detector_ms:.1f} ms, pose {pose_ms:.1f} ms, ratio {pose_ms / detector_ms:.2f}"
    )


if __name__ == "__main__":
    main()
