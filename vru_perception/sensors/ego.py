"""The car's motion: one estimate, from the best source that the checks leave standing.

A sound pose is passed on as it is, in its own frame. Otherwise the steps of another source are
added to the last good pose, in a frame of our own, so that tracks never feel the change.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from math import nan

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.clock import SECOND_NS
from vru_perception.base.geometry import invert
from vru_perception.sensors.motion.course import CourseSource
from vru_perception.sensors.motion.fixed_frame import fixed_frame
from vru_perception.sensors.motion.poses import PoseSource
from vru_perception.sensors.motion.referee import DOUBT_NS, Referee
from vru_perception.sensors.motion.scans import ScanSource
from vru_perception.sensors.motion.source import Rates, Source
from vru_perception.sensors.motion.twists import TwistSource
from vru_perception.sensors.plan import NO_PLAN_M, Plan
from vru_perception.sensors.sets import EgoState
from vru_perception.sensors.streams import CLOCK_TOLERANCE_NS, Stream
from vru_perception.sensors.transforms import MAX_GAP_NS, PoseHistory, TransformBuffer
from vru_perception.settings import EgoSettings

OWN_FRAME = "vru_odom"
# The stamp of a scan, and its returns in the base frame. None if no LiDAR gave one.
Scan = Callable[[], tuple[int, Array] | None]


@dataclass(frozen=True)
class _Estimate:
    frame_id: str
    source: Source
    run: PoseHistory
    frame_from_run: Array = field(default_factory=lambda: np.eye(4))

    def pose(self, stamp_ns: int) -> Array | None:
        pose = self.run.at(stamp_ns)
        return None if pose is None else self.frame_from_run @ pose


class EgoMotion:
    def __init__(self, settings: EgoSettings, has_lidar: bool = False) -> None:
        self.transforms = TransformBuffer()
        self.stream = Stream(is_sensor=False)
        self.referee = Referee()
        self.plan: Plan | None = None
        # For input that has no topics, where advice on them would mislead.
        self.why_no_motion = ""
        self._settings = settings
        # Apart: two estimators that disagree a little must not be interleaved.
        self._tf = PoseSource("the pose in tf")
        self._odometry = PoseSource(f"the pose on {settings.odom_topic}")
        self._twist = TwistSource(f"the twist on {settings.twist_topic or settings.odom_topic}")
        self._scans = ScanSource(has_lidar)
        self._course = CourseSource()
        self._heard_ns: dict[Source, int] = {}
        self._remarks: dict[Source, tuple[int, str]] = {}
        self._estimate: _Estimate | None = None
        self._stamp_ns, self._fault = 0, ""
        self._refused_ns: dict[Source, int] = {}

    def add_transform(
        self, parent: str, child: str, stamp_ns: int, pose: Array, arrival_ns: int
    ) -> None:
        self.transforms.add(parent, child, stamp_ns, pose)
        found = fixed_frame(self.transforms, self._settings)
        if found and child == found[1]:
            car = self.transforms.lookup(found[0], self._settings.base_frame, stamp_ns, hold=True)
            if car is not None:
                self._tf.add(found[0], stamp_ns, car)
                self._hear(self._tf, stamp_ns, arrival_ns)
        elif not found and parent == self._settings.odom_frame:
            self._hear(self._tf, stamp_ns, arrival_ns)

    def add_odometry(
        self, parent: str, child: str, stamp_ns: int, pose: Array, arrival_ns: int
    ) -> None:
        base = self._settings.base_frame
        child_from_base = self.transforms.lookup(child or base, base, stamp_ns, hold=True)
        if child_from_base is not None:
            frame = parent or self._settings.odom_frame
            self._odometry.add(frame, stamp_ns, pose @ child_from_base)
        self._hear(self._odometry, stamp_ns, arrival_ns)

    def forget_odometry_pose(self) -> None:
        """Its publisher turns out to fill in the twist alone."""
        self._odometry.forget()
        self._heard_ns.pop(self._odometry, None)
        self._remarks.pop(self._odometry, None)

    def note_refused(self, stamp_ns: int, tf_child: str | None = None) -> None:
        """Of a pose that is not a number: on the topic, or else in this link of tf."""
        if tf_child is None:
            self._refused_ns[self._odometry] = stamp_ns
        elif tf_child in self.transforms.ancestry(self._settings.base_frame):
            self._refused_ns[self._tf] = stamp_ns

    def add_twist(
        self, frame: str, stamp_ns: int, linear_mps: Array, angular_radps: Array, arrival_ns: int
    ) -> None:
        """On the axes of a frame on the car, or of a fixed one. Any other is taken as the base."""
        base = self._settings.base_frame
        if (placed := self.transforms.lookup(base, frame, stamp_ns, hold=True)) is not None:
            linear_mps, angular_radps = placed[:3, :3] @ linear_mps, placed[:3, :3] @ angular_radps
            if not self.is_fixed(frame):
                linear_mps = linear_mps + angular_radps[2] * np.array(
                    [placed[1, 3], -placed[0, 3], 0]
                )
        self._twist.add(stamp_ns, Rates(linear_mps[0], linear_mps[1], angular_radps[2]))
        self._hear(self._twist, stamp_ns, arrival_ns)

    def is_fixed(self, frame: str) -> bool:
        """Whether the frame stays on the ground as the car drives."""
        base, fixed = self._settings.base_frame, self._tf.frame_id
        if frame != base and frame in (fixed, self._odometry.frame_id):
            # Some publishers put a frame of the car in the pose's header.
            is_mounted = self.transforms.lookup(base, frame, 0, hold=True) is not None
            return bool(self.transforms.moving_links(frame, base) or (frame and not is_mounted))
        carried = set(self.transforms.moving_links(fixed, base)[-1:])
        return bool(carried & set(self.transforms.moving_links(frame, base)))

    def base_from_fixed(self, frame: str, stamp_ns: int) -> Array | None:
        """As the publishers have it, right or wrong: it undoes what they did to a cloud."""
        found = self.transforms.lookup(self._settings.base_frame, frame, stamp_ns, hold=True)
        if found is None and frame == self._odometry.frame_id:
            pose = self._odometry.run.at(stamp_ns)
            return None if pose is None else invert(pose)
        return found

    def forget_other_times(self, stamp_ns: int) -> None:
        self.transforms.forget_other_times(stamp_ns)
        for source in (self._tf, self._odometry, self._twist, self._scans):
            stamps_ns = source.run.stamps_ns
            if source is self._scans or (
                stamps_ns and abs(stamps_ns[-1] - stamp_ns) > CLOCK_TOLERANCE_NS
            ):
                source.forget()
                self._heard_ns.pop(source, None)
        self.referee, self._remarks, self._estimate = Referee(), {}, None

    def update(self, stamp_ns: int, scan: Scan = lambda: None) -> str:
        """Checks the sources and chooses one, once for each set. Gives the frame of the set."""
        last, poses = self._estimate, (self._tf, self._odometry)
        sources: dict[str, Source] = {each.name: each for each in poses}
        # Without a pose beside it, even a twist that has only been zero is meant as one.
        if self._twist.has_moved or not any(each in self._heard_ns for each in poses):
            sources[self._twist.name] = self._twist
        for each in poses:
            if fault := each.take_fault():
                self._remarks[each] = stamp_ns, fault
        is_needed = self._choose(stamp_ns, sources) in (None, self._scans, self._course)
        by_scan = {}
        if (is_needed or self._scans.is_due(stamp_ns)) and (returns := scan()):
            by_scan = self._scans.add(*returns, sources, is_needed)
        worked_out = {each.name: each for each in (self._scans, self._course)}
        self.referee.judge(stamp_ns, sources | worked_out, self._twist, by_scan)

        first = self._first_pose(stamp_ns)
        is_doubted = first and self.referee.doubt(first.name, stamp_ns)
        self._course.follow(first if is_doubted else None, stamp_ns)
        source = self._choose(stamp_ns, sources)
        absences: dict[Source, str] = (
            {} if first else {each: self._why_absent(each, stamp_ns) for each in poses}
        )
        if source:
            self._remarks |= {each: (stamp_ns, why) for each, why in absences.items() if why}
        if source is None:
            self._estimate = None
        elif source is first and first and self._may_follow(first, stamp_ns):
            self._estimate = _Estimate(first.frame_id, first, first.run)
        elif not (last and last.frame_id == OWN_FRAME and last.run is source.run):
            self._estimate = self._carried_on(last, source, stamp_ns)
        self._stamp_ns, self._fault = stamp_ns, self._find_fault(stamp_ns, source, absences)
        return self._estimate.frame_id if self._estimate else self._settings.base_frame

    def pose(self, frame: str, stamp_ns: int) -> Array | None:
        """frame_from_base."""
        if self._estimate and frame == self._estimate.frame_id:
            return self._estimate.pose(stamp_ns)
        return self.transforms.lookup(frame, self._settings.base_frame, stamp_ns)

    def state(self, frame: str, stamp_ns: int) -> EgoState:
        estimate, pose = self._estimate, self.pose(frame, stamp_ns)
        if estimate is None or frame != estimate.frame_id or pose is None:
            return EgoState(detail=self._fault or self._why_unknown(stamp_ns))
        rates = estimate.source.rates(stamp_ns)
        speeds = (rates.speed_mps, rates.yaw_radps) if rates else (nan, nan)
        state = EgoState(True, self._fault, pose, *speeds)
        map_pose = self.transforms.lookup(frame, self._settings.map_frame, stamp_ns, hold=True)
        if map_pose is not None:
            state = replace(state, map_pose=map_pose)
        if self.plan:
            state = replace(state, plan_m=self._planned_m(self.plan, frame, stamp_ns, pose))
        return state

    def _hear(self, source: Source, stamp_ns: int, arrival_ns: int) -> None:
        """Sets wait for the best source that is alive."""
        self._heard_ns[source] = arrival_ns
        ranked = [self._tf, self._odometry, self._twist]
        silent_ns = max(CLOCK_TOLERANCE_NS, 3 * self.stream.arrival_period_ns)
        better = [self._heard_ns[s] for s in ranked[: ranked.index(source)] if s in self._heard_ns]
        if all(arrival_ns - heard_ns > silent_ns for heard_ns in better):
            self.stream.note(stamp_ns, arrival_ns)

    def _choose(self, stamp_ns: int, sources: dict[str, Source]) -> Source | None:
        for source in (*sources.values(), self._scans, self._course):
            if (
                not self.referee.doubt(source.name, stamp_ns)
                and source.run.at(stamp_ns) is not None
            ):
                return source
        return None

    def _first_pose(self, stamp_ns: int) -> PoseSource | None:
        poses = (self._tf, self._odometry)
        return next((each for each in poses if each.run.at(stamp_ns) is not None), None)

    def _may_follow(self, source: PoseSource, stamp_ns: int) -> bool:
        """Not across a jump within one frame, nor at once on its return, lest it come and go."""
        last = self._estimate
        if last and last.frame_id == OWN_FRAME:
            return not self._remark(source, stamp_ns)
        if last is None or last.run is source.run:
            return True
        before, after = last.pose(self._stamp_ns), source.run.at(self._stamp_ns)
        is_joined = before is not None and after is not None and np.allclose(before, after, 0, 0.2)
        return is_joined or source.frame_id != last.frame_id

    def _carried_on(self, last: _Estimate | None, source: Source, stamp_ns: int) -> _Estimate:
        """Joined at the last set if the source reaches back so far, and else at this one."""
        if last and 0 <= stamp_ns - self._stamp_ns <= MAX_GAP_NS:
            reaches_back = source.step(self._stamp_ns, stamp_ns) is not None
            for joint_ns in [stamp_ns, self._stamp_ns][:: -1 if reaches_back else 1]:
                ours, theirs = last.pose(joint_ns), source.run.at(joint_ns)
                if ours is not None and theirs is not None:
                    return _Estimate(OWN_FRAME, source, source.run, ours @ invert(theirs))
        return _Estimate(OWN_FRAME, source, source.run)

    def _why_absent(self, source: PoseSource, stamp_ns: int) -> str:
        """Empty for a pose that the rig has never had."""
        if abs(self._refused_ns.get(source, -DOUBT_NS) - stamp_ns) < DOUBT_NS:
            return "holds NaN or no rotation"
        if source not in self._heard_ns:
            return ""
        if not source.run.stamps_ns:
            return f"is not joined to {self._settings.base_frame} by tf (set ego.base_frame)"
        if self.stream.on_clock:
            return self._remark(source, stamp_ns) or "has stopped"
        lead_s = (source.run.stamps_ns[-1] - stamp_ns) / SECOND_NS
        return f"is stamped {lead_s:+.2f} s from the sensors"

    def _remark(self, source: Source, stamp_ns: int) -> str:
        since_ns, remark = self._remarks.get(source, (0, ""))
        return remark if abs(stamp_ns - since_ns) < DOUBT_NS else ""

    def _find_fault(
        self, stamp_ns: int, used: Source | None, absences: Mapping[Source, str]
    ) -> str:
        """Of the sources that rank above the one in use, or of that one itself."""
        for source in (self._tf, self._odometry, self._twist):
            fault = self.referee.doubt(source.name, stamp_ns) or self._remark(source, stamp_ns)
            if fault := absences.get(source) or fault:
                instead = f"; the motion comes from {used.name}" if used and used != source else ""
                return f"{source.name[0].upper()}{source.name[1:]} {fault}{instead}."
            if source is used:
                break
        return ""

    def _planned_m(self, plan: Plan, frame: str, stamp_ns: int, pose: Array) -> Array:
        base, made_ns = self._settings.base_frame, plan.stamp_ns or stamp_ns
        is_rigid = self.transforms.span_ns(base, plan.frame_id) is None
        mounting = self.transforms.lookup(base, plan.frame_id, made_ns) if is_rigid else None
        if mounting is not None:
            if (then := self.pose(frame, made_ns)) is None:
                return NO_PLAN_M
            plan.fix_to_ground(frame, then @ mounting)
        return plan.ahead_m(self.transforms, frame, stamp_ns, pose)

    def _why_unknown(self, stamp_ns: int) -> str:
        settings = self._settings
        if self._twist.run.stamps_ns:
            lead_s = (self._twist.run.stamps_ns[-1] - stamp_ns) / SECOND_NS
            return f"The car's newest twist is stamped {lead_s:+.2f} s from the sensors."
        return self.why_no_motion or (
            f"There is no tf from {settings.odom_frame} to {settings.base_frame} and nothing "
            f"on {settings.odom_topic}; set ego.odom_frame or ego.odom_topic."
        )
