"""Loads a DETR-family detector of the transformers library: safetensors only, no remote code."""

import os
from typing import Any

# Read once, as the hub client is imported.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import torch
import transformers
from safetensors import SafetensorError

from vru_perception.base.errors import UserError
from vru_perception.detection.runtime.session import first_line

# timm's name: blocks per stage, and whether they are bottlenecks.
TIMM_RESNETS = {
    "resnet18": ([2, 2, 2, 2], False),
    "resnet34": ([3, 4, 6, 3], False),
    "resnet50": ([3, 4, 6, 3], True),
    "resnet101": ([3, 4, 23, 3], True),
}


def load_hub_detector(name: str) -> tuple[torch.nn.Module, dict[str, Any]]:
    """Gives the network and the settings of its image processor."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    config = _load_config(name)
    try:
        processor = transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
        renames = _replace_timm_resnet(config)
        network, report = transformers.AutoModelForObjectDetection.from_pretrained(
            name,
            config=config,
            key_mapping=renames,
            use_safetensors=True,
            trust_remote_code=False,
            dtype=torch.float32,
            attn_implementation="eager",
            output_loading_info=True,
        )
    except (OSError, ValueError, ImportError, RuntimeError, SafetensorError) as error:
        raise UserError(
            f"{name} cannot be loaded from safetensors weights and a preprocessor_config.json "
            f"({first_line(error)})."
        ) from error
    # The library fills missing weights with random numbers.
    if report["missing_keys"]:
        raise UserError(f"{name} lacks weights, such as {min(report['missing_keys'])}.")
    return network.eval(), processor.to_dict()


def _load_config(name: str) -> Any:
    try:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    except OSError as error:
        raise UserError(
            f"{name} is neither a folder with a readable config.json nor a model that the Hugging "
            "Face hub serves; check the name and the network."
        ) from error
    except ValueError as error:
        raise UserError(
            f"{name} is not a model that the transformers library knows without remote code."
        ) from error
    is_detector = type(config) in transformers.MODEL_FOR_OBJECT_DETECTION_MAPPING
    if not is_detector:
        raise UserError(f"{name} is a {config.model_type} model, not a DETR-family detector.")
    return config


def _replace_timm_resnet(config: Any) -> dict[str, str] | None:
    """Swaps in the library's own, identical ResNet, so that timm and torchvision are not needed.

    Gives the renaming of the weights.
    """
    backbone = getattr(config, "backbone_config", None)
    timm_name = getattr(backbone, "backbone", None)
    if (
        backbone is None
        or timm_name not in TIMM_RESNETS
        or backbone.output_stride not in (None, 32)
    ):
        return None
    depths, bottleneck = TIMM_RESNETS[timm_name]
    config.backbone_config = transformers.ResNetConfig(
        depths=depths,
        layer_type="bottleneck" if bottleneck else "basic",
        hidden_sizes=[width * (4 if bottleneck else 1) for width in (64, 128, 256, 512)],
        out_indices=list(backbone.out_indices),
    )
    parts = {"downsample.0": "shortcut.convolution", "downsample.1": "shortcut.normalization"}
    for index in range(3):
        parts[f"conv{index + 1}"] = f"layer.{index}.convolution"
        parts[f"bn{index + 1}"] = f"layer.{index}.normalization"
    renames = {
        "model.conv1.": "model.embedder.embedder.convolution.",
        "model.bn1.": "model.embedder.embedder.normalization.",
    }
    for stage, depth in enumerate(depths):
        for block in range(depth):
            for old, new in parts.items():
                renames[f"model.layer{stage + 1}.{block}.{old}."] = (
                    f"model.encoder.stages.{stage}.layers.{block}.{new}."
                )
    return renames
