"""The contract of our ONNX detectors.

Input   `image`   uint8 [N, H, W, C]: BGR, or BGR and thermal if C is 4. The graph normalises it.
                  Its first operation is a cast to float, as TensorRT demands of uint8 inputs.
Outputs `boxes`   float [N, K, 4]: x1, y1, x2, y2 in pixels of the input.
        `scores`  float [N, K, classes]: probabilities, in the order of `class_names`.
        `features_STRIDE_DIGEST`, optional: uint8 [N, H / STRIDE, W / STRIDE, channels], what the
                  backbone gives the road head. DIGEST tells one backbone's weights from another's.
Metadata `vru_perception`: ModelInfo as JSON.

N is dynamic or fixed. H and W are fixed under FixedSize and dynamic under DynamicSize.
"""

from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, field_validator

from vru_perception.base.arrays import Array

INPUT_NAME = "image"
BOXES_NAME = "boxes"
SCORES_NAME = "scores"
FEATURES_PREFIX, FEATURE_STRIDES_PX = "features_", (8, 16, 32)
METADATA_KEY = "vru_perception"

# The width of an 8K image.
MAX_SIDE_PX = 8192
# For a model that does not say: a little under what release 0.1.0's detector and YOLOX-Nano find
# on streets by day.
CAUTIOUS_RECALL = ((20.0, 0.0), (32.0, 0.1), (50.0, 0.25), (80.0, 0.4), (150.0, 0.5))


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class FixedSize(_Record):
    """Every image is scaled to fit this size, and padded on the right and below."""

    policy: Literal["fixed"] = "fixed"
    height_px: int = Field(gt=0, le=MAX_SIDE_PX)
    width_px: int = Field(gt=0, le=MAX_SIDE_PX)
    # For models that were trained on images pulled out of shape rather than padded.
    stretch: bool = False


class DynamicSize(_Record):
    """An image keeps its size, if within the limits, and is padded to a multiple of the stride."""

    policy: Literal["dynamic"] = "dynamic"
    stride_px: int = Field(gt=0, le=MAX_SIDE_PX)
    min_long_side_px: int = Field(gt=0, le=MAX_SIDE_PX)
    max_long_side_px: int = Field(gt=0, le=MAX_SIDE_PX)


class ModelInfo(_Record):
    format_version: Literal[1] = 1
    # Either person and bicycle, which are joined into cyclists, or pedestrian and cyclist.
    class_names: tuple[str, ...]
    needs_nms: bool
    size: FixedSize | DynamicSize = Field(discriminator="policy")
    # The grey level that the model saw as padding in training.
    pad_value: int = Field(default=114, ge=0, le=255)
    # Whether it learnt from pictures with their shadows lifted. Others are the worse for it.
    lifts_shadows: bool = False
    # Scores are not comparable between models, so each carries its own working threshold.
    recommended_min_score: float = Field(default=0.3, ge=0, le=1)
    # The share of people that it finds at that threshold, by their height in the sharpest pane.
    recall_by_height_px: tuple[
        tuple[Annotated[float, Field(gt=0, le=MAX_SIDE_PX)], Annotated[float, Field(ge=0, le=1)]],
        ...,
    ] = Field(default=CAUTIOUS_RECALL, min_length=1)

    @field_validator("recall_by_height_px")
    @classmethod
    def _heights_rise(
        cls, points: tuple[tuple[float, float], ...]
    ) -> tuple[tuple[float, float], ...]:
        if (np.diff([height_px for height_px, _ in points]) <= 0).any():
            raise ValueError("the heights must rise")
        return points

    def recall_at(self, heights_px: Array) -> Array:
        """Nobody is taken to be found below the curve's first height."""
        known_px, recalls = np.transpose(self.recall_by_height_px)
        return np.asarray(np.interp(heights_px, known_px, recalls, left=0))
