"""KITTI result files, their scores by trackeval, and errors of the filter against the labels."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.stats import chi2

from vru_perception.base.arrays import Array
from vru_perception.base.assignment import best_pairs, mahalanobis
from vru_perception.base.classes import RoadUserClass
from vru_perception.base.errors import UserError
from vru_perception.base.geometry import invert, transform
from vru_perception.detection.boxes import pairwise_iou
from vru_perception.lab.evaluation.kitti_tracking import Result
from vru_perception.lab.evaluation.kitti_tracking_data import CLASS_NAMES, PERIOD_S, Drive

try:
    import trackeval
except ImportError as error:
    raise UserError(
        "Scoring needs trackeval: install the `eval` extra, then `pip install --no-deps trackeval`."
    ) from error

Figures = dict[str, float]

MIN_IOU = 0.5
# A label's velocity is its change of place from this many frames before to as many after.
VELOCITY_FRAMES = 3
_UNKNOWN_ANGLE = -10


def result_lines(drive: Drive, results: list[Result]) -> list[list[str]]:
    lines = []
    for frame, (result, pose) in enumerate(zip(results, drive.poses, strict=True)):
        feet_m = transform(invert(pose @ drive.base_from_reference), result.centres_m)
        feet_m[:, 1] += result.sizes_m[:, 2] / 2
        for row, name in enumerate(result.ids):
            place = *result.boxes_px[row], *result.sizes_m[row, ::-1], *feet_m[row]
            numbers = _UNKNOWN_ANGLE, *place, _UNKNOWN_ANGLE, result.existence[row]
            head = [str(frame), str(name), CLASS_NAMES[result.classes[row]], "-1", "-1"]
            lines.append(head + [f"{number:.3f}" for number in numbers])
    return lines


def write_lines(path: Path, lines: list[list[str]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(" ".join(line) + "\n" for line in lines))


def score(runs: list[tuple[Drive, list[Result]]], kind: RoadUserClass) -> Figures:
    errors = np.concatenate([_errors(drive, results, kind) for drive, results in runs])
    return _benchmark_figures(runs, kind) | _filter_figures(errors)


def _benchmark_figures(runs: list[tuple[Drive, list[Result]]], kind: RoadUserClass) -> Figures:
    with TemporaryDirectory() as name:
        folder = Path(name)
        for drive, results in runs:
            for part, lines in (
                ("label_02", drive.label_lines),
                ("ours/data", result_lines(drive, results)),
            ):
                write_lines(folder / part / f"{drive.name}.txt", _as_pedestrians(lines, kind))
        lengths = [[drive.name, "empty", "0", str(len(drive.poses))] for drive, _ in runs]
        write_lines(folder / "evaluate_tracking.seqmap.training", lengths)
        dataset = trackeval.datasets.Kitti2DBox(
            {
                "GT_FOLDER": name,
                "TRACKERS_FOLDER": name,
                "TRACKERS_TO_EVAL": ["ours"],
                "CLASSES_TO_EVAL": ["pedestrian"],
                "PRINT_CONFIG": False,
            }
        )
        sequences = [
            dataset.get_preprocessed_seq_data(dataset.get_raw_seq_data("ours", each), "pedestrian")
            for each in dataset.seq_list
        ]
    found: dict[str, Array] = {}
    metrics = trackeval.metrics
    for metric_class in (metrics.HOTA, metrics.CLEAR, metrics.Identity):
        metric = metric_class({"PRINT_CONFIG": False})
        found |= metric.combine_sequences({s["seq"]: metric.eval_sequence(s) for s in sequences})
    shares = ("HOTA", "DetA", "AssA", "MOTA", "MOTP", "IDF1")
    counts = {"id_switches": "IDSW", "false_positives": "CLR_FP", "misses": "CLR_FN"}
    return {key.lower(): 100 * float(np.mean(found[key])) for key in shares} | {
        key: int(found[theirs]) for key, theirs in counts.items()
    }


def _as_pedestrians(lines: list[list[str]], kind: RoadUserClass) -> list[list[str]]:
    """trackeval has no cyclist class, so cyclists are scored on a copy without the others."""
    if kind == RoadUserClass.PEDESTRIAN:
        return lines
    names = {"Cyclist": "Pedestrian", "DontCare": "DontCare"}
    return [[*line[:2], names[line[2]], *line[3:]] for line in lines if line[2] in names]


def _errors(drive: Drive, results: list[Result], kind: RoadUserClass) -> Array:
    """For each label with a track: the error and its NEES, for position and for velocity."""
    labels, errors = drive.labels(kind), [np.zeros((0, 4))]
    places_m = {
        (name, frame): transform(drive.poses[frame], centre_m)[:2]
        for name, frame, centre_m in zip(labels.ids, labels.frames, labels.centres_m, strict=True)
    }
    nowhere_m = np.full(2, np.nan)
    for frame in np.unique(labels.frames):
        now, result = labels[labels.frames == frame], results[frame]
        overlaps = pairwise_iou(now.boxes_px, result.boxes_px) * (result.classes == kind)
        rows, columns = np.nonzero(overlaps >= MIN_IOU)
        chosen = best_pairs(rows, columns, overlaps[rows, columns])
        before_m, now_m, after_m = (
            np.reshape([places_m.get((i, at), nowhere_m) for i in now.ids[rows[chosen]]], (-1, 2))
            for at in (frame - VELOCITY_FRAMES, frame, frame + VELOCITY_FRAMES)
        )
        truth = np.hstack([now_m, (after_m - before_m) / (2 * VELOCITY_FRAMES * PERIOD_S)])
        offsets = result.states[columns[chosen]] - truth
        covariances, parts = result.covariances[columns[chosen]], []
        for part in (slice(0, 2), slice(2, 4)):
            nees = mahalanobis(offsets[:, part], covariances[:, part, part])[0]
            parts += [np.hypot(*offsets[:, part].T), nees]
        errors.append(np.column_stack(parts))
    return np.concatenate(errors)


def _filter_figures(errors: Array) -> Figures:
    figures: Figures = {}
    for name, unit, pairs in (("position", "m", errors[:, :2]), ("velocity", "mps", errors[:, 2:])):
        sizes, nees = pairs[np.isfinite(pairs[:, 0])].T
        values = [np.nan] * 4
        if len(sizes):
            inside = 100 * np.mean(nees < chi2.ppf(0.95, 2))
            values = [np.median(sizes), np.sqrt(np.mean(sizes**2)), np.median(nees), inside]
        keys = f"median_{unit}", f"rms_{unit}", "median_nees", "in_95_ellipse"
        figures |= {f"{name}_{key}": float(value) for key, value in zip(keys, values, strict=True)}
    return figures
