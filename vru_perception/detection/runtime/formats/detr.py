"""DETR-family models as others export them."""

import json
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from vru_perception.base.arrays import Array
from vru_perception.detection.boxes import corners
from vru_perception.detection.runtime.formats.class_names import (
    COCO_80,
    COCO_91,
    listed_names,
    unnamed,
)
from vru_perception.detection.runtime.formats.detr_recipe import (
    SIGMOID_MIN_SCORE,
    DetrRecipe,
    labels_in_order,
)
from vru_perception.detection.runtime.formats.float_input import FloatInput
from vru_perception.detection.runtime.formats.model_format import (
    ModelFormat,
    Tensors,
    refusal,
    scores_by_class,
)
from vru_perception.detection.runtime.input_size import HeightWidth
from vru_perception.detection.runtime.model_info import FixedSize, ModelInfo
from vru_perception.detection.runtime.session import Session, first_line

# How RT-DETR and D-FINE are trained: pulled to a square, with levels from 0 to 1.
REAL_TIME_SIDE_PX = 640
REAL_TIME_PROCESSOR = {
    "do_normalize": False,
    "size": {"height": REAL_TIME_SIDE_PX, "width": REAL_TIME_SIDE_PX},
}
PROBE_SIZE_PX = (REAL_TIME_SIDE_PX, REAL_TIME_SIDE_PX)
MASK_NAME = "pixel_mask"
TARGET_SIZE_NAME = "orig_target_sizes"


def logits_format(session: Session) -> ModelFormat:
    """Optimum's export: `logits`, and `pred_boxes` as centres and sizes in fractions."""
    image = FloatInput.of(session)
    mask = session.inputs.get(MASK_NAME)

    def with_mask(feeds: Tensors) -> Tensors:
        if mask is None:
            return feeds
        count, _, height, width = feeds[image.name].shape
        shape = count, mask.shape[-2] or height, mask.shape[-1] or width
        return {**feeds, MASK_NAME: np.ones(shape, np.int64)}

    logit_count = session.outputs["logits"].shape[-1:]
    if not any(logit_count):
        logit_count = session.run(with_mask(image.blank(PROBE_SIZE_PX)))["logits"].shape[-1:]
    recipe = _recipe(session, logit_count[0] or 0)
    feed = image.feeder(rgb=True, gain=recipe.gain, offset=recipe.offset)

    def decode(outputs: Tensors, size_px: HeightWidth) -> tuple[Array, Array]:
        logits = outputs["logits"].astype(np.float32)
        scores = softmax(logits, axis=-1)[..., :-1] if recipe.softmax else expit(logits)
        return corners(outputs["pred_boxes"].astype(np.float32)) * (size_px[::-1] * 2), scores

    size = recipe.info.size
    size = image.size(size, stretch=isinstance(size, FixedSize) and size.stretch)
    info = recipe.info.model_copy(update={"size": size})
    return ModelFormat("DETR", info, lambda x: with_mask(feed(x)), decode, image.batch_size)


def labelled_format(session: Session) -> ModelFormat:
    """The export of RT-DETR's and D-FINE's own repositories: `labels`, `boxes` and `scores`."""
    image = FloatInput.of(session)
    names = listed_names(session) or COCO_80
    feed_image = image.feeder(rgb=True, gain=1 / 255)

    def feed(images: Array) -> Tensors:
        count, height, width, _ = images.shape
        target_sizes = np.full((count, 2), (width, height), np.int64)
        return {**feed_image(images), TARGET_SIZE_NAME: target_sizes}

    def decode(outputs: Tensors, _: HeightWidth) -> tuple[Array, Array]:
        return outputs["boxes"], scores_by_class(outputs["labels"], outputs["scores"], len(names))

    square = FixedSize(height_px=REAL_TIME_SIDE_PX, width_px=REAL_TIME_SIDE_PX, stretch=True)
    info = ModelInfo(
        class_names=names,
        needs_nms=False,
        size=image.size(square, stretch=True),
        recommended_min_score=SIGMOID_MIN_SCORE,
    )
    return ModelFormat("RT-DETR", info, feed, decode, image.batch_size)


def _recipe(session: Session, logit_count: int) -> DetrRecipe:
    """Without its configs, a model is taken for the COCO one that has as many logits."""
    is_real_time = logit_count == len(COCO_80)
    try:
        names = (
            listed_names(session)
            or labels_in_order(_config(session, "config.json").get("id2label", {}))
            or (COCO_80 if is_real_time else COCO_91)
        )
        if logit_count - len(names) not in (0, 1):
            raise unnamed(session, logit_count)
        processor = _config(session, "preprocessor_config.json")
        if not processor and names is not COCO_91 and names is not COCO_80:
            raise refusal(session, "its preprocessor_config.json must lie beside it")
        default = REAL_TIME_PROCESSOR if is_real_time else {}
        return DetrRecipe.from_configs(names, logit_count, processor or default)
    except (ValueError, TypeError, AttributeError) as error:
        raise refusal(session, f"a JSON config beside it is wrong ({first_line(error)})") from error


def _config(session: Session, file_name: str) -> dict[str, Any]:
    folder = session.path.parent
    # Hub repositories keep their ONNX files one folder below the configs.
    for place in (folder, folder.parent) if folder.name == "onnx" else (folder,):
        if (place / file_name).exists():
            return dict(json.loads((place / file_name).read_bytes()))
    return {}
