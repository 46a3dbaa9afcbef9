"""sensor_msgs/CameraInfo to and from the projection of the image that it comes with."""

from typing import Any

import numpy as np

from vru_perception.base.arrays import Array, Pose
from vru_perception.base.errors import CalibrationError
from vru_perception.base.geometry import invert
from vru_perception.messages.fields import Fields, header_fields
from vru_perception.sensors.camera_model import CameraModel
from vru_perception.settings import DISTORTION_ALIASES

# OpenCV's calibration can add four thin-prism terms to the eight that ROS names.
_MAX_COEFFICIENTS = {"plumb_bob": 12, "rational_polynomial": 12, "equidistant": 4}
# Uncalibrated drivers send zeros or the identity; no lens comes near the upper bound.
_MIN_FOCAL_PX, _MAX_ENTRY = 1.0, 1e9
# Calibration files are often rounded to three or four digits.
_ROTATION_TOLERANCE = 0.01


def read_camera_info(
    info: Any, width_px: int, height_px: int, rectified: bool
) -> tuple[CameraModel, Pose]:
    """The projection of an image of this size, and `frame_from_optical`.

    That pose places the projection's optical frame in the header's frame. It differs from the
    identity only for the rectified image of a stereo pair, which R turns and P shifts.
    """
    raw_matrix = _numbers(info, "k").reshape(3, 3)
    projection = _numbers(info, "p").reshape(3, 4)
    has_raw, has_rectified = _is_calibrated(raw_matrix), _is_calibrated(projection)
    if not (has_raw or has_rectified):
        raise CalibrationError(
            "The camera info holds no usable focal length in K or P; calibrate the camera."
        )
    distortion, fisheye, frame_from_optical = np.empty(0), False, np.eye(4)
    if has_rectified and (rectified or not has_raw):
        matrix = _intrinsics(projection)
        frame_from_optical = _rectified_pose(info, matrix, projection[:, 3])
    else:
        matrix = _intrinsics(raw_matrix)
        if not rectified:
            distortion, fisheye = _distortion(info), _model_name(info) == "equidistant"
    matrix = _image_from_calibration(info, width_px, height_px) @ matrix
    return CameraModel(width_px, height_px, matrix, distortion, fisheye), frame_from_optical


def camera_info_fields(model: CameraModel, stamp_ns: int = 0, frame_id: str = "") -> Fields:
    if model.fisheye:
        name, count = "equidistant", 4
    elif len(model.distortion) <= 5:
        name, count = "plumb_bob", 5
    else:
        name, count = "rational_polynomial", max(8, len(model.distortion))
    return {
        "header": header_fields(stamp_ns, frame_id),
        "height": model.height_px,
        "width": model.width_px,
        "distortion_model": name,
        "d": np.pad(np.asarray(model.distortion, float), (0, count - len(model.distortion))),
        "k": model.matrix.ravel(),
        "r": np.eye(3).ravel(),
        "p": np.column_stack([model.matrix, np.zeros(3)]).ravel(),
    }


def _numbers(info: Any, name: str) -> Array:
    """ROS 1 spells these fields in capitals."""
    return np.array(getattr(info, name if hasattr(info, name) else name.upper()), np.float64)


def _is_sane(values: Array) -> bool:
    return bool((np.abs(values) < _MAX_ENTRY).all())


def _is_calibrated(matrix: Array) -> bool:
    return _is_sane(matrix) and min(matrix[0, 0], matrix[1, 1]) > _MIN_FOCAL_PX


def _intrinsics(matrix: Array) -> Array:
    if matrix[2, :2].any():
        raise CalibrationError(
            "The camera info's K or P has numbers in its last row; write it row by row."
        )
    return np.array([matrix[0, :3], [0, *matrix[1, 1:3]], [0, 0, 1]])


def _model_name(info: Any) -> str:
    name = str(info.distortion_model).strip().lower()
    return DISTORTION_ALIASES.get(name, name)


def _distortion(info: Any) -> Array:
    coefficients, name = _numbers(info, "d"), _model_name(info)
    # Drivers of ideal cameras leave the name empty, or write "none".
    if not coefficients.any() and name in ("", "none", "pinhole"):
        return np.empty(0)
    if name not in _MAX_COEFFICIENTS:
        raise CalibrationError(
            f"The distortion model {name[:40]!r} is not supported; "
            f"use the rectified image or one of {', '.join(_MAX_COEFFICIENTS)}."
        )
    if not _is_sane(coefficients):
        raise CalibrationError("The camera info's distortion holds NaN or an absurd number.")
    most = _MAX_COEFFICIENTS[name]
    if coefficients[most:].any():
        raise CalibrationError(
            f"The distortion model {name!r} takes at most {most} coefficients, "
            f"but the camera info has {len(coefficients)}."
        )
    return coefficients[:most]


def _rectified_pose(info: Any, matrix: Array, baseline_px_m: Array) -> Pose:
    optical_from_frame = np.eye(4)
    optical_from_frame[:3, 3] = np.linalg.solve(matrix, baseline_px_m)
    rotation = _numbers(info, "r").reshape(3, 3)
    # Drivers of single cameras often leave R at zero.
    if rotation.any():
        if not (
            _is_sane(rotation)
            and np.allclose(rotation @ rotation.T, np.eye(3), atol=_ROTATION_TOLERANCE)
            and np.linalg.det(rotation) > 0
        ):
            raise CalibrationError("The camera info's R is not a rotation; calibrate the camera.")
        optical_from_frame[:3, :3] = rotation
    return invert(optical_from_frame)


def _image_from_calibration(info: Any, width_px: int, height_px: int) -> Array:
    """Takes pixels of the full sensor to this image: the ROI, then binning, then any resizing."""
    roi = info.roi
    binning = np.array([info.binning_x or 1, info.binning_y or 1])
    actual = np.array([width_px, height_px])
    stated = np.array([roi.width or info.width, roi.height or info.height]) // binning
    scale = 1 / binning
    # A size left at zero contradicts nothing.
    if info.width or info.height or roi.width or roi.height:
        # Resizing rounds each side to a whole pixel.
        if not stated.all() or abs(height_px * stated[0] - width_px * stated[1]) > stated.max():
            raise CalibrationError(
                f"The image is {width_px}x{height_px} but its camera info describes "
                f"{stated[0]}x{stated[1]}; calibrate the camera at the size that it sends."
            )
        scale = scale * actual / stated
    shift = -scale * [roi.x_offset, roi.y_offset]
    return np.array([[scale[0], 0, shift[0]], [0, scale[1], shift[1]], [0, 0, 1]])
