"""The car's pose and motion at a stamp: from tf, or else from an odometry topic."""

from dataclasses import replace
from math import nan

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.clock import SECOND_NS, to_ns
from vru_perception.base.geometry import invert, yaw_of
from vru_perception.sensors.plan import NO_PLAN_M, Plan
from vru_perception.sensors.sets import EgoState
from vru_perception.sensors.streams import CLOCK_TOLERANCE_NS, Stream
from vru_perception.sensors.transforms import TransformBuffer
from vru_perception.settings import EgoSettings

# Long enough that 10 ms of jitter in the poses' stamps is 5% of the speed.
SPEED_WINDOW_NS = to_ns(0.2)
MIN_SPEED_WINDOW_NS = to_ns(0.02)


class EgoMotion:
    def __init__(self, settings: EgoSettings) -> None:
        self.transforms = TransformBuffer()
        self.stream = Stream(is_sensor=False)
        self._settings = settings
        # Apart from tf: two estimators that disagree a little must not be interleaved.
        self._odometry = TransformBuffer()
        self._odometry_frames: tuple[str, str] | None = None
        self._tf_heard_ns: int | None = None
        self.plan: Plan | None = None

    def add_transform(
        self, parent: str, child: str, stamp_ns: int, pose: Array, arrival_ns: int
    ) -> None:
        self.transforms.add(parent, child, stamp_ns, pose)
        if parent == self._settings.odom_frame:
            self._tf_heard_ns = arrival_ns
            self.stream.note(stamp_ns, arrival_ns)

    def add_odometry(
        self, parent: str, child: str, stamp_ns: int, pose: Array, arrival_ns: int
    ) -> None:
        parent, child = parent or self._settings.odom_frame, child or self._settings.base_frame
        self._odometry_frames = parent, child
        self._odometry.add(parent, child, stamp_ns, pose)
        tf_silent_ns = max(CLOCK_TOLERANCE_NS, 3 * self.stream.arrival_period_ns)
        if self._tf_heard_ns is None or arrival_ns - self._tf_heard_ns > tf_silent_ns:
            self.stream.note(stamp_ns, arrival_ns)

    def forget_other_times(self, stamp_ns: int) -> None:
        self.transforms.forget_other_times(stamp_ns)
        self._odometry.forget_other_times(stamp_ns)

    def frame_at(self, stamp_ns: int) -> str:
        """The odometry frame, or the base frame if the car's pose is not known."""
        frames = [self._settings.odom_frame, *(self._odometry_frames or ())[:1]]
        known = (frame for frame in frames if self.pose(frame, stamp_ns) is not None)
        return next(known, self._settings.base_frame)

    def pose(self, frame: str, stamp_ns: int) -> Array | None:
        """frame_from_base."""
        base = self._settings.base_frame
        pose = self.transforms.lookup(frame, base, stamp_ns)
        if pose is None and self._odometry_frames:
            child = self._odometry_frames[1]
            frame_from_child = self._odometry.lookup(frame, child, stamp_ns)
            child_from_base = self.transforms.lookup(child, base, stamp_ns)
            if frame_from_child is not None and child_from_base is not None:
                return frame_from_child @ child_from_base
        return pose

    def state(self, frame: str, stamp_ns: int) -> EgoState:
        pose = self.pose(frame, stamp_ns)
        if frame == self._settings.base_frame or pose is None:
            return EgoState(detail=self._why_unknown(stamp_ns))
        state = EgoState(True, "", pose, *self._speeds(frame, stamp_ns, pose))
        map_pose = self.transforms.lookup(frame, self._settings.map_frame, stamp_ns, hold=True)
        if map_pose is not None:
            state = replace(state, map_pose=map_pose)
        if self.plan:
            state = replace(state, plan_m=self._planned_m(self.plan, frame, stamp_ns, pose))
        return state

    def _planned_m(self, plan: Plan, frame: str, stamp_ns: int, pose: Array) -> Array:
        base, made_ns = self._settings.base_frame, plan.stamp_ns or stamp_ns
        is_rigid = self.transforms.span_ns(base, plan.frame_id) is None
        mounting = self.transforms.lookup(base, plan.frame_id, made_ns) if is_rigid else None
        if mounting is not None:
            if (then := self.pose(frame, made_ns)) is None:
                return NO_PLAN_M
            plan.fix_to_ground(frame, then @ mounting)
        return plan.ahead_m(self.transforms, frame, stamp_ns, pose)

    def _speeds(self, frame: str, stamp_ns: int, pose: Array) -> tuple[float, float]:
        """Forwards, and of turning."""
        span = self.transforms.span_ns(frame, self._settings.base_frame)
        if span is None and self._odometry_frames:
            span = self._odometry.span_ns(*self._odometry_frames)
        window_ns = min(SPEED_WINDOW_NS, stamp_ns - span[0]) if span else SPEED_WINDOW_NS
        earlier = self.pose(frame, stamp_ns - window_ns)
        if window_ns < MIN_SPEED_WINDOW_NS or earlier is None:
            return nan, nan
        step, window_s = invert(earlier) @ pose, window_ns / SECOND_NS
        speed_mps = float(np.copysign(np.hypot(*step[:2, 3]), step[0, 3])) / window_s
        return speed_mps, yaw_of(step) / window_s

    def _why_unknown(self, stamp_ns: int) -> str:
        settings = self._settings
        if self.stream.newest_ns is None:
            return (
                f"There is no tf from {settings.odom_frame} to {settings.base_frame} and nothing "
                f"on {settings.odom_topic}; set ego.odom_frame or ego.odom_topic."
            )
        lead_s = (self.stream.newest_ns - stamp_ns) / SECOND_NS
        if abs(self.stream.newest_ns - stamp_ns) < SPEED_WINDOW_NS:
            return f"No tf joins the odometry to {settings.base_frame}; set ego.base_frame."
        return f"The car's newest pose is stamped {lead_s:+.2f} s from the sensors."
