"""Steps through the story and writes what each sensor sees at its own stamp."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from vru_perception.arrays import Array
from vru_perception.bags.drive_writer import DriveWriter
from vru_perception.clock import SECOND_NS, to_ns
from vru_perception.geometry import transform
from vru_perception.simulation import rig
from vru_perception.simulation.meshes import join, placement, unit
from vru_perception.simulation.raycast import IndexedMesh, Scene
from vru_perception.simulation.story import Person, car_at, people_at
from vru_perception.simulation.street import BLOCK_M, build_street

START_NS = 1_700_000_000 * SECOND_NS

_FRAME_NS = to_ns(0.1)
_ODOMETRY_NS = to_ns(0.02)
# After the LiDAR's stamp. Real sensors do not fire together.
_CAMERA_DELAY_NS, _THERMAL_DELAY_NS = to_ns(0.008), to_ns(0.015)
# Skewed, so that code which confuses the odometry frame with the car's own goes visibly wrong.
_ODOM_FROM_STREET = placement((12.0, -7.0, 0.0), 0.6)
_LIDAR_FRAME, _CAMERA_FRAME, _THERMAL_FRAME = "lidar", "camera_optical", "thermal_optical"
_JPEG_QUALITY = 92
# Shares of the body hidden, from which it counts as partly and as mostly occluded.
_OCCLUSION_LEVELS = (0.15, 0.5)
# A body, with its bicycle, lies within this of its own axis.
_BODY_REACH_M = 1.0


@dataclass(frozen=True)
class _Moment:
    """The scene's frame is the street's, moved on block by block so that it never runs out."""

    stamp_ns: int
    scene: Scene
    people: list[Person]
    scene_from_street: Array
    street_from_base: Array

    @property
    def scene_from_base(self) -> Array:
        return self.scene_from_street @ self.street_from_base


def record_drive(out: Path, *, seed: int, duration_s: float, night: bool, force: bool) -> None:
    rng = np.random.default_rng(seed)
    with DriveWriter(out, force=force) as writer:
        street = IndexedMesh(build_street(rng))
        mountings = {
            _LIDAR_FRAME: rig.BASE_FROM_LIDAR,
            _CAMERA_FRAME: rig.CAMERA.base_from_optical,
            _THERMAL_FRAME: rig.THERMAL.base_from_optical,
        }
        writer.write_static_transforms(START_NS, mountings)
        _write_ego(writer, START_NS)
        stamps_ns = range(START_NS, START_NS + max(to_ns(duration_s), 1), _FRAME_NS)
        for stamp_ns in tqdm(stamps_ns, desc="Simulating", unit="frame", disable=None):
            _write_lidar_and_truth(writer, _moment(street, stamp_ns, seed), rng)
            _write_camera(writer, _moment(street, stamp_ns + _CAMERA_DELAY_NS, seed), night, rng)
            _write_thermal(writer, _moment(street, stamp_ns + _THERMAL_DELAY_NS, seed), night, rng)
            for pose_ns in range(stamp_ns, stamp_ns + _FRAME_NS, _ODOMETRY_NS):
                _write_ego(writer, pose_ns + _ODOMETRY_NS)


def _story_time_s(stamp_ns: int) -> float:
    return (stamp_ns - START_NS) / SECOND_NS


def _moment(street: IndexedMesh, stamp_ns: int, seed: int) -> _Moment:
    time_s = _story_time_s(stamp_ns)
    street_from_base, _ = car_at(time_s)
    scene_from_street = placement((-BLOCK_M * (street_from_base[0, 3] // BLOCK_M), 0, 0))
    people = people_at(time_s, seed)
    scene = Scene(street, IndexedMesh(join(person.mesh(scene_from_street) for person in people)))
    return _Moment(stamp_ns, scene, people, scene_from_street, street_from_base)


def _write_ego(writer: DriveWriter, stamp_ns: int) -> None:
    street_from_base, speed_mps = car_at(_story_time_s(stamp_ns))
    writer.write_ego(stamp_ns, _ODOM_FROM_STREET @ street_from_base, (speed_mps, 0, 0), (0, 0, 0))


def _write_camera(
    writer: DriveWriter, moment: _Moment, night: bool, rng: np.random.Generator
) -> None:
    image = rig.render_camera(moment.scene, moment.scene_from_base, night, rng)
    _, jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])
    size_px = rig.CAMERA.width, rig.CAMERA.height
    writer.write_compressed_image(
        "camera", moment.stamp_ns, _CAMERA_FRAME, rig.CAMERA.matrix, jpeg.tobytes(), size_px=size_px
    )


def _write_thermal(
    writer: DriveWriter, moment: _Moment, night: bool, rng: np.random.Generator
) -> None:
    counts = rig.render_thermal(moment.scene, moment.scene_from_base, night, rng)
    writer.write_image("thermal", moment.stamp_ns, _THERMAL_FRAME, rig.THERMAL.matrix, counts)


def _write_lidar_and_truth(writer: DriveWriter, moment: _Moment, rng: np.random.Generator) -> None:
    points = rig.render_lidar(moment.scene, moment.scene_from_base, rng)
    writer.write_cloud(moment.stamp_ns, _LIDAR_FRAME, points)
    for person in moment.people:
        writer.write_truth(
            moment.stamp_ns,
            person.id,
            person.road_user_class,
            transform(_ODOM_FROM_STREET, person.centre_m),
            _ODOM_FROM_STREET @ moment.street_from_base,
            _occlusion(moment, person),
        )


def _occlusion(moment: _Moment, person: Person) -> int:
    """From the sight lines between the LiDAR and a column of points that fills the body."""
    steps = np.linspace(0.1, 0.95, 24)
    around_rad = 2.4 * np.arange(len(steps))  # The golden angle spreads them evenly.
    column_m = np.column_stack(
        [0.2 * np.cos(around_rad), 0.2 * np.sin(around_rad), person.height_m * steps]
    )
    lidar_m = (moment.scene_from_base @ rig.BASE_FROM_LIDAR)[:3, 3].astype(np.float32)
    targets_m = transform(moment.scene_from_street @ person.pose, column_m)
    sight_m = (targets_m - lidar_m).astype(np.float32)
    lengths_m = np.linalg.norm(sight_m, axis=1) - _BODY_REACH_M
    clear = moment.scene.is_clear(np.tile(lidar_m, (len(steps), 1)), unit(sight_m), lengths_m)
    return int(np.searchsorted(_OCCLUSION_LEVELS, 1 - clear.mean()))
