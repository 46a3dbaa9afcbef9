"""RViz markers, as fields of visualization_msgs/MarkerArray."""

from typing import Any

import numpy as np

from vru_perception.classes import RoadUserClass
from vru_perception.messages.fields import (
    Fields,
    header_fields,
    pose_fields,
    time_fields,
    xyz_fields,
)
from vru_perception.settings import VehicleSettings
from vru_perception.viz import style
from vru_perception.viz.style import CarView, Rgb

MARKERS_TYPE = "visualization_msgs/msg/MarkerArray"
_CUBE, _CYLINDER, _LINE_STRIP, _TEXT = 1, 3, 4, 9
_DELETE_ALL = 3
# Should the graph die, its last picture must not stay up as if it were current.
LIFETIME_NS = 2 * 10**9


class Markers:
    """Each method gives one topic's array, which replaces the one before it whole."""

    def __init__(self, objects: Any, base_frame: str, vehicle: VehicleSettings) -> None:
        self._objects = objects
        self._view = CarView(objects)
        self._vehicle = vehicle
        # The stamp zero asks RViz for the newest transform, so that it never waits for tf.
        self._header = header_fields(0, base_frame)

    def people(self) -> Fields:
        markers = []
        for user in self._objects.objects:
            pose, colour, size = self._view.pose(user), style.colour_of(user), user.size
            shape = _CUBE if user.classification == RoadUserClass.CYCLIST else _CYLINDER
            body = self._marker("bodies", shape, (size.x, size.y, size.z), colour, 0.75)
            above_m = pose[:3, 3] + [0, 0, size.z / 2 + 0.7]
            label = f"{style.name_of(user)}\n{style.figures_of(user)}"
            markers += [
                body | {"pose": pose_fields(pose)},
                self._text(label, above_m, 0.45, colour),
            ]
        return self._array(markers)

    def paths(self) -> Fields:
        vehicle, corridor_m = self._vehicle, self._view.corridor_m
        car = self._marker("car", _CUBE, (vehicle.length_m, vehicle.width_m, 1.4), style.PLAIN, 0.4)
        centre_m = vehicle.front_m - vehicle.length_m / 2, 0, 0.7 - vehicle.base_height_m
        markers = [car | {"pose": {"position": xyz_fields(centre_m)}}]
        if len(corridor_m):
            outline_m = np.vstack([corridor_m, corridor_m[:1]])
            markers.append(self._line("corridor", outline_m, style.CORRIDOR, 1.0))
        markers += [
            self._line("paths", self._view.path_m(user, path), style.colour_of(user), path.weight)
            for user in self._objects.objects
            for path in user.paths
        ]
        return self._array(markers)

    def warnings(self) -> Fields:
        return self._array(
            [
                self._text(text, (-2.0 - 0.8 * row, 0, 1), 0.6, colour)
                for row, (text, colour) in enumerate(style.notices(self._objects))
            ]
        )

    def _array(self, markers: list[Fields]) -> Fields:
        numbered = [marker | {"id": number} for number, marker in enumerate(markers, 1)]
        return {"markers": [{"header": self._header, "action": _DELETE_ALL}, *numbered]}

    def _marker(self, group: str, shape: int, scale_m: Any, colour: Rgb, alpha: float) -> Fields:
        return {
            "header": self._header,
            "ns": group,
            "type": shape,
            "scale": xyz_fields(scale_m),
            "color": dict(zip("rgba", [*np.divide(colour, 255), alpha], strict=True)),
            "lifetime": time_fields(LIFETIME_NS),
        }

    def _text(self, text: str, position_m: Any, height_m: float, colour: Rgb) -> Fields:
        marker = self._marker("text", _TEXT, (0, 0, height_m), colour, 1.0)
        return marker | {"text": text, "pose": {"position": xyz_fields(position_m)}}

    def _line(self, group: str, points_m: Any, colour: Rgb, alpha: float) -> Fields:
        marker = self._marker(group, _LINE_STRIP, (0.12, 0, 0), colour, alpha)
        return marker | {"points": [xyz_fields(point) for point in points_m]}
