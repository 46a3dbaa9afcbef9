"""report.html: one self-contained page on a replayed drive."""

from base64 import b64encode
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from html import escape
from pathlib import Path
from string import Template
from typing import Any

import cv2
import numpy as np

from vru_perception.clock import SECOND_NS
from vru_perception.intent.scene import State
from vru_perception.sensors.sets import SensorSet
from vru_perception.settings import VehicleSettings
from vru_perception.viz import pictures, style
from vru_perception.viz.health_tally import HealthTally

# These keep the page, and the memory that it takes, the same size for any length of drive.
MAX_PICTURES = 16
MAX_WARNINGS = 500
MAX_WARNING_PICTURES = 16


@dataclass(frozen=True)
class _Moment:
    time_s: float
    caption: str
    jpeg: bytes


class Report:
    def __init__(self, title: str, vehicle: VehicleSettings) -> None:
        self.health = HealthTally()
        self.notes: list[str] = []
        self.alignment_faults: list[str] = []
        self._title = title
        self._vehicle = vehicle
        self._states: Counter[State] = Counter()
        self._first_ns: int | None = None
        self._road_user_count = self._warning_count = 0
        self._warned: set[int] = set()
        self._warnings: list[_Moment] = []
        self._samples: list[_Moment] = []
        self._sets_per_sample = 5

    def add(self, objects: Any, sensor_set: SensorSet) -> None:
        context = sensor_set.context
        self._first_ns = context.stamp_ns if self._first_ns is None else self._first_ns
        time_s = (context.stamp_ns - self._first_ns) / SECOND_NS
        if self.health.set_count % self._sets_per_sample == 0:
            self._samples.append(_Moment(time_s, "", self._draw(objects, sensor_set)))
            if len(self._samples) > MAX_PICTURES:
                self._samples, self._sets_per_sample = self._samples[::2], 2 * self._sets_per_sample
        self.health.add(context.sensors)
        self._states[State(objects.state)] += 1
        # Ids count up from 1.
        self._road_user_count = max([self._road_user_count, *(u.id for u in objects.objects)])
        for user in objects.objects:
            if user.warning and user.id not in self._warned:
                self._add_warning(user, time_s, objects, sensor_set)
        self._warned = {user.id for user in objects.objects if user.warning}

    def summary(self) -> str:
        states = ", ".join(f"{n} {state.name.lower()}" for state, n in self._states.most_common())
        return (
            f"Sets: {self.health.set_count} ({states}). Road users: {self._road_user_count}. "
            f"Warnings: {self._warning_count}."
        )

    def faults(self) -> list[str]:
        return [*self.health.fault_lines(), *self.alignment_faults, *self.notes]

    def write(self, path: Path, complete: bool) -> None:
        template = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
        unlisted = self._warning_count - len(self._warnings)
        page = Template(template).substitute(
            title=escape(self._title),
            banner="" if complete else "<p class=banner>Incomplete: the replay was stopped.</p>",
            summary=escape(self.summary()),
            faults="".join(f"<li>{escape(line)}</li>" for line in self.faults())
            or "<li>None.</li>",
            warnings=_figures(self._warnings) or "<p>None.</p>",
            unlisted=f"<p>{unlisted} more are in objects.csv.</p>" if unlisted else "",
            samples=_figures(self._samples),
        )
        path.write_text(page, encoding="utf-8", errors="replace")

    def _add_warning(self, user: Any, time_s: float, objects: Any, sensor_set: SensorSet) -> None:
        self._warning_count += 1
        if len(self._warnings) < MAX_WARNINGS:
            caption = (
                f"{style.name_of(user)}, {style.figures_of(user)}, risk {user.risk:.0%}, "
                f"conflict in {user.time_to_conflict_s:.1f} s"
            )
            drawn = len(self._warnings) < MAX_WARNING_PICTURES
            jpeg = self._draw(objects, sensor_set) if drawn else b""
            self._warnings.append(_Moment(time_s, caption, jpeg))

    def _draw(self, objects: Any, sensor_set: SensorSet) -> bytes:
        overlays = [pictures.draw_overlay(frame, objects) for frame in sensor_set.frames]
        points_m = sensor_set.scans[0].points_m if sensor_set.scans else np.zeros((0, 3))
        sheet = pictures.draw_sheet(overlays, objects, points_m, self._vehicle)
        return bytes(cv2.imencode(".jpg", sheet, [cv2.IMWRITE_JPEG_QUALITY, 80])[1])


def _figures(moments: Iterable[_Moment]) -> str:
    figures = []
    for moment in moments:
        source = f"data:image/jpeg;base64,{b64encode(moment.jpeg).decode()}"
        image = f'<img alt="" src="{source}">' if moment.jpeg else ""
        caption = f"<b>{moment.time_s:.1f} s</b> {escape(moment.caption)}"
        figures.append(f"<figure><figcaption>{caption}</figcaption>{image}</figure>")
    return "\n".join(figures)
