"""YOLOX, YOLOv5, and Ultralytics YOLOv8 and later with or without built-in NMS."""

import ast
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.detection.boxes import corners
from vru_perception.detection.runtime.formats.class_names import COCO_80, listed_names, names_for
from vru_perception.detection.runtime.formats.detr_recipe import labels_in_order
from vru_perception.detection.runtime.formats.float_input import FloatInput
from vru_perception.detection.runtime.formats.model_format import (
    ModelFormat,
    Tensors,
    refusal,
    scores_by_class,
)
from vru_perception.detection.runtime.input_size import HeightWidth
from vru_perception.detection.runtime.model_info import DynamicSize, ModelInfo
from vru_perception.detection.runtime.session import Session

STRIDES_PX = (8, 16, 32)
# These models train at 416 to 1280 pixels. A P6 head has a coarser stride, given in its metadata.
MIN_LONG_SIDE_PX = 416
MAX_LONG_SIDE_PX = 1280
PROBE_SIZE_PX = (256, 384)
# Far larger than any image, and far from overflow.
MAX_LOG_SIDE = 20
# YOLOv5 gives this many boxes in each cell.
ANCHORS = 3
P6_STRIDE_PX = 64
NMS_COLUMNS = 6  # x1, y1, x2, y2, score, class

Decoder = Callable[[Array, HeightWidth], tuple[Array, Array]]


def yolo_format(session: Session) -> ModelFormat:
    """Dynamic graphs declare no output shape, so a blank image is run to see it."""
    image = FloatInput.of(session)
    size_px = image.size_px or PROBE_SIZE_PX
    output = _first(session.run(image.blank(size_px)))
    if output.ndim == 3:
        _, rows, columns = output.shape
        cells = len(_grid(size_px))
        if rows in (ANCHORS * cells, ANCHORS * (cells + _p6_cells(size_px))) and columns > 5:
            return _yolov5(session, image, output[0], has_p6=rows > ANCHORS * cells)
        if len(session.outputs) > 1:
            raise refusal(session, f"its {len(session.outputs)} outputs are not a known detector's")
        if "names" in session.metadata or columns == cells:
            return _ultralytics(session, image, output[0])
        if rows == cells and columns > 5:
            return _yolox(session, image, output[0])
        if columns == NMS_COLUMNS:
            return _ultralytics(session, image, output[0])
    raise refusal(session, f"its output {list(output.shape)} is not that of a known detector")


def _yolox(session: Session, image: FloatInput, sample: Array) -> ModelFormat:
    # Raw centres are offsets of a cell or two; decoded ones run across the image.
    is_raw = np.median(sample[:, 0]) < STRIDES_PX[0]

    def decode(rows: Array, size_px: HeightWidth) -> tuple[Array, Array]:
        # NumPy is many times faster along the cells than along four coordinates.
        planes = rows[..., :4].transpose(0, 2, 1).copy()
        if is_raw:
            grid = _grid(size_px).T
            planes[:, :2] += grid[:2]
            planes[:, 2:] = np.exp(planes[:, 2:].clip(max=MAX_LOG_SIDE))
            planes *= grid[2]
        return corners(planes.transpose(0, 2, 1)), rows[..., 4:5] * rows[..., 5:]

    names = names_for(session, sample.shape[1] - 5)
    return _format("YOLOX", image, names, decode, image.feeder(rgb=False), STRIDES_PX[-1])


def _yolov5(session: Session, image: FloatInput, sample: Array, has_p6: bool) -> ModelFormat:
    def decode(rows: Array, _: HeightWidth) -> tuple[Array, Array]:
        return corners(rows[..., :4]), rows[..., 4:5] * rows[..., 5:]

    count = sample.shape[1] - 5
    names = listed_names(session) or _stride_and_names(session)[1] or names_for(session, count)
    if len(names) != count:
        raise refusal(
            session, f"its output {list(sample.shape)} does not have {len(names)} classes"
        )
    stride_px = P6_STRIDE_PX if has_p6 else STRIDES_PX[-1]
    return _format("YOLOv5", image, names, decode, image.feeder(rgb=True, gain=1 / 255), stride_px)


def _ultralytics(session: Session, image: FloatInput, sample: Array) -> ModelFormat:
    task = session.metadata.get("task", "detect")
    if task != "detect":
        raise refusal(session, f"it is an Ultralytics {task} model, not a detect model")
    architecture = session.metadata.get("head", "") + session.metadata.get("description", "")
    if "rtdetr" in architecture.lower().replace("-", ""):
        raise refusal(session, "Ultralytics' RT-DETR layout is not supported")
    stride_px, own_names = _stride_and_names(session)
    names = listed_names(session) or own_names

    def decode_raw(columns: Array, _: HeightWidth) -> tuple[Array, Array]:
        rows = columns.transpose(0, 2, 1)
        return corners(rows[..., :4]), rows[..., 4:]

    def decode_suppressed(rows: Array, _: HeightWidth) -> tuple[Array, Array]:
        return rows[..., :4], scores_by_class(rows[..., 5], rows[..., 4], len(names))

    rows, columns = sample.shape
    feed = image.feeder(rgb=True, gain=1 / 255)
    if columns == NMS_COLUMNS:
        names = names or COCO_80
        return _format("Ultralytics with NMS", image, names, decode_suppressed, feed, stride_px)
    names = names or names_for(session, rows - 4)
    if rows != 4 + len(names):
        raise refusal(
            session,
            f"its output {[rows, columns]} is not that of Ultralytics v8 or later with "
            f"{len(names)} classes",
        )
    return _format("Ultralytics", image, names, decode_raw, feed, stride_px)


def _format(
    name: str,
    image: FloatInput,
    class_names: tuple[str, ...],
    decode: Decoder,
    feed: Callable[[Array], Tensors],
    stride_px: int,
) -> ModelFormat:
    dynamic = DynamicSize(
        stride_px=stride_px, min_long_side_px=MIN_LONG_SIDE_PX, max_long_side_px=MAX_LONG_SIDE_PX
    )

    def decode_only_output(outputs: Tensors, size_px: HeightWidth) -> tuple[Array, Array]:
        return decode(_first(outputs).astype(np.float32, copy=False), size_px)

    # Built-in NMS works class by class, so one person may still be both walker and cyclist.
    info = ModelInfo(class_names=class_names, needs_nms=True, size=image.size(dynamic, False))
    return ModelFormat(name, info, feed, decode_only_output, image.batch_size)


def _stride_and_names(session: Session) -> tuple[int, tuple[str, ...]]:
    try:
        stride_px = max(int(session.metadata.get("stride", 0)), STRIDES_PX[-1])
        names = ast.literal_eval(session.metadata.get("names", "{}"))
        # Early releases of YOLOv5 list the names, and later ones number them.
        return stride_px, labels_in_order(
            dict(enumerate(names)) if isinstance(names, list) else names
        )
    except (ValueError, SyntaxError, AttributeError, TypeError) as error:
        raise refusal(session, "its `names` or `stride` metadata is not Ultralytics'") from error


def _first(outputs: Tensors) -> Array:
    """Early releases of YOLOv5 follow it with each level's raw map."""
    return next(iter(outputs.values()))


def _p6_cells(size_px: HeightWidth) -> int:
    return (size_px[0] // P6_STRIDE_PX) * (size_px[1] // P6_STRIDE_PX)


@lru_cache(maxsize=8)
def _grid(size_px: HeightWidth) -> Array:
    """Column, row and stride of every cell, in the order of the output."""
    levels = []
    for stride in STRIDES_PX:
        y, x = np.indices((size_px[0] // stride, size_px[1] // stride)).reshape(2, -1)
        levels.append(np.column_stack([x, y, np.full_like(x, stride)]))
    return np.concatenate(levels).astype(np.float32, order="F")
