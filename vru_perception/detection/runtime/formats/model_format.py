"""What the detector needs to know of a model, whatever its layout."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.errors import UserError
from vru_perception.detection.runtime.input_size import HeightWidth
from vru_perception.detection.runtime.model_info import ModelInfo
from vru_perception.detection.runtime.session import Session

Tensors = Mapping[str, Array]


@dataclass(frozen=True)
class ModelFormat:
    name: str
    info: ModelInfo
    # From uint8 images [N, H, W, C] to the graph's inputs.
    feed: Callable[[Array], Tensors]
    # From the graph's outputs and the input's size to `boxes` and `scores` as in model_info.
    decode: Callable[[Tensors, HeightWidth], tuple[Array, Array]]
    # None if the graph takes any number of images.
    batch_size: int | None
    channels: int = 3


def refusal(session: Session, reason: str) -> UserError:
    return UserError(f"The model {session.path} cannot be used: {reason}.")


def scores_by_class(labels: Array, scores: Array, class_count: int) -> Array:
    """From one label and score for each box to a score for every class."""
    return scores[..., None] * (labels[..., None] == np.arange(class_count))
