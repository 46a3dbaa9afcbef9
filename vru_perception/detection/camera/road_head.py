"""Tells road and pavement from everything else in a picture, by the detector's features of it."""

from pathlib import Path

import cv2
import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.paths import SHIPPED_MODELS
from vru_perception.detection.camera.features import Features
from vru_perception.detection.detector import Detector
from vru_perception.detection.runtime.session import Session

FILE_NAME, OUTPUT_NAME = "road.onnx", "probabilities"
# Of the head's cells, in pixels of the canvas.
STRIDE_PX = 4


class RoadHead:
    def __init__(self, path: Path) -> None:
        # It is too small to gain from threads, or to be worth a GPU's plan for each shape.
        self._session = Session(path, "cpu", threads=1)

    @classmethod
    def fitting(cls, detector: Detector) -> "RoadHead | None":
        """The one beside the detector's file, or ours, if it was trained on this very backbone."""
        for path in (detector.path.with_name(FILE_NAME), SHIPPED_MODELS / FILE_NAME):
            if detector.feature_names and path.is_file():
                head = cls(path)
                if head._session.inputs.keys() == set(detector.feature_names):
                    return head
        return None

    def segment(self, features: Features) -> Array:
        """The probabilities of neither, road and pavement, as a small image of the picture."""
        feeds = {name: np.ascontiguousarray(each[None]) for name, each in features.maps.items()}
        (cells,) = self._session.run(feeds)[OUTPUT_NAME]
        start, size = np.split(features.picture_px / STRIDE_PX, 2)
        size -= start
        columns, rows = np.ceil(size).astype(int).tolist()
        steps = size / (columns, rows)
        to_cells = np.column_stack([np.diag(steps), start + (steps - 1) / 2])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(
            cells, to_cells, (columns, rows), flags=flags, borderMode=cv2.BORDER_REPLICATE
        )
