"""Feeds a bag to the sync stage as the live node would, with log time as the clock."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property

from vru_perception.bags.reader import BagReader
from vru_perception.bags.topics import unused_topics
from vru_perception.base.clock import Now, to_ns
from vru_perception.base.errors import BadDataError, CalibrationError
from vru_perception.messages.inputs import RAW_TYPES, Input, connect_inputs
from vru_perception.sensors.sets import SensorSet, SensorStatus
from vru_perception.sensors.stage import SyncStage
from vru_perception.settings import Settings

TICK_NS = to_ns(0.01)
# Of a longer gap only this much is reported as blind: one wild log time must not take hours.
MAX_REPORTED_GAP_NS = to_ns(10.0)
# Calibration and static transforms come at the start of a bag, or not at all.
CALIBRATION_WAIT_NS = to_ns(5.0)


class BagFeed:
    def __init__(self, bag: BagReader, settings: Settings, sync: SyncStage) -> None:
        self._unreadable: Counter[str] = Counter()
        self.inputs: dict[str, list[Input]] = defaultdict(list)
        self._bag = bag
        self._settings, self._sync = settings, sync
        sync.ego.why_no_motion = bag.why_no_motion
        for each in connect_inputs(settings, sync):
            if each.topic in bag.topics and bag.topics[each.topic].type_name in each.type_names:
                self.inputs[each.topic].append(each)

    @property
    def message_count(self) -> int:
        return sum(self._bag.topics[topic].count for topic in self.inputs)

    @cached_property
    def unused(self) -> list[str]:
        return unused_topics(self._bag, self._settings)

    def problems(self) -> list[str]:
        """Sentences on what could not be read so far, and on sensor topics that go unused."""
        counts = self._unreadable.items()
        unreadable = [f"{count} messages on {topic} could not be read." for topic, count in counts]
        return [*self._bag.problems, *unreadable, *self.unused]

    def sets(self, on_message: Callable[[str], object] = lambda _: None) -> Iterator[SensorSet]:
        """`on_message` is given the topic of each message, once the stage has it."""
        last_ns = None
        for message in self._bag.messages(self.inputs):
            time_ns = message.log_time_ns
            # Messages logged at the same instant arrive together.
            if last_ns is not None:
                for tick_ns in range(last_ns, min(time_ns, last_ns + MAX_REPORTED_GAP_NS), TICK_NS):
                    yield from self._sync.poll(Now(tick_ns, tick_ns))
            for each in self.inputs[message.topic]:
                try:
                    given = message.cdr() if message.type_name in RAW_TYPES else message.decode()
                    each.receive(given, Now(time_ns, time_ns))
                except BadDataError as error:
                    self._unreadable[message.topic] += 1
                    if each.sensor_name:
                        self._sync.refuse(each.sensor_name, error)
            if self._sync.is_backed_up:
                yield from self._sync.poll(Now(time_ns, time_ns))
            last_ns = time_ns
            on_message(message.topic)
        if last_ns is not None:
            yield from self._sync.poll(Now(last_ns, last_ns), flush=True)


def require_calibration(bag: BagReader, settings: Settings) -> None:
    """Stops a run that would be without one of its sensors from start to end."""
    undecided, faults, first_ns = set(settings.sensors), {}, None
    for sensor_set in BagFeed(bag, settings, SyncStage(settings)).sets():
        context = sensor_set.context
        first_ns = first_ns or context.stamp_ns
        for sensor in context.sensors:
            if sensor.contributed:
                undecided.discard(sensor.name)
            elif sensor.status == SensorStatus.UNCALIBRATED:
                faults[sensor.name] = sensor.detail
        if not undecided or abs(context.stamp_ns - first_ns) > CALIBRATION_WAIT_NS:
            break
    for name in sorted(undecided & faults.keys()):
        # What is missing may well have lain beyond the cut.
        cut = [problem for problem in bag.problems if "cut short" in problem]
        raise CalibrationError(" ".join([*cut[:1], f"{name}: {faults[name]}"]))
