"""Reads a bag through the sync stage, and keeps what the measurements need."""

from collections import Counter, deque
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from tqdm import tqdm

from vru_perception.bags.feed import BagFeed
from vru_perception.bags.reader import BagReader
from vru_perception.base.arrays import Array
from vru_perception.base.errors import BadDataError
from vru_perception.base.geometry import from_roll_pitch_yaw, make_pose
from vru_perception.detection.camera.coverage import CameraCoverages
from vru_perception.detection.lidar.mounting_watch import MountingWatch
from vru_perception.detection.lidar.survey import scan_coverages
from vru_perception.detection.radar.coverage import RadarCoverages
from vru_perception.fusion.coverage import CoverageKeeper
from vru_perception.sensors.readers import Calibration, CameraReader
from vru_perception.sensors.sets import Coverage, SensorHealth, SensorSet, SensorStatus
from vru_perception.sensors.stage import SyncStage
from vru_perception.settings import Settings
from vru_perception.tools.health_tally import HealthTally
from vru_perception.tools.measuring.moments import Moments
from vru_perception.viz.pictures import draw_lidar_over_camera

# A LiDAR's ground and heading are measured about this often, however long the bag.
GAUGINGS = 60
# In a bag of more sets than this, coverage is measured in every second set, and so on.
COVERED_SETS, MAX_COVERAGE_STRIDE = 600, 10
# A second reading, with mended settings, needs no more of the drive than this.
PART_M = 300.0
# A recorder does not start or stop every topic at once.
EDGE_SETS = 2


class Reading:
    def __init__(self, bag: BagReader, settings: Settings, in_part: bool = False) -> None:
        self.settings, self._bag, self._sync = settings, bag, SyncStage(settings)
        self._names = {sensor.topic: name for name, sensor in settings.sensors.items()}
        self._set_count = min(bag.topics[topic].count or 10**9 for topic in self._names)
        if in_part:
            self._set_count = min(self._set_count, COVERED_SETS)
        base_height_m = settings.vehicle.base_height_m
        rest = min(self._set_count // GAUGINGS, 100)
        self._watch = MountingWatch(base_height_m, 4 * GAUGINGS, rest)
        # Whether a camera is blinded does not depend on the model.
        self._cameras, self._radars = CameraCoverages(np.ones_like, base_height_m), RadarCoverages()
        self.gauges = self._watch.gauges
        self.moments, self.health = Moments(self._sync.ego), HealthTally()
        # Each frame's stamp and arrival.
        self.times_ns: dict[str, list[tuple[int, int]]] = {name: [] for name in settings.sensors}
        self.ego_details: Counter[str] = Counter()
        self.ego_known_count = 0
        self.pictures: dict[str, Array] = {}
        self.problems = self._read(BagFeed(bag, settings, self._sync), in_part)

    def lidar_mountings(self) -> dict[str, Array]:
        """As the settings or tf state them."""
        mountings, base = {}, self.settings.ego.base_frame
        for name, gauge in self.gauges.items():
            sensor, message = self.settings.sensors[name], None
            if given := sensor.mounting:
                turn = from_roll_pitch_yaw(np.radians(given.roll_pitch_yaw_deg))
                mountings[name] = make_pose(given.xyz_m, turn)
            elif sensor.frame_id or (message := self._first_message(sensor.topic)):
                frame_id = message.header.frame_id.lstrip("/") if message else sensor.frame_id or ""
                stamp_ns = self.times_ns[name][-1][0]
                pose = self._sync.ego.transforms.lookup(base, frame_id, stamp_ns, hold=True)
                # The frame of a registered cloud is not where its sensor is.
                if pose is not None and np.allclose(pose[:3, 3], gauge.origin_m, atol=0.5):
                    mountings[name] = pose
        return mountings

    def calibration(self, name: str) -> tuple[Calibration, Any]:
        """Of a camera that has given a frame; and its CameraInfo, if that is where it is from."""
        reader, sensor = self._sync.readers[name], self.settings.sensors[name]
        assert isinstance(reader, CameraReader) and reader.calibration
        info = None if sensor.intrinsics else self._first_message(sensor.camera_info_topic)
        return reader.calibration, info

    def _first_message(self, topic: str) -> Any:
        for message in self._bag.messages([topic]):
            with suppress(BadDataError):
                return message.decode()
        return None

    def _read(self, feed: BagFeed, in_part: bool) -> list[str]:
        keeper, stride = CoverageKeeper(), self._set_count // COVERED_SETS + 1
        stride, covered = min(stride, MAX_COVERAGE_STRIDE), set[str]()
        first: list[list[SensorHealth]] = []
        last: deque[list[SensorHealth]] = deque()
        with tqdm(total=feed.message_count, desc="check", leave=False, disable=None) as progress:

            def note(topic: str) -> None:
                progress.update()
                name = self._names.get(topic)
                if name and (stream := self._sync.streams[name]).newest_ns is not None:
                    self.times_ns[name].append((stream.newest_ns, stream.heard_ns))

            for index, sensor_set in enumerate(map(self._watch.mend, feed.sets(note))):
                context = sensor_set.context
                if index % stride == 0:
                    covered.clear()
                giving = {each.name for each in context.sensors if each.contributed}
                coverages = [] if giving <= covered else self._coverages(sensor_set)
                covered |= giving
                sensors = keeper.add_to(context, coverages).sensors
                (first if index < EDGE_SETS else last).append(sensors)
                if len(last) > EDGE_SETS:
                    self.health.add(last.popleft())
                if any(each.status != SensorStatus.SILENT for each in context.sensors):
                    self.ego_details[context.ego.detail] += 1
                    self.ego_known_count += context.ego.known
                self.moments.add(sensor_set)
                # From the middle of the bag if it can be, since a drive often starts in a garage.
                self._draw(sensor_set, again=index == self._set_count // 2)
                if in_part and self.moments.driven_m > PART_M:
                    break
        for sensors in [*first, *last]:
            self.health.add(map(self._excused, sensors))
        return feed.problems()

    def _excused(self, sensor: SensorHealth) -> SensorHealth:
        is_absent = sensor.status in (SensorStatus.SILENT, SensorStatus.LATE)
        works = self.health.counts[sensor.name, SensorStatus.OK]
        return replace(sensor, detail="") if is_absent and works else sensor

    def _coverages(self, sensor_set: SensorSet) -> list[Coverage]:
        coverages = scan_coverages(sensor_set.scans, self.settings.vehicle.base_height_m)
        coverages += self._cameras.measure(sensor_set.context, sensor_set.frames)
        return coverages + [self._radars.measure(each) for each in sensor_set.radars]

    def _draw(self, sensor_set: SensorSet, again: bool) -> None:
        for frame in sensor_set.frames:
            if sensor_set.scans and (again or frame.view.name not in self.pictures):
                pooled = replace(sensor_set.scans[0], points_m=sensor_set.points_m)
                car_pose = sensor_set.context.ego.pose
                self.pictures[frame.view.name] = draw_lidar_over_camera(frame, pooled, car_pose)
