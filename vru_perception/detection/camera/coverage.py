"""What a picture would have shown, from a body's size in it and the detail in that part of it."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from vru_perception.base import polar
from vru_perception.base.arrays import Array
from vru_perception.base.far_rows import BAND_ROWS
from vru_perception.base.geometry import invert, transform
from vru_perception.detection.camera.haze import HazeGauge
from vru_perception.detection.camera.multispectral import darkness
from vru_perception.sensors.sets import CameraFrame, Coverage, SensorKind, SetContext

# Detail is measured at a width of at most this, and lies between two strengths in grey levels:
# under the first nobody is found, and from the second the model's recall holds. A lens that is out
# of focus by 8 px stays under 5, and 98% of frames from cars at night reach that. Thermal scenes
# are softer and often plain, and people stand out of them.
VISIBLE_DETAIL, THERMAL_DETAIL = (700, (3.5, 11.0)), (350, (2.0, 5.0))
# A visible camera finds about this much less of the people at night as the model's recall says.
NIGHT_LOSS = 0.4
BLOCKS_ACROSS = 32
# A plain wall or road has no detail either, so a block has that of the best one near it.
NEIGHBOURHOOD = np.ones((3, 5), np.uint8)
# Every street has something plain, and what varies there is noise. The strongest speck of noise in
# a block is about six times its mean.
PLAIN_QUANTILE, PEAK_NOISE = 0.2, 6
# A bearing is judged where the road meets the distance, which is where a street has its detail.
JUDGED_RING, JUDGED_HEIGHT_M = int(polar.ring_places(np.array(25.0))), 0.3
# Someone is found if the picture shows them from the head down to this share of their height.
CHEST = 0.7


class CameraCoverages:
    """For all of a rig's cameras. `recall_at` gives the model's recall at heights in pixels."""

    def __init__(self, recall_at: Callable[[Array], Array], base_height_m: float) -> None:
        self._recall_at, self._base_height_m = recall_at, base_height_m
        self._cameras: dict[str, CameraCoverage] = {}
        self._last: dict[str, Coverage] = {}

    def measure(self, context: SetContext, frames: Sequence[CameraFrame]) -> list[Coverage]:
        thermal = {each.name for each in context.sensors if each.kind == SensorKind.THERMAL}
        for frame in frames:
            name, mounting = frame.view.name, invert(context.ego.pose) @ frame.view.pose
            if name not in self._cameras:
                self._cameras[name] = CameraCoverage(self._recall_at, name in thermal)
            self._last[name] = self._cameras[name].measure(frame, mounting, self._base_height_m)
        return [self._last[frame.view.name] for frame in frames]

    def newest(self, context: SetContext, frames: Sequence[CameraFrame]) -> list[Coverage]:
        """For each frame, its camera's last measurement. A new camera is measured now."""
        self.measure(context, [frame for frame in frames if frame.view.name not in self._last])
        return [self._last[frame.view.name] for frame in frames]


class CameraCoverage:
    """For one camera. It keeps the geometry, which changes only with the calibration."""

    def __init__(self, recall_at: Callable[[Array], Array], is_thermal: bool) -> None:
        self._recall_at, self._is_thermal = recall_at, is_thermal
        self._width_px, self._strengths = THERMAL_DETAIL if is_thermal else VISIBLE_DETAIL
        self._rig = np.zeros(0)
        self._haze: HazeGauge | None = None

    def measure(self, frame: CameraFrame, mounting: Array, base_height_m: float) -> Coverage:
        """`mounting` is the optical frame's pose in the base frame."""
        model = frame.view.model
        rig = np.hstack(
            [mounting.ravel(), model.matrix.ravel(), model.distortion, frame.sharpest_px]
        )
        if rig.shape != self._rig.shape or not np.allclose(rig, self._rig, atol=0.01):
            self._rig = rig
            self._survey(frame, mounting, base_height_m)
        strengths = _detail(frame.pixels, self._width_px)
        columns, rows = (self._judged * strengths.shape[::-1]).astype(int).T
        clearness = np.interp(strengths[rows, columns], self._strengths, [0, 1])
        chances = self._recalls * clearness[:, None]
        if self._haze:
            light = 1 - NIGHT_LOSS * darkness(frame.pixels)
            chances *= light * self._haze.recall_shares(frame.pixels)
        able = polar.in_percent(chances)
        is_in_view = self._recalls[polar.ADULT].any(axis=1)
        usable = np.mean(clearness[is_in_view] >= Coverage.USABLE) if is_in_view.any() else 0
        # A camera cannot tell a lorry's back from the road behind it.
        return Coverage(frame.view.name, mounting[:3, 3], able, able, float(usable))

    def _survey(self, frame: CameraFrame, mounting: Array, base_height_m: float) -> None:
        model, from_base = frame.view.model, invert(mounting)
        self._haze = None if self._is_thermal else HazeGauge(model, from_base, base_height_m)

        def pixels_at(height_m: float) -> tuple[Array, Array]:
            places_m = polar.PLACES_M.reshape(-1, 2)
            points_m = np.column_stack([places_m, np.full(len(places_m), height_m - base_height_m)])
            return model.project(transform(from_base, points_m))

        gain = frame.sharpest_px / model.width_px
        self._recalls = np.empty(polar.SHAPE)
        for body, height_m in enumerate(polar.BODY_HEIGHTS_M.tolist()):
            (head_px, _), (chest_px, is_shown) = pixels_at(height_m), pixels_at(CHEST * height_m)
            sizes_px = gain * np.nan_to_num(np.hypot(*(head_px - chest_px).T)) / (1 - CHEST)
            # Recall at the largest sizes is of too few people to go by.
            recalls = self._recall_at(sizes_px.clip(max=BAND_ROWS)) * is_shown
            self._recalls[body] = recalls.reshape(polar.SHAPE[1:])
        judged_px = pixels_at(JUDGED_HEIGHT_M)[0].reshape(*polar.SHAPE[1:], 2)[:, JUDGED_RING]
        self._judged = (np.nan_to_num(judged_px) / (model.width_px, model.height_px)).clip(0, 0.999)


def _detail(pixels: Array, most_px: int) -> Array:
    """By block: how far the strongest fine detail near it stands out of the noise."""
    grey = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)
    while grey.shape[1] > most_px and len(grey) > 1:
        grey = cv2.resize(grey, (grey.shape[1] // 2, len(grey) // 2))
    # The median takes out hot pixels.
    grey = cv2.medianBlur(grey, 3)
    fine = cv2.absdiff(grey, cv2.GaussianBlur(grey, (7, 7), 1.5))
    side = int(np.clip(fine.shape[1] // BLOCKS_ACROSS, 1, len(fine)))
    rows, columns = (length // side for length in fine.shape)
    blocks = fine[: rows * side, : columns * side].reshape(rows, side, -1)
    # NumPy is many times faster down the rows, so those go first.
    peaks = blocks.max(axis=1).reshape(rows, columns, side).max(axis=2)
    sums = blocks.sum(axis=1, dtype=np.uint16).reshape(rows, columns, side).sum(axis=2)
    noise = np.sort(sums, axis=None)[int(PLAIN_QUANTILE * sums.size)] / side**2
    return np.asarray(cv2.dilate(peaks, NEIGHBOURHOOD) - PEAK_NOISE * noise)
