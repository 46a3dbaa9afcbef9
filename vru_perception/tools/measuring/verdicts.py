"""What a measurement comes to: figures for the table, faults, and the settings that mend them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.geometry import roll_pitch_yaw


@dataclass
class Verdict:
    # By sensor and quantity, in words.
    measured: dict[tuple[str, str], str] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    # By their dotted names.
    fixes: dict[str, Any] = field(default_factory=dict)
    loses_people: bool = False

    def note(self, sensor: str, quantities: list[str], why_not: str) -> None:
        self.measured[sensor, ", ".join(quantities)] = f"not measured: {why_not}"

    def fail(self, sensor: str, fault: str, fixes: dict[str, Any]) -> None:
        """For a fault that would lose people. `fixes` are by the sensor's own settings."""
        named = {f"sensors.{sensor}.{key}": value for key, value in fixes.items()}
        advice = " and ".join(f"{key} to {_as_yaml(value)}" for key, value in named.items())
        self.faults.append(f"{sensor}: {fault}" + (f" Set {advice}." if advice else ""))
        for key, value in named.items():
            parts = value.items() if isinstance(value, dict) else []
            self.fixes |= {f"{key}.{part}": each for part, each in parts} or {key: value}
        self.loses_people = True


def mounting_setting(pose: Array) -> dict[str, list[float]]:
    """For a pose on the car that has x forward and z up."""
    return {
        "xyz_m": (pose[:3, 3].round(3) + 0.0).tolist(),
        "roll_pitch_yaw_deg": (np.degrees(roll_pitch_yaw(pose[:3, :3])).round(2) + 0.0).tolist(),
    }


def turn_in_words(turn: Array) -> str:
    roll, pitch, yaw = np.degrees(roll_pitch_yaw(turn)).round(1) + 0.0
    return f"roll {roll:+.1f}, pitch {pitch:+.1f}, yaw {yaw:+.1f} deg"


def _as_yaml(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value).replace("'", "")
