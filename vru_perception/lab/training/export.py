"""Turns a DETR-family model of the transformers library into an ONNX file in our contract."""

import tempfile
from pathlib import Path

import cv2
import numpy as np
import onnx
import torch

from vru_perception.base.arrays import Array
from vru_perception.base.errors import UserError
from vru_perception.base.files import write_whole
from vru_perception.detection.camera.candidates import ClassColumns
from vru_perception.detection.detector import Detector
from vru_perception.detection.runtime.formats.detr_recipe import DetrRecipe, labels_in_order
from vru_perception.detection.runtime.input_size import HeightWidth, place
from vru_perception.detection.runtime.model_info import (
    BOXES_NAME,
    INPUT_NAME,
    METADATA_KEY,
    SCORES_NAME,
    DynamicSize,
    FixedSize,
    ModelInfo,
)
from vru_perception.detection.runtime.session import first_line
from vru_perception.lab.training.export_check import largest_error
from vru_perception.lab.training.hub_model import load_hub_detector
from vru_perception.lab.training.onnx_graph import traced

# Traced at one size and batch and verified at another, which shows any that the trace baked in.
TRACE_IMAGE_PX = (256, 640)
VERIFY_IMAGE_PX = (301, 677)
# In probability, and in fractions of the image: about a pixel.
TOLERANCE = 1e-3
FP16_TOLERANCE = 3e-2
CAMERA_ASPECT = 16 / 9
HEAVY_OPERATIONS = {"Conv", "MatMul", "Gemm"}
# These go to half precision too, so that large feature maps are not cast back and forth.
BETWEEN_CONVOLUTIONS = {"Add", "Mul", "Relu", "MaxPool", "AveragePool", "BatchNormalization"}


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


def export_hub_model(name: str, out: Path, fp16: bool = False) -> ModelInfo:
    """`out` appears only once the file is whole and has been verified."""
    model = _contract_model(name)
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".export-") as folder:
        draft = Path(folder) / out.name

        def agrees(graph: onnx.ModelProto, tolerance: float) -> bool:
            images = _textured_images(2, VERIFY_IMAGE_PX, model.info)
            return largest_error(model, graph, images, draft) <= tolerance

        graph = _trace(model, name)
        verified = agrees(graph, TOLERANCE)
        if not verified and isinstance(size := model.info.size, DynamicSize):
            # Some models, such as Deformable DETR, turn the image's size into constants.
            width_px = size.max_long_side_px
            fixed = FixedSize(height_px=round(width_px / CAMERA_ASPECT), width_px=width_px)
            model.info = model.info.model_copy(update={"size": fixed})
            graph = _trace(model, name)
            verified = agrees(graph, TOLERANCE)
        if not verified:
            raise UserError(f"The ONNX graph of {name} disagrees with PyTorch, so it was not kept.")
        if fp16 and not agrees(graph := _in_half_precision(graph), FP16_TOLERANCE):
            raise UserError(f"{name} loses too much in half precision; leave out --fp16.")

        draft.write_bytes(graph.SerializeToString())
        # Refuses what a node would refuse.
        Detector(draft, "cpu")
    write_whole(out, graph.SerializeToString())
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
    try:
        graph = traced(model, {INPUT_NAME: example}, [BOXES_NAME, SCORES_NAME], axes)
    except RuntimeError as error:
        raise UserError(f"{name} cannot be written as ONNX ({first_line(error)}).") from error
    onnx.helper.set_model_props(graph, {METADATA_KEY: model.info.model_dump_json()})
    return graph


def _in_half_precision(graph: onnx.ModelProto) -> onnx.ModelProto:
    """Only the heavy operations: box arithmetic would lose pixels, and a layer norm overflow."""
    # Imported late, so that the session module has turned the library's telemetry off.
    from onnxruntime.transformers.float16 import convert_float_to_float16

    in_backbone = [node for node in graph.graph.node if "/backbone/" in node.name]
    cheap = {node.name for node in graph.graph.node if node.op_type not in HEAVY_OPERATIONS}
    cheap -= {node.name for node in in_backbone if node.op_type in BETWEEN_CONVOLUTIONS}
    return convert_float_to_float16(graph, keep_io_types=True, node_block_list=cheap)


def _textured_images(count: int, image_px: HeightWidth, info: ModelInfo) -> Array:
    """Coloured blotches, which excite a network more than fine noise does."""
    height, width = place(image_px, info.size).input_px
    coarse = np.random.default_rng(0).integers(0, 256, (count, 12, 24, 3), np.uint8)
    return np.stack([cv2.resize(blotches, (width, height)) for blotches in coarse])
