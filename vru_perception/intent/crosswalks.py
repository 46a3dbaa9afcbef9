"""Marked crosswalks from a file: an optional cue to where people will go."""

from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial import KDTree

from vru_perception.base.arrays import Array
from vru_perception.base.csv_rows import finite_number, read_rows
from vru_perception.base.errors import UserError

# Someone within two steps of a crosswalk may be waiting at it.
WAITING_REACH_M = 2.0
# Longer than any road is wide: the corners of two crosswalks under one id.
MAX_RADIUS_M = 50.0


class Crosswalks:
    def __init__(self, path: Path) -> None:
        corners_m = defaultdict(list)
        for name, corner_m in read_rows(path, ("id", "x", "y"), _corner):
            corners_m[name].append(corner_m)
        self._centres_m = np.reshape(
            [np.mean(each, axis=0) for each in corners_m.values()], (-1, 2)
        )
        # About their centres, since OpenCV's single precision cannot hold a map's coordinates.
        self._polygons_m = []
        for (name, corners), centre_m in zip(corners_m.items(), self._centres_m, strict=True):
            polygon_m = (corners - centre_m).astype(np.float32)
            if cv2.contourArea(polygon_m) < 0.5 or np.hypot(*polygon_m.T).max() > MAX_RADIUS_M:
                raise UserError(
                    f"In {path}, crosswalk {name[:40]!r} needs three or more corners in order "
                    f"round it, in metres, within {MAX_RADIUS_M:g} m of its middle."
                )
            self._polygons_m.append(polygon_m)
        self._tree = KDTree(self._centres_m)

    def cues(self, paths_m: Array) -> tuple[Array, Array]:
        """Who is at a crosswalk, and which paths (person, path, time, 2) lead onto one."""
        is_at, leads_on = np.zeros(len(paths_m), bool), np.zeros(paths_m.shape[:2], bool)
        for person, nearby in enumerate(
            self._tree.query_ball_point(paths_m[:, 0, 0], MAX_RADIUS_M)
        ):
            for index in nearby:
                polygon_m, paths = self._polygons_m[index], paths_m[person] - self._centres_m[index]
                depth_m = cv2.pointPolygonTest(polygon_m, paths[0, 0].tolist(), True)
                is_at[person] |= depth_m > -WAITING_REACH_M
                leads_on[person] |= [
                    any(cv2.pointPolygonTest(polygon_m, point, False) >= 0 for point in path)
                    for path in paths[:, ::-4].tolist()
                ]
        return is_at, leads_on


def _corner(name: str, x: str, y: str) -> tuple[str, tuple[float, float]]:
    return name, (finite_number("x", x), finite_number("y", y))
