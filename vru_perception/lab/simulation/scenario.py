"""Crash-test scenarios as their YAML files give them, and the runs that are made of them."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from vru_perception.base.errors import UserError
from vru_perception.base.paths import user_path
from vru_perception.config import describe_mistake, read_yaml
from vru_perception.settings import Number

Light = Literal["day", "night", "fog"]
Twin = Literal["stops", "across", "alongside"]
Fault = Literal[
    "frozen_camera",
    "frozen_thermal",
    "frozen_lidar",
    "defocused_camera",
    "covered_camera",
    "blocked_lidar",
    "short_lidar",
]
LIGHTS: tuple[Light, ...] = get_args(Light)
SPEEDS_KMH = (20.0, 30.0, 40.0, 50.0, 60.0)
MIN_SPEED_KMH, MAX_SPEED_KMH = 5.0, 120.0
_FOLDER = Path(__file__).parent / "scenarios"
SUITE, HARD = ({p.stem: p for p in sorted(f.glob("*.yaml"))} for f in (_FOLDER, _FOLDER / "hard"))
SHIPPED = SUITE | HARD


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


class Scenario(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    name: str = Field(pattern=r"^[^\x00-\x1f]+$", max_length=255)
    person: Literal["adult", "child", "cyclist"]
    moves: Literal["from_right", "from_left", "ahead"]
    speed_kmh: Number = Field(ge=0, le=30)
    # Across the car's front, from its right corner to its left.
    impact: Number = Field(default=0.5, ge=0, le=1)
    waits_at_m: Number | None = Field(default=None, ge=1, le=20)
    hidden_by: Literal["cars", "wall"] | None = None
    turn: Literal["left", "right"] | None = None
    twins: Annotated[tuple[Twin, ...], BeforeValidator(_as_list)] = ()
    height_m: Number | None = Field(default=None, ge=0.7, le=2.2)
    posture: Literal["upright", "crouching", "lying", "falls"] = "upright"
    reverses: bool = False
    faults: Annotated[tuple[Fault, ...], BeforeValidator(_as_list)] = ()
    car_speeds_kmh: Annotated[tuple[Number, ...], BeforeValidator(_as_list)] = Field(
        default=SPEEDS_KMH, min_length=1
    )

    @property
    def crosses(self) -> bool:
        return self.moves != "ahead"

    @property
    def possible_twins(self) -> tuple[Twin, ...]:
        return ("stops", "across") if self.crosses else ("alongside",)

    @model_validator(mode="after")
    def _can_be_staged(self) -> "Scenario":
        if not self.crosses and (self.hidden_by or self.turn or self.waits_at_m):
            raise ValueError("hidden_by, turn and waits_at_m need a person who crosses")
        if self.hidden_by and self.turn:
            raise ValueError("hidden_by cannot be combined with turn")
        if self.reverses and self.turn:
            raise ValueError("reverses cannot be combined with turn")
        if self.posture != "upright" and (self.speed_kmh or self.person == "cyclist"):
            raise ValueError(f"posture {self.posture} needs an adult or a child with speed_kmh 0")
        if self.crosses and self.speed_kmh < 2:
            raise ValueError("speed_kmh must be at least 2 for a person who crosses")
        if not set(self.twins) <= set(self.possible_twins):
            twins = " or ".join(self.possible_twins)
            raise ValueError(f"the twin of a person who moves {self.moves} is {twins}")
        return self


@dataclass(frozen=True)
class Run:
    scenario: Scenario
    speed_kmh: float  # The car's.
    light: Light
    seed: int
    twin: Twin | None = None

    def __post_init__(self) -> None:
        check_seed(self.seed)
        if not MIN_SPEED_KMH <= self.speed_kmh <= MAX_SPEED_KMH:
            raise UserError(
                f"The car's speed must be {MIN_SPEED_KMH:g} to {MAX_SPEED_KMH:g} km/h, "
                f"not {self.speed_kmh:g}."
            )
        if self.twin not in (None, *self.scenario.possible_twins):
            twins = " or ".join(self.scenario.possible_twins)
            raise UserError(f"The twin of {self.scenario.name} must be {twins}, not {self.twin}.")

    @property
    def scene_seed(self) -> int:
        """Twins share it, so that they differ only in what the person does."""
        return zlib.crc32(f"{self.scenario.name} {self.speed_kmh:g} {self.seed}".encode())


def check_seed(seed: int) -> None:
    if seed < 0:
        raise UserError(f"The seed must be 0 or more, not {seed}.")


def load_scenario(name_or_file: str) -> Scenario:
    path = SHIPPED.get(name_or_file) or user_path(name_or_file)
    if not path.is_file():
        raise UserError(
            f"{name_or_file} is neither a YAML file nor a shipped scenario ({', '.join(SHIPPED)})."
        )
    try:
        return Scenario.model_validate({"name": path.stem, **read_yaml(path)})
    except ValidationError as error:
        raise UserError(f"In {path}, {describe_mistake(error, Scenario.model_fields)}.") from None


def plan_runs(
    scenarios: Sequence[Scenario],
    speeds_kmh: Sequence[float] | None,
    lights: Sequence[Light],
    seeds: Sequence[int],
    *,
    full: bool = False,
) -> list[list[Run]]:
    """Groups of a run and its twins, for each scenario, speed and seed. With no speeds given,
    each scenario has its own.

    Unless `full`, lights and twins take turns, as in a Latin square. Whose turn it is depends on
    no other scenario, speed or seed, so a part of the suite holds the same runs as the whole.
    """
    groups = []
    for scenario in scenarios:
        place = list(SHIPPED).index(scenario.name) if scenario.name in SHIPPED else 0
        twins = scenario.twins or scenario.possible_twins
        for seed in seeds:
            for speed_kmh in speeds_kmh or sorted(set(scenario.car_speeds_kmh)):
                run = Run(scenario, speed_kmh, lights[0], seed)
                turn = place + seed + int(run.speed_kmh // 10)
                their_twins = twins if full else [twins[turn % len(twins)]]
                groups += [
                    [Run(scenario, speed_kmh, light, seed, twin) for twin in (None, *their_twins)]
                    for light in (lights if full else [lights[turn % len(lights)]])
                ]
    return groups
