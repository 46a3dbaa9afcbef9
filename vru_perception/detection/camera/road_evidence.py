"""Lays what the cameras show of road and pavement on the road grid."""

from typing import NamedTuple

import cv2
import numpy as np

from vru_perception.base import road_grid
from vru_perception.base.arrays import Array
from vru_perception.base.clock import to_ns
from vru_perception.base.geometry import invert
from vru_perception.base.ground_plane import plane_near_car
from vru_perception.base.scores import STRONG_SCORE
from vru_perception.detection.camera.features import Features
from vru_perception.detection.camera.road_head import RoadHead
from vru_perception.detection.detections import CameraBoxes
from vru_perception.detection.detector import Detector
from vru_perception.sensors.sets import RoadEvidence, SensorKind, SetContext

EVIDENCE_NAME = "cameras"
HELD_NS = to_ns(0.25)
# Road's probability less pavement's. Frames repeat their mistakes, so a slight lead says nothing,
# however often it is seen. From the second, a frame is as sure as it can be.
LEADS, SURE_LOG_ODDS = (0.75, 0.9), 3.0
# Braking and bumps tilt the camera against the ground by about this much.
PITCH_DOUBT_RAD = np.radians(0.5)
# A ray that meets the ground at a smaller angle is moved along it by over a sixth by that tilt.
MIN_DIP_RAD = 6 * PITCH_DOUBT_RAD
# Only every second row and column of the grid is projected, and the rest are interpolated.
_X_M, _Y_M = np.meshgrid(*((m[::2] + m[1::2]) / 2 for m in (road_grid.X_M, road_grid.Y_M)))
_PLACES_M = np.array([_X_M.ravel(), _Y_M.ravel(), np.ones(_X_M.size)], np.float32)
# Columns or rows that lie outside every image of leads.
_BEFORE, _BEYOND = -2.0, 1e4


class _Said(NamedTuple):
    set_number: int
    stamp_ns: int
    log_odds: Array


class CameraRoads:
    """For all of a rig's visible cameras. Without a head that fits the detector it says nothing."""

    def __init__(self, detector: Detector, every: int, base_height_m: float) -> None:
        self._head = RoadHead.fitting(detector) if every else None
        self._every, self._level = every, np.array([0, 0, -base_height_m])
        self.reset()

    def reset(self) -> None:
        self._looks: list[tuple[CameraBoxes, Features]] = []
        self._latest: dict[str, _Said] = {}
        self._sets = 0

    def add(self, camera: CameraBoxes, features: Features) -> None:
        self._looks.append((camera, features))

    def evidence(self, context: SetContext, ground_m: Array) -> list[RoadEvidence]:
        """For each set, of the frames that were added for it."""
        visible = {each.name for each in context.sensors if each.kind == SensorKind.VISIBLE}
        looks, self._looks, self._sets = self._looks, [], self._sets + 1
        for camera, features in looks:
            name, last = camera.view.name, self._latest.get(camera.view.name)
            is_due = last is None or self._sets - last.set_number >= self._every
            if self._head and is_due and name in visible:
                cells, plane = self._head.segment(features), plane_near_car(ground_m)
                plane = self._level if plane is None else plane
                grid = on_ground(cells[..., 1] - cells[..., 2], camera, context.ego.pose, plane)
                self._latest[name] = _Said(self._sets, context.stamp_ns, grid)
        # Without the car's motion no map keeps what was said, and the grid would flicker.
        held_ns = -1 if context.ego.known else HELD_NS
        grids = [
            each.log_odds
            for each in self._latest.values()
            if each.set_number == self._sets or context.stamp_ns - each.stamp_ns <= held_ns
        ]
        if not grids:
            return []
        # Cameras that share a model share its mistakes, so together they count as one.
        steps = np.sum(grids, axis=0).clip(-SURE_LOG_ODDS, SURE_LOG_ODDS) / road_grid.LOG_ODDS_STEP
        if context.ego.known:
            # A map sums it, and there a frame must not outvote a scan that shows a kerb.
            steps /= 2
        return [RoadEvidence(EVIDENCE_NAME, np.rint(steps).astype(np.int8))]


def on_ground(leads: Array, camera: CameraBoxes, car_pose: Array, plane: Array) -> Array:
    """From a small image of leads to log odds on the grid. `plane` is z = ax + by + c."""
    model, mounting = camera.view.model, invert(car_pose) @ camera.view.pose
    gains = np.divide(leads.shape[::-1], (model.width_px, model.height_px))
    people_px = camera.boxes.xyxy_px[camera.boxes.scores >= STRONG_SCORE]
    leads = _behind_people(leads, people_px * np.tile(gains, 2))
    doubt_rows = PITCH_DOUBT_RAD * model.matrix[1, 1] * gains[1]
    leads = cv2.GaussianBlur(leads, (1, 0), 0, sigmaY=doubt_rows)

    # From a place's x and y to the optical frame, where the ground is in that plane.
    from_ground = invert(mounting)[:3] @ np.array([[1, 0, 0], [0, 1, 0], plane, [0, 0, 1]])
    points_m = from_ground.astype(np.float32) @ _PLACES_M
    reach_m = max(mounting[2, 3] - plane @ [*mounting[:2, 3], 1], 0) / MIN_DIP_RAD
    points_m[:, (points_m**2).sum(axis=0) > reach_m**2] = np.nan
    columns, rows = (
        _on_every_cell(gain * (each_px + 0.5) - 0.5)
        for gain, each_px in zip(gains.tolist(), model.project(points_m.T)[0].T, strict=True)
    )
    seen = cv2.remap(leads, columns, rows, cv2.INTER_LINEAR)
    sureness = ((np.abs(seen) - LEADS[0]) / (LEADS[1] - LEADS[0])).clip(0, 1)
    return np.asarray(np.copysign(sureness * SURE_LOG_ODDS, seen))


def _on_every_cell(coarse: Array) -> Array:
    bounded = coarse.clip(-_BEYOND, _BEYOND).astype(np.float32).reshape(_X_M.shape)
    return cv2.patchNaNs(cv2.resize(bounded, road_grid.SHAPE[::-1]), _BEFORE)


def _behind_people(leads: Array, people: Array) -> Array:
    """A person hides the very ground that tells their place, so it is drawn in from both sides."""
    if not len(people):
        return leads
    is_hidden = np.zeros(leads.shape, bool)
    # The head's outline of someone is about a cell wider than their box.
    widened = np.rint(np.add(people, [-1, 0, 1, 1])).astype(int).clip(min=0)
    for left, top, right, bottom in widened.tolist():
        is_hidden[top:bottom, left:right] = True
    leads, columns = leads.copy(), np.arange(leads.shape[1])
    for row in np.flatnonzero(is_hidden.any(axis=1) & ~is_hidden.all(axis=1)):
        is_shown = ~is_hidden[row]
        leads[row] = np.interp(columns, columns[is_shown], leads[row, is_shown])
    return leads
