"""Puts a simulated world through the pipeline for several sensor sets, rendering it once."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import cv2
from numpy.lib.recfunctions import structured_to_unstructured

from vru_perception.bags.drive_writer import BASE_FRAME, ODOM_FRAME
from vru_perception.base.clock import Now
from vru_perception.config import from_parameters, to_parameters
from vru_perception.detection.camera.road_evidence import EVIDENCE_NAME
from vru_perception.detection.detections import Detections
from vru_perception.detection.stage import DetectionStage
from vru_perception.lab.simulation import rig
from vru_perception.lab.simulation.world import (
    DELAYS_NS,
    FRAME_IDS,
    MOUNTINGS,
    ODOM_FROM_STREET,
    RADAR_MOUNTING,
    World,
    pose_stamps_ns,
    time_of,
)
from vru_perception.messages.inputs import connect_inputs
from vru_perception.pipeline import LaterStages, Result
from vru_perception.sensors.sets import LidarScan, RadarReturns, SensorSet
from vru_perception.sensors.stage import SyncStage
from vru_perception.settings import Settings

Sensors = frozenset[str]
# The simulated car decides these, whatever a config file says, but it brakes as the file has it.
_SIMULATED_SECTIONS, _BRAKING = ("sensors.", "ego.", "vehicle."), "vehicle.braking_"


class Rigs:
    """The rig with every sensor in use detects. The others take their sensors' share of that."""

    def __init__(self, world: World, settings: Settings, sets: Sequence[Sensors]) -> None:
        self._world = world
        self._whole = frozenset().union(*sets)
        self._rigs = {each: _Rig(world, settings, each) for each in [self._whole, *sets]}

    def drop(self, sensors: Sensors) -> None:
        if sensors != self._whole:
            del self._rigs[sensors]

    def step(self, stamp_ns: int) -> list[tuple[Sensors, Result]]:
        """Renders the frame at a LiDAR stamp, and gives what each rig makes of it."""
        readings = {name: self._read(name, stamp_ns + DELAYS_NS[name]) for name in self._whole}
        found: dict[tuple[str, int], Any] = {}
        results = []
        for sensors, each in self._rigs.items():
            for sensor_set in each.sets(stamp_ns, readings):
                detections = _share_of(sensor_set, found) or each.detection.process(sensor_set)
                if sensors == self._whole:
                    found |= {
                        (c.view.name, c.view.stamp_ns): detections for c in detections.cameras
                    }
                    found |= dict.fromkeys(
                        _keys([*sensor_set.scans, *sensor_set.radars]), detections
                    )
                results.append((sensors, each.later.complete(sensor_set, detections)))
        return results

    def _read(self, name: str, stamp_ns: int) -> Any:
        """As the sync stage has it after decoding the sensor's message."""
        if name == "lidar":
            return self._world.read_lidar(stamp_ns)[:, :3].copy(), None
        if name == "radar":
            return structured_to_unstructured(self._world.read_radar(stamp_ns), float)
        if name == "camera":
            return cv2.imdecode(self._world.read_camera(stamp_ns), cv2.IMREAD_COLOR)
        return self._world.read_thermal(stamp_ns)


class _Rig:
    def __init__(self, world: World, settings: Settings, sensors: Sensors) -> None:
        self._world, self._settings = world, rig_settings(settings, sensors)
        self._sync, self.later = SyncStage(self._settings), LaterStages(self._settings)
        # Gives the cameras their intrinsics.
        connect_inputs(self._settings, self._sync)
        for frame_id, mounting in (MOUNTINGS | RADAR_MOUNTING).items():
            self._sync.ego.transforms.add_static(BASE_FRAME, frame_id, mounting)

    @cached_property
    def detection(self) -> DetectionStage:
        """Most rigs never detect for themselves."""
        return DetectionStage(self._settings.detection)

    def sets(self, frame_ns: int, readings: dict[str, Any]) -> Iterator[SensorSet]:
        if self._sync.ego.stream.newest_ns is None:
            self._add_pose(frame_ns)
        for name in self._settings.sensors_by_rank:
            stamp_ns, decode = frame_ns + DELAYS_NS[name], partial(readings.get, name)
            self._sync.add_frame(name, stamp_ns, FRAME_IDS[name], decode, Now(stamp_ns, stamp_ns))
        for pose_ns in pose_stamps_ns(frame_ns):
            self._add_pose(pose_ns)
            yield from self._sync.poll(Now(pose_ns, pose_ns))

    def _add_pose(self, stamp_ns: int) -> None:
        pose = ODOM_FROM_STREET @ self._world.car_at(time_of(stamp_ns)).pose
        self._sync.ego.add_transform(ODOM_FRAME, BASE_FRAME, stamp_ns, pose, stamp_ns)


def rig_settings(settings: Settings, sensors: Sensors) -> Settings:
    given = to_parameters(settings, only_given=True)
    parameters = {
        key: value
        for key, value in given.items()
        if key.startswith(_BRAKING) or not key.startswith(_SIMULATED_SECTIONS)
    }
    parameters |= {f"sensors.{name}.topic": f"/{name}" for name in sorted(sensors)}
    for name, camera in (("camera", rig.CAMERA), ("thermal", rig.THERMAL)):
        if name in sensors:
            (fx_px, _, cx_px), (_, fy_px, cy_px), _ = camera.matrix
            parameters[f"sensors.{name}.intrinsics"] = {
                "width_px": camera.width,
                "height_px": camera.height,
                **{"fx_px": fx_px, "fy_px": fy_px, "cx_px": cx_px, "cy_px": cy_px},
            }
    return from_parameters(parameters)


def _share_of(sensor_set: SensorSet, found: dict[tuple[str, int], Any]) -> Detections | None:
    """None if not yet detected."""
    cameras = [(frame.view.name, frame.view.stamp_ns) for frame in sensor_set.frames]
    lidars, radars = _keys(sensor_set.scans), _keys(sensor_set.radars)
    if not found.keys() >= {*cameras, *lidars, *radars}:
        return None
    boxes = [c for key in cameras for c in found[key].cameras if c.view.name == key[0]]
    coverages = [
        c for key in lidars + cameras + radars for c in found[key].coverages if c.name == key[0]
    ]
    scanned = found[lidars[0]] if lidars else Detections(sensor_set.context, [], [])
    targets = [each for key in radars for each in found[key].radars]
    road = [each for each in scanned.context.road if each.name != EVIDENCE_NAME]
    pictured = [each for key in cameras if key[0] == "camera" for each in found[key].context.road]
    road += [each for each in pictured if each.name == EVIDENCE_NAME]
    context = replace(sensor_set.context, road=road)
    return replace(scanned, context=context, cameras=boxes, coverages=coverages, radars=targets)


def _keys(scans: Iterable[LidarScan | RadarReturns]) -> list[tuple[str, int]]:
    return [(scan.name, scan.stamp_ns) for scan in scans]
