"""Makes the map of how people move at known places, from replays or from recorded walks."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from vru_perception.base import csv_rows
from vru_perception.base.classes import RoadUserClass
from vru_perception.base.clock import SECOND_NS
from vru_perception.base.errors import UserError
from vru_perception.intent.forecast import Forecaster
from vru_perception.intent.motion import HISTORY_STEP_S, HISTORY_STEPS
from vru_perception.intent.motion_map import MAX_MOMENTS, TIMES_S, MotionMap
from vru_perception.lab.datasets.walks import Recording, Walk, tabulate

COLUMNS = ("stamp_ns", "id", "class", "seen_by", "map_x", "map_y")
FUTURE_STEPS = round(TIMES_S[-1] / HISTORY_STEP_S)
# Moments nearer in time than this many steps say the same.
STRIDE = 3
# A track is cut where it was unseen for longer, or where the localisation jumped.
MAX_UNSEEN_S, MAX_SPEED_MPS = 0.6, 20.0
MIN_WALK_S = (HISTORY_STEPS + FUTURE_STEPS) * HISTORY_STEP_S


def fit(recordings: Sequence[Recording], forecaster: Forecaster) -> MotionMap:
    walks = tabulate(recordings, HISTORY_STEP_S)
    rows = walks.windows(HISTORY_STEPS, FUTURE_STEPS, STRIDE)
    # Evenly thinned, which bounds the car's memory.
    rows = rows[:: len(rows) // MAX_MOMENTS + 1]
    motion = walks.motion(rows, HISTORY_STEPS)
    forecast = forecaster.forecast(motion, TIMES_S)
    paths_m = forecast.means_m[np.arange(len(rows)), forecast.weights.argmax(axis=1)]
    return MotionMap(
        motion.states,
        (paths_m[:, -1] - motion.states[:, :2]).astype(np.float32),
        walks.is_cyclist[rows],
        (walks.future_m(rows, TIMES_S) - paths_m).astype(np.float32),
    )


def read_replays(folders: Sequence[Path]) -> list[Recording]:
    """A recording for each objects.csv in or under the folders."""
    files = set()
    for folder in folders:
        found = [folder] if folder.is_file() else [*folder.rglob("objects.csv")]
        if not found:
            raise UserError(f"There is no objects.csv in {folder}; name a folder of `replay`.")
        files |= {file.resolve() for file in found}
    recordings = [Recording(walks) for file in sorted(files) if (walks := _walks(file))]
    if not recordings:
        raise UserError(
            f"Nobody in those replays was seen for {MIN_WALK_S:.1f} s with a place in the map. "
            "The bags need a tf from ego.map_frame to the odometry frame."
        )
    return recordings


def _walks(file: Path) -> list[Walk]:
    tracks = defaultdict(list)
    for row in csv_rows.read_rows(file, COLUMNS, _row):
        if row:
            tracks[row[0]].append(row[1:])
    first_s = min((track[0][0] for track in tracks.values()), default=0)
    walks = []
    for track in tracks.values():
        table = np.array(track)
        table = table[np.unique(table[:, 0], return_index=True)[1]]
        steps_s, steps_m = np.diff(table[:, 0]), np.hypot(*np.diff(table[:, 1:3], axis=0).T)
        (cuts,) = ((steps_s > MAX_UNSEEN_S) | (steps_m > MAX_SPEED_MPS * steps_s)).nonzero()
        walks += [
            Walk(part[:, 0] - first_s, part[:, 1:3], bool(part[:, 3].mean() > 0.5))
            for part in np.split(table, cuts + 1)
            if np.ptp(part[:, 0]) > MIN_WALK_S + HISTORY_STEP_S
        ]
    return walks


def _row(
    stamp_ns: str, name: str, kind: str, seen_by: str, x: str, y: str
) -> tuple[str, float, float, float, bool] | None:
    """None for an obstacle, for a prediction, and for someone with no place in the map."""
    if kind.lower() == "unknown" or not seen_by or x.lower() in ("", "nan"):
        return None
    if not stamp_ns.removeprefix("-").isdecimal() or len(stamp_ns) > 20:
        raise ValueError(f"stamp_ns is {stamp_ns[:40]!r}, and must have all its digits")
    place_m = csv_rows.finite_number("map_x", x), csv_rows.finite_number("map_y", y)
    is_cyclist = csv_rows.road_user_class(kind) == RoadUserClass.CYCLIST
    return name, int(stamp_ns) / SECOND_NS, *place_m, is_cyclist
