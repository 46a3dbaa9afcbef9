"""Keeps the rows of a large image in which distant people stand, at their full resolution."""

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.geometry import invert, transform
from vru_perception.sensors.camera_model import CameraModel
from vru_perception.sensors.pixels import scale_down
from vru_perception.sensors.sets import DetailBand

# In rows of the scaled image: a person of 48, and 40 each way for slopes and the car's pitch.
BAND_ROWS = 128
# In source pixels to a scaled pixel. Less brings no detail worth a run of the model. More would
# show people past any sensor's range, and make the band many times the scaled image's size.
MIN_GAIN, MAX_GAIN = 1.25, 3
BODY_CENTRE_HEIGHT_M = 0.85


def horizon_bands(
    pixels: Array, scaled_width_px: int, model: CameraModel, mounting: Array, range_m: float
) -> list[DetailBand]:
    """One or none. `mounting` is the optical frame's pose above the road, and the band is centred
    on someone who stands ahead of the camera at `range_m`.
    """
    gain = pixels.shape[1] / scaled_width_px
    if gain < MIN_GAIN:
        return []
    heading_rad = np.arctan2(mounting[1, 2], mounting[0, 2])
    place_m = mounting[:2, 3] + range_m * np.array([np.cos(heading_rad), np.sin(heading_rad)])
    person_m = np.array([[*place_m, BODY_CENTRE_HEIGHT_M]])
    uv_px, in_view = model.project(transform(invert(mounting), person_m))
    if not in_view[0]:
        return []
    rows = min(round(BAND_ROWS * gain), len(pixels))
    top_px = int(np.clip(uv_px[0, 1] - rows / 2, 0, len(pixels) - rows))
    band = scale_down(pixels[top_px : top_px + rows], MAX_GAIN * max(scaled_width_px, BAND_ROWS))
    return [DetailBand(top_px, band)]
