"""Adds the outputs that the road head reads to the shipped detector's files. It needs `onnx`."""

from vru_perception.base.paths import SHIPPED_MODELS
from vru_perception.lab.training.detector.outputs import Outputs
from vru_perception.lab.training.road.exposure import expose_features

if __name__ == "__main__":
    expose_features(Outputs(SHIPPED_MODELS), Outputs(SHIPPED_MODELS))
