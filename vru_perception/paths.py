"""Paths as users write them, and where models are kept."""

import os
from pathlib import Path

from vru_perception.errors import UserError

DEFAULT_HUB_MODEL = "facebook/detr-resnet-50"


def user_path(text: str) -> Path:
    """No shell expands `~` in `bag:=~/drive` or in a config file."""
    return Path(text).expanduser()


def exported_model_path(hub_name: str) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "vru_perception" / "models" / f"{Path(hub_name).name}.onnx"


def require_model(given: Path | str | None) -> Path:
    """The detector's file: the one given, or the default."""
    path = Path(given or exported_model_path(DEFAULT_HUB_MODEL))
    if not path.is_file():
        raise UserError(
            f"There is no model file {path}; correct the path, or make a model with "
            f"`vru-perception models export {DEFAULT_HUB_MODEL}`."
        )
    return path
