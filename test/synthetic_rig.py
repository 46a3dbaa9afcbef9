"""A cheap, exact rig for end-to-end tests: bright upright figures on a flat road.

The blob model finds the figures, one in each half of an image, so tests of everything round the
detector run in milliseconds and know the right answer.
"""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from vru_perception.bags.feed import BagFeed
from vru_perception.bags.reader import BagReader
from vru_perception.bags.topics import settings_for_bag
from vru_perception.bags.writer import BagWriter
from vru_perception.base.geometry import BODY_FROM_OPTICAL, invert, make_pose, transform
from vru_perception.config import from_parameters
from vru_perception.messages.camera_info import camera_info_fields
from vru_perception.messages.clouds import cloud_fields
from vru_perception.messages.fields import header_fields, pose_fields, transform_fields
from vru_perception.messages.images import image_fields
from vru_perception.messages.inputs import CAMERA_INFO, CLOUD, IMAGE, ODOMETRY, TF
from vru_perception.messages.typestore import serialize
from vru_perception.pipeline import Pipeline
from vru_perception.sensors.camera_model import CameraModel

START_NS = 1_700_000_000 * 10**9
TOPICS = {"camera": "/camera/image_raw", "thermal": "/thermal/image_raw", "lidar": "/lidar/points"}
# From and to what share of a figure's height each part reaches, and its radius in metres.
BODY = [(0.0, 0.5, 0.17), (0.5, 0.86, 0.25), (0.86, 1.0, 0.1)]


def pose(x=0.0, y=0.0, z=0.0, roll=0.0, pitch=0.0, yaw=0.0):
    return make_pose([x, y, z], Rotation.from_euler("xyz", [roll, pitch, yaw]).as_matrix())


def pinhole(width=320, height=240, focal=260.0, distortion=(), fisheye=False):
    matrix = np.array([[focal, 0, width / 2], [0, focal, height / 2], [0, 0, 1]])
    return CameraModel(width, height, matrix, np.array(distortion, float), fisheye)


@dataclass(frozen=True)
class Person:
    x: float
    y: float
    vx: float = 0.0
    vy: float = 0.0
    height: float = 1.75

    def at(self, t):
        return np.array([self.x + self.vx * t, self.y + self.vy * t])


@dataclass(frozen=True)
class Message:
    """Arrives `t` seconds after the start."""

    t: float
    topic: str
    type_name: str
    fields: dict

    def cdr(self):
        return serialize(self.type_name, self.fields)

    def restamped(self, change):
        """`change` takes and gives nanoseconds."""
        if self.type_name == TF:
            moved = [_restamped(each, change) for each in self.fields["transforms"]]
            return replace(self, fields={"transforms": moved})
        return replace(self, fields=_restamped(self.fields, change))


@dataclass
class Rig:
    people: list = field(default_factory=lambda: [Person(12, 3.0)])
    speed: float = 0.0
    yaw_rate: float = 0.0
    slope: float = 0.0
    base_height: float = 0.0
    rates: dict = field(default_factory=lambda: {"lidar": 10, "camera": 10})
    model: CameraModel = field(default_factory=pinhole)
    beams: int = 32
    start_ns: int = START_NS
    mountings: dict = field(
        default_factory=lambda: {
            "lidar": pose(1.0, 0, 1.8),
            "camera": pose(1.5, 0, 1.5) @ BODY_FROM_OPTICAL,
            "thermal": pose(1.5, 0.2, 1.5) @ BODY_FROM_OPTICAL,
        }
    )

    def stamp(self, t):
        return self.start_ns + round(t * 1e9)

    def ground_pose(self, t):
        yaw, chord = self.yaw_rate * t, self.speed * t * np.sinc(self.yaw_rate * t / (2 * np.pi))
        return pose(chord * np.cos(yaw / 2), chord * np.sin(yaw / 2), yaw=yaw)

    def ground_z(self, x):
        """Level under the car's start, then sloping."""
        return self.slope * np.maximum(x - 5, 0)

    def picture(self, name, t):
        noise = np.random.default_rng(round(t * 1000) % 2**32)
        size = self.model.height_px, self.model.width_px
        tiles = np.random.default_rng(0).integers(30, 120, (12, 16), np.uint8)
        # The background passes as the car drives.
        tiles = np.roll(tiles, round(10 * self.speed * t), axis=1)
        grey = cv2.resize(tiles, size[::-1], interpolation=cv2.INTER_NEAREST)
        grey += noise.integers(0, 4, size, np.uint8)
        camera_from_world = invert(self.ground_pose(t) @ self.mountings[name])
        for person in self.people:
            (x, y), z = person.at(t), self.ground_z(person.at(t)[0])
            sides = [(0.25, 0), (-0.25, 0), (0, 0.25), (0, -0.25)]
            outline = [(x + dx, y + dy, z + person.height / 2) for dx, dy in sides]
            outline += [(x, y, z), (x, y, z + person.height)]
            uv, visible = self.model.project(transform(camera_from_world, np.array(outline)))
            if visible.all():
                (left, top), (right, bottom) = np.rint([uv.min(0), uv.max(0)]).astype(int)
                grey[top:bottom, left:right] = 255
        return cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR) if name == "camera" else grey

    def scan(self, t, sweep_s=0.0):
        """Points in the LiDAR's frame and their times, for a sweep that ends at `t`."""
        azimuths, elevations = np.meshgrid(
            np.radians(np.linspace(-50, 50, 400)), np.radians(np.linspace(-22, 6, self.beams))
        )
        azimuths, elevations = azimuths.T.ravel(), elevations.T.ravel()
        rays = np.column_stack([np.cos(azimuths), np.sin(azimuths), np.tan(elevations)])
        times = np.repeat(np.linspace(-sweep_s, 0, 20), len(rays) // 20)
        points = []
        for part, after in zip(np.split(rays, 20), times[:: len(rays) // 20], strict=True):
            if sweep_s or not points:
                world_from_lidar = self.ground_pose(t + after) @ self.mountings["lidar"]
            reach = self._reach(world_from_lidar[:3, 3], part @ world_from_lidar[:3, :3].T, t)
            points.append(part * np.where(reach < 55, reach, np.nan)[:, None])
        # No two scans of a working LiDAR are the same to the last bit.
        noise = np.random.default_rng(round(t * 1000) % 2**32).normal(0, 1e-4, rays.shape)
        points = (np.concatenate(points) + noise).astype(np.float32)
        hit = np.isfinite(points[:, 0])
        return points[hit], times[hit]

    def _reach(self, origin, rays, t):
        with np.errstate(all="ignore"):
            level = -origin[2] / rays[:, 2]
            sloped = (self.slope * (origin[0] - 5) - origin[2]) / (
                rays[:, 2] - self.slope * rays[:, 0]
            )
            reach = np.where((level > 0) & (origin[0] + level * rays[:, 0] < 5), level, sloped)
            reach[~(reach > 0)] = np.inf
            flat = (rays[:, :2] ** 2).sum(axis=1)
            for person in self.people:
                offset = person.at(t) - origin[:2]
                along = rays[:, :2] @ offset / flat
                for low, high, radius in BODY:
                    front = along - np.sqrt(along**2 - (offset @ offset - radius**2) / flat)
                    up = origin[2] + front * rays[:, 2] - self.ground_z(person.at(t)[0])
                    hit = (front > 0) & (up >= low * person.height) & (up < high * person.height)
                    reach = np.where(hit & (front < reach), front, reach)
        return reach

    def static_tf(self):
        lift = pose(z=-self.base_height)
        links = [
            transform_fields(self.start_ns, "base_link", name, lift @ mounting)
            for name, mounting in self.mountings.items()
        ]
        return Message(0.0, "/tf_static", TF, {"transforms": links})

    def poses(self, t):
        car, stamp = self.ground_pose(t) @ pose(z=self.base_height), self.stamp(t)
        odometry = {
            "header": header_fields(stamp, "odom"),
            "child_frame_id": "base_link",
            "pose": {"pose": pose_fields(car)},
        }
        link = transform_fields(stamp, "odom", "base_link", car)
        return [
            Message(t, "/tf", TF, {"transforms": [link]}),
            Message(t, "/odom", ODOMETRY, odometry),
        ]

    def frame(self, name, t):
        stamp = self.stamp(t)
        if name == "lidar":
            return [Message(t, TOPICS[name], CLOUD, cloud_fields(self.scan(t)[0], stamp, name))]
        info = camera_info_fields(self.model, stamp, name)
        return [
            Message(t, f"/{name}/camera_info", CAMERA_INFO, info),
            Message(t, TOPICS[name], IMAGE, image_fields(self.picture(name, t), stamp, name)),
        ]

    def messages(self, duration):
        """The first sensor starts at 0.02 s, and each further one 4 ms later."""
        found = [self.static_tf()]
        for t in np.arange(0, duration + 0.07, 0.025):
            found += self.poses(t)
        for place, (name, rate) in enumerate(self.rates.items()):
            for t in np.arange(round(duration * rate)) / rate + 0.02 + 0.004 * place:
                found += self.frame(name, t)
        return in_order(found)


def in_order(messages):
    return sorted(messages, key=lambda message: message.t)


def write_bag(path, messages):
    with BagWriter(path) as bag:
        for message in in_order(messages):
            time_ns, latched = START_NS + round(message.t * 1e9), message.topic == "/tf_static"
            bag.write(message.topic, message.type_name, time_ns, message.cdr(), latched=latched)
    return path


def scenes_of(path, parameters):
    with BagReader(path) as bag:
        settings = settings_for_bag(bag, from_parameters(parameters), {})
        pipeline = Pipeline(settings)
        sets = BagFeed(bag, settings, pipeline.sync).sets()
        return [pipeline.process(sensor_set).scene for sensor_set in sets]


def changed(messages, topic, change, start=-np.inf, end=np.inf):
    """`change` gives each message of the topic in that span anew, or None to leave it out."""
    topic = TOPICS.get(topic, topic)
    kept = (change(m) if m.topic == topic and start <= m.t < end else m for m in messages)
    return in_order(message for message in kept if message)


def without(messages, *topics, start=-np.inf, end=np.inf):
    for topic in topics:
        messages = changed(messages, topic, lambda _: None, start, end)
    return messages


def seconds(scene):
    return (scene.context.stamp_ns - START_NS) / 1e9


def health(scene, name):
    return next(sensor for sensor in scene.context.sensors if sensor.name == name)


def ids_of(scenes):
    return {user.id for scene in scenes for user in scene.road_users}


def error_m(scene, person):
    (user,) = scene.road_users
    return np.hypot(*(user.position_m[:2] - person.at(seconds(scene))))


def _restamped(fields, change):
    header = fields["header"]
    stamp = change(header["stamp"]["sec"] * 10**9 + header["stamp"]["nanosec"])
    return fields | {"header": header_fields(stamp, header["frame_id"])}
