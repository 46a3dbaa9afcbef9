"""Paths as users write them, and where models are kept."""

import os
from pathlib import Path

DEFAULT_HUB_MODEL = "facebook/detr-resnet-50"


def user_path(text: str) -> Path:
    """No shell expands `~` in `bag:=~/drive` or in a config file."""
    return Path(text).expanduser()


def exported_model_path(hub_name: str) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "vru_perception" / "models" / f"{Path(hub_name).name}.onnx"
