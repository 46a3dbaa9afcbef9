"""Reads the folder that a replay wrote, by this release or by 0.1.0."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vru_perception.bags.reader import BagReader
from vru_perception.base.arrays import Array
from vru_perception.base.csv_rows import finite_number, read_rows
from vru_perception.base.errors import UserError
from vru_perception.base.geometry import rotation_2d, yaw_of
from vru_perception.intent.scene import State
from vru_perception.messages.fields import read_pose, read_time
from vru_perception.messages.outputs import OBJECTS_TOPIC
from vru_perception.tools.replay.run import INCOMPLETE
from vru_perception.viz.playtime import Playtime

SETS = "sets.csv"
_SET_COLUMNS = "stamp_ns", "state", "reason"
_USER_COLUMNS = "stamp_ns", "id", "class", "x", "y", "vx", "vy", "risk", "warning"


class User(NamedTuple):
    stamp_ns: int
    id: int
    kind: str
    at_m: tuple[float, float]
    velocity_mps: tuple[float, float]
    risk: float
    warning: bool


class Car(NamedTuple):
    """The base frame in the frame of the results."""

    at_m: Array
    yaw_rad: float
    speed_mps: float
    yaw_rate_radps: float


@dataclass
class Set:
    stamp_ns: int
    state: str
    reason: str
    time_s: float = 0.0  # on the report's timeline
    lap: int = 0  # how often its stamp has come before, as in a bag that loops
    users: list[User] = field(default_factory=list)
    car: Car | None = None

    def places_m(self, lead_s: float = 0.0, *, from_car: bool) -> Array:
        """Of the users `lead_s` later: in the base frame, or else in the frame of the results."""
        at_m = np.reshape([user.at_m for user in self.users], (-1, 2))
        at_m = at_m + lead_s * np.reshape([user.velocity_mps for user in self.users], (-1, 2))
        if not (from_car and self.car):
            return at_m
        at_m = (at_m - self.car.at_m) @ rotation_2d(self.car.yaw_rad)
        at_m[:, 0] -= lead_s * self.car.speed_mps
        return np.asarray(at_m @ rotation_2d(lead_s * self.car.yaw_rate_radps))


class Run:
    def __init__(self, folder: Path) -> None:
        if (folder / INCOMPLETE).exists():
            raise UserError(f"The replay in {folder} is not finished; run it to its end.")
        self.folder = folder
        self.sets = list(read_rows(folder / SETS, _SET_COLUMNS, _set))
        if not self.sets:
            raise UserError(f"{folder / SETS} holds no set.")
        playtime = Playtime()
        self._numbers: dict[int, list[int]] = defaultdict(list)
        for number, each in enumerate(self.sets):
            each.time_s = playtime.advance(each.stamp_ns)
            each.lap = len(self._numbers[each.stamp_ns])
            self._numbers[each.stamp_ns].append(number)
        self._stamps_ns = sorted(self._numbers)
        self._add_users(folder / "objects.csv")
        self._add_cars(folder / "output.mcap")

    @property
    def knows_car(self) -> bool:
        return all(each.car for each in self.sets)

    def number_near(self, other: Set) -> int:
        """Of the set that is nearest in time to one of another run."""
        numbers = self._numbers[nearest(self._stamps_ns, other.stamp_ns)]
        return numbers[min(other.lap, len(numbers) - 1)]

    def _add_users(self, path: Path) -> None:
        sets = iter(self.sets)
        rows = read_rows(path, _USER_COLUMNS, _user)
        for stamp_ns, users in groupby(rows, key=lambda user: user.stamp_ns):
            owner = next((each for each in sets if each.stamp_ns == stamp_ns), None)
            if owner is None:
                raise UserError(
                    f"{path} has the stamp {stamp_ns} where {SETS} has not; both must be of one "
                    "replay, with their rows in the order that it wrote."
                )
            owner.users = list(users)

    def _add_cars(self, path: Path) -> None:
        """The tables lack the car's pose. The bag is large, and so may have been deleted."""
        if not path.exists():
            return
        laps: Counter[int] = Counter()
        with BagReader(path) as bag:
            for message in bag.messages([OBJECTS_TOPIC]):
                objects = message.decode()
                stamp_ns = read_time(objects.header.stamp)
                for number in self._numbers.get(stamp_ns, [])[laps[stamp_ns] :][:1]:
                    self.sets[number].car = _car(objects)
                laps[stamp_ns] += 1


def is_run(folder: Path) -> bool:
    return (folder / SETS).exists() or (folder / INCOMPLETE).exists()


def nearest(ordered: Sequence[int], value: int) -> int:
    after = bisect_left(ordered, value)
    return min(ordered[max(after - 1, 0) : after + 1], key=lambda each: abs(each - value))


def _car(objects: Any) -> Car:
    if not objects.ego_motion_known:
        # Places and velocities are then relative to the car already.
        return Car(np.zeros(2), 0.0, 0.0, 0.0)
    pose = read_pose(objects.ego_pose.position, objects.ego_pose.orientation)
    motion = np.nan_to_num([objects.ego_speed_mps, objects.ego_yaw_rate_radps])
    return Car(pose[:2, 3], yaw_of(pose), *motion)


def _set(stamp: str, state: str, reason: str) -> Set:
    if state.upper() not in State.__members__:
        raise ValueError(f"state is {state[:40]!r}, which no replay writes")
    return Set(_whole("stamp_ns", stamp), state.lower(), reason)


def _user(stamp: str, name: str, kind: str, *cells: str) -> User:
    x_m, y_m, vx_mps, vy_mps, risk, warning = map(finite_number, _USER_COLUMNS[3:], cells)
    who = _whole("stamp_ns", stamp), _whole("id", name), kind.lower()
    return User(*who, (x_m, y_m), (vx_mps, vy_mps), risk, bool(warning))


def _whole(column: str, cell: str) -> int:
    if not cell.removeprefix("-").isdecimal():
        raise ValueError(
            f"{column} is {cell[:40]!r}, and must be the whole number that replay wrote"
        )
    return int(cell)
