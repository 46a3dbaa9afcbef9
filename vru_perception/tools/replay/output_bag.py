"""What replay puts in output.mcap."""

from vru_perception.bags.writer import BagWriter
from vru_perception.messages import outputs, street, topics
from vru_perception.messages.coverage import COVERAGE_TOPIC, COVERAGE_TYPE, coverage_fields
from vru_perception.messages.fields import Fields, transform_fields
from vru_perception.messages.inputs import TF
from vru_perception.messages.typestore import build, serialize, typestore
from vru_perception.pipeline import Result
from vru_perception.sensors.transforms import TransformBuffer
from vru_perception.settings import Settings
from vru_perception.viz.car_view import CarView
from vru_perception.viz.marker_messages import MARKERS_TYPE, marker_array_cdr
from vru_perception.viz.markers import markers_of
from vru_perception.viz.street_markers import street_markers


class OutputBag:
    def __init__(self, writer: BagWriter, settings: Settings, transforms: TransformBuffer) -> None:
        self._writer, self._transforms = writer, transforms
        self._base_frame, self._vehicle = settings.ego.base_frame, settings.vehicle

    def add(self, result: Result, view: CarView) -> None:
        stamp_ns = max(0, result.scene.context.stamp_ns)

        def write(topic: str, type_name: str, fields: Fields) -> None:
            self._writer.write(topic, type_name, stamp_ns, serialize(type_name, fields))

        if links := self._links(result, stamp_ns):
            write("/tf", TF, {"transforms": links})
        for camera in result.detections.cameras:
            topic = outputs.detections_2d_topic(camera.view.name)
            write(topic, outputs.DETECTIONS_2D_TYPE, outputs.detections_2d_fields(camera))
        if result.scene.context.has_data:
            fields = outputs.detections_3d_fields(result.observations)
            write(outputs.DETECTIONS_3D_TOPIC, outputs.DETECTIONS_3D_TYPE, fields)
        cdr = bytes(typestore().serialize_cdr(view.objects, outputs.OBJECTS_TYPE))
        self._writer.write(outputs.OBJECTS_TOPIC, outputs.OBJECTS_TYPE, stamp_ns, cdr)
        fields = street.street_fields(result.scene)
        write(street.SCENE_TOPIC, street.SCENE_TYPE, fields)
        ground = self._base_frame, self._vehicle.base_height_m
        write(COVERAGE_TOPIC, COVERAGE_TYPE, coverage_fields(result.scene.context, *ground))
        write(street.ROAD_TOPIC, street.ROAD_TYPE, street.road_fields(result.scene, *ground))
        drawn = {t: markers_of(group, view, self._vehicle) for group, t in topics.MARKERS.items()}
        message = build(street.SCENE_TYPE, fields)
        drawn[topics.STREET_MARKERS] = street_markers(view, message, self._vehicle)
        for topic, markers in drawn.items():
            cdr = marker_array_cdr(markers, stamp_ns, self._base_frame)
            self._writer.write(topic, MARKERS_TYPE, stamp_ns, cdr)

    def _links(self, result: Result, stamp_ns: int) -> list[Fields]:
        """The car in the odometry frame, and the cameras on the car where the bag's tf has them."""
        context, base = result.scene.context, self._base_frame
        poses = {(context.frame_id, base): context.ego.pose if context.ego.known else None}
        for camera in result.detections.cameras:
            child = camera.view.frame_id
            poses[base, child] = self._transforms.lookup(base, child, stamp_ns, hold=True)
        return [
            transform_fields(stamp_ns, parent, child, pose)
            for (parent, child), pose in poses.items()
            if pose is not None and parent != child
        ]
