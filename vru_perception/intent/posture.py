"""What the output says of a person's facing, head and joints."""

from math import isnan
from typing import Any

import numpy as np

from vru_perception.intent.scene import HeadDirection
from vru_perception.tracking.tracks import Tracks

# Both eyes see this far to either side of the nose.
BINOCULAR_RAD = np.radians(60)


def posture_fields(tracks: Tracks, row: int) -> dict[str, Any]:
    """Keyword arguments for the RoadUser of that row."""
    fields = {"facing_rad": tracks.facing_rad[row], "facing_std_rad": tracks.facing_std_rad[row]}
    seen_as = int(tracks.observation_rows[row])
    for posture in tracks.postures:
        if posture.observation_row == seen_as:
            fields["head_direction"] = _head_direction(tracks, row, posture.head_yaw_rad)
            fields["head_yaw_rad"] = posture.head_yaw_rad
            fields["keypoints_camera"], fields["keypoints"] = posture.camera, posture.keypoints
    return fields


def _head_direction(tracks: Tracks, row: int, head_yaw_rad: float) -> HeadDirection:
    if isnan(head_yaw_rad):
        return HeadDirection.UNKNOWN
    to_car_m = tracks.context.ego.pose[:2, 3] - tracks.states[row, :2]
    towards = np.cos(head_yaw_rad - np.arctan2(to_car_m[1], to_car_m[0])) > np.cos(BINOCULAR_RAD)
    return HeadDirection.TOWARDS_CAR if towards else HeadDirection.AWAY_FROM_CAR
