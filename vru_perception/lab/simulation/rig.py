"""The simulated sensors: where they sit on the car, and what each makes of a scene."""

from functools import cache

import cv2
import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.geometry import BODY_FROM_OPTICAL, transform
from vru_perception.lab.simulation.lighting import FOG_RANGE_M, TOWARDS_SUN, Lighting
from vru_perception.lab.simulation.meshes import placement
from vru_perception.lab.simulation.pinhole import Pinhole
from vru_perception.lab.simulation.raycast import SKY_RANGE_M, Scene, dot, rays_from
from vru_perception.lab.simulation.scans import beam_directions

CAMERA = Pinhole(960, 400, 640.0, placement((1.6, 0.0, 1.45), pitch_rad=0.02) @ BODY_FROM_OPTICAL)
THERMAL = Pinhole(480, 320, 400.0, placement((1.7, -0.25, 1.55), -0.02, 0.03) @ BODY_FROM_OPTICAL)
BASE_FROM_LIDAR = placement((1.2, 0.0, 1.85), 0.01)

_HEADLIGHTS_M = np.array([3.5, 0.0, 0.7])
# Fainter edges than these are left a little soft.
_EDGE_CONTRAST, _THERMAL_EDGE_K = 0.06, 1.2
_CAMERA_NOISE_BY_DAY, _CAMERA_NOISE_AT_NIGHT = 1.2, 4.0

# An uncooled microbolometer uses a few hundred of its counts on a street.
_COUNTS_AT_AIR, _COUNTS_PER_K = 7900.0, 35.0
_THERMAL_NOISE_K = 0.06
_THERMAL_BLUR_PX = 0.7
_SUN_WARMING_K = 4.0
# Droplets are smaller than the long infrared waves, which so get about three times as far.
_THERMAL_AIR_RANGE_M, _THERMAL_FOG_RANGE_M = 400.0, 3 * FOG_RANGE_M

_LIDAR_ELEVATIONS_RAD = np.radians(np.linspace(-20.0, 6.0, 64))
_LIDAR_COLUMNS = 1024
_LIDAR_REACH_M = 100.0
_LIDAR_NOISE_M = 0.02
# The reach is for this reflectivity. Cloth and asphalt that look black have it in the infrared.
_LIDAR_DARKEST = 0.1
# The share of beams that the fog itself returns, from a few metres away.
_FOG_ECHO_SHARE, _FOG_ECHO_RANGES_M = 0.005, (1.0, 8.0)


def render_camera(
    scene: Scene, base: Array, night: bool, rng: np.random.Generator, *, fog: bool = False
) -> Array:
    """8-bit BGR. `base` is the car's pose in the scene."""
    lighting = Lighting(scene, night, fog, transform(base, _HEADLIGHTS_M), base[:3, 0])
    pose = base @ CAMERA.base_from_optical

    def shade(directions: Array) -> Array:
        radiance = lighting.radiance(*rays_from(pose, directions))
        # Highlights roll off as on film; the square root is near enough to sRGB's curve.
        return np.sqrt(1 - np.exp(-1.5 * np.maximum(radiance[::-1], 0)))

    image = cv2.GaussianBlur(CAMERA.picture(shade, _EDGE_CONTRAST), (3, 3), 0.6)
    noise = rng.standard_normal(image.shape[:2], np.float32)
    strength = _CAMERA_NOISE_AT_NIGHT if night else _CAMERA_NOISE_BY_DAY
    return cv2.addWeighted(image, 255, cv2.merge([noise] * 3), strength, 0, dtype=cv2.CV_8U)


def render_thermal(
    scene: Scene, base: Array, night: bool, rng: np.random.Generator, *, fog: bool = False
) -> Array:
    """16-bit counts."""
    pose = base @ THERMAL.base_from_optical

    def shade(in_camera: Array) -> Array:
        origin_m, directions = rays_from(pose, in_camera)
        hits = scene.cast(origin_m, directions)
        surface_k = hits.warmth_k + 3 * hits.blotches
        if not (night or fog):
            surface_k += _SUN_WARMING_K * np.maximum(dot(hits.normals, TOWARDS_SUN), 0)
        # Surfaces emit less at a slant, and the air absorbs.
        surface_k *= 0.75 + 0.25 * hits.facing
        if fog:
            return (surface_k * np.exp(hits.ranges_m / -_THERMAL_FOG_RANGE_M))[None]
        surface_k *= np.exp(hits.ranges_m / -_THERMAL_AIR_RANGE_M)
        # A clear sky is colder the higher one looks.
        sky_k = -2 - 15 * np.maximum(directions[2], 0)
        return np.where(hits.ranges_m == SKY_RANGE_M, sky_k, surface_k)[None]

    image_k = cv2.GaussianBlur(THERMAL.picture(shade, _THERMAL_EDGE_K), (0, 0), _THERMAL_BLUR_PX)
    image_k += _THERMAL_NOISE_K * rng.standard_normal(image_k.shape, np.float32)
    # Each column has an amplifier of its own.
    image_k += _THERMAL_NOISE_K / 2 * rng.standard_normal(THERMAL.width, np.float32)
    return np.rint(_COUNTS_AT_AIR + _COUNTS_PER_K * image_k).astype(np.uint16)


def render_lidar(
    scene: Scene, base: Array, rng: np.random.Generator, *, fog: bool = False
) -> Array:
    """Rows of x, y, z and reflectivity in the sensor's frame, all taken at one instant."""
    beams = _lidar_beams()
    hits = scene.cast(*rays_from(base @ BASE_FROM_LIDAR, beams))
    ranges_m, reflectivity = hits.ranges_m, hits.colours[0]
    returns = ranges_m < _LIDAR_REACH_M
    if fog:
        # The pulse crosses the fog twice, and what comes back must stand out of the noise.
        echo = np.maximum(reflectivity / _LIDAR_DARKEST, 1) * (_LIDAR_REACH_M / ranges_m) ** 2
        returns &= echo * np.exp(-2 * ranges_m / FOG_RANGE_M) > rng.uniform(0.5, 1.5, len(echo))
        rays = rng.choice(len(echo), int(_FOG_ECHO_SHARE * len(echo)))
        ranges_m[rays] = np.minimum(ranges_m[rays], rng.uniform(*_FOG_ECHO_RANGES_M, len(rays)))
        returns[rays], reflectivity[rays] = True, 0.0
    ranges_m += _LIDAR_NOISE_M * rng.standard_normal(len(ranges_m), np.float32)
    return np.column_stack([*(beams * ranges_m), reflectivity]).compress(returns, axis=0)


@cache
def _lidar_beams() -> Array:
    azimuths_rad = np.linspace(-np.pi, np.pi, _LIDAR_COLUMNS, endpoint=False)
    return np.ascontiguousarray(beam_directions(azimuths_rad, _LIDAR_ELEVATIONS_RAD).T)
