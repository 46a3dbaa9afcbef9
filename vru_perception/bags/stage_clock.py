"""Times each stage of a pipeline, set by set."""

from collections.abc import Callable
from time import perf_counter
from typing import Any

from vru_perception.pipeline import Pipeline

STAGES = ["detection", "fusion", "tracking", "intent"]


class StageClock:
    """Wraps the stages of the pipeline that it is given, which then runs as before."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.latest_ms = dict.fromkeys(["sync", *STAGES], 0.0)
        for name in STAGES:
            stage = getattr(pipeline, name)
            stage.process = self.timed(name, stage.process)

    def timed(self, name: str, work: Callable[..., Any]) -> Callable[..., Any]:
        def run(*arguments: Any) -> Any:
            start_s = perf_counter()
            result = work(*arguments)
            self.latest_ms[name] = 1000 * (perf_counter() - start_s)
            return result

        return run
