"""Where each person stands on the road grid, and what that says of their intent."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logit, ndtr

from vru_perception.base import road_grid
from vru_perception.base.arrays import Array
from vru_perception.intent.conflicts import drawn_m
from vru_perception.intent.forecast import Forecast
from vru_perception.intent.road_crossing import USUAL_CROSSING_SHARE
from vru_perception.intent.scene import Place
from vru_perception.tracking.tracks import Tracks

# A place is named if so much of the person's probable positions lies on it.
SURE_SHARE = 0.75
# A kerb that is farther away than half a wide road is seldom the nearest one.
MAX_KERB_M = 7.0
# Slower across the road than this, someone drifts, or stands at a car's door.
CROSSING_MPS = 0.5
# Road and pavement may be parted by so much ground that a camera is unsure of.
MAX_SEAM_M = 1.5


class Places(NamedTuple):
    places: Array
    kerb_distances_m: Array  # NaN if unknown
    # The probability of being on the road and on the way across it.
    under_way: Array


def find_places(road: Array, tracks: Tracks) -> Places:
    count, pose = len(tracks.ids), tracks.context.ego.pose
    if not (count and road.any()):
        return Places(np.zeros(count, np.uint8), np.full(count, np.nan), np.zeros(count))
    turn = pose[:2, :2]
    places_m = (tracks.states[:, :2] - pose[:2, 3]) @ turn
    spreads_m2 = turn.T @ tracks.covariances[:, :2, :2] @ turn
    draws_m = np.stack(drawn_m(places_m, spreads_m2[:, [0, 0, 1], [0, 1, 1]]), axis=-1)
    under = road_grid.values_at(road, draws_m)
    on_road, on_pavement = ((under == each).mean(axis=1) for each in (Place.ROAD, Place.PAVEMENT))
    places = Place.ROAD * (on_road >= SURE_SHARE) + Place.PAVEMENT * (on_pavement >= SURE_SHARE)

    kerbs_m, is_seam = _kerbs(road)
    if not len(kerbs_m):
        return Places(places, np.full(count, np.nan), np.zeros(count))
    gaps_m = cdist(places_m, kerbs_m)
    nearest, distances_m = gaps_m.argmin(axis=1), gaps_m.min(axis=1)
    # Someone astride the kerb has no place, but is on known ground and has a distance.
    on_known = ((under > 0) | road_grid.values_at(is_seam, draws_m)).mean(axis=1)
    is_known = (on_known >= SURE_SHARE) & (distances_m < MAX_KERB_M)
    across = (places_m - kerbs_m[nearest]) @ turn.T / distances_m.clip(min=1e-6)[:, None]
    across_mps = np.abs((tracks.states[:, 2:] * across).sum(axis=1))
    doubts_m2ps2 = np.einsum("pi,pij,pj->p", across, tracks.covariances[:, 2:, 2:], across)
    moves_across = ndtr((across_mps - CROSSING_MPS) / np.sqrt(doubts_m2ps2 + 1e-6))
    # The nearest kerb gives the road's direction only if it lies to the side, not at a gap's end.
    is_aside = np.abs(across @ turn[:, 1]) > np.cos(np.radians(30))
    under_way = on_road * moves_across * (is_known & is_aside & (places == Place.ROAD))
    return Places(places, np.where(is_known, distances_m, np.nan), under_way)


def weights_at_the_kerb(
    forecast: Forecast, road: Array, car_pose: Array, places: Places, crossing_intent: Array
) -> Array:
    """The paths' weights, given that someone on the pavement leaves it only if they mean to cross.

    The path model sees no kerb, and the camera's model sees no path, so their odds are multiplied.
    """
    (rows,) = ((places.places == Place.PAVEMENT) & ~np.isnan(crossing_intent)).nonzero()
    if not len(rows):
        return forecast.weights
    goals_m = (forecast.means_m[rows, :, -1] - car_pose[:2, 3]) @ car_pose[:2, :2]
    is_on_road = road_grid.values_at(road, goals_m) == Place.ROAD
    log_odds = logit(crossing_intent[rows].clip(0.01, 0.99)) - logit(USUAL_CROSSING_SHARE)
    weights = forecast.weights.copy()
    weights[rows] *= np.exp(is_on_road * log_odds[:, None])
    return weights / weights.sum(axis=1, keepdims=True)


def _kerbs(road: Array) -> tuple[Array, Array]:
    """The middles of the cells halfway between road and pavement, and the grid's seam of both."""
    to_road, to_pavement = (
        cv2.distanceTransform((road != each).view(np.uint8), cv2.DIST_L1, 3, dstType=cv2.CV_8U)
        for each in (int(Place.ROAD), int(Place.PAVEMENT))
    )
    is_seam = cv2.add(to_road, to_pavement) <= MAX_SEAM_M / road_grid.CELL_M + 1
    is_kerb = is_seam & (cv2.absdiff(to_road, to_pavement) <= 1)
    rows, columns = np.divmod(np.flatnonzero(is_kerb), road.shape[1])
    return np.column_stack([road_grid.X_M[columns], road_grid.Y_M[rows]]), is_seam
