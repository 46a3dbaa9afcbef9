"""People who lie, crouch, sit or use a wheelchair, of whom street sets show very few."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from scipy.spatial.distance import cdist

from vru_perception.base.arrays import Array
from vru_perception.lab.datasets.image_set import ImageSet, files_in, thumbnails
from vru_perception.lab.datasets.labels import PEDESTRIAN, UNKNOWN, LabelledImage, Labels, read_yolo

# Rows of Leeds Sports Pose's joints.
ANKLES, KNEES, HIPS, SHOULDERS, NECK, CROWN = [0, 5], [1, 4], [2, 3], [8, 9], 12, 13
MIN_JOINTS = 12
# Flesh, hands and feet reach past the joints by about this much of the body's length.
MARGIN = 0.05
# Of the body's length along its bones: from the shoulders down to the ankles, when folded.
MAX_FOLDED_HEIGHT = 0.6
HELD_OUT_EVERY = 6
WHEELCHAIR_KINDS = {0: UNKNOWN, 1: PEDESTRIAN}
WHEELCHAIR_TRAINING, WHEELCHAIR_HELD_OUT = ("kaggle", "roboflow"), ("date-20230821", "mobilityaids")
# One less the correlation of two thumbnails.
SAME_PHOTO = 0.07


def posture_sets(root: Path) -> list[ImageSet]:
    sports = [image for number, _, image in _sports(root) if number % HELD_OUT_EVERY]
    wheelchairs = _wheelchairs(root, WHEELCHAIR_TRAINING, WHEELCHAIR_KINDS)
    return [
        ImageSet("lsp", sports, share=0.05, person_share=1, has_gaps=True),
        ImageSet("wheelchairs", wheelchairs, share=0.012, person_share=1, has_gaps=True),
    ]


def held_out_postures(root: Path) -> dict[str, list[LabelledImage]]:
    """Only the people in that posture are labelled, so these can give recall and no more."""
    postures = defaultdict(list)
    for number, posture, image in _sports(root):
        if not number % HELD_OUT_EVERY:
            postures[posture].append(image)
    held = _wheelchairs(root, WHEELCHAIR_HELD_OUT, {1: PEDESTRIAN})
    # Most of those folders' photographs are also in the ones that are trained on.
    taught = _wheelchairs(root, WHEELCHAIR_TRAINING, WHEELCHAIR_KINDS)
    distances = cdist(*(thumbnails(each) for each in (held, taught)), "correlation").min(axis=1)
    return {**postures, "wheelchair": [held[row] for row in np.flatnonzero(distances > SAME_PHOTO)]}


def _sports(root: Path) -> Iterator[tuple[int, str, LabelledImage]]:
    """The set has joints and no boxes, so each box is drawn round the joints."""
    (table,) = files_in(root, "lsp/joints.mat")
    for number, joints in enumerate(loadmat(table)["joints"].transpose(2, 0, 1), 1):
        is_seen = joints[:, 2] > 0
        if is_seen.sum() < MIN_JOINTS or not is_seen[[*ANKLES, *HIPS, *KNEES, NECK, CROWN]].all():
            continue
        places_px = joints[:, :2]
        chain_px = np.array(
            [places_px[rows].mean(axis=0) for rows in ([NECK], HIPS, KNEES, ANKLES)]
        )
        length_px = np.linalg.norm(np.diff(chain_px, axis=0), axis=1).sum()
        seen_px, margin_px = places_px[is_seen], MARGIN * length_px
        box = np.concatenate([seen_px.min(axis=0) - margin_px, seen_px.max(axis=0) + margin_px])
        path = table.with_name("images") / f"im{number:05d}.jpg"
        image = LabelledImage(path, Labels.of([(PEDESTRIAN, box.clip(min=0))]))
        yield number, _posture(chain_px, length_px), image


def _posture(chain_px: Array, length_px: float) -> str:
    """From the places of the neck, hips, knees and ankles."""
    across_px, down_px = chain_px[3] - chain_px[0]
    if abs(across_px) > max(2 * abs(down_px), MAX_FOLDED_HEIGHT * length_px):
        return "lying"
    if down_px > MAX_FOLDED_HEIGHT * length_px:
        return "upright"
    return "crouching or sitting" if down_px > 0 else "upside down"


def _wheelchairs(
    root: Path, folders: tuple[str, ...], kinds: dict[int, int]
) -> list[LabelledImage]:
    return [
        LabelledImage(path, read_yolo(path.with_suffix(".txt"), kinds))
        for folder in folders
        for path in files_in(root, f"wheelchair/datasets/{folder}/*.[jp][pn]g")
    ]
