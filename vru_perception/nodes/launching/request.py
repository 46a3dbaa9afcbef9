"""What the launch file asks of `vru_graph`."""

import json
import math
import os
from dataclasses import dataclass
from pathlib import Path

from vru_perception.base.errors import UserError
from vru_perception.base.paths import user_path

VARIABLE = "VRU_REQUEST"


@dataclass(frozen=True)
class Request:
    arguments: dict[str, str]
    # These three are a parent launch's, if there is one.
    namespace: str
    remaps: list[list[str]]
    parent_uses_sim_time: bool
    log_folder: str
    launch_pid: int
    # For the sentence that the launch ends with.
    failure_file: str

    @classmethod
    def from_launch(cls) -> "Request":
        if VARIABLE not in os.environ:
            raise SystemExit("error: vru_graph is started by vru_perception.launch.py.")
        return cls(**json.loads(os.environ.pop(VARIABLE)))

    def path(self, name: str) -> Path | None:
        text = self.arguments[name]
        return user_path(text).absolute() if text else None

    def flag(self, name: str) -> bool:
        word = self.arguments[name].lower()
        if word not in ("true", "1", "false", "0"):
            raise UserError(f"{name}:= takes true or false, not {self.arguments[name]!r}.")
        return word in ("true", "1")

    def topic(self, text: str) -> str:
        """As everywhere in ROS, a name without a leading slash lies in the namespace."""
        return text if text.startswith("/") else f"{self.namespace.rstrip('/')}/{text}"

    @property
    def rate(self) -> float:
        text = self.arguments["rate"]
        try:
            rate = float(text)
        except ValueError:
            rate = math.nan
        if not 0.01 <= rate <= 100:
            raise UserError(f"rate:= takes a number from 0.01 to 100, not {text!r}.")
        return rate
