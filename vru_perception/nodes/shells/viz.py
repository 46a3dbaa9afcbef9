"""The viz node. It draws each view only while something subscribes to it."""

from collections import deque
from typing import Any

import numpy as np
from rosidl_runtime_py.utilities import get_message
from sensor_msgs_py.point_cloud2 import create_cloud_xyz32

from vru_perception.base.arrays import Array
from vru_perception.messages import topics
from vru_perception.messages.fields import header_fields, read_time
from vru_perception.messages.images import image_fields, jpeg_fields
from vru_perception.messages.inputs import CLOUD, COMPRESSED_IMAGE, IMAGE
from vru_perception.messages.outputs import OBJECTS_TOPIC, OBJECTS_TYPE
from vru_perception.messages.street import SCENE_TOPIC, SCENE_TYPE
from vru_perception.nodes.runtime.base import Outlet
from vru_perception.nodes.runtime.ros_messages import build
from vru_perception.nodes.runtime.stage_node import SHORT_QUEUE, StageNode
from vru_perception.sensors.sets import SensorSet, SensorStatus
from vru_perception.viz import pictures
from vru_perception.viz.car_view import CarView
from vru_perception.viz.marker_messages import MARKERS_TYPE, marker_array_cdr
from vru_perception.viz.markers import markers_of
from vru_perception.viz.street_markers import street_markers


class VizNode(StageNode):
    def __init__(self) -> None:
        super().__init__("viz")
        self._markers = {
            group: Outlet(self, topic, MARKERS_TYPE, SHORT_QUEUE)
            for group, topic in topics.MARKERS.items()
        }
        self._street_markers = Outlet(self, topics.STREET_MARKERS, MARKERS_TYPE, SHORT_QUEUE)
        self._cloud = Outlet(self, topics.CLOUD, CLOUD, SHORT_QUEUE)
        self._overlays = {
            name: (
                Outlet(self, topics.overlay(name), IMAGE, SHORT_QUEUE),
                Outlet(self, topics.compressed_overlay(name), COMPRESSED_IMAGE, SHORT_QUEUE),
            )
            for name, sensor in self.settings.sensors.items()
            if sensor.is_camera
        }
        # A set's preview and its objects come by different routes, in either order.
        self._previews: deque[SensorSet] = deque(maxlen=2 * SHORT_QUEUE)
        self._undrawn: Any = None
        self._objects: Any = None
        self._street: Any = None
        self.listen(topics.PREVIEW, SensorSet, self._receive_preview, SHORT_QUEUE)
        for topic, type_name, receive in (
            (OBJECTS_TOPIC, OBJECTS_TYPE, self._receive),
            (SCENE_TOPIC, SCENE_TYPE, self._receive_street),
        ):
            self.create_subscription(
                get_message(type_name), self.own(topic), self.guarded(receive), SHORT_QUEUE
            )

    def _receive(self, objects: Any) -> None:
        if wanted := [group for group, outlet in self._markers.items() if outlet.is_wanted]:
            view, frame_id = CarView(objects), self.settings.ego.base_frame
            for group in wanted:
                markers = markers_of(group, view, self.settings.vehicle)
                # The stamp zero asks RViz for the newest transform, so that it never waits for tf.
                self._markers[group].publisher.publish(marker_array_cdr(markers, 0, frame_id))
        self._undrawn = self._objects = objects
        self._draw_street()
        self._draw_sensors()

    def _receive_street(self, street: Any) -> None:
        self._street = street
        self._draw_street()

    def _draw_street(self) -> None:
        """Once both messages of a set have come, in either order."""
        objects, street = self._objects, self._street
        if objects is None or street is None or objects.header != street.header:
            return
        self._objects = self._street = None
        if self._street_markers.is_wanted:
            markers = street_markers(CarView(objects), street, self.settings.vehicle)
            cdr = marker_array_cdr(markers, 0, self.settings.ego.base_frame)
            self._street_markers.publisher.publish(cdr)

    def _receive_preview(self, preview: SensorSet) -> None:
        self._previews.append(preview)
        self._draw_sensors()

    def _draw_sensors(self) -> None:
        if (objects := self._undrawn) is None:
            return
        stamp_ns = read_time(objects.header.stamp)
        preview = next((p for p in self._previews if p.context.stamp_ns == stamp_ns), None)
        if preview is None and any(sensor.contributed for sensor in objects.sensors):
            return
        self._undrawn = None
        if self._cloud.is_wanted:
            points_m = preview.points_m if preview else np.zeros((0, 3))
            self._send_cloud(points_m, stamp_ns)
        frames = {frame.view.name: frame for frame in preview.frames} if preview else {}
        for sensor in objects.sensors:
            if not any(outlet.is_wanted for outlet in self._overlays.get(sensor.name, ())):
                continue
            if frame := frames.get(sensor.name):
                picture = pictures.draw_overlay(frame, objects)
                self._send_overlay(sensor.name, picture, stamp_ns, frame.view.frame_id)
            elif sensor.status != SensorStatus.OK:
                picture = pictures.draw_missing_camera(sensor.name, objects)
                self._send_overlay(sensor.name, picture, stamp_ns, self.settings.ego.base_frame)

    def _send_cloud(self, points_m: Array, stamp_ns: int) -> None:
        fields = header_fields(stamp_ns, self.settings.ego.base_frame)
        header = build(get_message("std_msgs/msg/Header"), fields)
        self._cloud.publisher.publish(create_cloud_xyz32(header, points_m))

    def _send_overlay(self, name: str, picture: Array, stamp_ns: int, frame_id: str) -> None:
        for outlet, encode in zip(self._overlays[name], (image_fields, jpeg_fields), strict=True):
            if outlet.is_wanted:
                outlet.send(encode(picture, stamp_ns, frame_id))
