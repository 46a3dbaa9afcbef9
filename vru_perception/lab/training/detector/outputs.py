"""The files that a training run writes."""

import shutil
from pathlib import Path

from vru_perception.base.errors import UserError


class Outputs:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.int8_model = folder / "detector.int8.onnx"
        self.float_model = folder / "detector.onnx"
        self.weights = folder / "detector.safetensors"
        self.scores = folder / "detector.scores.json"
        # The checkpoint, and boxes that models found in the training images.
        self.work = folder / "detector.work"

    def check(self, resume: bool, force: bool) -> None:
        """Refuses to spoil an earlier run unasked."""
        if resume and not self.work.is_dir():
            raise UserError(f"{self.folder} holds no run to resume.")
        paths = (self.int8_model, self.float_model, self.weights, self.scores, self.work)
        if not (resume or force) and any(path.exists() for path in paths):
            raise UserError(
                f"{self.folder} holds an earlier run; add --resume to go on with it, "
                "or --force to replace it."
            )

    def prepare(self, resume: bool) -> None:
        if not resume and self.work.exists():
            shutil.rmtree(self.work)
        self.work.mkdir(parents=True, exist_ok=True)
