"""The model's labels as a YOLO folder, which someone can correct before the training reads it."""

from pathlib import Path

import cv2
import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.errors import UserError
from vru_perception.base.yaml_text import dump_yaml
from vru_perception.detection.boxes import centres, sizes
from vru_perception.lab.datasets.image_set import ImageSet
from vru_perception.lab.datasets.labels import (
    CYCLIST,
    IGNORED,
    LOOKALIKE,
    PEDESTRIAN,
    UNKNOWN,
    LabelledImage,
    Labels,
    read_users_yolo,
)
from vru_perception.lab.datasets.user_folders import yolo_label
from vru_perception.tools.image_files import is_image

# A confirmed person in a held-out picture who is also in the training pictures.
FAMILIAR = UNKNOWN
CLASSES = {
    "pedestrian": PEDESTRIAN,
    "cyclist": CYCLIST,
    "unsure": IGNORED,
    "refuted": LOOKALIKE,
    "familiar": FAMILIAR,
}
HEADING = b"# Model-labelled by `vru-perception adapt`. Nobody has checked these labels.\n"
JPEG_QUALITY = 95


class LabelFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        # Written last, so that labels that are cut short are never trained on.
        self._description = path / "data.yaml"

    def add_picture(self, stem: str, pixels: Array, is_held_out: bool, is_thermal: bool) -> Path:
        part, kind = "val" if is_held_out else "train", "thermal" if is_thermal else "visible"
        path = self.path / "images" / part / kind / f"{stem}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        encoded = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1]
        path.write_bytes(encoded.tobytes())
        return path

    def add_labels(self, picture: Path, labels: Labels, size_px: tuple[int, int]) -> None:
        shares = (labels.xyxy / np.tile(size_px, 2)).clip(0, 1)
        rows = zip(labels.kinds, np.hstack([centres(shares), sizes(shares)]), strict=True)
        kinds, path = list(CLASSES.values()), yolo_label(picture)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(
            "".join(
                f"{kinds.index(k)} {x:.5f} {y:.5f} {w:.5f} {h:.5f}\n" for k, (x, y, w, h) in rows
            )
        )

    def finish(self) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        description = {"train": "images/train", "val": "images/val", "names": list(CLASSES)}
        self._description.write_bytes(HEADING + dump_yaml(description))

    def read(self) -> ImageSet:
        if not self._description.is_file():
            raise UserError(f"{self.path} holds no finished labels; make them with --labels-only.")
        return ImageSet("this rig", self._images("train"), self._images("val"))

    def _images(self, part: str) -> list[LabelledImage]:
        kinds = dict(enumerate(CLASSES.values()))
        return [
            LabelledImage(
                path, read_users_yolo(yolo_label(path), kinds), path.parent.name == "thermal"
            )
            for path in sorted(filter(is_image, (self.path / "images" / part).rglob("*")))
        ]
