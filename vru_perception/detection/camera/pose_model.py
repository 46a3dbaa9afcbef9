"""Runs the pose model on the people in images.

Its angles are as the camera sees them: 0 faces the camera, and a quarter turn faces image right.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.errors import UserError
from vru_perception.base.paths import SHIPPED_MODELS
from vru_perception.detection.camera.pose_crops import CROP_PX, cut, image_from_crop
from vru_perception.detection.runtime.model_info import INPUT_NAME
from vru_perception.detection.runtime.session import Port, Session

JOINTS = 17
# Each output, and its shape for one person.
OUTPUT_SHAPES = {"keypoints": (JOINTS, 3), "facing": (4,), "head": (2,)}
# The model has seen nobody smaller: limbs are then two pixels wide.
MIN_PERSON_PX = 32
# A head is an eighth of this, the least in which a face can be told from hair.
MIN_PERSON_FOR_HEAD_PX = 64
# A belief this concentrated is good to about 35 degrees.
MIN_HEAD_CONCENTRATION = 3.0
# A GPU is given this many crops, whatever the number of people: eight, and their mirror images.
GPU_BATCH = 16


@dataclass(frozen=True)
class Poses:
    """A row for each person."""

    keypoints: Array  # x and y in their image, and a confidence
    facing_harmonics: Array
    head_harmonics: Array  # the first two

    def heads_rad(self, heights_px: Array) -> Array:
        """NaN where the face is too small or the model is unsure."""
        towards, rightwards = self.head_harmonics.T
        clear = np.hypot(towards, rightwards) >= MIN_HEAD_CONCENTRATION
        clear &= heights_px >= MIN_PERSON_FOR_HEAD_PX
        return np.where(clear, np.arctan2(rightwards, towards), np.nan)


class PoseModel:
    def __init__(
        self, path: Path | str | None = None, threads: int = 0, on_gpu: bool = False
    ) -> None:
        shipped = SHIPPED_MODELS / ("pose.onnx" if on_gpu else "pose.int8.onnx")
        path = Path(path or shipped).expanduser()
        if not path.is_file():
            raise UserError(f"There is no pose model {path}; correct the path, or leave it unset.")
        # GPUs lack the kernels for int8.
        on_gpu = on_gpu and not path.name.endswith(".int8.onnx")
        self._session = Session(path, "auto" if on_gpu else "cpu", threads)
        crops = Port("uint8", (None, *CROP_PX[::-1], 3))
        outputs = {name: Port("float", (None, *shape)) for name, shape in OUTPUT_SHAPES.items()}
        if (self._session.inputs, self._session.outputs) != ({INPUT_NAME: crops}, outputs):
            raise UserError(
                f"{path} is not a pose model; make one with `vru-perception train pose`."
            )

    def estimate(self, images: Sequence[Array], xyxy_px: Array) -> Poses:
        """One box or more, each with the bgr8 or mono8 image that it lies in, as one batch."""
        to_images = image_from_crop(xyxy_px)
        crops = []
        for pixels, to_image in zip(images, to_images, strict=True):
            crop = cut(pixels, to_image)
            crop = crop if crop.ndim == 3 else cv2.cvtColor(crop, cv2.COLOR_GRAY2BGR)
            # The model errs differently on a mirror image, so the two together err less.
            crops += [crop, cv2.flip(crop, 1)]
        found = self._run(np.stack(crops))
        keypoints = found["keypoints"][::2]
        keypoints[..., :2] = keypoints[..., :2] @ to_images[..., :2] + to_images[:, None, :, 2]
        return Poses(keypoints, _with_mirror(found["facing"]), _with_mirror(found["head"]))

    def _run(self, crops: Array) -> dict[str, Array]:
        if not self._session.has_one_shape:
            return self._session.run({INPUT_NAME: crops})
        count = -(-len(crops) // GPU_BATCH)
        batches = np.resize(crops, (count, GPU_BATCH, *crops.shape[1:]))
        runs = [self._session.run({INPUT_NAME: batch}) for batch in batches]
        return {name: np.concatenate([run[name] for run in runs])[: len(crops)] for name in runs[0]}


def _with_mirror(harmonics: Array) -> Array:
    """The mean of each row and the next, which is of its mirror image: there sines change sign."""
    signs = np.resize([1.0, -1.0], harmonics.shape[1])
    return (harmonics[::2] + signs * harmonics[1::2]) / 2
