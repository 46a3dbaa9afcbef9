"""Writes the network as an ONNX detector that keeps the contract in detection/model_info.py."""

import copy
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from vru_perception.detection.runtime.model_info import (
    BOXES_NAME,
    INPUT_NAME,
    METADATA_KEY,
    SCORES_NAME,
    DynamicSize,
    ModelInfo,
)
from vru_perception.lab.training.detector.backbone import CHANNELS_AT_STRIDE, INPUT_GREY
from vru_perception.lab.training.detector.network import Network
from vru_perception.lab.training.detector.validation import Calibration
from vru_perception.lab.training.onnx_graph import traced

# Small thermal cores are enlarged, since the network finds nobody under about 16 pixels.
SIZE = DynamicSize(stride_px=max(CHANNELS_AT_STRIDE), min_long_side_px=640, max_long_side_px=1280)
# Mosaics show more riders than streets do. This took that back best on the validation images.
RIDING_LOG_ODDS = -0.7


class _Contract(nn.Module):
    def __init__(self, network: Network, calibration: Calibration) -> None:
        super().__init__()
        self.network, self._calibration = network, calibration

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        guesses = self.network(images)
        logits = guesses.person_logits * self._calibration.slope + self._calibration.offset
        # The likelier class gets the whole probability that someone is there, and the other its
        # odds of that: doubt about the class must not make a person fade.
        riding = guesses.riding_logits + RIDING_LOG_ODDS
        log_odds = torch.stack([-riding, riding], dim=-1)
        return guesses.xyxy_px, logits.sigmoid()[..., None] * log_odds.clamp(max=0).exp()


def export_float(network: Network, calibration: Calibration, path: Path) -> None:
    plain = copy.deepcopy(network).to(memory_format=torch.contiguous_format)
    example = torch.zeros((1, 64, 96, 4 if network.fusion else 3), dtype=torch.uint8)
    rows = {0: "batch", 1: "cells"}
    axes = {INPUT_NAME: {0: "batch", 1: "height", 2: "width"}, BOXES_NAME: rows, SCORES_NAME: rows}
    model = traced(
        _Contract(plain, calibration), {INPUT_NAME: example}, [BOXES_NAME, SCORES_NAME], axes
    )
    for output, columns in zip(model.graph.output, (4, 2), strict=True):
        output.type.tensor_type.shape.dim[2].dim_value = columns
    info = ModelInfo(
        class_names=("pedestrian", "cyclist"),
        needs_nms=True,
        size=SIZE,
        pad_value=INPUT_GREY,
        lifts_shadows=True,
        recommended_min_score=calibration.min_score,
        recall_by_height_px=calibration.recall_by_height_px,
    )
    onnx.helper.set_model_props(model, {METADATA_KEY: info.model_dump_json()})
    onnx.save(model, path)
