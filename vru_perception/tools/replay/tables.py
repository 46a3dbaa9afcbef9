"""Replay's output as CSV: a row for each object, and a row for each set."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from vru_perception.base.errors import UserError
from vru_perception.base.geometry import invert, transform
from vru_perception.intent.scene import Scene

OBJECT_COLUMNS = (
    "stamp_ns,id,class,existence,x,y,z,vx,vy,crossing,risk,time_to_conflict_s,warning,seen_by,"
    "frame_id,place,kerb_distance_m,map_x,map_y"
)
# An empty road and a blind car both leave no rows in objects.csv; this table tells them apart.
SET_COLUMNS = "stamp_ns,state,objects,sensors,reason,safe_speed_mps,speed_limit"


class Table:
    """A context manager. The file holds only whole sets, also when the disk fills."""

    def __init__(self, path: Path, columns: str) -> None:
        self._file = path.open("xb", buffering=0)
        self.add([columns.split(",")])

    def __enter__(self) -> "Table":
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def add(self, rows: Iterable[Sequence[Any]]) -> None:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(rows)
        rest, end = memoryview(text.getvalue().encode()), self._file.tell()
        try:
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            self._file.truncate(end)
            raise UserError(f"Cannot write {self._file.name}: {error.strerror}.") from error


def object_rows(scene: Scene) -> list[list[Any]]:
    rows, to_map = [], invert(scene.context.ego.map_pose)
    for user in scene.road_users:
        numbers = user.existence, *user.position_m, *user.velocity_mps, user.crossing, user.risk
        rows.append(
            [
                scene.context.stamp_ns,
                user.id,
                user.kind.name.lower(),
                *(f"{number:.4f}" for number in (*numbers, user.time_to_conflict_s)),
                int(user.warning),
                " ".join(user.seen_by),
                as_text(scene.context.frame_id),
                user.place.name.lower(),
                f"{user.kerb_distance_m:.2f}",
                *(f"{axis_m:.3f}" for axis_m in transform(to_map, user.position_m)[:2]),
            ]
        )
    return rows


def set_row(scene: Scene) -> list[Any]:
    context = scene.context
    sensors = " ".join(sensor.name for sensor in context.sensors if sensor.contributed)
    state, safe = scene.state.name.lower(), scene.safe_speed
    cells = [context.stamp_ns, state, len(scene.road_users), sensors, scene.state_reason]
    return [*cells, f"{safe.speed_mps:.2f}", safe.limit.name.lower()]


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return "'" + cell if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
