"""Poses and twists, from any of the messages in which they come."""

from typing import Any

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.clock import Now
from vru_perception.base.errors import BadDataError
from vru_perception.messages.fields import read_frame, read_header, read_pose, read_xyz
from vru_perception.sensors.ego import EgoMotion

ODOMETRY = "nav_msgs/msg/Odometry"
POSES = ("geometry_msgs/msg/PoseStamped", "geometry_msgs/msg/PoseWithCovarianceStamped")
TWISTS = ("geometry_msgs/msg/TwistStamped", "geometry_msgs/msg/TwistWithCovarianceStamped")
MOTION_TYPES = (ODOMETRY, *POSES, *TWISTS)
# Past any unit that a driver might mistakenly use.
MAX_RATE = 1e4


class MotionReceiver:
    def __init__(self, ego: EgoMotion, takes_pose: bool, takes_twist: bool) -> None:
        self._ego, self._takes_pose, self._takes_twist = ego, takes_pose, takes_twist
        self._blank_poses = 0

    def __call__(self, message: Any, now: Now) -> None:
        """A twist that is refused does not spoil the pose beside it, nor the other way round."""
        stamp_ns, frame = read_header(message)
        child = read_frame(getattr(message, "child_frame_id", ""))
        has_pose, is_moving, is_sound = hasattr(message, "pose"), False, True
        if hasattr(message, "twist"):
            twist = getattr(message.twist, "twist", message.twist)
            rates = read_xyz(twist.linear), read_xyz(twist.angular)
            is_sound, is_moving = bool((np.abs(rates) < MAX_RATE).all()), abs(rates[0][0]) > 0.1
            if is_sound and self._takes_twist:
                self._ego.add_twist(child if has_pose else frame, stamp_ns, *rates, now.steady_ns)
        if has_pose and self._takes_pose and (pose := self._pose(message, is_moving)) is not None:
            self._ego.add_odometry(frame, child, stamp_ns, pose, now.steady_ns)
        if not is_sound:
            raise BadDataError("A twist holds NaN or an absurd number.")

    def _pose(self, message: Any, is_moving: bool) -> Array | None:
        """None if the publisher leaves it blank: it stays at the origin while the car moves."""
        pose = getattr(message.pose, "pose", message.pose)
        if read_xyz(pose.position).any():
            self._blank_poses = 0
        elif hasattr(message, "twist"):
            # A heading alone is no pose either, and ROS 1 leaves a quaternion at zero.
            is_unset = not (pose.orientation.w or read_xyz(pose.orientation).any())
            self._blank_poses += 2 if is_unset else is_moving
        if self._blank_poses < 2:
            try:
                return read_pose(pose.position, pose.orientation)
            except BadDataError:
                self._ego.note_refused(read_header(message)[0])
                raise
        self._ego.forget_odometry_pose()
        return None
