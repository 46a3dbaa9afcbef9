"""Groups a radar's returns, and keeps the groups that are of a body's size and pace."""

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from vru_perception.base.arrays import Array
from vru_perception.detection.detections import RadarTargets
from vru_perception.sensors.sets import RadarReturns

# A person's echo is too weak to count on beyond this.
REACH_M = 60.0
# Returns this near in place and speed are of one thing. Limbs differ from the trunk by its pace.
SAME_THING_M, SAME_THING_MPS = 1.2, 3.0
# Bounds the pairs that a dense scan gives.
CELL_M, CELL_MPS = 0.25, 0.5
RANGE_STD_M, BEARING_STD_RAD = 0.2, np.radians(1.0)
# A bicycle's length; and from above and below the road, bridges, signs and drain covers.
MAX_LENGTH_M, HEIGHTS_M, ELEVATION_STD_RAD = 2.0, (-0.5, 2.5), np.radians(2.0)
# 32 km/h. Whatever is faster is nearly always a vehicle.
MAX_SPEED_MPS = 9.0
# People reflect about -10 to 0 dBsm, and cars 5 to 20.
MAX_RCS_DBSM = 5.0
# A body gives about as many returns as the scan's usual square metre. An imaging radar's dozens
# come with stray ones and twos.
MIN_DENSITY_SHARE = 0.5
# One return that moves may be noise or a reflection. Posts are far commoner than standing people.
RETURNS, MOVING_LIKENESS, STILL_LIKENESS = (1, 3), (0.6, 0.7), 0.2


def find_targets(scan: RadarReturns, base_height_m: float = 0.0) -> RadarTargets:
    origin_m = scan.pose[:3, 3]
    ranges_m = np.hypot(*(scan.points_m - origin_m)[:, :2].T)
    off_road_m = np.abs(scan.points_m[:, 2] + base_height_m - np.mean(HEIGHTS_M))
    kept = (ranges_m < REACH_M) & (
        off_road_m < np.ptp(HEIGHTS_M) / 2 + ELEVATION_STD_RAD * ranges_m
    )
    places_m, radial_mps = scan.points_m[kept, :2] - origin_m[:2], scan.radial_mps[kept]
    is_moving = np.abs(radial_mps) > scan.still_mps
    labels = _things(places_m, radial_mps, is_moving)
    counts = np.bincount(labels)

    def mean(values: Array) -> Array:
        return np.bincount(labels, values) / counts

    def most(values: Array) -> Array:
        found = np.full(len(counts), -np.inf)
        np.fmax.at(found, labels, values)
        return found

    centres_m = np.column_stack([mean(axis_m) for axis_m in places_m.T])
    distances_m, speeds_mps = np.hypot(*centres_m.T).clip(min=0.1), mean(radial_mps)
    radii_m = most(np.hypot(*(places_m - centres_m[labels]).T))
    is_body = radii_m < MAX_LENGTH_M / 2 + BEARING_STD_RAD * distances_m
    is_body &= (np.abs(speeds_mps) < MAX_SPEED_MPS) & (most(scan.rcs_dbsm[kept]) < MAX_RCS_DBSM)
    squares = np.unique(np.floor(places_m) @ [1, 1j])
    is_body &= counts * len(squares) >= MIN_DENSITY_SHARE * len(places_m)
    moves = mean(is_moving) > 0
    likeness = np.where(moves, np.interp(counts, RETURNS, MOVING_LIKENESS), STILL_LIKENESS)

    rays = centres_m / distances_m[:, None]
    along = rays[:, :, None] * rays[:, None]
    across_m2 = (BEARING_STD_RAD * distances_m[:, None, None]) ** 2 * (np.eye(2) - along)
    return RadarTargets(
        scan.name,
        scan.stamp_ns,
        origin_m,
        (centres_m + origin_m[:2])[is_body],
        (RANGE_STD_M**2 * np.eye(2) + across_m2)[is_body],
        speeds_mps[is_body],
        np.zeros(is_body.sum()),
        moves[is_body].astype(np.uint8),
        likeness[is_body],
    )


def _things(places_m: Array, radial_mps: Array, is_moving: Array) -> Array:
    """A label for each return. What moves is never joined to the rail that it passes."""
    if not len(places_m):
        return np.zeros(0, np.intp)
    cells = np.column_stack([np.rint(places_m / CELL_M), np.rint(radial_mps / CELL_MPS), is_moving])
    cells, cell_of = np.unique(cells, axis=0, return_inverse=True)
    scales = [CELL_M / SAME_THING_M, CELL_M / SAME_THING_M, CELL_MPS / SAME_THING_MPS, 2]
    pairs = KDTree(cells * scales).query_pairs(1.0, output_type="ndarray")
    links = coo_matrix((np.ones(len(pairs), bool), tuple(pairs.T)), (len(cells), len(cells)))
    return np.asarray(connected_components(links, directed=False)[1][cell_of.ravel()])
