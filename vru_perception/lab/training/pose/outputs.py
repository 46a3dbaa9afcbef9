"""The files that a run of pose training writes."""

from pathlib import Path

from vru_perception.lab.training.detector.outputs import Outputs


class PoseOutputs(Outputs):
    def __init__(self, folder: Path) -> None:
        self.folder, self.work = folder, folder / "pose.work"
        self.int8_model = folder / "pose.int8.onnx"
        self.scores = folder / "pose.scores.json"
        self.float_model = folder / "pose.onnx"
        self.weights = self.work / "checkpoint.safetensors"
