"""A street with a car and people in motion, and what each sensor reads of it at its own stamp."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.clock import SECOND_NS, to_ns
from vru_perception.lab.simulation import rig
from vru_perception.lab.simulation.faults import Faults
from vru_perception.lab.simulation.meshes import placement
from vru_perception.lab.simulation.people import BODY_REACH_M, Person
from vru_perception.lab.simulation.radar import BASE_FROM_RADAR, render_radar
from vru_perception.lab.simulation.raycast import IndexedMesh, Scene
from vru_perception.lab.simulation.street import BLOCK_M

START_NS = 1_700_000_000 * SECOND_NS
FRAME_NS = to_ns(0.1)
ODOMETRY_NS = to_ns(0.02)
# After the LiDAR's stamp. Real sensors do not fire together.
DELAYS_NS = {"lidar": 0, "camera": to_ns(0.008), "thermal": to_ns(0.015), "radar": to_ns(0.018)}
FRAME_IDS = {
    "lidar": "lidar",
    "camera": "camera_optical",
    "thermal": "thermal_optical",
    "radar": "radar",
}
MOUNTINGS = {
    FRAME_IDS["lidar"]: rig.BASE_FROM_LIDAR,
    FRAME_IDS["camera"]: rig.CAMERA.base_from_optical,
    FRAME_IDS["thermal"]: rig.THERMAL.base_from_optical,
}
RADAR_MOUNTING = {FRAME_IDS["radar"]: BASE_FROM_RADAR}
# Skewed, so that code which confuses the odometry frame with the car's own goes visibly wrong.
ODOM_FROM_STREET = placement((12.0, -7.0, 0.0), 0.6)
_JPEG_QUALITY = 92
# Velocities are the change of place over this time.
_INSTANT_S = 0.01


class Car(NamedTuple):
    pose: Array  # Of the rear axle's middle on the ground, in the street's frame.
    speed_mps: float
    yaw_rate_radps: float = 0.0


@dataclass(frozen=True)
class World:
    """The functions take seconds from the start."""

    street: IndexedMesh
    car_at: Callable[[float], Car]
    people_at: Callable[[float], list[Person]]
    night: bool
    fog: bool
    seed: int
    # The street is then moved on block by block, so that it never runs out.
    is_endless: bool = False
    faults: Faults = field(default_factory=Faults)

    def read_lidar(self, stamp_ns: int) -> Array:
        scene, base, _ = self._moment(stamp_ns, "lidar")
        points = rig.render_lidar(scene, base, self._noise(stamp_ns), fog=self.fog)
        return self.faults.scan(points, time_of(stamp_ns))

    def read_camera(self, stamp_ns: int) -> Array:
        """The bytes of a JPEG file."""
        scene, base, _ = self._moment(stamp_ns, "camera")
        image = rig.render_camera(scene, base, self.night, self._noise(stamp_ns), fog=self.fog)
        image = self.faults.picture(image, time_of(stamp_ns))
        return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1]

    def read_thermal(self, stamp_ns: int) -> Array:
        scene, base, _ = self._moment(stamp_ns, "thermal")
        return rig.render_thermal(scene, base, self.night, self._noise(stamp_ns), fog=self.fog)

    def read_radar(self, stamp_ns: int) -> Array:
        scene, base, _ = self._moment(stamp_ns)
        times_s = time_of(stamp_ns), time_of(stamp_ns) + _INSTANT_S
        own_m, own_next_m = ((self.car_at(t).pose @ BASE_FROM_RADAR)[:3, 3] for t in times_s)
        now_m, next_m = ({p.id: p.pose[:3, 3] for p in self.people_at(t)} for t in times_s)
        # A kerb is a step in height, and no speed.
        steps_m = np.reshape([next_m.get(n, at) - at for n, at in now_m.items()], (-1, 3)) * [
            1,
            1,
            0,
        ]
        own_mps = (own_next_m - own_m) / _INSTANT_S
        return render_radar(scene, base, own_mps, steps_m / _INSTANT_S, self._noise(stamp_ns))

    def people_in_sight(self, stamp_ns: int) -> Iterator[tuple[Person, float]]:
        """Everyone, with the share of their body that nothing hides from the LiDAR."""
        scene, base, shift_m = self._moment(stamp_ns)
        lidar_m = (base @ rig.BASE_FROM_LIDAR)[:3, 3]
        for person in self.people_at(time_of(stamp_ns)):
            points_m = person.body_points_m + np.array([shift_m, 0, 0])
            yield person, scene.share_in_sight(lidar_m, points_m, BODY_REACH_M)

    def _moment(self, stamp_ns: int, sensor: str = "") -> tuple[Scene, Array, float]:
        """The scene, the car's pose in it, and how far along x both are from their true place."""
        time_s = self.faults.shown_s(sensor, time_of(stamp_ns))
        pose = self.car_at(time_s).pose
        shift_m = -BLOCK_M * (pose[0, 3] // BLOCK_M) if self.is_endless else 0.0
        people = [person.placed(shift_m) for person in self.people_at(time_s)]
        return Scene(self.street, people), placement((shift_m, 0, 0)) @ pose, shift_m

    def _noise(self, stamp_ns: int) -> np.random.Generator:
        """By stamp, so that a reading does not depend on which others were taken."""
        return np.random.default_rng([self.seed, stamp_ns])


def time_of(stamp_ns: int) -> float:
    return (stamp_ns - START_NS) / SECOND_NS


def frame_stamps_ns(duration_s: float) -> range:
    return range(START_NS, START_NS + max(to_ns(duration_s), 1), FRAME_NS)


def pose_stamps_ns(frame_ns: int) -> range:
    """Those after a frame's stamp, up to and including the next frame's."""
    return range(frame_ns + ODOMETRY_NS, frame_ns + FRAME_NS + 1, ODOMETRY_NS)
