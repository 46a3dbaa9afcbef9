"""Examines a bag's rig with the sync stage itself, and words what is wrong and how to mend it."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from tqdm import tqdm

from vru_perception.bags.feed import BagFeed
from vru_perception.bags.reader import BagReader
from vru_perception.base.arrays import Array
from vru_perception.base.clock import SECOND_NS
from vru_perception.base.ground_plane import plane_near_car
from vru_perception.detection.camera.coverage import CameraCoverages
from vru_perception.detection.detections import LidarClusters
from vru_perception.detection.lidar.survey import survey
from vru_perception.detection.radar.coverage import RadarCoverages
from vru_perception.fusion.coverage import CoverageKeeper
from vru_perception.sensors.sets import SensorSet, SensorStatus
from vru_perception.sensors.stage import SyncStage
from vru_perception.settings import Settings
from vru_perception.tools.health_tally import HealthTally
from vru_perception.viz.pictures import draw_lidar_over_camera

# More than a frame's jitter: at least one frame is missing.
GAP_PERIODS = 1.8
SAMPLES = 10
# Less than this is suspension travel, a road's camber, or the height map's own error.
MAX_HEIGHT_ERROR_M = 0.15
MAX_TILT_DEG = 3.0
MAX_DRIFT_S = 0.1


@dataclass(frozen=True)
class Timing:
    frame_count: int = 0
    rate_hz: float = np.nan
    gap_count: int = 0
    longest_gap_s: float = np.nan
    offset_s: float = np.nan  # stamp minus log time
    drift_s: float = 0.0  # of that offset, from the start to the end

    @classmethod
    def of(cls, stamps_and_arrivals_ns: list[tuple[int, int]]) -> "Timing":
        if not stamps_and_arrivals_ns:
            return cls()
        stamps_ns, arrivals_ns = np.transpose(stamps_and_arrivals_ns)
        offsets_s, steps_s = (stamps_ns - arrivals_ns) / SECOND_NS, np.diff(stamps_ns) / SECOND_NS
        steps_s = steps_s[steps_s > 0]
        if not len(steps_s):
            return cls(len(stamps_ns), offset_s=np.median(offsets_s))
        period_s, quarter = np.median(steps_s), max(1, len(offsets_s) // 4)
        return cls(
            len(stamps_ns),
            1 / period_s,
            int((steps_s > GAP_PERIODS * period_s).sum()),
            steps_s.max(),
            np.median(offsets_s),
            (np.median(offsets_s[-quarter:]) - np.median(offsets_s[:quarter])) / 0.75,
        )


@dataclass
class Findings:
    timings: dict[str, Timing] = field(default_factory=dict)
    health: HealthTally = field(default_factory=HealthTally)
    ego: str = ""
    faults: list[str] = field(default_factory=list)
    # Settings that mend faults, by their dotted names.
    fixes: dict[str, Any] = field(default_factory=dict)
    pictures: dict[str, Array] = field(default_factory=dict)


def check_bag(bag: BagReader, settings: Settings) -> Findings:
    sync, findings = SyncStage(settings), Findings()
    feed = BagFeed(bag, settings, sync)
    names = {sensor.topic: name for name, sensor in settings.sensors.items()}
    times_ns: dict[str, list[tuple[int, int]]] = defaultdict(list)
    ego_details: Counter[str] = Counter()
    planes: list[Array] = []
    base_height_m, keeper = settings.vehicle.base_height_m, CoverageKeeper()
    # Whether a camera is blinded does not depend on the model.
    cameras, radars = CameraCoverages(np.ones_like, base_height_m), RadarCoverages()
    with tqdm(total=feed.message_count, desc="check", leave=False, disable=None) as progress:

        def note(topic: str) -> None:
            progress.update()
            if topic in names and (stream := sync.streams[names[topic]]).newest_ns is not None:
                times_ns[names[topic]].append((stream.newest_ns, stream.heard_ns))

        set_count = min(bag.topics[topic].count or np.inf for topic in names)
        every = max(1, int(min(set_count, 1e9)) // SAMPLES)
        for index, sensor_set in enumerate(feed.sets(note)):
            scanned = survey(sensor_set.scans, base_height_m)
            coverages = scanned.coverages + cameras.measure(sensor_set)
            coverages += map(radars.measure, sensor_set.radars)
            findings.health.add(keeper.add_to(sensor_set.context, coverages).sensors)
            if any(s.status != SensorStatus.SILENT for s in sensor_set.context.sensors):
                ego_details[sensor_set.context.ego.detail] += 1
            if index % every == 0 or (sensor_set.scans and not planes):
                planes += _ground_planes(scanned.lidars)
            # From the middle of the bag if it can be, since a drive often starts in a garage.
            _draw(sensor_set, findings.pictures, again=index == every * SAMPLES // 2)

    findings.timings = {name: Timing.of(times_ns[name]) for name in settings.sensors_by_rank}
    findings.faults = findings.health.fault_lines()
    _judge_clocks(findings, settings)
    _judge_ego(findings, ego_details)
    if planes:
        _judge_ground(findings, np.median(planes, axis=0), settings)
    findings.faults += feed.problems()
    return findings


def _ground_planes(lidars: list[LidarClusters]) -> list[Array]:
    planes = [plane_near_car(lidar.ground_m) for lidar in lidars]
    return [plane for plane in planes if plane is not None]


def _draw(sensor_set: SensorSet, pictures: dict[str, Array], again: bool) -> None:
    for frame in sensor_set.frames:
        if sensor_set.scans and (again or frame.view.name not in pictures):
            car_pose = sensor_set.context.ego.pose
            pooled = replace(sensor_set.scans[0], points_m=sensor_set.points_m)
            pictures[frame.view.name] = draw_lidar_over_camera(frame, pooled, car_pose)


def _judge_clocks(findings: Findings, settings: Settings) -> None:
    off = [name for name, status in findings.health.counts if status == SensorStatus.CLOCK_OFF]
    good = [t for name, t in findings.timings.items() if name not in off and t.frame_count]
    usual_offset_s = np.median([timing.offset_s for timing in good] or [0])
    usual_drift_s = min((timing.drift_s for timing in good), key=abs, default=0)
    for name, timing in findings.timings.items():
        if np.isnan(timing.rate_hz) and name in off:
            findings.fixes[f"sensors.{name}.stamp_source"] = "arrival"
        elif timing.frame_count > 8 and abs(timing.drift_s - usual_drift_s) > MAX_DRIFT_S:
            findings.fixes[f"sensors.{name}.stamp_source"] = "arrival"
            findings.faults.append(
                f"{name}: Its clock moves by {timing.drift_s - usual_drift_s:+.2f} s during the "
                f"bag; set sensors.{name}.stamp_source to arrival."
            )
        elif name in off:
            offset_s = settings.sensors[name].clock_offset_s + usual_offset_s - timing.offset_s
            findings.fixes[f"sensors.{name}.clock_offset_s"] = round(float(offset_s), 3)


def _judge_ego(findings: Findings, details: Counter[str]) -> None:
    known, total = details.pop("", 0), details.total()
    total += known
    findings.ego = f"known in {known} of {total} sets"
    for detail, count in details.most_common(1):
        findings.faults.append(f"The car's motion, in {count} of {total} sets: {detail}")


def _judge_ground(findings: Findings, plane: Array, settings: Settings) -> None:
    base, height_m = settings.ego.base_frame, round(float(-plane[2]), 2)
    if abs(height_m - settings.vehicle.base_height_m) > MAX_HEIGHT_ERROR_M:
        findings.fixes["vehicle.base_height_m"] = float(np.clip(height_m, -1, 5))
        findings.faults.append(
            f"The LiDAR puts {base} {height_m:.2f} m above the ground; if its mounting is right, "
            f"set vehicle.base_height_m to {height_m}, which cameras need without it."
        )
    pitch_deg, roll_deg = np.degrees(np.arctan(plane[:2]))
    if np.hypot(pitch_deg, roll_deg) > MAX_TILT_DEG:
        lidar = next(iter(settings.sensors_by_rank))
        findings.faults.append(
            f"{lidar}: The ground rises {pitch_deg:+.1f} deg ahead and {roll_deg:+.1f} deg to the "
            f"left throughout; if the road does not, correct its tf or sensors.{lidar}.mounting."
        )
