"""Follows a replay set by set: writes the page, and keeps the counts that sum the drive up."""

from collections import Counter
from math import nan
from pathlib import Path
from typing import Any

from vru_perception.base.errors import UserError
from vru_perception.intent.scene import Scene, State
from vru_perception.messages.fields import Fields
from vru_perception.sensors.sets import SensorSet
from vru_perception.settings import Settings
from vru_perception.tools.health_tally import HealthTally
from vru_perception.tools.report import records
from vru_perception.tools.report.outages import OutageLog
from vru_perception.tools.report.outcome import EncounterLog, Outcome
from vru_perception.tools.report.page_file import PageFile
from vru_perception.tools.report.people import PeopleLog
from vru_perception.tools.report.snapshots import Moment, Snapshots
from vru_perception.tools.report.street_records import street_record
from vru_perception.viz.car_view import CarView
from vru_perception.viz.playtime import Playtime

# A killed replay loses at most one block, and the page unpacks one in a few milliseconds.
SETS_PER_BLOCK = 30
# Of a faster rig only so many scenes are drawn, besides each one in which something changes.
MIN_SCENE_STEP_S = 0.075


class Report:
    """A context manager. The page is marked complete only if the block is left normally."""

    def __init__(self, path: Path, title: str, settings: Settings, frame_count: int) -> None:
        """`frame_count` is about how many sets will come."""
        self.health = HealthTally()
        self.notes: list[str] = []
        self.alignment_faults: list[str] = []
        self._sensors = {name: sensor.topic for name, sensor in settings.sensors.items()}
        self._page = PageFile(path, title)
        self._page.add("header", records.header_record(settings))
        self._snapshots = Snapshots(self._page, settings.vehicle, frame_count)
        self._states: Counter[State] = Counter()
        self._state_starts_s: dict[State, float] = {}
        self._encounters = EncounterLog(settings.vehicle)
        self._people, self._vehicle = PeopleLog(settings), settings.vehicle
        self._outages = OutageLog(settings.intent.valid_for_s)
        self._road_user_count = self._warning_count = 0
        self._warned: set[int] = set()
        self._playtime = Playtime()
        self._time_s = self._drawn_s = 0.0
        self._drawn_situation: Any = None
        self._stages: list[str] = []
        self._rows: list[Any] = []
        self._scenes: list[Fields | None] = []
        self._warnings: list[Fields] = []

    def __enter__(self) -> "Report":
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        try:
            self._flush()
            self._page.add("ending", {"faults": self.faults()})
        except UserError:
            # The error that ended the run says more than this one.
            if error_type is None:
                raise
        if error_type is None:
            self._page.mark_complete()

    def add(
        self,
        view: CarView,
        sensor_set: SensorSet,
        stage_ms: dict[str, float],
        progress: float,
        street: Scene | None = None,
    ) -> None:
        """`progress` is the share of the bag that has been read. `street` gives what `view` lacks:
        the safe speed, the road and people's places."""
        objects, number = view.objects, self.health.set_count
        self._time_s = self._playtime.advance(sensor_set.context.stamp_ns)
        self._states[State(objects.state)] += 1
        self._state_starts_s.setdefault(State(objects.state), self._time_s)
        self._encounters.add(view, self._time_s)
        self._people.add(view, number)
        self._outages.add(objects, self._time_s)
        # Ids count up from 1.
        self._road_user_count = max([self._road_user_count, *(user.id for user in view.users)])
        warned = {user.id: row for row, user in enumerate(view.users) if user.warning}
        onsets = [row for user_id, row in warned.items() if user_id not in self._warned]
        self._warned, self._stages = set(warned), list(stage_ms)

        situation = objects.state, self._warned, [sensor.status for sensor in objects.sensors]
        is_due = self._time_s - self._drawn_s >= MIN_SCENE_STEP_S or not self._rows
        scene = None
        if is_due or situation != self._drawn_situation:
            self._drawn_s, self._drawn_situation = self._time_s, situation
            scene = records.scene_record(view, sensor_set.context.coverage, self._vehicle)
            scene["street"] = street and street_record(street)
        self._scenes.append(scene)
        safe_mps = street.safe_speed.speed_mps if street else nan
        self._rows.append(
            records.timeline_record(objects, self._time_s, [*stage_ms.values()], safe_mps)
        )
        self._warnings += [
            records.warning_record(view, row, number, self._vehicle) for row in onsets
        ]
        self._warning_count += len(onsets)
        self.health.add(sensor_set.context.sensors)
        moment = Moment(number, self._time_s, view, sensor_set)
        self._snapshots.offer(moment, progress, is_onset=bool(onsets))
        if len(self._rows) >= SETS_PER_BLOCK:
            self._flush()

    def outcome(self) -> Outcome:
        return Outcome(
            sensors=self._sensors,
            duration_s=self._time_s,
            set_counts={state.name.lower(): n for state, n in self._states.most_common()},
            first_s={state.name.lower(): at_s for state, at_s in self._state_starts_s.items()},
            road_user_count=self._road_user_count,
            warning_count=self._warning_count,
            faults=self.faults(),
            encounters=self._encounters.ranked(),
            outages=self._outages.outages,
        )

    def faults(self) -> list[str]:
        return [*self.health.fault_lines(), *self.alignment_faults, *self.notes]

    @property
    def time_s(self) -> float:
        """Of the newest set, on the page's timeline."""
        return self._time_s

    def _flush(self) -> None:
        rows, scenes, warnings = self._rows, self._scenes, self._warnings
        self._rows, self._scenes, self._warnings = [], [], []
        if rows:
            block = {
                "rows": rows,
                "warnings": warnings,
                "stages": self._stages,
                "people": self._people.take(),
                "behindM": round(self._people.behind_m, 1),
                "outages": self._outages.take_changes(),
            }
            self._page.add("sets", block, scenes)
