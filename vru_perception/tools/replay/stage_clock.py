"""Times each stage of a pipeline, set by set."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from time import perf_counter
from typing import Any

from vru_perception.pipeline import Pipeline
from vru_perception.sensors.sets import SensorSet

STAGES = ["detection", "fusion", "tracking", "intent"]
# Runs a stage's work, given the stage's name, and gives its result.
Watcher = Callable[..., Any]


def unwatched(_: str, work: Callable[..., Any], *arguments: Any) -> Any:
    return work(*arguments)


class StageClock:
    """Wraps the stages of the pipeline that it is given, which then runs as before."""

    def __init__(self, pipeline: Pipeline, watch: Watcher = unwatched) -> None:
        # Queues, since the first stages may be some sets ahead.
        self._times_ms = {name: deque[float]() for name in ["sync", *STAGES]}
        self._watch = watch
        for name in STAGES:
            stage = getattr(pipeline, name)
            stage.process = partial(watch, name, self._timed, name, stage.process)

    def synced(self, sets: Iterator[SensorSet]) -> Iterator[SensorSet]:
        """The same sets, timed as the sync stage."""
        return iter(lambda: self._watch("sync", self._timed, "sync", next, sets, None), None)

    def take_ms(self) -> dict[str, float]:
        """Of the oldest set whose times have not been taken."""
        return {name: times_ms.popleft() for name, times_ms in self._times_ms.items()}

    def _timed(self, name: str, work: Callable[..., Any], *arguments: Any) -> Any:
        start_s = perf_counter()
        result = work(*arguments)
        self._times_ms[name].append(1000 * (perf_counter() - start_s))
        return result
