"""The detection stage: each camera's boxes and poses, the LiDARs' shapes, each radar's targets."""

from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.clock import to_ns
from vru_perception.base.errors import BadDataError
from vru_perception.base.scores import HINT_SCORE, STRONG_SCORE
from vru_perception.detection.camera.appearance import describe
from vru_perception.detection.camera.attention import Attention
from vru_perception.detection.camera.bands import scaled_image
from vru_perception.detection.camera.carrying import BoxCarrier
from vru_perception.detection.camera.coverage import CameraCoverages
from vru_perception.detection.camera.finder import PeopleFinder
from vru_perception.detection.camera.posing import PoseStep
from vru_perception.detection.camera.road_evidence import CameraRoads
from vru_perception.detection.declared_coverage import declared_coverage
from vru_perception.detection.detections import (
    CameraBoxes,
    Detections,
)
from vru_perception.detection.lidar.mounting_watch import MountingWatch
from vru_perception.detection.lidar.survey import Survey, survey
from vru_perception.detection.radar.coverage import RadarCoverages
from vru_perception.detection.radar.crossing import CrossingFinder
from vru_perception.detection.radar.targets import find_targets
from vru_perception.sensors.sets import (
    CameraFrame,
    Coverage,
    SensorSet,
    SensorStatus,
    SetContext,
)
from vru_perception.settings import DetectionSettings, IntentSettings, VehicleSettings

# In this time a car that turns at 0.4 rad/s moves someone at 30 m by half their width. Frames
# farther apart are detected one by one, and meet in 3D, each at its own stamp.
MAX_PAIR_SKEW_NS = to_ns(0.025)
# Boxes from here up to the threshold continue tracks. Half-hidden people score about this.
WEAK_SCORE = 0.2

_NO_GROUND = np.empty((0, 3))


class DetectionStage:
    def __init__(
        self,
        settings: DetectionSettings,
        vehicle: VehicleSettings | None = None,
        intent: IntentSettings | None = None,
    ) -> None:
        vehicle = vehicle or VehicleSettings()
        base_height_m = vehicle.base_height_m
        self._attention = Attention(vehicle, intent or IntentSettings(), settings.look_everywhere)
        self._scanned: list[Coverage] = []
        self._fused_with: dict[str, str] = {}
        self._finder = PeopleFinder(settings)
        self.detector = self._finder.detector
        self._base_height_m = base_height_m
        self._ground_m: Array = _NO_GROUND
        self._carriers: dict[str, BoxCarrier] = defaultdict(BoxCarrier)
        self._coverages = CameraCoverages(self.detector.info.recall_at, base_height_m)
        self._mountings = MountingWatch(base_height_m)
        self._radar_coverages = RadarCoverages()
        self._crossings: dict[str, CrossingFinder] = defaultdict(CrossingFinder)
        self._pose_step = PoseStep(settings, on_gpu=self.detector.provider != "cpu")
        self._roads = CameraRoads(self.detector, settings.road_every, base_height_m)
        self._detect_every = settings.detect_every
        self._lidar_thread = ThreadPoolExecutor(1, "lidar")
        self._epoch = self._sets_unlooked = 0
        self._seeks_kerbs = False

    def process(self, sensor_set: SensorSet) -> Detections:
        sensor_set = self._mountings.mend(sensor_set)
        context, frames = sensor_set.context, sensor_set.frames
        if context.epoch != self._epoch:
            self._epoch = context.epoch
            self._ground_m = _NO_GROUND
            self._carriers.clear()
            self._crossings.clear()
            self._roads.reset()
            self._sets_unlooked, self._seeks_kerbs = 0, False
        # Kerbs do not move, so every second scan is enough.
        self._seeks_kerbs ^= bool(sensor_set.scans)
        turn_per_m = context.ego.turn_per_m if self._seeks_kerbs else None
        # The network leaves gaps on the cores, and waits for no GIL, so the scan fits beside it.
        surveyed = self._lidar_thread.submit(
            survey, sensor_set.scans, self._base_height_m, turn_per_m
        )
        try:
            cameras = self._look(context, frames, surveyed, sensor_set.is_behind)
            coverages = self._coverages.newest(context, frames)
            coverages = list(map(self._attention.aged, coverages, frames))
        except BadDataError as error:
            # A model that fails has not seen an empty road.
            context, cameras, coverages = _with_failed(context, frames, str(error)), [], []
        lidars, shapes, lidar_coverages, road = surveyed.result()
        # The next set's bands follow this ground, so that the network need not wait for a scan.
        self._ground_m = np.vstack([_NO_GROUND, *(lidar.ground_m for lidar in lidars)])
        context = replace(context, road=road + self._roads.evidence(context, self._ground_m))
        coverages += map(self._radar_coverages.measure, sensor_set.radars)
        radars = [
            self._crossings[scan.name].mark(find_targets(scan, self._base_height_m), scan, context)
            for scan in sensor_set.radars
        ]
        self._scanned = lidar_coverages or self._scanned
        boxes_3d = sensor_set.boxes_3d
        coverages += [declared_coverage(boxes) for boxes in boxes_3d if boxes.range_m]
        return Detections(
            context, cameras, lidars, shapes, lidar_coverages + coverages, radars, boxes_3d
        )

    def _look(
        self,
        context: SetContext,
        frames: list[CameraFrame],
        surveyed: Future[Survey],
        is_behind: bool,
    ) -> list[CameraBoxes]:
        if not frames:
            return []
        coverages = self._coverages.newest(context, frames)
        choice = self._attention.choose(context, frames, coverages + self._scanned)
        skip = self._skips(frames, is_behind)
        chosen, others = _split(frames, choice.names)
        self._coverages.measure(context, chosen)
        chosen, others = ([], frames) if skip else (chosen, others)
        cameras = self._detected(context, chosen)
        if others and not skip:
            wanted = self._cannot_wait(others, choice.is_shedding).union(cameras)
            wanted = self._attention.for_newcomers(
                context, frames, surveyed.result().shapes, wanted
            )
            chosen, others = _split(others, wanted)
            self._coverages.measure(context, chosen)
            cameras |= self._detected(context, chosen)
        cameras |= {frame.view.name: self._carried(frame) for frame in others}
        described = [_with_appearances(cameras[frame.view.name], frame) for frame in frames]
        return described if is_behind else self._pose_step.add_postures(context, frames, described)

    def _skips(self, frames: list[CameraFrame], is_behind: bool) -> bool:
        """Whether the detector rests in this set."""
        may_skip = self._sets_unlooked + 1 < max(self._detect_every, 2 * is_behind)
        skips = may_skip and all(self._carriers[f.view.name].can_carry(f) for f in frames)
        self._sets_unlooked = (self._sets_unlooked + 1) * skips
        return skips

    def _cannot_wait(self, frames: list[CameraFrame], is_shedding: bool) -> set[str]:
        carriers = [(frame, self._carriers[frame.view.name]) for frame in frames]
        return {
            frame.view.name
            for frame, carrier in carriers
            if carrier.needs_look(frame) or not (is_shedding or carrier.can_carry(frame))
        }

    def _carried(self, frame: CameraFrame) -> CameraBoxes:
        boxes = self._carriers[frame.view.name].complete(frame, None)
        return CameraBoxes(frame.view, boxes, self._fused_with.get(frame.view.name, ""))

    def _detected(self, context: SetContext, frames: list[CameraFrame]) -> dict[str, CameraBoxes]:
        """By name: what the detector finds, and those whom it has only just missed."""
        found, cameras = self._find_people(context, frames) if frames else [], {}
        self._attention.note_looks(frames)
        for frame, camera in zip(frames, found, strict=True):
            name = frame.view.name
            cameras[name] = replace(
                camera, boxes=self._carriers[name].complete(frame, camera.boxes)
            )
            self._fused_with[name] = camera.fused_with
        return cameras

    def _find_people(self, context: SetContext, frames: list[CameraFrame]) -> list[CameraBoxes]:
        """An entry for each frame, in their order. A pair's boxes go to each that saw them."""
        blinded = {each.name for each in self._coverages.newest(context, frames) if each.is_blinded}
        groups, min_score = _in_pairs(frames, blinded), self._finder.min_score
        shots = [
            [
                scaled_image(frame, context.ego.pose, self._base_height_m, self._ground_m)
                for frame in group
            ]
            for group in groups
        ]
        every = self._finder.find(shots, min(min_score, HINT_SCORE))
        cameras = {}
        for group, shot, found in zip(groups, shots, every, strict=True):
            for index, frame in enumerate(group):
                scale = shot[index].source_size_px / shot[0].source_size_px
                boxes = found.boxes[found.seen_by[:, index]].scaled(scale)
                partner = group[1 - index].view.name if len(group) == 2 else ""
                scores = np.interp(boxes.scores, [0, min_score, 1], [0, STRONG_SCORE, 1])
                boxes = replace(boxes, scores=scores.astype(np.float32))[scores >= WEAK_SCORE]
                cameras[frame.view.name] = CameraBoxes(frame.view, boxes, fused_with=partner)
            if found.features and group[0].view.name not in blinded:
                self._roads.add(cameras[group[0].view.name], found.features)
        return [cameras[frame.view.name] for frame in frames]


def _with_appearances(camera: CameraBoxes, frame: CameraFrame) -> CameraBoxes:
    boxes = camera.boxes.scaled(1 / frame.source_px_per_px)
    return replace(camera, appearances=describe(frame.pixels, boxes.xyxy_px))


def _in_pairs(frames: list[CameraFrame], blinded: set[str]) -> list[list[CameraFrame]]:
    """Each frame alone, or with the thermal frame that is aligned with it, if both can see."""
    groups = {frame.view.name: [frame] for frame in frames}
    for frame in frames:
        can_see = blinded.isdisjoint([frame.view.name, frame.aligned_with])
        group = groups.get(frame.aligned_with) if can_see else None
        if group and abs(group[0].view.stamp_ns - frame.view.stamp_ns) <= MAX_PAIR_SKEW_NS:
            group.extend(groups.pop(frame.view.name))
    return list(groups.values())


def _split(
    frames: list[CameraFrame], names: set[str]
) -> tuple[list[CameraFrame], list[CameraFrame]]:
    """The frames of those cameras and of their aligned partners, and the other frames."""
    pairs = [{frame.view.name, frame.aligned_with} for frame in frames if frame.aligned_with]
    names = names.union(*(pair for pair in pairs if pair & names))
    return (
        [frame for frame in frames if frame.view.name in names],
        [frame for frame in frames if frame.view.name not in names],
    )


def _with_failed(context: SetContext, frames: list[CameraFrame], reason: str) -> SetContext:
    failed = {frame.view.name for frame in frames}
    health = [
        replace(sensor, status=SensorStatus.BAD_DATA, detail=reason, contributed=False)
        if sensor.name in failed
        else sensor
        for sensor in context.sensors
    ]
    return replace(context, sensors=health)
