"""Labelled scans for the cluster classifier: simulated, real, and real with things put in."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from vru_perception.base.arrays import Array
from vru_perception.base.geometry import rotation_2d, transform
from vru_perception.detection.lidar.ground import estimate_ground
from vru_perception.lab.evaluation.kitti_object import LabelledScan
from vru_perception.lab.simulation import bodies
from vru_perception.lab.simulation.meshes import Mesh, box, join, placement
from vru_perception.lab.simulation.raycast import IndexedMesh
from vru_perception.lab.training.clusters import scanners
from vru_perception.lab.training.clusters.props import LYING_REACH_M, Props, Thing
from vru_perception.lab.training.clusters.scanners import MAX_RANGE_M, SECTOR_RAD
from vru_perception.sensors.sets import LidarScan

VIEWS_OF_A_SQUARE = 4
KITTI_RING_RAD, KITTI_STEP_RAD = np.radians(0.42), np.radians(0.18)
# From the axis of a body to whatever it stands beside.
ELBOW_ROOM_M = 0.42


@dataclass(frozen=True)
class Scene:
    """After the scan, a row for each person."""

    scan: LidarScan
    classes: Array
    centres_m: Array  # x and y
    reaches_m: Array  # how far from the centre the highest point may lie

    @property
    def lying(self) -> Array:
        return self.reaches_m >= LYING_REACH_M


def simulated_scenes(props: Props, rng: np.random.Generator) -> list[Scene]:
    """One random square, scanned by several kinds of LiDAR."""
    things, poses = _arrange(props, rng, people=14, clutter=45, ground_m=np.zeros((1, 3)))
    ground = [box((-99, 99), (-99, 99), (-1, 0), bodies.PLAIN)]
    for y_m in rng.uniform(-12, 12, 2):
        ground.append(box((-99, 99), (y_m, y_m + 0.5), (0, rng.uniform(0.08, 0.22)), bodies.PLAIN))
    world = IndexedMesh(join([*ground, *_placed(things, poses)]))
    labels = _labels(things, poses)
    return [Scene(scanners.random_scan(world, rng), *labels) for _ in range(VIEWS_OF_A_SQUARE)]


def real_scene(frame: LabelledScan) -> Scene:
    """Cut to a little more than the camera's view."""
    scan = cropped(frame.scan, -SECTOR_RAD, SECTOR_RAD)
    return Scene(scan, frame.classes, frame.centres_m[:, :2], 0.15 + frame.sizes_m[:, 0] / 3)


def unlabelled_scene(scan: LidarScan, azimuth_rad: float) -> Scene:
    """The sector round that azimuth, turned to lie ahead."""
    points_m = scan.points_m - scan.origin_m
    points_m[:, :2] = points_m[:, :2] @ rotation_2d(azimuth_rad)
    points_m = points_m[np.hypot(points_m[:, 0], points_m[:, 1]) < MAX_RANGE_M] + scan.origin_m
    scan = cropped(replace(scan, points_m=points_m.astype(np.float32)), -SECTOR_RAD, SECTOR_RAD)
    return Scene(scan, *_labels([], []))


def unanswered_beams(scan: LidarScan, elevations_rad: Array, step_rad: float) -> Array:
    """The directions of those that went to the sky or out of range, and might meet a head."""
    x_m, y_m, z_m = (scan.points_m - scan.origin_m).T
    rings = np.abs(np.arctan2(z_m, np.hypot(x_m, y_m)) - elevations_rad[:, None]).argmin(axis=0)
    answered = np.zeros((len(elevations_rad), int(2 * SECTOR_RAD / step_rad) + 1), bool)
    answered[rings, ((np.arctan2(y_m, x_m) + SECTOR_RAD) / step_rad).astype(int)] = True
    rings, steps = np.nonzero(~answered)
    return scanners.directions_at((steps + 0.5) * step_rad - SECTOR_RAD, elevations_rad[rings])


def with_simulated_things(
    scene: Scene, props: Props, rng: np.random.Generator, unanswered: Array | None = None
) -> Scene:
    """The scan's own beams meet the meshes, so these have its pattern and its background."""
    scan = scene.scan
    things, poses = _arrange(props, rng, 12, 6, *_ground_and_obstacles(scan))
    if not things:
        return scene
    sights_m: Array = scan.points_m - scan.origin_m.astype(np.float32)
    ranges_m = np.linalg.norm(sights_m, axis=1)
    directions = sights_m / ranges_m[:, None]
    if unanswered is not None:
        directions = np.vstack([directions, unanswered])
        ranges_m = np.append(ranges_m, np.full(len(unanswered), np.inf))
    world = IndexedMesh(join(_placed(things, poses)))
    hits_m, lost = scanners.measured_ranges_m(world, scan.origin_m, directions, rng)
    ranges_m = np.where(hits_m < ranges_m, np.where(lost, np.inf, hits_m), ranges_m)
    kept = np.isfinite(ranges_m)
    points_m = directions[kept] * ranges_m[kept, None] + scan.origin_m
    return _with_people(scene, points_m, *_labels(things, poses))


def with_real_people(
    scene: Scene, people: list[tuple[LabelledScan, int]], rng: np.random.Generator
) -> Scene:
    """Each is turned round the LiDAR, which keeps the side of it that was seen, and resized."""
    ground_m, obstacles_m = _ground_and_obstacles(scene.scan)
    ground, obstacles = KDTree(ground_m[:, :2]), KDTree(obstacles_m)
    for choice in rng.permutation(len(people))[:10]:
        frame, row = people[choice]
        centre_m, (length_m, _, height_m) = frame.centres_m[row], frame.sizes_m[row]
        body_m = frame.scan.points_m - (centre_m - (0, 0, height_m / 2)).astype(np.float32)
        body_m = body_m[np.hypot(body_m[:, 0], body_m[:, 1]) < length_m / 2 + 0.1]
        body_m = body_m[(body_m[:, 2] > 0.12) & (body_m[:, 2] < height_m + 0.1)]
        turn = rotation_2d(rng.uniform(-0.65, 0.65) - np.arctan2(centre_m[1], centre_m[0]))
        place_m = turn @ centre_m[:2] * rng.uniform(0.9, 1.3)
        others_m = np.hypot(*(scene.centres_m - place_m).T).min(initial=9)
        if min(obstacles.query(place_m)[0], others_m - 0.3) < max(ELBOW_ROOM_M, length_m / 2):
            continue
        body_m[:, :2] = body_m[:, :2] @ turn.T
        size = rng.uniform(0.9, 1.08) if rng.random() < 0.8 else rng.uniform(0.6, 0.85)
        body_m = body_m * size + (*place_m, ground_m[ground.query(place_m)[1], 2] + 0.03)
        points_m = np.concatenate([scene.scan.points_m, body_m])
        scene = _with_people(
            scene, points_m, [frame.classes[row]], [place_m], [0.15 + length_m / 3]
        )
    return scene


def cropped(scan: LidarScan, low_rad: float, high_rad: float) -> LidarScan:
    """The edge of a LiDAR's view cuts cars and hedges down to the width of a person."""
    x_m, y_m = (scan.points_m[:, axis] - scan.origin_m[axis] for axis in (0, 1))
    azimuths_rad = np.arctan2(y_m, x_m)
    return replace(
        scan, points_m=scan.points_m[(azimuths_rad > low_rad) & (azimuths_rad < high_rad)]
    )


def resized(scene: Scene, size: float) -> Scene:
    """About the LiDAR, so that everything keeps its place in the camera's picture."""
    origin_m = scene.scan.origin_m.astype(np.float32)
    scan = replace(scene.scan, points_m=(scene.scan.points_m - origin_m) * size + origin_m)
    centres_m = (scene.centres_m - origin_m[:2]) * size + origin_m[:2]
    return Scene(scan, scene.classes, centres_m, scene.reaches_m)


def thinned(scan: LidarScan, every_ring: float, every_step: float, phase: float = 0.0) -> LidarScan:
    """A KITTI scan as a sparser LiDAR would give it, or as the same one would from farther."""
    sights_m: Array = scan.points_m - scan.origin_m.astype(np.float32)
    x_m, y_m, z_m = sights_m.T
    rings = np.arctan2(z_m, np.hypot(x_m, y_m)) / KITTI_RING_RAD + phase * every_ring
    steps = np.arctan2(y_m, x_m) / KITTI_STEP_RAD
    return replace(
        scan, points_m=scan.points_m[(rings % every_ring < 1) & (steps % every_step < 1)]
    )


def _with_people(scene: Scene, points_m: Array, *labels: Array | list) -> Scene:
    old = scene.classes, scene.centres_m, scene.reaches_m
    scan = replace(scene.scan, points_m=points_m.astype(np.float32))
    return Scene(scan, *(np.concatenate(pair) for pair in zip(old, labels, strict=True)))


def _ground_and_obstacles(scan: LidarScan) -> tuple[Array, Array]:
    heights_m, ground_m = estimate_ground(scan.points_m)
    return ground_m, scan.points_m[(heights_m > 0.3) & (heights_m < 2), :2]


def _arrange(
    props: Props,
    rng: np.random.Generator,
    people: int,
    clutter: int,
    ground_m: Array,
    obstacles_m: Array | None = None,
) -> tuple[list[Thing], list[Array]]:
    """Half of the people stand close to something, or to someone."""
    wanted = [props.clutter[index] for index in rng.choice(len(props.clutter), clutter)]
    wanted += [props.people[index] for index in rng.choice(len(props.people), people)]
    taken_m = np.zeros((1, 2))
    if obstacles_m is not None:
        taken_m = np.vstack([taken_m, obstacles_m[::3]])
    things: list[Thing] = []
    poses: list[Array] = []
    for thing in wanted:
        company = rng.random() if thing.kind else 1
        for _ in range(8):
            range_m, bearing_rad = rng.uniform(2, 7) ** 2, rng.uniform(-0.7, 0.7)
            place_m = rotation_2d(bearing_rad)[:, 0] * range_m
            together = company < 0.3 and bool(things) and bool(things[-1].kind)
            if company < 0.55:
                beside_m = poses[-1][:2, 3] if together else rng.choice(taken_m)
                place_m = beside_m + rotation_2d(rng.uniform(0, 7))[:, 0] * rng.uniform(0.45, 0.9)
            gaps_m = np.hypot(*(ground_m[:, :2] - place_m).T)
            pose = placement((*place_m, ground_m[gaps_m.argmin(), 2]), rng.uniform(0, 2 * np.pi))
            outline_m = transform(pose, thing.outline_m)[:, :2]
            near_m = taken_m[np.abs(taken_m - place_m).max(axis=1) < 4]
            clear_m = cdist(near_m, outline_m).min(initial=9)
            on_seen_ground = obstacles_m is None or gaps_m.min() < 1.5
            if on_seen_ground and clear_m > (0.03 if together else 0.12) and np.hypot(*place_m) > 3:
                things.append(thing)
                poses.append(pose)
                taken_m = np.concatenate([taken_m, outline_m])
                break
    return things, poses


def _placed(things: list[Thing], poses: list[Array]) -> list[Mesh]:
    return [thing.mesh.moved(pose) for thing, pose in zip(things, poses, strict=True)]


def _labels(things: list[Thing], poses: list[Array]) -> tuple[Array, Array, Array]:
    people = [(thing, pose) for thing, pose in zip(things, poses, strict=True) if thing.kind]
    return (
        np.array([thing.kind for thing, _ in people], np.uint8),
        np.reshape([pose[:2, 3] for _, pose in people], (-1, 2)),
        np.array([thing.reach_m for thing, _ in people]),
    )
