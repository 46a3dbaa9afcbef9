"""Routes each incoming ROS message into the sync stage, live and in replay."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.clock import Now
from vru_perception.base.errors import BadDataError
from vru_perception.base.limits import MAX_PLAN_POSES
from vru_perception.messages.boxes_3d import decode_boxes_3d
from vru_perception.messages.camera_info import read_camera_info
from vru_perception.messages.clouds import decode_cloud
from vru_perception.messages.fields import read_frame, read_header, read_pose, read_time
from vru_perception.messages.images import decode_image
from vru_perception.messages.livox import LIVOX_TYPES, as_cloud
from vru_perception.messages.motion import MOTION_TYPES, ODOMETRY, TWISTS, MotionReceiver
from vru_perception.messages.radar import decode_radar
from vru_perception.messages.video import VIDEO_TYPES, VideoStream, is_video
from vru_perception.sensors.plan import Plan
from vru_perception.sensors.readers import Calibration, CameraReader
from vru_perception.sensors.stage import SyncStage
from vru_perception.settings import Intrinsics, Settings

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
CLOUD = "sensor_msgs/msg/PointCloud2"
RADAR_SCAN = "radar_msgs/msg/RadarScan"
BOXES_3D = "vision_msgs/msg/Detection3DArray"
TF = "tf2_msgs/msg/TFMessage"
PLAN = "nav_msgs/msg/Path"
CAMERA_TYPES = (IMAGE, COMPRESSED_IMAGE, *VIDEO_TYPES)
# These are handed over as their bytes.
RAW_TYPES = LIVOX_TYPES
# By kind of sensor, the likeliest first.
SENSOR_TYPES = {
    "visible": CAMERA_TYPES,
    "thermal": CAMERA_TYPES,
    "lidar": (CLOUD, *LIVOX_TYPES),
    "radar": (CLOUD, RADAR_SCAN),
    "boxes3d": (BOXES_3D,),
}
_DECODERS: dict[str, Callable[[Any], Any]] = {
    "lidar": decode_cloud,
    "radar": decode_radar,
    "boxes3d": decode_boxes_3d,
}


@dataclass(frozen=True)
class Input:
    topic: str
    type_names: tuple[str, ...]  # the likeliest first
    receive: Callable[[Any, Now], None]
    sensor_name: str | None = None
    latched: bool = False


def connect_inputs(settings: Settings, sync: SyncStage) -> list[Input]:
    odom_topic = settings.ego.odom_topic
    twist_topic = settings.ego.twist_topic or odom_topic
    inputs = [
        Input("/tf_static", (TF,), partial(_receive_static_tf, sync), latched=True),
        Input("/tf", (TF,), partial(_receive_tf, sync)),
        Input(odom_topic, MOTION_TYPES, MotionReceiver(sync.ego, True, twist_topic == odom_topic)),
    ]
    if twist_topic != odom_topic:
        inputs.append(
            Input(twist_topic, (*TWISTS, ODOMETRY), MotionReceiver(sync.ego, False, True))
        )
    if settings.ego.plan_topic:
        inputs.append(Input(settings.ego.plan_topic, (PLAN,), partial(_receive_plan, sync)))
    for name, sensor in settings.sensors.items():
        reader = sync.readers[name]
        if not isinstance(reader, CameraReader):
            receive = partial(_receive_frame, sync, name, _DECODERS[sensor.kind])
            inputs.append(Input(sensor.topic, SENSOR_TYPES[sensor.kind], receive, name))
            continue
        compressed = sensor.topic.endswith("/compressed")
        types = (COMPRESSED_IMAGE, IMAGE, *VIDEO_TYPES) if compressed else CAMERA_TYPES
        receive = partial(_receive_picture, sync, name, VideoStream())
        inputs.append(Input(sensor.topic, types, receive, name))
        if sensor.intrinsics:
            reader.calibration = calibration_of(sensor.intrinsics)
        else:
            receive_info = partial(_receive_info, reader, sensor.is_rectified)
            inputs.append(Input(sensor.camera_info_topic, (CAMERA_INFO,), receive_info))
    return inputs


def _receive_frame(
    sync: SyncStage, name: str, decode: Callable[[Any], Any], message: Any, now: Now
) -> None:
    if isinstance(message, bytes):
        message = as_cloud(message)
    sync.add_frame(name, *read_header(message), partial(decode, message), now)


def _receive_picture(
    sync: SyncStage, name: str, video: VideoStream, message: Any, now: Now
) -> None:
    if is_video(message):
        for frame in video.add(message):
            sync.add_frame(name, *frame, now)
    else:
        _receive_frame(sync, name, decode_image, message, now)


def _receive_info(reader: CameraReader, rectified: bool, message: Any, _: Now) -> None:
    reader.calibration = _calibration(message, rectified)


def _receive_static_tf(sync: SyncStage, message: Any, _: Now) -> None:
    for parent, child, _stamp_ns, pose in read_transforms(message):
        sync.ego.transforms.add_static(parent, child, pose)


def _receive_tf(sync: SyncStage, message: Any, now: Now) -> None:
    for link in read_transforms(message, sync.ego.note_refused):
        sync.ego.add_transform(*link, now.steady_ns)


def read_transforms(
    message: Any, on_refusal: Callable[[int, str], None] = lambda *_: None
) -> Iterator[tuple[str, str, int, Array]]:
    """Gives every sound transform before it raises for one that is not."""
    failure = None
    for each in message.transforms:
        try:
            yield *_link(each), read_pose(each.transform.translation, each.transform.rotation)
        except BadDataError as error:
            on_refusal(read_time(each.header.stamp), read_frame(each.child_frame_id))
            failure = BadDataError(f"The tf of '{each.child_frame_id}' is refused. {error}")
    if failure:
        raise failure


def _receive_plan(sync: SyncStage, message: Any, _: Now) -> None:
    # A plan that is refused has still replaced the last one.
    sync.ego.plan = None
    if len(message.poses) > MAX_PLAN_POSES:
        raise BadDataError(f"The plan has {len(message.poses)} poses, over {MAX_PLAN_POSES}.")
    places = [each.pose.position for each in message.poses]
    points_m = np.reshape([(place.x, place.y, place.z) for place in places], (-1, 3))
    if not np.isfinite(points_m).all():
        raise BadDataError("The plan holds a position that is not a number.")
    sync.ego.plan = Plan(
        read_frame(message.header.frame_id), read_time(message.header.stamp), points_m
    )


def _link(message: Any) -> tuple[str, str, int]:
    header = message.header
    return read_frame(header.frame_id), read_frame(message.child_frame_id), read_time(header.stamp)


def calibration_of(intrinsics: Intrinsics) -> Calibration:
    return _calibration(_as_camera_info(intrinsics), rectified=False)


def _calibration(info: Any, rectified: bool) -> Calibration:
    height_px = (info.roi.height or info.height) // max(1, info.binning_y)
    fit = partial(read_camera_info, info, rectified=rectified)
    return Calibration(read_frame(info.header.frame_id), height_px, fit)


def _as_camera_info(given: Intrinsics) -> SimpleNamespace:
    return SimpleNamespace(
        header=SimpleNamespace(frame_id=""),
        width=given.width_px,
        height=given.height_px,
        k=[given.fx_px, 0, given.cx_px, 0, given.fy_px, given.cy_px, 0, 0, 1],
        d=given.distortion or [],
        distortion_model=given.distortion_model,
        r=[0.0] * 9,
        p=[0.0] * 12,
        binning_x=0,
        binning_y=0,
        roi=SimpleNamespace(x_offset=0, y_offset=0, width=0, height=0, do_rectify=False),
    )
