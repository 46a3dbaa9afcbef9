"""Keeps the output going, and honest, when the stages before intent fall silent."""

from collections import deque
from statistics import median

from vru_perception.base.clock import SECOND_NS, Heartbeat, to_ns
from vru_perception.intent.scene import Scene, State
from vru_perception.sensors.sets import EgoState, SensorHealth, SensorKind, SetContext
from vru_perception.settings import Settings

# Silence counts after this many usual intervals, so that a slow model does not look dead.
MISSED_INTERVALS = 2.5
MIN_SILENCE_NS = to_ns(0.3)
MAX_SILENCE_NS = to_ns(2.0)
# Loading a model takes this long; after it, "initialising" would hide a fault.
START_NS = to_ns(10.0)


class Watchdog:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._heartbeat = Heartbeat()
        self._intervals_ns: deque[int] = deque(maxlen=5)
        self._heard_ns: int | None = None

    def heard(self, stamp_ns: int, host_ns: int) -> None:
        if self._heard_ns is not None:
            self._intervals_ns.append(abs(host_ns - self._heard_ns))
        self._heard_ns = host_ns
        self._heartbeat.heard(stamp_ns, host_ns)

    def check(self, host_ns: int) -> Scene | None:
        patience_ns = MISSED_INTERVALS * median(self._intervals_ns or [MAX_SILENCE_NS])
        patience_ns = min(max(patience_ns, MIN_SILENCE_NS), MAX_SILENCE_NS)
        never_heard = self._heard_ns is None
        stamp_ns = self._heartbeat.beat(host_ns, MIN_SILENCE_NS if never_heard else patience_ns)
        if stamp_ns is None:
            return None
        silent_ns = self._heartbeat.silent_ns
        reason = f"The stages before intent have sent nothing for {silent_ns / SECOND_NS:.1f} s."
        sensors = [
            SensorHealth(name, SensorKind[sensor.kind.upper()], detail=reason)
            for name, sensor in self._settings.sensors_by_rank.items()
        ]
        return Scene(
            SetContext(stamp_ns, 0, 0, self._settings.ego.base_frame, EgoState(), sensors),
            stamp_ns + to_ns(self._settings.intent.valid_for_s),
            State.INITIALISING if never_heard and silent_ns < START_NS else State.BLIND,
            reason,
        )
