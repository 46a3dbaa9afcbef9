"""A camera without distortion, which spends its rays where the picture has detail."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.lab.simulation.raycast import length

# Gives rows of channels for directions in the optical frame.
Shader = Callable[[Array], Array]
# The arrays of so many rays stay in the processor's cache.
_RAYS_AT_ONCE = 16384


@dataclass(frozen=True)
class Pinhole:
    width: int
    height: int
    focal_px: float
    base_from_optical: Array

    @cached_property
    def matrix(self) -> Array:
        centre_x, centre_y = (self.width - 1) / 2, (self.height - 1) / 2
        return np.array([[self.focal_px, 0, centre_x], [0, self.focal_px, centre_y], [0, 0, 1]])

    def picture(self, shader: Shader, edge_contrast: float) -> Array:
        """Float32 (rows, columns, channels), from a ray for every four pixels and more at edges.

        An edge is where the middle channel changes by more than `edge_contrast`.
        """
        coarse = _shaded(shader, self._coarse_directions)
        coarse = cv2.merge(list(coarse.reshape(len(coarse), self.height // 2, -1)))
        image = np.atleast_3d(cv2.resize(coarse, (self.width, self.height)))
        middle = np.ascontiguousarray(image[..., image.shape[2] // 2])
        # Smooth shading is interpolated well however steep it is, so only bends count.
        bend = np.abs(cv2.Laplacian(middle, cv2.CV_32F, ksize=3, scale=0.5))
        edges = np.flatnonzero(bend > edge_contrast)
        rows, columns = np.divmod(edges, self.width)
        image.reshape(-1, image.shape[2])[edges] = _shaded(shader, self._through(columns, rows)).T
        return image

    @cached_property
    def _coarse_directions(self) -> Array:
        rows, columns = 2 * np.indices((self.height // 2, self.width // 2)).reshape(2, -1) + 0.5
        return self._through(columns, rows)

    def _through(self, columns: Array, rows: Array) -> Array:
        rays = np.full((3, len(rows)), self.focal_px, np.float32)
        rays[0], rays[1] = columns - self.matrix[0, 2], rows - self.matrix[1, 2]
        return rays / length(rays)


def _shaded(shader: Shader, directions: Array) -> Array:
    parts = np.array_split(directions, directions.shape[1] // _RAYS_AT_ONCE + 1, axis=1)
    return np.hstack([shader(part) for part in parts])
