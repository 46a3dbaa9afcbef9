"""LiDAR scans of meshes, by any pattern of beams."""

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.lab.simulation.raycast import IndexedMesh


def beam_directions(azimuths_rad: Array, elevations_rad: Array) -> Array:
    around, up = (grid.ravel() for grid in np.meshgrid(azimuths_rad, elevations_rad))
    beams = np.column_stack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)])
    return beams.astype(np.float32)


def ranges_to(scene: IndexedMesh, origin_m: Array, directions: Array) -> Array:
    """Infinite where a beam meets nothing."""
    origins_m = np.tile(origin_m.astype(np.float32), (len(directions), 1))
    found = scene.embree.run(origins_m, np.ascontiguousarray(directions, np.float32), output=1)
    return np.where(found["primID"] >= 0, found["tfar"], np.inf)
