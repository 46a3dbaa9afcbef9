"""Road and pavement round the car: every sensor's evidence, summed over time on the ground."""

import cv2
import numpy as np

from vru_perception.base import road_grid
from vru_perception.base.arrays import Array
from vru_perception.base.road_grid import CELL_M, LOG_ODDS_STEP
from vru_perception.intent.scene import Place
from vru_perception.sensors.sets import SetContext
from vru_perception.settings import VehicleSettings

# A cell is named from odds of 20 to 1. Its sum is bounded, so that a few frames can undo it.
SURE, MOST = (round(log_odds / LOG_ODDS_STEP) for log_odds in (3.0, 6.0))
# The odometry drifts, so what the car drove away from is forgotten beyond the map's edge.
SIDE_CELLS = 416
# The map moves with the car in whole steps of this many cells, so that it is never resampled.
STRIDE_CELLS = 16
# The car has driven on a place only if it moves.
DRIVING_MPS = 0.5
_PLACE_OF_SUM = np.zeros(256, np.uint8)
_PLACE_OF_SUM[SURE:128], _PLACE_OF_SUM[128 : 257 - SURE] = Place.ROAD, Place.PAVEMENT


class RoadMap:
    def __init__(self, vehicle: VehicleSettings) -> None:
        is_along = (-vehicle.rear_overhang_m < road_grid.X_M) & (vehicle.front_m > road_grid.X_M)
        is_under = np.outer(np.abs(road_grid.Y_M) < vehicle.width_m / 2, is_along)
        self._driven = (SURE * is_under).astype(np.int16)
        self._sums = np.zeros((SIDE_CELLS, SIDE_CELLS), np.int16)
        self._corner = np.zeros(2)
        self._frame = 0, ""

    def update(self, context: SetContext) -> Array:
        """A Place for each cell of the road grid."""
        ego, frame = context.ego, (context.epoch, context.frame_id)
        # Without the car's motion, nothing can be kept, and one frame alone is not sure enough.
        if frame != self._frame or not ego.known:
            self._frame, self._sums[:] = frame, 0
        self._follow(ego.pose[:2, 3])
        start_m = ego.pose[:2, :2] @ (road_grid.CORNER_M + CELL_M / 2) + ego.pose[:2, 3]
        to_map = np.column_stack([ego.pose[:2, :2], start_m / CELL_M - self._corner])
        evidence = self._driven * (ego.known and abs(ego.speed_mps) > DRIVING_MPS)
        for each in context.road:
            evidence += each.log_odds
        self._add(evidence, to_map)
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        sums = cv2.warpAffine(self._sums, to_map, road_grid.SHAPE[::-1], flags=flags)
        return cv2.LUT(sums.astype(np.uint8), _PLACE_OF_SUM)

    def _add(self, evidence: Array, to_map: Array) -> None:
        """Only the part of the map that the evidence reaches is touched."""
        x, y, across, down = cv2.boundingRect((evidence != 0).view(np.uint8))
        corners = [[x + i * across, y + j * down, 1] for i in (0, 1) for j in (0, 1)] @ to_map.T
        low = np.floor(corners.min(axis=0) - 1).clip(0, SIDE_CELLS).astype(int)
        high = np.ceil(corners.max(axis=0) + 1).clip(0, SIDE_CELLS).astype(int)
        part = self._sums[low[1] : high[1], low[0] : high[0]]
        if across and part.size:
            to_part = np.column_stack([to_map[:, :2], to_map[:, 2] - low])
            part += cv2.warpAffine(evidence, to_part, part.shape[::-1], flags=cv2.INTER_NEAREST)
            part.clip(-MOST, MOST, out=part)

    def _follow(self, car_m: Array) -> None:
        corner = np.rint(car_m / CELL_M / STRIDE_CELLS) * STRIDE_CELLS - SIDE_CELLS // 2
        if (corner != self._corner).any():
            shift = (self._corner - corner).clip(-SIDE_CELLS, SIDE_CELLS)
            moved = np.column_stack([np.eye(2), shift])
            self._sums = cv2.warpAffine(
                self._sums, moved, self._sums.shape, flags=cv2.INTER_NEAREST
            )
            self._corner = corner
