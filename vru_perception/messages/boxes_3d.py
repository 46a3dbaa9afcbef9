"""Another detector's vision_msgs/Detection3DArray."""

from typing import Any

import numpy as np

from vru_perception.base.errors import BadDataError
from vru_perception.base.limits import MAX_BOXES_3D
from vru_perception.sensors.boxes_reader import RawBoxes


def decode_boxes_3d(message: Any) -> RawBoxes:
    if (count := len(message.detections)) > MAX_BOXES_3D:
        raise BadDataError(f"The array has {count} boxes, past the limit of {MAX_BOXES_3D}.")
    class_ids, rows, covariances = [], [], []
    for detection in message.detections:
        if not detection.results:
            raise BadDataError("A box has no class and no score.")
        best = max(detection.results, key=lambda result: _hypothesis(result).score)
        hypothesis, box = _hypothesis(best), detection.bbox
        class_id = hypothesis.class_id if hasattr(hypothesis, "class_id") else hypothesis.id
        class_ids.append(str(class_id).strip())
        at, turn, size = box.center.position, box.center.orientation, box.size
        place = at.x, at.y, at.z, size.x, size.y, size.z, turn.x, turn.y, turn.z, turn.w
        rows.append((hypothesis.score, *place))
        covariances.append(best.pose.covariance)
    table = np.reshape(rows, (-1, 11))
    x, y, z, w = table[:, 7:].T
    with np.errstate(over="ignore", invalid="ignore"):
        forwards = [w * w + x * x - y * y - z * z, 2 * (x * y + w * z), 2 * (x * z - w * y)]
    covariances_m2 = np.reshape(covariances, (-1, 6, 6))[:, :3, :3]
    return RawBoxes(
        class_ids, table[:, 0], table[:, 1:4], np.transpose(forwards), table[:, 4:7], covariances_m2
    )


def _hypothesis(result: Any) -> Any:
    """Before vision_msgs 3, the class and the score were the result's own fields."""
    return getattr(result, "hypothesis", result)
