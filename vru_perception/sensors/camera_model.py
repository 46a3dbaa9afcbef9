"""Projection through a lens: pinhole with OpenCV's distortion, or equidistant fisheye."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from vru_perception.base.arrays import Array, Floats, Matrix3

Coefficients = tuple[float, ...]

# Steps of 0.02 degrees: interpolation between them is good to a hundredth of a pixel.
_ANGLES_RAD = np.linspace(0, np.pi, 8192, endpoint=False)
# Tangential terms move a pixel by a few percent at most, so a direction whose radial image lies
# this far beyond the corners is out of view.
_CORNER_MARGIN = 1.25
# Each round shrinks the error by about the ratio of tangential to radial distortion.
_UNDISTORT_ROUNDS = 8


@dataclass(frozen=True, eq=False)
class CameraModel:
    """Pixel centres lie at whole numbers. The optical frame looks along z, with x to the right."""

    width_px: int
    height_px: int
    matrix: Matrix3
    distortion: Floats
    fisheye: bool

    def project(self, points_optical: Array) -> tuple[Array, Array]:
        """Pixels (N, 2), and which of them lie in the image.

        A point behind the camera, or where the lens's polynomial means nothing, gives NaN.
        """
        x, y, z = np.asarray(points_optical).T
        (focal_x, skew, centre_x), (_, focal_y, centre_y) = self.matrix[:2].tolist()
        with np.errstate(all="ignore"):
            in_field = z > 0
            x, y = x / z, y / z
            if self._is_distorted:
                squared = x * x + y * y
                in_field &= squared <= self._widest_tangent() ** 2
                x, y = self._distort(x, y, squared)
            u = np.where(in_field, focal_x * x + skew * y + centre_x, np.nan)
            v = np.where(in_field, focal_y * y + centre_y, np.nan)
        visible = (u >= -0.5) & (u < self.width_px - 0.5) & (v >= -0.5) & (v < self.height_px - 0.5)
        return np.stack([u, v], axis=-1), visible

    def rays(self, uv_px: ArrayLike) -> Array:
        """Unit vectors (N, 3). A pixel that no direction reaches gives the nearest that does."""
        x, y = self._normalise(uv_px)
        if not self._is_distorted:
            rays = np.stack([x, y, np.ones_like(x)], axis=-1)
            return rays / np.linalg.norm(rays, axis=-1, keepdims=True)

        coefficients = self._coefficients
        angles_rad, radii = _radial_curve(coefficients, self.fisheye)
        shift_x = shift_y = np.zeros_like(x)
        for _ in range(_UNDISTORT_ROUNDS):
            angle_rad = np.interp(np.hypot(x - shift_x, y - shift_y), radii, angles_rad)
            around_rad = np.arctan2(y - shift_y, x - shift_x)
            cos, sin = np.cos(around_rad), np.sin(around_rad)
            if self.fisheye:
                break
            tangent = np.tan(angle_rad)
            shift_x, shift_y = _tangential(coefficients, tangent * cos, tangent * sin, tangent**2)
        sideways = np.sin(angle_rad)
        return np.stack([sideways * cos, sideways * sin, np.cos(angle_rad)], axis=-1)

    @property
    def horizontal_fov_rad(self) -> float:
        row = self.matrix[1, 2]
        left, right = self.rays([[-0.5, row], [self.width_px - 0.5, row]])
        return float(np.arctan2(right[0], right[2]) - np.arctan2(left[0], left[2]))

    @property
    def _is_distorted(self) -> bool:
        return self.fisheye or bool(np.any(self.distortion))

    @property
    def _coefficients(self) -> Coefficients:
        """All twelve, as Python floats, which hash and leave float32 points as float32."""
        return (*map(float, self.distortion), *[0.0] * (12 - len(self.distortion)))

    def _normalise(self, uv_px: ArrayLike) -> tuple[Array, Array]:
        u, v = np.asarray(uv_px, np.float64).reshape(-1, 2).T
        (focal_x, skew, centre_x), (_, focal_y, centre_y) = self.matrix[:2]
        y = (v - centre_y) / focal_y
        return (u - centre_x - skew * y) / focal_x, y

    def _distort(self, x: Array, y: Array, squared: Array) -> tuple[Array, Array]:
        coefficients = self._coefficients
        if self.fisheye:
            tangent = np.sqrt(squared)
            radius = _fisheye_radius(coefficients, np.arctan(tangent))
            gain = np.where(tangent > 0, radius / tangent, 1)
            return x * gain, y * gain
        gain = _radial_gain(coefficients, squared)
        shift_x, shift_y = _tangential(coefficients, x, y, squared)
        return x * gain + shift_x, y * gain + shift_y

    def _widest_tangent(self) -> float:
        """Of the angle off the axis past which a point could only be folded into the image."""
        corners = [(u, v) for u in (-1, self.width_px) for v in (-1, self.height_px)]
        reach = _CORNER_MARGIN * np.hypot(*self._normalise(corners)).max()
        angles_rad, radii = _radial_curve(self._coefficients, self.fisheye)
        return float(np.tan(min(float(np.interp(reach, radii, angles_rad)), np.pi / 2)))


def _radial_gain(coefficients: Coefficients, squared: Array) -> Array:
    k1, k2, _, _, k3, k4, k5, k6 = coefficients[:8]
    gain = 1 + squared * (k1 + squared * (k2 + squared * k3))
    if k4 or k5 or k6:
        gain /= 1 + squared * (k4 + squared * (k5 + squared * k6))
    return gain


def _tangential(
    coefficients: Coefficients, x: Array, y: Array, squared: Array
) -> tuple[Array, Array]:
    """The shift from a lens that is not centred, with OpenCV's thin-prism terms."""
    p1, p2 = coefficients[2:4]
    s1, s2, s3, s4 = coefficients[8:12]
    shared = 2 * (p1 * y + p2 * x)
    return (
        shared * x + squared * (p2 + s1 + s2 * squared),
        shared * y + squared * (p1 + s3 + s4 * squared),
    )


def _fisheye_radius(coefficients: Coefficients, angle_rad: Array) -> Array:
    k1, k2, k3, k4 = coefficients[:4]
    squared = angle_rad * angle_rad
    return angle_rad * (1 + squared * (k1 + squared * (k2 + squared * (k3 + squared * k4))))


@lru_cache(maxsize=128)
def _radial_curve(coefficients: Coefficients, fisheye: bool) -> tuple[Array, Array]:
    """Angles off the axis and their radii in focal lengths, up to where the curve turns back."""
    with np.errstate(all="ignore"):
        if fisheye:
            radii = _fisheye_radius(coefficients, _ANGLES_RAD)
        else:
            tangents = np.tan(_ANGLES_RAD[: len(_ANGLES_RAD) // 2])
            radii = tangents * _radial_gain(coefficients, tangents**2)
        rising = np.isfinite(radii[1:]) & (np.diff(radii) > 0)
    count = 1 + np.count_nonzero(np.logical_and.accumulate(rising))
    return _ANGLES_RAD[:count], radii[:count]
