"""What a drive comes to, in a few numbers and its risky encounters."""

from math import hypot, inf, isfinite

from pydantic import BaseModel

from vru_perception.settings import VehicleSettings
from vru_perception.tools.report.outages import Outage
from vru_perception.viz import style
from vru_perception.viz.car_view import CarView


class Encounter(BaseModel):
    """One road user at their riskiest moment. A number that is not known is None.

    `distance_m` is from the base frame, and `gap_m` from the car's body; 0.1.0 lacks the latter.
    """

    name: str
    time_s: float
    risk: float
    time_to_conflict_s: float | None
    distance_m: float
    car_speed_mps: float | None
    warned: bool
    gap_m: float | None = None

    @property
    def id(self) -> str:
        return self.name.rpartition(" ")[2]

    @property
    def rank(self) -> tuple[float, float]:
        return _rank(self.risk, self.time_to_conflict_s)


class Outcome(BaseModel):
    """Times are on the report's timeline. `set_counts` and `first_s` go by the name of a state."""

    sensors: dict[str, str]
    duration_s: float
    set_counts: dict[str, int]
    first_s: dict[str, float]
    road_user_count: int
    warning_count: int
    faults: list[str]
    encounters: list[Encounter]
    outages: list[Outage] = []

    @property
    def has_blind_time(self) -> bool:
        return self.share("blind") > 0 or any(outage.is_blind for outage in self.outages)

    def share(self, state: str) -> float:
        return self.set_counts.get(state, 0) / max(sum(self.set_counts.values()), 1)

    def summary(self) -> str:
        states = ", ".join(f"{count} {state}" for state, count in self.set_counts.items())
        return (
            f"Sets: {sum(self.set_counts.values())} ({states}). "
            f"Road users: {self.road_user_count}. Warnings: {self.warning_count}."
        )


class EncounterLog:
    def __init__(self, vehicle: VehicleSettings) -> None:
        self._vehicle = vehicle
        self._worst: dict[int, Encounter] = {}

    def add(self, view: CarView, time_s: float) -> None:
        for row, user in enumerate(view.users):
            if not (user.warning or user.risk >= style.CAUTION_RISK):
                continue
            worst, conflict_s = self._worst.get(user.id), _known(user.time_to_conflict_s)
            if worst is None or _rank(user.risk, conflict_s) < worst.rank:
                x_m, y_m = view.feet_m[row, :2]
                worst = self._worst[user.id] = Encounter(
                    name=style.name_of(user),
                    time_s=time_s,
                    risk=user.risk,
                    time_to_conflict_s=conflict_s,
                    distance_m=hypot(x_m, y_m),
                    gap_m=gap_m(x_m, y_m, self._vehicle),
                    car_speed_mps=_known(view.objects.ego_speed_mps),
                    warned=worst is not None and worst.warned,
                )
            worst.warned |= user.warning

    def ranked(self) -> list[Encounter]:
        return sorted(self._worst.values(), key=lambda encounter: encounter.rank)


def gap_m(x_m: float, y_m: float, vehicle: VehicleSettings) -> float:
    """From the car's body to a place in the base frame."""
    along_m = max(x_m - vehicle.front_m, -vehicle.rear_overhang_m - x_m, 0)
    return hypot(along_m, max(abs(y_m) - vehicle.width_m / 2, 0))


def _rank(risk: float, conflict_s: float | None) -> tuple[float, float]:
    """Riskiest first. Near misses all come close to 1, so within a percent the sooner leads."""
    return -round(risk, 2), inf if conflict_s is None else conflict_s


def _known(value: float) -> float | None:
    return value if isfinite(value) else None
