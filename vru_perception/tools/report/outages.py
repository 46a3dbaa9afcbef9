"""When a sensor or the whole car could not see, for how long, and why."""

from typing import Any

from pydantic import BaseModel

from vru_perception.intent.scene import State
from vru_perception.sensors.sets import SensorStatus
from vru_perception.viz import style

NO_OUTPUT = "no output"


class Outage(BaseModel):
    """Without a sensor it is the car's, and its status is blind, no output or degraded."""

    sensor: str
    status: str
    start_s: float
    end_s: float
    cause: str

    @property
    def is_blind(self) -> bool:
        return not self.sensor and self.status in ("blind", NO_OUTPUT)


class OutageLog:
    def __init__(self, valid_for_s: float) -> None:
        self.outages: list[Outage] = []
        self._valid_for_s = valid_for_s
        self._open: dict[tuple[str, str], int] = {}
        self._changed: set[int] = set()
        self._last_s = 0.0

    def add(self, objects: Any, time_s: float) -> None:
        # A set holds until the next, but not for ever.
        time_s, expiry_s = round(time_s, 3), round(self._last_s + self._valid_for_s, 3)
        if expiry_s < time_s:
            self._advance({("", NO_OUTPUT): "The bag holds nothing here."}, expiry_s)
        self._advance(_causes(objects), time_s)
        self._last_s = time_s

    def take_changes(self) -> dict[int, dict[str, Any]]:
        """Those that began or grew since the last call, by their place in `outages`."""
        changed, self._changed = self._changed, set()
        return {place: self.outages[place].model_dump() for place in sorted(changed)}

    def _advance(self, causes: dict[tuple[str, str], str], time_s: float) -> None:
        for place in self._open.values():
            self.outages[place].end_s = time_s
        for (sensor, status), cause in causes.items():
            if (sensor, status) not in self._open:
                self._open[sensor, status] = len(self.outages)
                self.outages.append(
                    Outage(sensor=sensor, status=status, start_s=time_s, end_s=time_s, cause=cause)
                )
        self._changed.update(self._open.values())
        self._open = {key: self._open[key] for key in causes}


def _causes(objects: Any) -> dict[tuple[str, str], str]:
    faults = {
        (sensor.name, style.word_for(SensorStatus(sensor.status))): sensor.detail
        for sensor in objects.sensors
        if sensor.status != SensorStatus.OK
    }
    # A faulty sensor already explains a degraded state.
    if objects.state == State.BLIND or (objects.state == State.DEGRADED and not faults):
        return {("", style.word_for(State(objects.state))): objects.state_reason, **faults}
    return faults
