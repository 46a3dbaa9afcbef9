"""How a DETR-family model of the transformers library is fed and read, from its two configs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.detection.runtime.model_info import DynamicSize, FixedSize, ModelInfo

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
# Enlarging adds time and no detail, but these models never trained on images smaller than this.
MIN_LONG_SIDE_PX = 640
DEFAULT_MAX_LONG_SIDE_PX = 1333
# Softmax scores crowd near 1. The first is from KITTI training frames; the second is not tuned.
SOFTMAX_MIN_SCORE = 0.9
SIGMOID_MIN_SCORE = 0.4


@dataclass(frozen=True)
class DetrRecipe:
    """The network takes `rgb * gain + offset`."""

    info: ModelInfo
    gain: Array
    offset: Array
    softmax: bool

    @classmethod
    def from_configs(
        cls, class_names: tuple[str, ...], logit_count: int, processor: Mapping[str, Any]
    ) -> "DetrRecipe":
        """`processor` holds the settings of preprocessor_config.json."""
        # A softmax head has one more logit, for "no object".
        softmax = logit_count == len(class_names) + 1
        scale = processor.get("rescale_factor", 1 / 255) if processor.get("do_rescale", True) else 1
        mean, std = np.zeros(3), np.ones(3)
        if processor.get("do_normalize", True):
            mean = mean + processor.get("image_mean", IMAGENET_MEAN)
            std = std * processor.get("image_std", IMAGENET_STD)
        info = ModelInfo(
            class_names=class_names,
            needs_nms=False,
            size=_size_policy(processor.get("size")),
            recommended_min_score=SOFTMAX_MIN_SCORE if softmax else SIGMOID_MIN_SCORE,
        )
        return cls(
            info, (scale / std).astype(np.float32), (-mean / std).astype(np.float32), softmax
        )


def labels_in_order(id_to_label: Mapping[Any, str]) -> tuple[str, ...]:
    by_number = {int(number): str(label) for number, label in id_to_label.items()}
    return tuple(by_number[number] for number in sorted(by_number))


def _size_policy(size: Any) -> FixedSize | DynamicSize:
    # Old configs give the short side as a bare number.
    sides = size if isinstance(size, Mapping) else {}
    if sides.get("height"):
        return FixedSize(height_px=sides["height"], width_px=sides["width"], stretch=True)
    if sides.get("max_height"):
        return FixedSize(height_px=sides["max_height"], width_px=sides["max_width"])
    longest_px = sides.get("longest_edge") or DEFAULT_MAX_LONG_SIDE_PX
    return DynamicSize(
        stride_px=1, min_long_side_px=min(MIN_LONG_SIDE_PX, longest_px), max_long_side_px=longest_px
    )
