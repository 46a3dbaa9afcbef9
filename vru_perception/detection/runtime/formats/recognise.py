"""Tells a model's layout from its metadata, inputs and outputs."""

from vru_perception.detection.runtime.formats.detr import (
    MASK_NAME,
    TARGET_SIZE_NAME,
    labelled_format,
    logits_format,
)
from vru_perception.detection.runtime.formats.model_format import ModelFormat, refusal
from vru_perception.detection.runtime.formats.native import native_format
from vru_perception.detection.runtime.formats.yolo import yolo_format
from vru_perception.detection.runtime.model_info import METADATA_KEY
from vru_perception.detection.runtime.session import Session

# Of the maps that YOLOv5 may give beside its boxes: image, anchor, row, column and value.
RAW_MAP_RANK = 5


def recognise(session: Session) -> ModelFormat:
    inputs, outputs = session.inputs.keys(), session.outputs.keys()
    if METADATA_KEY in session.metadata:
        return native_format(session)
    if {"logits", "pred_boxes"} <= outputs and len(inputs - {MASK_NAME}) == 1:
        return logits_format(session)
    if {"labels", "boxes", "scores"} <= outputs and TARGET_SIZE_NAME in inputs:
        return labelled_format(session)
    _, *others = session.outputs.values()
    if len(inputs) == 1 and all(len(port.shape) == RAW_MAP_RANK for port in others):
        return yolo_format(session)
    raise refusal(
        session,
        f"its inputs ({', '.join(inputs)}) and outputs ({', '.join(outputs)}) are not those of a "
        "vru_perception, YOLOX, YOLOv5, Ultralytics or DETR-family detector",
    )
