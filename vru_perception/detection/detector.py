"""Finds pedestrians and cyclists in images with an ONNX model."""

from collections import ChainMap, defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest
from pathlib import Path

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.errors import BadDataError
from vru_perception.base.limits import MAX_OBJECTS
from vru_perception.detection.boxes import Boxes
from vru_perception.detection.camera.candidates import ClassColumns, road_users
from vru_perception.detection.camera.canvas import Band, Canvas
from vru_perception.detection.camera.canvas_layout import largest_canvas_px, plan
from vru_perception.detection.camera.features import Features, feature_names, features_within
from vru_perception.detection.runtime.formats.model_format import refusal
from vru_perception.detection.runtime.formats.recognise import recognise
from vru_perception.detection.runtime.input_size import HeightWidth
from vru_perception.detection.runtime.model_info import FixedSize
from vru_perception.detection.runtime.session import Provider, Session, Shape, ShapeRange

# Enough for a ring of cameras in a run or two, while memory stays bounded however many there are.
MAX_BATCH = 4
# Small, so that a slow model starts soon; the first run of any size loads kernels and weights.
WARM_UP_IMAGE_PX = (192, 320)
# The size for which TensorRT picks its kernels.
USUAL_IMAGE_PX = (720, 1280)
# Quantised and half-precision probabilities may round to just outside 0 to 1.
SCORE_TOLERANCE = 0.01
# The largest crowd, on two levels of the canvas.
MAX_BOXES = 2 * MAX_OBJECTS


class Detector:
    """`provider` is the one really in use; `info` and `channels` describe the model."""

    def __init__(self, model_path: Path, provider: Provider = "auto", threads: int = 0) -> None:
        # TensorRT must be told the range of input shapes, which only the loaded model can say.
        self._session = Session(model_path, "cpu" if provider == "tensorrt" else provider, threads)
        self._format = recognise(self._session)
        self.info = self._format.info
        self.channels = self._format.channels
        self.path = model_path
        self.feature_names = feature_names(self._session.outputs)
        self._columns = ClassColumns.named(self.info.class_names)
        if not self._columns.has_people:
            raise refusal(self._session, "none of its classes is person, pedestrian or cyclist")
        if provider == "tensorrt":
            self._session = Session(model_path, provider, threads, self._shape_range())
        self.provider: str = self._session.provider
        self._runs = ThreadPoolExecutor(2, "detector")
        self.detect([np.zeros((*WARM_UP_IMAGE_PX, self.channels), np.uint8)], min_score=1.0)

    def detect(
        self, images: Sequence[Array], min_score: float, bands: Sequence[Band | None] = ()
    ) -> list[Boxes]:
        """Takes bgr8 or mono8 images of any size. Boxes are in each image's own pixels.

        An image with an entry in `bands` is searched for far people only there.
        """
        return [boxes for boxes, _ in self.look(images, min_score, bands)]

    def look(
        self, images: Sequence[Array], min_score: float, bands: Sequence[Band | None] = ()
    ) -> list[tuple[Boxes, Features | None]]:
        """As `detect`, with the backbone's features of each image if the model gives them."""
        canvases = [
            Canvas(self._checked(image), band, self.info)
            for image, band in zip_longest(images, bands)
        ]
        same_size = defaultdict(list)
        for index, canvas in enumerate(canvases):
            same_size[canvas.size_px].append(index)

        def run(batch: list[int]) -> dict[int, tuple[Boxes, Features | None]]:
            boxes, scores, maps = self._infer([canvases[index].draw() for index in batch])
            return {
                index: (
                    self._people(canvases[index], boxes[row], scores[row], min_score),
                    features_within(canvases[index].overview_px, maps, row) if maps else None,
                )
                for row, index in enumerate(batch)
            }

        # On a CPU a batch only spills out of the caches.
        size = self._format.batch_size or (1 if self.provider == "cpu" else MAX_BATCH)
        batches = [
            rows[at : at + size] for rows in same_size.values() for at in range(0, len(rows), size)
        ]
        # Side by side, one run uses the cores while the other waits for a thread of its own.
        results = self._runs.map(run, batches) if len(batches) > 1 else map(run, batches)
        by_index = ChainMap(*results)
        return [by_index[index] for index in range(len(images))]

    def _people(self, canvas: Canvas, xyxy_px: Array, scores: Array, min_score: float) -> Boxes:
        rows = self._columns.rows_that_count(scores, min_score)
        xyxy_px = canvas.clipped(xyxy_px[rows].astype(np.float32, copy=False))
        found = road_users(xyxy_px, scores[rows], self._columns, self.info.needs_nms, min_score)
        # The pairs of boxes are compared, so their number is bounded first.
        return canvas.people(found[:MAX_BOXES])

    def _checked(self, image: Array) -> Array:
        layouts = [(4,)] if self.channels == 4 else [(), (1,), (3,)]
        is_picture = image.ndim >= 2 and image.size > 0 and image.shape[2:] in layouts
        if image.dtype != np.uint8 or not is_picture:
            wanted = "BGR and thermal in four channels" if self.channels == 4 else "BGR or grey"
            raise BadDataError(
                f"The model {self._session.path} takes 8-bit images of {wanted}, "
                f"not {image.dtype} of shape {image.shape}."
            )
        return image

    def _infer(self, inputs: list[Array]) -> tuple[Array, Array, dict[str, Array]]:
        # A graph with a fixed batch size must be given that many.
        inputs = inputs + inputs[:1] * ((self._format.batch_size or 0) - len(inputs))
        batch = inputs[0][None] if len(inputs) == 1 else np.stack(inputs)
        outputs = self._session.run(self._format.feed(batch))
        maps = {name: outputs.pop(name) for name in self.feature_names}
        # Checked before decoding, which could hide a NaN as a low score.
        if not all(np.isfinite(output).all() for output in outputs.values()):
            raise BadDataError(f"The model {self._session.path} gave NaN or infinite values.")
        try:
            boxes, scores = self._format.decode(outputs, (batch.shape[1], batch.shape[2]))
        except (ValueError, IndexError) as error:
            shapes = ", ".join(f"{name} {list(output.shape)}" for name, output in outputs.items())
            raise BadDataError(
                f"The model {self._session.path} gave {shapes}, which does not fit the "
                f"{self._format.name} layout."
            ) from error

        classes = len(self.info.class_names)
        rows = (len(batch), *boxes.shape[1:2])
        if boxes.shape != (*rows, 4) or scores.shape != (*rows, classes):
            raise BadDataError(
                f"The model {self._session.path} gave boxes {list(boxes.shape)} and scores "
                f"{list(scores.shape)}, not [N, K, 4] and [N, K, {classes}]."
            )
        if scores.min(initial=0) < -SCORE_TOLERANCE or scores.max(initial=0) > 1 + SCORE_TOLERANCE:
            raise BadDataError(f"The model {self._session.path} gave scores outside 0 to 1.")
        return boxes, scores, maps

    def _shape_range(self) -> ShapeRange:
        def shapes(count: int, input_px: HeightWidth) -> dict[str, Shape]:
            batch = np.zeros((self._format.batch_size or count, *input_px, self.channels), np.uint8)
            return {name: array.shape for name, array in self._format.feed(batch).items()}

        size = self.info.size
        largest_px = largest_canvas_px(size)
        smallest_px = largest_px if isinstance(size, FixedSize) else (size.stride_px,) * 2
        return ShapeRange(
            smallest=shapes(1, smallest_px),
            usual=shapes(1, plan(USUAL_IMAGE_PX, size, USUAL_IMAGE_PX[1]).size_px),
            largest=shapes(MAX_BATCH, largest_px),
        )
