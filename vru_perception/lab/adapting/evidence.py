"""What one picture's boxes have for and against them, and the labels that follow from it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.assignment import best_in_table
from vru_perception.base.clock import SECOND_NS
from vru_perception.base.geometry import invert, transform
from vru_perception.base.scores import HINT_SCORE
from vru_perception.detection.boxes import Boxes, centres, pairwise_iou, sizes
from vru_perception.detection.detections import CameraBoxes, Detections
from vru_perception.fusion.camera_ranging import BoxRays, range_by_camera
from vru_perception.fusion.merging import body_outlines_px
from vru_perception.lab.datasets.labels import IGNORED, LOOKALIKE, Labels
from vru_perception.sensors.sets import CameraView
from vru_perception.tracking.tracks import Tracks

# So faint a box says where someone's edges are, once something else says that they are there.
FAINT_SCORE = 0.03
# Below this a box that nothing speaks for is background.
DOUBTFUL_SCORE = 0.1
# A track's outline is of an average body, and is only as good as the calibration.
MIN_IOU, MIN_FAINT_IOU = 0.3, 0.45
# Were the nearest returns in the middle of a box a person, they would be taller than anyone.
MAX_HEIGHT_M, MIN_RETURNS, MIDDLE_SHARE = 3.0, 8, 0.6
OFF_GROUND_ODDS = 0.05
# A LiDAR shape as likely as this may be someone whom the detector misses.
POSSIBLE_LIKENESS = 0.3


@dataclass(frozen=True)
class Evidence:
    """In the camera's source pixels."""

    boxes: Boxes
    is_refuted: Array
    # By track id, the row of its box.
    rows: dict[int, int]
    # Where a track or a LiDAR's shape has no box: someone there may be missed, or hidden.
    unboxed_px: Array

    @classmethod
    def of(
        cls, camera: CameraBoxes, detections: Detections, tracks: Tracks, ground_plane: Array
    ) -> "Evidence":
        view, boxes, car_pose = camera.view, camera.boxes, tracks.context.ego.pose
        lead_s = (view.stamp_ns - tracks.context.stamp_ns) / SECOND_NS
        places_m = tracks.states[:, :2] + lead_s * tracks.states[:, 2:]
        tracks_px = _outlines(view, np.column_stack([places_m, tracks.z_m]), tracks.sizes_m[:, 2])
        overlaps = pairwise_iou(tracks_px, boxes.xyxy_px)
        fits = overlaps > np.where(boxes.scores >= HINT_SCORE, MIN_IOU, MIN_FAINT_IOU)
        # A track that no sensor sees just now is only a guess at where someone is.
        fits &= tracks.observation_rows[:, None] >= 0
        paired, rows = best_in_table(fits * overlaps * np.sqrt(boxes.scores))

        bodies_px = [tracks_px]
        for shapes in detections.shapes:
            middles_m = shapes.centres_m + np.outer(shapes.heights_m, [0, 0, 0.5])
            outlines_px = _outlines(view, transform(car_pose, middles_m), shapes.heights_m)
            bodies_px.append(outlines_px[shapes.likeness > POSSIBLE_LIKENESS])
        every_px = np.vstack(bodies_px)
        is_refuted = _is_refuted(camera, detections, ground_plane)
        is_refuted &= ~(pairwise_iou(boxes.xyxy_px, every_px) > MIN_IOU).any(axis=1)
        has_box = (pairwise_iou(every_px, boxes.xyxy_px[rows]) > MIN_IOU).any(axis=1)
        by_id = dict(zip(tracks.ids[paired].tolist(), rows.tolist(), strict=True))
        return cls(boxes, is_refuted, by_id, every_px[~has_box & sizes(every_px).all(axis=1)])

    def labels(self, confirmed_kinds: Mapping[int, int]) -> Labels:
        """What is neither confirmed nor refuted is ignored, so that no guess is learnt."""
        kinds = np.where(self.is_refuted, LOOKALIKE, IGNORED).astype(np.uint8)
        is_kept = self.boxes.scores >= DOUBTFUL_SCORE
        for track_id, row in self.rows.items():
            kinds[row], is_kept[row] = confirmed_kinds.get(track_id, IGNORED), True
        return Labels(self.boxes.xyxy_px[is_kept], kinds[is_kept]).plus(self.unboxed_px, IGNORED)


def _outlines(view: CameraView, middles_m: Array, heights_m: Array) -> Array:
    """Of no size for a body that is out of view."""
    outlines_px = body_outlines_px(view.model, transform(invert(view.pose), middles_m), heights_m)
    outlines_px[np.isnan(outlines_px).any(axis=1)] = 0
    return outlines_px.clip(0, [view.model.width_px, view.model.height_px] * 2)


def _is_refuted(camera: CameraBoxes, detections: Detections, ground_plane: Array) -> Array:
    """Returns in front of a box refute nothing, since they may be of what hides the person."""
    rays = BoxRays.of(camera, detections.context.ego.pose)
    is_refuted = range_by_camera(rays, ground_plane).grounded_odds < OFF_GROUND_ODDS
    xyxy_px = camera.boxes.xyxy_px
    for lidar in detections.lidars:
        in_camera_m = transform(invert(rays.base_from_camera), lidar.points_m)
        uv_px, is_in_view = camera.view.model.project(in_camera_m)
        uv_px = uv_px[is_in_view]
        ranges_m = np.hypot(*(lidar.points_m[is_in_view] - rays.origin_m)[:, :2].T)
        for row, (middle_px, size_px) in enumerate(
            zip(centres(xyxy_px), sizes(xyxy_px), strict=True)
        ):
            inside_m = ranges_m[
                (np.abs(uv_px - middle_px) < MIDDLE_SHARE / 2 * size_px).all(axis=1)
            ]
            if len(inside_m) >= MIN_RETURNS:
                is_refuted[row] |= inside_m.min() * rays.heights_per_m[row] > MAX_HEIGHT_M
    return np.asarray(is_refuted)
