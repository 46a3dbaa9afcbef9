"""Times ground removal and clustering against Open3D, on the same scans and one thread each.

OMP_NUM_THREADS=1 python benchmarks/lidar.py KITTI_OBJECT_FOLDER
"""

import argparse
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import open3d

from vru_perception.detection.clusters import MIN_HEIGHT_M, VOXEL_M, find_clusters
from vru_perception.evaluation.kitti_object import read_frames
from vru_perception.fusion.shapes import ClusterShapes

REPEATS = 3
# Voxel size, and DBSCAN's radius: as fine as ours, and coarse to be quick.
PEER_SETTINGS_M = [(VOXEL_M, 0.3), (0.2, 0.5)]


def open3d_clusters(cloud, voxel_m, radius_m):
    voxels = cloud.voxel_down_sample(voxel_m)
    _, ground = voxels.segment_plane(MIN_HEIGHT_M, ransac_n=3, num_iterations=100)
    return voxels.select_by_index(ground, invert=True).cluster_dbscan(radius_m, min_points=5)


def best_ms(job):
    """By processor time, which other work on the machine disturbs least."""
    times_s = []
    for _ in range(REPEATS):
        start_s = time.process_time()
        job()
        times_s.append(time.process_time() - start_s)
    return 1000 * min(times_s)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    cv2.setNumThreads(1)
    rows = []
    for frame in read_frames(parser.parse_args().data):
        scan = frame.scan
        cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(scan.points_m))
        jobs = [partial(find_clusters, scan), partial(ClusterShapes.of, find_clusters(scan))]
        jobs += [partial(open3d_clusters, cloud, *settings) for settings in PEER_SETTINGS_M]
        rows.append([len(scan.points_m), *map(best_ms, jobs)])
    points, ours_ms, classifier_ms, *peers_ms = np.median(rows, axis=0)
    print(f"Medians over {len(rows)} scans of {points:,.0f} points")
    print(f"ground and clusters: {ours_ms:.1f} ms")
    print(f"peaks and classifier: {classifier_ms:.1f} ms")
    for (voxel_m, _), peer_ms in zip(PEER_SETTINGS_M, peers_ms, strict=True):
        print(
            f"Open3D {open3d.__version__} with {voxel_m} m voxels: {peer_ms:.1f} ms; "
            f"ground and clusters take {ours_ms / peer_ms:.2f} of that"
        )


if __name__ == "__main__":
    main()
