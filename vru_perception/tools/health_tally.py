"""How often each sensor was in each state over a drive, and why."""

from collections import Counter
from collections.abc import Iterable

from vru_perception.sensors.sets import SensorHealth, SensorStatus


class HealthTally:
    def __init__(self) -> None:
        self.set_count = 0
        self.counts: Counter[tuple[str, SensorStatus]] = Counter()
        self._details: dict[tuple[str, SensorStatus], str] = {}

    def add(self, sensors: Iterable[SensorHealth]) -> None:
        self.set_count += 1
        for sensor in sensors:
            self.counts[sensor.name, sensor.status] += 1
            if sensor.detail:
                self._details[sensor.name, sensor.status] = sensor.detail

    def fault_lines(self) -> list[str]:
        return [
            f"{name}: {detail}"
            if status == SensorStatus.OK
            else f"{name}, in {self.counts[name, status]} of {self.set_count} sets: {detail}"
            for (name, status), detail in sorted(self._details.items())
        ]
