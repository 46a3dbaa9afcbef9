"""Takes the people among another detector's 3D boxes into the base frame."""

from typing import NamedTuple

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.classes import RoadUserClass
from vru_perception.base.errors import BadDataError
from vru_perception.base.geometry import invert, transform
from vru_perception.base.limits import MAX_OBJECTS
from vru_perception.base.scores import MAX_SCORE, STRONG_SCORE
from vru_perception.sensors.ego import EgoMotion
from vru_perception.sensors.frozen import Change, FrozenWatch
from vru_perception.sensors.readers import Reader, SensorFaultError
from vru_perception.sensors.sets import Boxes3d, SensorStatus
from vru_perception.sensors.streams import RawFrame
from vru_perception.settings import SensorSettings, Settings

# As KITTI, nuScenes, Waymo and Autoware name them.
PEDESTRIAN_CLASSES = ("pedestrian", "person", "person_sitting")
CYCLIST_CLASSES = ("cyclist", "bicycle", "bicyclist", "rider")
# Of a LiDAR detector's positions on KITTI, for one that states no covariance.
POSITION_STD_M = 0.1
# A stated covariance outside these is a placeholder.
STATED_STDS_M = (0.01, 10.0)
# From a toddler's width to a tandem's length.
SIZES_M = (0.1, 3.5)
MAX_DISTANCE_M = 1000.0


class RawBoxes(NamedTuple):
    """In the message's frame, each with its likeliest class."""

    class_ids: list[str]
    scores: Array
    centres_m: Array
    forwards: Array  # along each box's length
    sizes_m: Array
    covariances_m2: Array  # of x, y and z


class BoxesReader(Reader):
    def __init__(self, name: str, settings: Settings, ego: EgoMotion) -> None:
        super().__init__(name, settings, ego)
        self._watch = FrozenWatch(_compare)

    def read(self, raw: RawFrame, frame: str, car_pose: Array) -> Boxes3d:
        given, car_from_frame = raw.decode(), invert(car_pose)
        if self._frame_id(raw) == frame and not self._sensor.mounting:
            pose = car_from_frame
        else:
            then = self._car_pose(frame, raw.stamp_ns, car_pose)
            pose = car_from_frame @ then @ self._base_from_sensor(raw)
        # A detector may have nothing to say for minutes, but its numbers never repeat on the move.
        if self._watch.is_stuck(lambda: given.centres_m, frame, car_pose):
            raise SensorFaultError(SensorStatus.FROZEN, "Its boxes stay the same as the car moves.")
        return people_among(given, self._name, self._sensor, raw.stamp_ns, pose)


def people_among(
    given: RawBoxes, name: str, sensor: SensorSettings, stamp_ns: int, base_from_own: Array
) -> Boxes3d:
    classes = _classes(given.class_ids, name, sensor)
    (rows,) = classes.nonzero()
    rows = np.sort(rows[np.argsort(-given.scores[rows], kind="stable")[: MAX_OBJECTS + 1]])
    scores, sizes_m, turn = given.scores[rows], given.sizes_m[rows], base_from_own[:3, :3]
    if not ((scores >= 0) & (scores <= 1)).all():
        raise BadDataError("A person's box has a score that is not from 0 to 1.")
    centres_m = transform(base_from_own, given.centres_m[rows])
    is_near = (np.abs(centres_m) < MAX_DISTANCE_M).all()
    if not (is_near and (sizes_m > 0).all() and np.isfinite(given.forwards[rows]).all()):
        raise BadDataError(
            "A person's box has no size, or a pose that is not a place near the car."
        )
    forwards = given.forwards[rows] @ turn.T
    working_score = sensor.min_score or STRONG_SCORE
    return Boxes3d(
        name,
        stamp_ns,
        centres_m,
        _stated_or_usual(turn[:2] @ given.covariances_m2[rows] @ turn[:2].T),
        sizes_m.clip(*SIZES_M),
        np.arctan2(forwards[:, 1], forwards[:, 0]),
        np.interp(scores, [0, working_score, 1], [0, STRONG_SCORE, 1]).clip(max=MAX_SCORE),
        classes[rows],
        sensor.range_m or 0.0,
        float(np.radians(sensor.field_of_view_deg or 360.0)),
    )


def _classes(class_ids: list[str], name: str, sensor: SensorSettings) -> Array:
    """Unknown for whatever is not a person."""
    is_set = sensor.pedestrian_classes or sensor.cyclist_classes
    if not is_set and (numbers := [each for each in class_ids if not each or each.isdigit()]):
        raise BadDataError(
            f"Its classes have no names, such as {numbers[0][:20]!r}; set sensors.{name}."
            "pedestrian_classes and cyclist_classes."
        )
    kinds = {
        class_id.lower(): kind
        for kind, listed in (
            (RoadUserClass.PEDESTRIAN, sensor.pedestrian_classes or PEDESTRIAN_CLASSES),
            (RoadUserClass.CYCLIST, sensor.cyclist_classes or CYCLIST_CLASSES),
        )
        for class_id in listed
    }
    return np.array(
        [kinds.get(each.lower(), RoadUserClass.UNKNOWN) for each in class_ids], np.uint8
    )


def _stated_or_usual(stated_m2: Array) -> Array:
    stated_m2 = np.nan_to_num(stated_m2, posinf=0, neginf=0).clip(-1e6, 1e6)
    stated_m2 = (stated_m2 + stated_m2.swapaxes(1, 2)) / 2
    stds_m = np.sqrt(np.linalg.eigvalsh(stated_m2).clip(min=0))
    is_sound = ((stds_m >= STATED_STDS_M[0]) & (stds_m <= STATED_STDS_M[1])).all(axis=1)
    return np.where(is_sound[:, None, None], stated_m2, POSITION_STD_M**2 * np.eye(2))


def _compare(old_m: Array, new_m: Array, _: Array) -> Change:
    return Change.STUCK if len(new_m) and np.array_equal(old_m, new_m) else Change.CHANGED
