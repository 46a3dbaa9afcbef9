"""Paths as users write them, and where models are kept."""

import os
from pathlib import Path

from vru_perception.base.errors import UserError

SHIPPED_MODELS = Path(__file__).parent.parent / "models"
# The one that `models export` is tested with, and the detector's teacher.
DEFAULT_HUB_MODEL = "facebook/detr-resnet-50"


def user_path(text: str) -> Path:
    """No shell expands `~` in `bag:=~/drive` or in a config file."""
    return Path(text).expanduser()


def model_cache() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "vru_perception" / "models"


def exported_model_path(hub_name: str) -> Path:
    return model_cache() / f"{Path(hub_name).name}.onnx"


def require_model(given: Path | str | None, on_gpu: bool = False) -> Path:
    """The detector's file: the one given, or ours. GPUs have no kernels for its int8 form."""
    path = Path(given or SHIPPED_MODELS / ("detector.onnx" if on_gpu else "detector.int8.onnx"))
    if not path.is_file():
        raise UserError(
            f"There is no model file {path}; correct the path, or leave it out for our own model."
        )
    return path
