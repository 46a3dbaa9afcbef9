"""Each road user's history, which the page reads as it opens so that anyone can be followed."""

from typing import Any

from vru_perception.base.classes import RoadUserClass
from vru_perception.messages.fields import Fields
from vru_perception.settings import Settings
from vru_perception.tools.report.outcome import gap_m
from vru_perception.viz import style
from vru_perception.viz.car_view import CarView


class PeopleLog:
    def __init__(self, settings: Settings) -> None:
        self.behind_m = 0.0
        self._vehicle = settings.vehicle
        self._places = {name: place for place, name in enumerate(settings.sensors_by_rank)}
        self._people: dict[int, Fields] = {}

    def add(self, view: CarView, set_number: int) -> None:
        for user, (x_m, y_m, _) in zip(view.users, view.feet_m.tolist(), strict=True):
            near_m = round(gap_m(x_m, y_m, self._vehicle), 1)
            person = self._people.setdefault(user.id, {"nearestM": near_m, "runs": []})
            person["kind"] = style.word_for(RoadUserClass(user.classification))
            person["nearestM"] = min(person["nearestM"], near_m)
            self.behind_m = max(self.behind_m, -x_m)
            seen_by = [self._places[name] for name in user.seen_by if name in self._places]
            runs, now = person["runs"], [round(100 * user.risk), int(user.warning), seen_by]
            if runs and runs[-1][1:] == [set_number - 1, *now]:
                runs[-1][1] = set_number
            else:
                runs.append([set_number, set_number, *now])

    def take(self) -> dict[int, Any]:
        """By id, since the last call. A run holds its first and last set, and what was the same in
        all of them: the risk in percent, the warning, and the places of the sensors that saw."""
        people, self._people = self._people, {}
        return people
