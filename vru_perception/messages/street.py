"""`/vru/scene` and `/vru/road`: the safe speed, each person's place, and the ground."""

from typing import Any

import numpy as np

from vru_perception.base import road_grid
from vru_perception.base.arrays import Array
from vru_perception.intent.scene import Place, Scene
from vru_perception.messages.fields import (
    Fields,
    grid_fields,
    header_fields,
    time_fields,
    xyz_fields,
)

SCENE_TOPIC, SCENE_TYPE = "/vru/scene", "vru_perception_msgs/msg/Scene"
ROAD_TOPIC, ROAD_TYPE = "/vru/road", "nav_msgs/msg/OccupancyGrid"
# As planners read an occupancy grid: the road is free, and the pavement is not.
OCCUPANCIES = {Place.UNKNOWN: -1, Place.ROAD: 0, Place.PAVEMENT: 100}


def street_fields(scene: Scene) -> Fields:
    safe = scene.safe_speed
    return {
        "header": header_fields(scene.context.stamp_ns, scene.context.frame_id),
        "valid_until": time_fields(scene.valid_until_ns),
        "safe_speed_mps": safe.speed_mps,
        "safe_reverse_speed_mps": scene.safe_reverse_speed_mps,
        "limit": safe.limit,
        "limit_position": xyz_fields([*safe.position_m, scene.context.ego.pose[2, 3]]),
        "limit_id": safe.user_id,
        "places": [
            {"id": user.id, "place": user.place, "kerb_distance_m": user.kerb_distance_m}
            for user in scene.road_users
        ],
    }


def road_fields(scene: Scene, base_frame: str, base_height_m: float) -> Fields:
    cells = np.array([OCCUPANCIES[place] for place in Place], np.int8).take(scene.road)
    corner_m = *road_grid.CORNER_M, -base_height_m
    return grid_fields(cells, road_grid.CELL_M, corner_m, scene.context.stamp_ns, base_frame)


def read_road(message: Any) -> Array:
    """A Place for each cell."""
    cells = np.asarray(message.data, np.int8).reshape(road_grid.SHAPE)
    return np.select([cells == OCCUPANCIES[place] for place in Place], list(Place)).astype(np.uint8)
