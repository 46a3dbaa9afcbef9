"""A small perceptron that tells pedestrians and cyclists from other shapes."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import softmax

from vru_perception.base.arrays import Array
from vru_perception.base.paths import SHIPPED_MODELS

MODEL_NAME = "cluster_classifier.npz"
# For a file that does not state its own. KITTI's labelled frames were picked for their people, 2.1
# in each. Its tuning drives have 0.43, so on a street the odds learnt from them are a fifth.
KITTI_STREET_ODDS = 0.2


@dataclass(frozen=True)
class ClusterClassifier:
    layers: list[Array]  # a row for each input, and a last one for the bias
    street_odds: float  # how common people are on a street, against the training frames

    @classmethod
    def load(cls, path: Path) -> "ClusterClassifier":
        with np.load(path, allow_pickle=False) as arrays:
            layers = [arrays[name].astype(np.float32) for name in arrays if name != "street_odds"]
            return cls(layers, float(arrays.get("street_odds", KITTI_STREET_ODDS)))

    def save(self, path: Path) -> None:
        layers = [layer.astype(np.float16) for layer in self.layers]
        with path.open("xb") as file:
            np.savez_compressed(file, *layers, street_odds=self.street_odds)

    def probabilities(self, features: Array) -> Array:
        """A column for each RoadUserClass, where UNKNOWN is nobody."""
        values = features
        for layer in self.layers[:-1]:
            values = np.maximum(values @ layer[:-1] + layer[-1], 0)
        return softmax(values @ self.layers[-1][:-1] + self.layers[-1][-1], axis=1)


@cache
def shipped_classifier() -> ClusterClassifier:
    return ClusterClassifier.load(SHIPPED_MODELS / MODEL_NAME)
