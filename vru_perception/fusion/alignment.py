"""Watches whether each camera agrees with the LiDAR on where people are, and mends it if not."""

from collections import defaultdict, deque
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from vru_perception.base import polar
from vru_perception.base.arrays import Array
from vru_perception.base.classes import ADULT_HEIGHT_M
from vru_perception.base.geometry import invert, make_pose
from vru_perception.base.scores import STRONG_SCORE
from vru_perception.detection.detections import CameraBoxes, ClusterShapes, Detections
from vru_perception.fusion.camera_ranging import BoxRays
from vru_perception.fusion.lens_size import missing_scale, resized, size_remark
from vru_perception.sensors.sets import Coverage, SensorStatus

# At 20 m this is half a metre: a box then misses its person's returns.
MAX_OFFSET_DEG = 1.5
SEARCH_RAD = np.radians(10)
# Between the first two counts, an offset must be larger in proportion to be believed.
FEWEST_SAMPLES, MIN_SAMPLES, MAX_SAMPLES = 6, 15, 60
# Nearer than this, the side of a body that each sensor sees is worth more than the limit.
MIN_RANGE_M = 5.0
LIKELY, SURE = 0.3, 0.7
# Of the sets in which both surely see someone: in fewer than this it is the same person.
MIN_SHARED = 0.15
# Within this a LiDAR has a shape for whoever a camera shows.
SHARED_RANGE_M = 30.0
# An error of pitch is taken before one of roll, unless people at several bearings show a roll.
_ROLL_RIDGE = 0.1


class Offset(NamedTuple):
    """How far the LiDAR sees people to the left of where a camera does, and above."""

    yaw_and_pitch_deg: Array
    turn_rad: Array  # that undoes it, about the axes of the base frame
    is_fault: bool
    # Not the same as having no fault: pairs that scatter show neither.
    agrees: bool


class AlignmentMonitor:
    def __init__(self) -> None:
        # For each pair of a box and a shape: the box's bearing, and the two offsets.
        self._pairs_rad: dict[str, deque[tuple[float, float, float]]] = defaultdict(
            lambda: deque(maxlen=MAX_SAMPLES)
        )
        self._shared: dict[str, deque[bool]] = defaultdict(lambda: deque(maxlen=MAX_SAMPLES))
        self._offsets: dict[str, Offset] = {}
        self._lens_faults: dict[str, str] = {}

    def mend(self, detections: Detections) -> Detections:
        """A camera that disagrees is named, corrected if it can be, and counts against nobody."""
        cameras = [self._watched(camera, detections) for camera in detections.cameras]
        if not (details := self._details()):
            return detections
        sensors = [
            replace(each, status=SensorStatus.UNCALIBRATED, detail=details[each.name])
            if each.name in details and each.status == SensorStatus.OK
            else each
            for each in detections.context.sensors
        ]
        return replace(
            detections,
            context=replace(detections.context, sensors=sensors),
            cameras=cameras,
            coverages=[each for each in detections.coverages if each.name not in details],
        )

    def add(self, camera_name: str, rays: BoxRays, shapes: ClusterShapes) -> None:
        """Pairs by apparent size and not by overlap, which a bad alignment has lost."""
        yaws_rad, pitches_rad, alike = _compared(rays, shapes)
        angles_rad, pairs_rad = np.hypot(yaws_rad, pitches_rad), self._pairs_rad[camera_name]
        # Else a box would pair with its person's companion, whenever that one has the better shape.
        in_place = alike & (angles_rad < np.radians(MAX_OFFSET_DEG) / 2)
        likely = alike & (angles_rad < SEARCH_RAD) & (shapes.likeness > LIKELY)
        paired = np.where(in_place.any(axis=1, keepdims=True), in_place, likely)
        boxes = np.flatnonzero(rays.feet_in_view & (paired.sum(axis=1) == 1))[:MIN_SAMPLES]
        for box in boxes:
            shape, (x, y) = paired[box].argmax(), rays.headings[box]
            pairs_rad.append((np.arctan2(y, x), yaws_rad[box, shape], pitches_rad[box, shape]))
        if len(boxes) and len(pairs_rad) >= FEWEST_SAMPLES:
            self._offsets[camera_name] = _fit_offset(*np.transpose(pairs_rad))

    def offsets_deg(self) -> dict[str, Array]:
        """By camera, once known."""
        return {name: offset.yaw_and_pitch_deg for name, offset in self._offsets.items()}

    def faults(self) -> list[str]:
        return [
            f"{name} and the LiDAR disagree by {_in_words(offset)}; calibrate the pair again."
            for name, offset in self._offsets.items()
            if offset.is_fault
        ]

    def _watched(self, camera: CameraBoxes, detections: Detections) -> CameraBoxes:
        name, view, car_pose = camera.view.name, camera.view, detections.context.ego.pose
        if detections.shapes and len(camera.boxes):
            rays = BoxRays.of(camera, car_pose)
            self.add(name, rays, detections.shapes[0])
            for coverage in (each for each in detections.coverages if each.name == name):
                self._note_sharing(camera, rays, detections.shapes[0], coverage)
        offset = self._offsets.get(name)
        self._lens_faults.pop(name, None)
        # An axis that is off the middle is no fault, once the LiDAR has agreed with it.
        if not (offset and offset.agrees) and (scale := missing_scale(view.model)):
            self._lens_faults[name] = size_remark(view.model, scale)
            return replace(camera, view=replace(view, model=resized(view.model, scale, scale)))
        if not (offset and offset.is_fault):
            return camera
        mounting = invert(car_pose) @ view.pose
        turned = make_pose(mounting[:3, 3], cv2.Rodrigues(offset.turn_rad)[0] @ mounting[:3, :3])
        return replace(camera, view=replace(view, pose=car_pose @ turned))

    def _note_sharing(
        self, camera: CameraBoxes, rays: BoxRays, shapes: ClusterShapes, coverage: Coverage
    ) -> None:
        chances = polar.chances_at(coverage.seen_percent, shapes.centres_m, shapes.heights_m)
        is_shown = (shapes.likeness > SURE) & (chances > SURE)
        is_near = rays.heights_per_m * SHARED_RANGE_M > ADULT_HEIGHT_M
        if not (is_shown.any() and (is_near & (camera.boxes.scores >= STRONG_SCORE)).any()):
            return
        yaws_rad, pitches_rad, _ = _compared(rays, shapes)
        across = np.abs(yaws_rad) < rays.widths_per_m[:, None] / 2
        along = (pitches_rad > -rays.heights_per_m[:, None]) & (
            pitches_rad < rays.heights_per_m[:, None] / 4
        )
        self._shared[camera.view.name].append(bool((across & along).any()))

    def _details(self) -> dict[str, str]:
        """By camera, the likeliest cause."""
        details = {
            name: "It and the LiDAR both see people, but never the same ones; run `check` on a bag."
            for name, shared in self._shared.items()
            if len(shared) >= MIN_SAMPLES and np.mean(shared) < MIN_SHARED
        }
        details |= {
            name: f"It is turned against the LiDAR by {_in_words(offset)}; "
            "`check --write-config` writes its mounting."
            for name, offset in self._offsets.items()
            if offset.is_fault
        }
        return details | self._lens_faults


def _compared(rays: BoxRays, shapes: ClusterShapes) -> tuple[Array, Array, Array]:
    """For each box and shape: the angles from the one's feet to the other's, and whether they
    could be one person by their size.
    """
    sight_x, sight_y, sight_z = (shapes.centres_m - rays.origin_m).T
    ranges_m, (x, y) = np.hypot(sight_x, sight_y), rays.headings.T[..., None]
    yaws_rad = np.arctan2(x * sight_y - y * sight_x, x * sight_x + y * sight_y)
    pitches_rad = np.arctan2(sight_z, ranges_m) - np.arctan(rays.foot_slopes)[:, None]
    size_ratios = np.outer(rays.heights_per_m, ranges_m / shapes.heights_m)
    return yaws_rad, pitches_rad, (np.abs(size_ratios - 1.05) < 0.2) & (ranges_m > MIN_RANGE_M)


def _fit_offset(bearings_rad: Array, yaws_rad: Array, pitches_rad: Array) -> Offset:
    """A camera that is rolled sees people too high on one side, and too low on the other."""
    middle_rad = np.angle(np.exp(1j * bearings_rad).sum())
    sides = np.sin(bearings_rad - middle_rad)
    yaw_rad, pitch_rad = np.median(yaws_rad), np.median(pitches_rad)
    lefts, rights = sides > 0, sides <= 0
    roll_rad = 0.0
    if min(lefts.sum(), rights.sum()) >= MIN_SAMPLES / 2:
        span = np.median(sides[lefts]) - np.median(sides[rights])
        rise_rad = np.median(pitches_rad[lefts]) - np.median(pitches_rad[rights])
        roll_rad = rise_rad * span / (span**2 + _ROLL_RIDGE**2)
        pitch_rad = np.median(pitches_rad - roll_rad * sides)
    fitted_rad = np.stack([np.full(len(sides), yaw_rad), pitch_rad + roll_rad * sides])
    scatter_rad = np.median(np.abs([yaws_rad, pitches_rad] - fitted_rad), axis=1)
    # Chance pairs scatter; a camera that has moved is off by the same angle every time.
    limit_rad = np.radians(MAX_OFFSET_DEG)
    limits_rad = np.maximum(limit_rad * max(1, MIN_SAMPLES / len(sides)), 2 * scatter_rad)
    cos, sin = np.cos(middle_rad), np.sin(middle_rad)
    return Offset(
        np.degrees([yaw_rad, pitch_rad]),
        np.array([roll_rad * cos + pitch_rad * sin, roll_rad * sin - pitch_rad * cos, yaw_rad]),
        bool((np.median(np.abs(fitted_rad), axis=1) > limits_rad).any()),
        bool(len(sides) >= MIN_SAMPLES and np.median(np.hypot(yaws_rad, pitches_rad)) < limit_rad),
    )


def _in_words(offset: Offset) -> str:
    yaw_deg, pitch_deg = offset.yaw_and_pitch_deg
    return f"{yaw_deg:+.1f} deg in yaw and {pitch_deg:+.1f} deg in pitch"
