"""The sync node: the sole subscriber to the sensors."""

import time
from dataclasses import replace
from functools import partial
from math import inf
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from rosidl_runtime_py.utilities import get_message

from vru_perception.base.clock import SECOND_NS, Now
from vru_perception.base.errors import UserError
from vru_perception.messages import topics
from vru_perception.messages.inputs import Input, connect_inputs
from vru_perception.messages.stages import stage_fields
from vru_perception.messages.topic_names import is_sensor_topic, why_no_sensor
from vru_perception.nodes.runtime.sensor_link import SensorLink
from vru_perception.nodes.runtime.stage_node import SHORT_QUEUE, StageNode
from vru_perception.sensors.backpressure import Backpressure
from vru_perception.sensors.sets import SensorHealth, SensorSet, SensorStatus
from vru_perception.sensors.stage import SyncStage

TICK_S = 0.02
# Lets the executor hand over what is already waiting, before any sensor is judged late.
DRAIN_S = 0.002
REVIEW_S = 0.25
SURVEY_S = 3.0


class SyncNode(StageNode):
    def __init__(self) -> None:
        super().__init__("sync")
        if not self.settings.sensors:
            raise UserError("No sensor is set; give sensors.NAME.topic as a parameter.")
        self._stage = SyncStage(self.settings)
        self._outlet = self.stage_outlet(topics.SENSOR_SET, SensorSet)
        self._backpressure = Backpressure()
        self.create_subscription(
            get_message(topics.FINISHED_TYPE),
            self.own(topics.FINISHED),
            self.guarded(self._note_finished),
            SHORT_QUEUE,
        )
        self._links = [
            SensorLink(self, source, self.guarded(partial(self._receive, source)))
            for source in connect_inputs(self.settings, self._stage)
        ]
        self._health: dict[str, SensorHealth] = {}
        for name in self.settings.sensors:
            self.diagnostics.add(name, partial(self._diagnose_sensor, name))
        self._poll_timer = self.every(inf, self._poll)
        self.every(TICK_S, self._poll_soon)
        self.every(REVIEW_S, self._review_links)
        self._named_topics = {link.source.topic for link in self._links}
        self.every(SURVEY_S, self._name_unused_topics)

    def _now(self) -> Now:
        return Now(time.monotonic_ns(), self.host_ns)

    def _receive(self, source: Input, message: Any) -> None:
        source.receive(message, self._now())
        self._poll_soon()

    def _note_finished(self, sequence: Any) -> None:
        self._backpressure.note_finished(sequence.data, time.monotonic())
        self._poll_soon()

    def _poll_soon(self) -> None:
        self._poll_timer.run_within(DRAIN_S)

    def _poll(self) -> None:
        started_s, held = time.monotonic(), self._stage.held
        if wait_s := self._backpressure.wait_s(started_s):
            self._poll_timer.run_within(wait_s)
        for sensor_set in self._stage.poll(self._now(), newest_only=True, hold=wait_s > 0):
            sequence = sensor_set.context.sequence
            is_behind = self._backpressure.is_behind(sequence, held is not None, started_s)
            self._outlet.send(stage_fields(replace(sensor_set, is_behind=is_behind)))
            self._backpressure.note_sent(sequence, is_behind, started_s, time.monotonic())
            self.count(sensor_set.context, started_s)
            self._note_health(sensor_set.context.sensors)
            if (ego := sensor_set.context.ego).known and ego.detail:
                self.get_logger().warning(ego.detail, throttle_duration_sec=10.0)

    def _review_links(self) -> None:
        for link in self._links:
            verdict = link.review()
            if link.source.sensor_name:
                self._stage.note_link(link.source.sensor_name, verdict)

    def _name_unused_topics(self) -> None:
        for topic, (type_name, *_) in self.get_topic_names_and_types():
            is_new = topic not in self._named_topics and is_sensor_topic(topic, type_name)
            if is_new and self.count_publishers(topic):
                self._named_topics.add(topic)
                reason = why_no_sensor(topic, type_name) or "no sensor in the settings names it"
                self.get_logger().info(f"{topic} is not used: {reason}.")

    def _note_health(self, sensors: list[SensorHealth]) -> None:
        health = {sensor.name: sensor for sensor in sensors}
        if faults := [f"{s.name}: {s.detail}" for s in sensors if s.status != SensorStatus.OK]:
            self.get_logger().warning(" ".join(faults), throttle_duration_sec=10.0)
        self._health = health

    def _diagnose_sensor(self, name: str, status: Any) -> Any:
        health = self._health.get(name)
        if health is None:
            status.summary(DiagnosticStatus.STALE, "No set has been made yet.")
            return status
        working = health.status == SensorStatus.OK
        level = DiagnosticStatus.WARN if health.detail else DiagnosticStatus.OK
        status.summary(level if working else DiagnosticStatus.ERROR, health.detail or "Working.")
        rate_hz = SECOND_NS / self._stage.streams[name].period_ns if working else 0.0
        status.add("status", health.status.name.lower())
        status.add("rate_hz", f"{rate_hz:.1f}")
        status.add("dropped_count", str(health.dropped_count))
        status.add("refused_count", str(health.refused_count))
        return status
