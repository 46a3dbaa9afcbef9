"""A node round one stage: it takes the newest input, and reports its rate, drops and latency."""

import time
from collections import deque
from collections.abc import Callable
from statistics import median
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from rosidl_runtime_py.utilities import get_message

from vru_perception.messages.stages import read_stage, stage_type_name
from vru_perception.nodes.runtime.base import GraphNode, Outlet, has_publisher
from vru_perception.sensors.sets import SetContext

WINDOW_S = 3.0
# With a queue of one, a stage that falls behind skips to the newest set.
NEWEST_ONLY = 1
# Enough for the sets that a quick stage finds waiting after it was kept off the processor.
SHORT_QUEUE = 3


class StageNode(GraphNode):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.facts: dict[str, str] = {}
        self._inputs: list[Any] = []
        self._outlets: list[Outlet] = []
        self._sequence = self._dropped_count = self._refused_count = 0
        # When each recent set was done, how long it took, and its age then.
        self._recent_s: deque[tuple[float, float, float]] = deque(maxlen=1000)
        self._last_loss_s = -WINDOW_S
        self.diagnostics.add("stage", self._diagnose)

    def listen(
        self, topic: str, record_class: type, process: Callable[[Any], None], depth: int
    ) -> None:
        def receive(message: Any) -> None:
            started_s = time.monotonic()
            record: Any = read_stage(message, record_class)
            process(record)
            self.count(record.context, started_s)

        message_class = get_message(stage_type_name(record_class))
        subscription = self.create_subscription(
            message_class, self.own(topic), self.guarded(receive), depth
        )
        self._inputs.append(subscription)

    def stage_outlet(self, topic: str, record_class: type) -> Outlet:
        self._outlets.append(Outlet(self, topic, stage_type_name(record_class), SHORT_QUEUE))
        return self._outlets[-1]

    def is_connected(self) -> bool:
        heard = all(has_publisher(self, subscription) for subscription in self._inputs)
        return heard and all(outlet.is_wanted for outlet in self._outlets)

    def count(self, context: SetContext, started_s: float) -> None:
        now_s = time.monotonic()
        if self._sequence and context.sequence > self._sequence + 1:
            self._dropped_count += context.sequence - self._sequence - 1
            self._last_loss_s = now_s
        self._sequence = context.sequence
        self._recent_s.append((now_s, now_s - started_s, (self.host_ns - context.stamp_ns) / 1e9))

    def on_error(self, error: Exception) -> None:
        super().on_error(error)
        self._refused_count += 1
        self._last_loss_s = time.monotonic()

    def _diagnose(self, status: Any) -> Any:
        now_s = time.monotonic()
        recent_s = [each for each in self._recent_s if now_s - each[0] < WINDOW_S]
        done_s, latencies_s, ages_s = zip(*recent_s, strict=True) if recent_s else ((), (), ())
        if not recent_s:
            status.summary(DiagnosticStatus.ERROR, "No sets arrive.")
        elif now_s - self._last_loss_s < WINDOW_S:
            status.summary(DiagnosticStatus.WARN, "Sets are dropped or refused, here or earlier.")
        else:
            status.summary(DiagnosticStatus.OK, "Running.")
        rate_hz = (len(done_s) - 1) / (done_s[-1] - done_s[0]) if len(done_s) > 1 else 0.0
        values = {
            "rate_hz": f"{rate_hz:.1f}",
            "dropped_count": self._dropped_count,
            "refused_count": self._refused_count,
            "latency_ms": f"{1000 * median(latencies_s or [float('nan')]):.1f}",
            "age_ms": f"{1000 * median(ages_s or [float('nan')]):.1f}",
        }
        for key, value in (values | self.facts).items():
            status.add(key, str(value))
        return status
