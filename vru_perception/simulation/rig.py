"""The simulated sensors: where they sit on the car, and what each makes of a scene."""

from dataclasses import dataclass
from functools import cache, cached_property

import cv2
import numpy as np

from vru_perception.arrays import Array
from vru_perception.geometry import BODY_FROM_OPTICAL, transform
from vru_perception.simulation.lighting import TOWARDS_SUN, Lighting
from vru_perception.simulation.meshes import placement, unit
from vru_perception.simulation.raycast import Scene, rays_from
from vru_perception.simulation.scans import beam_directions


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

    @cached_property
    def pixel_directions(self) -> Array:
        return self.directions(np.arange(self.width * self.height), (0.0, 0.0))

    def directions(self, pixels: Array, offset_px: tuple[float, float]) -> Array:
        """Through pixels counted row by row."""
        rows, columns = np.divmod(pixels, self.width)
        from_centre_px = np.column_stack([columns, rows]) + offset_px - self.matrix[:2, 2]
        return unit(np.insert(from_centre_px, 2, self.focal_px, axis=1)).astype(np.float32)


CAMERA = Pinhole(960, 400, 640.0, placement((1.6, 0.0, 1.45), pitch_rad=0.02) @ BODY_FROM_OPTICAL)
THERMAL = Pinhole(480, 320, 400.0, placement((1.7, -0.25, 1.55), -0.02, 0.03) @ BODY_FROM_OPTICAL)
BASE_FROM_LIDAR = placement((1.2, 0.0, 1.85), 0.01)

_HEADLIGHTS_M = np.array([3.5, 0.0, 0.7])
# Neighbours that differ by more than this share of full scale show a staircase.
_EDGE_CONTRAST = 0.07
# With the pixel's centre, these smooth upright and level edges alike.
_EDGE_OFFSETS_PX = ((-0.33, 0.25), (0.33, -0.25))
_CAMERA_NOISE_BY_DAY, _CAMERA_NOISE_AT_NIGHT = 1.2, 4.0

# An uncooled microbolometer uses a few hundred of its counts on a street.
_COUNTS_AT_AIR, _COUNTS_PER_K = 7900.0, 35.0
_THERMAL_NOISE_K = 0.06
_THERMAL_BLUR_PX = 0.7
_SUN_WARMING_K = 4.0

_LIDAR_ELEVATIONS_RAD = np.radians(np.linspace(-20.0, 6.0, 64))
_LIDAR_COLUMNS = 1024
_LIDAR_REACH_M = 100.0
_LIDAR_NOISE_M = 0.02


def render_camera(scene: Scene, base: Array, night: bool, rng: np.random.Generator) -> Array:
    """8-bit BGR. `base` is the car's pose in the scene."""
    lighting = Lighting(scene, night, transform(base, _HEADLIGHTS_M))
    pose = base @ CAMERA.base_from_optical

    def shade(directions: Array) -> Array:
        radiance = lighting.radiance(*rays_from(pose, directions))
        # Highlights roll off as on film; the square root is near enough to sRGB's curve.
        return np.sqrt(1 - np.exp(-1.5 * np.maximum(radiance, 0)))

    pixels = shade(CAMERA.pixel_directions)
    image = pixels.reshape(CAMERA.height, CAMERA.width, 3)
    contrast = cv2.morphologyEx(image[..., 1], cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
    edges = np.flatnonzero(contrast > _EDGE_CONTRAST)
    samples = [shade(CAMERA.directions(edges, offset_px)) for offset_px in _EDGE_OFFSETS_PX]
    pixels[edges] = np.mean([pixels[edges], *samples], axis=0)

    noise = rng.standard_normal((*image.shape[:2], 1), np.float32)
    noise *= _CAMERA_NOISE_AT_NIGHT if night else _CAMERA_NOISE_BY_DAY
    levels = 255 * cv2.GaussianBlur(image, (3, 3), 0.45) + noise
    return cv2.cvtColor(np.clip(levels, 0, 255).astype(np.uint8), cv2.COLOR_RGB2BGR)


def render_thermal(scene: Scene, base: Array, night: bool, rng: np.random.Generator) -> Array:
    """16-bit counts."""
    origins_m, directions = rays_from(base @ THERMAL.base_from_optical, THERMAL.pixel_directions)
    hits = scene.cast(origins_m, directions)
    surface_k = hits.warmth_k + 3 * hits.blotches
    if not night:
        surface_k += _SUN_WARMING_K * np.maximum(np.einsum("ij,j->i", hits.normals, TOWARDS_SUN), 0)
    # Surfaces emit less at a slant, and the air absorbs.
    facing = -np.einsum("ij,ij->i", hits.normals, hits.directions)
    # A clear sky is colder the higher one looks.
    warmth_k = -2 - 15 * np.maximum(directions[:, 2], 0)
    warmth_k[hits.rays] = surface_k * (0.75 + 0.25 * facing) * np.exp(-hits.ranges_m / 400)
    image_k = cv2.GaussianBlur(warmth_k.reshape(THERMAL.height, -1), (0, 0), _THERMAL_BLUR_PX)
    image_k += rng.normal(0, _THERMAL_NOISE_K, image_k.shape)
    # Each column has an amplifier of its own.
    image_k += rng.normal(0, _THERMAL_NOISE_K / 2, THERMAL.width)
    return np.rint(_COUNTS_AT_AIR + _COUNTS_PER_K * image_k).astype(np.uint16)


def render_lidar(scene: Scene, base: Array, rng: np.random.Generator) -> Array:
    """Rows of x, y, z and reflectivity in the sensor's frame, all taken at one instant."""
    beams = _lidar_beams()
    hits = scene.cast(*rays_from(base @ BASE_FROM_LIDAR, beams))
    ranges_m = hits.ranges_m + rng.normal(0, _LIDAR_NOISE_M, len(hits.rays))
    points = np.column_stack([beams[hits.rays] * ranges_m[:, None], hits.colours[:, 0]])
    return points[ranges_m < _LIDAR_REACH_M].astype(np.float32)


@cache
def _lidar_beams() -> Array:
    azimuths_rad = np.linspace(-np.pi, np.pi, _LIDAR_COLUMNS, endpoint=False)
    return beam_directions(azimuths_rad, _LIDAR_ELEVATIONS_RAD)
