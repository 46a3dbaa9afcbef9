"""The colours and words that every view shares. Views read `/vru/objects` messages."""

from typing import Any

import numpy as np

from vru_perception.arrays import Array
from vru_perception.classes import RoadUserClass
from vru_perception.geometry import invert, transform, yaw_of
from vru_perception.intent.scene import State
from vru_perception.messages.fields import read_pose, read_xyz
from vru_perception.sensors.sets import SensorStatus

Rgb = tuple[int, int, int]

WARNING: Rgb = (255, 60, 60)
CAUTION: Rgb = (255, 185, 40)
CORRIDOR: Rgb = (110, 150, 255)
PLAIN: Rgb = (235, 235, 235)
CLASS_COLOURS: dict[int, Rgb] = {
    RoadUserClass.PEDESTRIAN: (70, 220, 110),
    RoadUserClass.CYCLIST: (60, 205, 245),
}
STATE_COLOURS: dict[int, Rgb] = {
    State.INITIALISING: (170, 170, 170),
    State.OK: (70, 220, 110),
    State.DEGRADED: CAUTION,
    State.BLIND: WARNING,
}


def colour_of(user: Any) -> Rgb:
    if user.warning:
        return WARNING
    return CAUTION if user.crossing > 0.5 else CLASS_COLOURS.get(user.classification, PLAIN)


def name_of(user: Any) -> str:
    return f"{RoadUserClass(user.classification).name.lower()} {user.id}"


def figures_of(user: Any) -> str:
    return f"{np.hypot(user.velocity.x, user.velocity.y):.1f} m/s, cross {user.crossing:.0%}"


def notices(objects: Any) -> list[tuple[str, Rgb]]:
    """Short lines for whatever a driver must know: the state if not OK, and each warning."""
    lines = []
    if objects.state != State.OK:
        faults = [
            f"{sensor.name} {SensorStatus(sensor.status).name.lower().replace('_', ' ')}"
            for sensor in objects.sensors
            if sensor.status != SensorStatus.OK
        ]
        if not objects.ego_motion_known and objects.state != State.BLIND:
            faults.append("no odometry")
        text = ": ".join(filter(None, [State(objects.state).name, ", ".join(faults)]))
        lines.append((text, STATE_COLOURS[objects.state]))
    for user in [user for user in objects.objects if user.warning][:3]:
        due = np.isfinite(user.time_to_conflict_s)
        when = f"conflict in {user.time_to_conflict_s:.1f} s" if due else "in the corridor"
        lines.append((f"WARNING: {name_of(user)}, {when}", WARNING))
    return lines


class CarView:
    """A message's geometry in the base frame, where a view needs no tf and follows the car."""

    def __init__(self, objects: Any) -> None:
        self.car_pose = read_pose(objects.ego_pose.position, objects.ego_pose.orientation)
        self._base_from_frame = invert(self.car_pose)
        corners_m = np.reshape([read_xyz(point) for point in objects.corridor.points], (-1, 3))
        self.corridor_m = transform(self._base_from_frame, corners_m)

    def pose(self, user: Any) -> Array:
        pose = user.pose.pose
        in_base = self._base_from_frame @ read_pose(pose.position, pose.orientation)
        if not user.heading_known:
            in_base[:3, :3] = np.eye(3)
        return in_base

    def yaw_rad(self, user: Any) -> float:
        return yaw_of(self.pose(user))

    def corners_m(self, user: Any) -> Array:
        """Four on the ground, then the four above them."""
        unit = [[x, y, z] for z in (-1, 1) for x, y in ((1, 1), (1, -1), (-1, -1), (-1, 1))]
        return transform(self.pose(user), np.array(unit) * read_xyz(user.size) / 2)

    def path_m(self, user: Any, path: Any) -> Array:
        """On the ground, from the person's feet."""
        start = user.pose.pose.position
        x_m, y_m = np.append(start.x, path.x_m), np.append(start.y, path.y_m)
        z_m = np.full(len(x_m), start.z - user.size.z / 2)
        return transform(self._base_from_frame, np.column_stack([x_m, y_m, z_m]))
