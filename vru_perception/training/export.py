"""Turns a DETR-family model of the transformers library into an ONNX file in our contract."""

import io
import tempfile
import warnings
from pathlib import Path

import cv2
import numpy as np
import onnx
import torch

from vru_perception.arrays import Array
from vru_perception.detection.candidates import ClassColumns
from vru_perception.detection.detector import Detector
from vru_perception.detection.formats.detr_recipe import DetrRecipe, labels_in_order
from vru_perception.detection.input_size import HeightWidth, place
from vru_perception.detection.model_info import (
    BOXES_NAME,
    INPUT_NAME,
    METADATA_KEY,
    SCORES_NAME,
    FixedSize,
    ModelInfo,
)
from vru_perception.detection.session import Session, first_line
from vru_perception.errors import UserError
from vru_perception.training.hub_model import load_hub_detector

# The first with LayerNormalization, which TensorRT needs to keep that step in full precision.
OPSET = 17
# Traced at one size and batch and verified at another, which shows any that the trace baked in.
TRACE_IMAGE_PX = (256, 640)
VERIFY_IMAGE_PX = (301, 677)
# In probability, and in fractions of the image: well under a pixel.
TOLERANCE = 1e-3
# Near ties in a model's choice of its top queries may fall either way.
MIN_AGREEING_SHARE = 0.9


class ContractModel(torch.nn.Module):
    """Wraps a network in the pre- and post-processing that model_info asks for."""

    gain: torch.Tensor
    offset: torch.Tensor

    def __init__(self, network: torch.nn.Module, recipe: DetrRecipe) -> None:
        super().__init__()
        self.network = network
        self.softmax = recipe.softmax
        self.register_buffer("gain", torch.from_numpy(recipe.gain).view(3, 1, 1))
        self.register_buffer("offset", torch.from_numpy(recipe.offset).view(3, 1, 1))
        columns = ClassColumns.named(recipe.info.class_names)
        self.kept_columns = sorted(columns.pedestrian + columns.cyclist + columns.bicycle)
        kept_names = tuple(recipe.info.class_names[column] for column in self.kept_columns)
        self.info = recipe.info.model_copy(update={"class_names": kept_names})

    def forward(self, image: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        rgb = image.float().permute(0, 3, 1, 2)[:, [2, 1, 0]]
        output = self.network(pixel_values=rgb * self.gain + self.offset)
        scores = output.logits.softmax(-1) if self.softmax else output.logits.sigmoid()
        x, y, width, height = output.pred_boxes.unbind(-1)
        rows, columns = image.shape[1:3]
        left, right = (x - width / 2) * columns, (x + width / 2) * columns
        top, bottom = (y - height / 2) * rows, (y + height / 2) * rows
        return torch.stack([left, top, right, bottom], -1), scores[..., self.kept_columns]


def export_hub_model(name: str, out: Path) -> ModelInfo:
    """`out` appears only once the file is whole and has been verified."""
    model = _contract_model(name)
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".export-") as folder:
        draft = Path(folder) / out.name
        onnx.save(_trace(model, name), draft, format="protobuf")
        _verify(model, draft, name)
        draft.replace(out)
    return model.info


def _contract_model(name: str) -> ContractModel:
    network, processor = load_hub_detector(name)
    class_names = labels_in_order(network.config.id2label)
    if not ClassColumns.named(class_names).has_people:
        raise UserError(f"{name} has no class named person, pedestrian or cyclist.")
    # The head's kind shows only in its output, and the size to run it at does not depend on it.
    size = DetrRecipe.from_configs(class_names, 0, processor).info.size
    with torch.no_grad():
        blank = torch.zeros(1, 3, *place(TRACE_IMAGE_PX, size).input_px)
        logit_count = network(pixel_values=blank).logits.shape[-1]
    return ContractModel(
        network, DetrRecipe.from_configs(class_names, logit_count, processor)
    ).eval()


def _trace(model: ContractModel, name: str) -> onnx.ModelProto:
    fixed = isinstance(model.info.size, FixedSize)
    axes = {
        INPUT_NAME: {0: "N"} if fixed else {0: "N", 1: "H", 2: "W"},
        BOXES_NAME: {0: "N"},
        SCORES_NAME: {0: "N"},
    }
    example = torch.from_numpy(_textured_images(1, TRACE_IMAGE_PX, model.info))
    file = io.BytesIO()
    try:
        # The tracer warns of every shape that it might bake in; verification tests for that.
        with warnings.catch_warnings(), torch.no_grad():
            warnings.simplefilter("ignore")
            torch.onnx.export(
                model,
                (example,),
                file,
                input_names=[INPUT_NAME],
                output_names=[BOXES_NAME, SCORES_NAME],
                dynamic_axes=axes,
                opset_version=OPSET,
                dynamo=False,
            )
    except RuntimeError as error:
        raise UserError(f"{name} cannot be written as ONNX ({first_line(error)}).") from error
    graph = onnx.load_from_string(file.getvalue())
    onnx.helper.set_model_props(graph, {METADATA_KEY: model.info.model_dump_json()})
    return graph


def _verify(model: ContractModel, path: Path, name: str) -> None:
    Detector(path, "cpu")
    images = _textured_images(2, VERIFY_IMAGE_PX, model.info)
    with torch.no_grad():
        boxes, scores = model(torch.from_numpy(images))
    outputs = Session(path, "cpu").run({INPUT_NAME: images})

    side_px = max(images.shape[1:3])
    expected = np.concatenate([boxes.numpy() / side_px, scores.numpy()], axis=-1)
    actual = np.concatenate([outputs[BOXES_NAME] / side_px, outputs[SCORES_NAME]], axis=-1)
    # Queries are a set, so each is compared with its nearest.
    errors = np.abs(expected[:, :, None] - actual[:, None]).max(axis=-1).min(axis=-1)
    if (errors <= TOLERANCE).mean() < MIN_AGREEING_SHARE:
        raise UserError(f"The ONNX graph of {name} disagrees with PyTorch, so it was not kept.")


def _textured_images(count: int, image_px: HeightWidth, info: ModelInfo) -> Array:
    """Coloured blotches, which excite a network more than fine noise does."""
    height, width = place(image_px, info.size).input_px
    coarse = np.random.default_rng(0).integers(0, 256, (count, 12, 24, 3), np.uint8)
    return np.stack([cv2.resize(blotches, (width, height)) for blotches in coarse])
