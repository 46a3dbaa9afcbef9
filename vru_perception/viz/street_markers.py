"""What RViz and Foxglove show of a `/vru/scene` message, in the base frame."""

from typing import Any

import numpy as np

from vru_perception.settings import VehicleSettings
from vru_perception.viz import style
from vru_perception.viz.car_view import CarView
from vru_perception.viz.marker_messages import Marker, Shape
from vru_perception.viz.markers import CAR_HEIGHT_M, text_marker


def street_markers(view: CarView, street: Any, vehicle: VehicleSettings) -> list[Marker]:
    """`street` is of the same set as the view."""
    text, colour = style.safe_speed_notice(view.objects, street)
    markers = [text_marker("safe speed", text, (0, 0, CAR_HEIGHT_M + 1), 0.6, colour)]
    if np.isfinite(limit_m := view.in_base_m(street.limit_position)).all():
        place_m = *limit_m[:2].tolist(), -vehicle.base_height_m
        markers.append(Marker("safe speed", Shape.CYLINDER, (1.2, 1.2, 0.1), colour, 0.6, place_m))
    for place, (x_m, y_m, z_m) in zip(street.places, view.feet_m.tolist(), strict=True):
        if words := style.place_of(place):
            markers.append(text_marker("places", words, (x_m - 0.8, y_m, z_m), 0.4, style.PLAIN))
    return markers
