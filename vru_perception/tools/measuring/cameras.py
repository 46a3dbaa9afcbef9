"""Judges a camera's turn, lens and clock by how its pictures fit the LiDAR's outlines."""

from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.geometry import BODY_FROM_OPTICAL, from_roll_pitch_yaw, invert, make_pose
from vru_perception.fusion.alignment import MAX_OFFSET_DEG
from vru_perception.fusion.lens_size import missing_scale, resized, size_remark
from vru_perception.sensors.camera_model import CameraModel
from vru_perception.sensors.readers import Calibration
from vru_perception.sensors.sets import CameraView
from vru_perception.sensors.upright import upright
from vru_perception.settings import SensorSettings
from vru_perception.tools.measuring.camera_fit import CameraFit, fit_camera
from vru_perception.tools.measuring.lenses import Lens, given_lens, other_lenses
from vru_perception.tools.measuring.moments import Moments
from vru_perception.tools.measuring.overlay import Guess, Shot
from vru_perception.tools.measuring.verdicts import Verdict, mounting_setting, turn_in_words

# The fit is good to this, so a smaller turn is not written even beside a new lens.
MIN_TURN_DEG = 0.5
# Of roll, pitch and yaw. A roll moves someone who is 30 degrees off the axis by half its angle.
HARM_SHARES = (0.5, 1, 1)
# In this time a car that turns at 0.4 rad/s moves someone at 30 m by their width.
MAX_DELAY_S = 0.04


def fits_if_raised(moments: Moments, rise_m: float) -> bool:
    """Whether the scans fit a camera better so much higher. The first that can tell decides."""
    for name, shots in moments.shots().items():
        view = moments.views[name]
        starts = [Guess(view.model), Guess(view.model, shift_m=rise_m * view.pose[2, :3])]
        if fit := fit_camera(shots, starts, may_be_far=False):
            return bool(fit.guess.shift_m @ view.pose[2, :3] / rise_m > 0.5)
    return False


def is_harmless_change(stated: CameraModel, found: CameraModel) -> bool:
    """Whether the one lens in place of the other moves nobody as far as a harmful turn would."""
    columns_px = np.linspace(0, stated.width_px - 1, 17)
    uv_px = np.column_stack([columns_px, np.full(len(columns_px), stated.matrix[1, 2])])
    cosines = (stated.rays(uv_px) * found.rays(uv_px)).sum(axis=1)
    return bool((cosines > np.cos(np.radians(MAX_OFFSET_DEG))).all())


class CameraJudge:
    """`view` has its pose on the car. `info` is its CameraInfo, if that is where its lens is."""

    def __init__(
        self, view: CameraView, sensor: SensorSettings, calibration: Calibration, info: Any
    ) -> None:
        self._view, self._sensor = view, sensor
        roll_rad = np.arctan2(view.source_from_px[0, 1], view.source_from_px[0, 0])
        self._upright_from_source = make_pose([0, 0, 0], from_roll_pitch_yaw([0, 0, roll_rad]))
        shares = np.abs(self._upright_from_source[:2, :2])
        # A picture that was turned by anything but quarter turns has lost its own size.
        self._has_source = bool(shares.min() < 1e-3)
        self._lenses = [Lens(view.model, np.eye(4))]
        if self._has_source:
            size_px = np.rint(shares @ [view.model.width_px, view.model.height_px]).astype(int)
            stated = Lens(*calibration.fit(*size_px.tolist()))
            self._lenses = [stated, *other_lenses(stated.model, info, sensor.is_rectified)]
        self._source_pose = view.pose @ self._upright_from_source

    def fit(self, shots: list[Shot]) -> CameraFit | None:
        """The slow part. It changes nothing, so it may run on another thread."""
        return fit_camera(shots, [self._start(lens) for lens in self._lenses])

    def judge(self, fit: CameraFit | None, why_no_shots: str, verdict: Verdict) -> None:
        name = self._view.name
        if fit is None:
            why = why_no_shots or "its pictures and the scans share too few outlines"
            verdict.note(name, ["turn", "lens", "clock"], why)
            stated = self._lenses[0].model
            if self._has_source and (scale := missing_scale(stated)):
                lens = given_lens(resized(stated, scale, scale), size_remark(stated, scale))
                verdict.fail(name, f"{lens.fault} Only K itself shows that.", lens.fixes)
            return
        start = self._start(self._lenses[fit.start])
        lens = self._fitted_lens(fit, start)
        axes = BODY_FROM_OPTICAL[:3, :3]
        in_body = axes @ start.true_from_stated @ fit.guess.true_from_stated.T @ axes.T
        turns_deg = np.degrees(cv2.Rodrigues(in_body)[0].ravel())
        turn_deg = np.linalg.norm(turns_deg)
        verdict.measured[name, "turn"] = (
            f"{turn_in_words(in_body)} from its mounting; scatter {fit.scatter_deg:.1f} deg"
        )
        fits = "does not fit" if lens.fault else f"fits; focal length x {fit.focal_ratio:.2f}"
        verdict.measured[name, "lens"] = fits
        if lens.fault:
            verdict.fail(name, lens.fault, lens.fixes)
        is_turned = fit.needs_turn and np.linalg.norm(turns_deg * HARM_SHARES) > MAX_OFFSET_DEG
        # Intrinsics in the settings have no place for the turn and the baseline of R and P.
        loses_pose = "intrinsics" in lens.fixes and not np.allclose(
            self._lenses[0].frame_from_optical, np.eye(4)
        )
        if is_turned or loses_pose or (lens.fault and turn_deg > MIN_TURN_DEG):
            cause = "With that lens it" if lens.fault else "It"
            fault = f"{cause} is turned by {turn_deg:.1f} deg against the LiDAR."
            verdict.fail(name, fault, {"mounting": self._mounting(fit.guess, start, lens)})
        self._judge_clock(fit, verdict)

    def _start(self, lens: Lens) -> Guess:
        if lens is self._lenses[0]:
            return Guess(self._view.model)
        blank = np.zeros((lens.model.height_px, lens.model.width_px), np.uint8)
        model = upright(blank, lens.model, self._source_pose).model
        if "rectified" not in lens.fixes:
            return Guess(model)
        moved = invert(lens.frame_from_optical) @ self._lenses[0].frame_from_optical
        moved = self._upright_from_source @ moved @ invert(self._upright_from_source)
        return Guess(model, moved[:3, :3], shift_m=moved[:3, :3].T @ moved[:3, 3])

    def _fitted_lens(self, fit: CameraFit, start: Guess) -> Lens:
        lens, found = self._lenses[fit.start], fit.guess.model
        if not fit.needs_lens or is_harmless_change(start.model, found):
            return lens
        ratio = found.matrix[0, 0] / start.model.matrix[0, 0]
        bend = found.distortion[:1].sum() - start.model.distortion[:1].sum()
        fault = (
            f"{lens.fault} Its pictures fit a focal length of {ratio:.2f} times the stated one, "
            f"and a k1 that differs by {bend:+.2f}; calibrate the camera again."
        ).strip()
        if not self._has_source:
            return replace(lens, fault=fault)
        return given_lens(Guess(lens.model).with_lens(ratio, bend).model, fault)

    def _mounting(self, found: Guess, start: Guess, lens: Lens) -> dict[str, list[float]]:
        true_from_stated: Array = make_pose([0, 0, 0], found.true_from_stated)
        true_from_stated = true_from_stated @ make_pose(start.shift_m)
        optical = self._view.pose @ invert(true_from_stated) @ self._upright_from_source
        return mounting_setting(optical @ invert(BODY_FROM_OPTICAL @ lens.frame_from_optical))

    def _judge_clock(self, fit: CameraFit, verdict: Verdict) -> None:
        name = self._view.name
        if fit.delay_s is None:
            verdict.note(name, ["clock"], "the car stands, or its motion is unknown")
            return
        when = f"{abs(fit.delay_s) * 1000:.0f} ms {'after' if fit.delay_s > 0 else 'before'}"
        verdict.measured[name, "clock"] = f"pictures are taken {when} their stamps"
        if fit.needs_delay and abs(fit.delay_s) > MAX_DELAY_S:
            offset_s = round(self._sensor.clock_offset_s + fit.delay_s, 3)
            fault = f"By the LiDAR's clock, its pictures are taken {when} their stamps."
            verdict.fail(name, fault, {"clock_offset_s": offset_s})
