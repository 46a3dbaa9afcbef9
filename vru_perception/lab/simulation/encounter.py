"""How the car and the person of a run move. The car never brakes for them."""

import numpy as np
from scipy.optimize import brentq

from vru_perception.base.arrays import Array
from vru_perception.base.errors import UserError
from vru_perception.base.geometry import rotation_2d, transform
from vru_perception.lab.simulation import street
from vru_perception.lab.simulation.meshes import placement
from vru_perception.lab.simulation.scenario import Run
from vru_perception.lab.simulation.world import Car
from vru_perception.settings import VehicleSettings

VEHICLE = VehicleSettings()
# From the start to the collision, as in Euro NCAP's tests.
LEAD_S = 4.0
STOPS_SHORT_M = 2.0
ALONGSIDE_GAP_M = 1.0
ACROSS_BEFORE_S = 2.0
# A twin ends when the car's middle has passed them, within these of LEAD_S.
MIN_PASSING_S, MAX_PASSING_S = 0.3, 1.5
TIMES_S = np.arange(0, LEAD_S + MAX_PASSING_S + 0.2, 0.01)

# 3.1 m/s² sideways, which is brisk. The car slows for the turn as firmly.
_TURN_RADIUS_M, _TURN_MPS, _SLOWING_MPS2 = 10.0, 20 / 3.6, 3.0
# Where the car leaves the junction and the pavement's line that it crosses there, as x and y.
_TURN_EXITS_M = {1: (street.SIDE_LANE_X_M, 9.1), -1: (street.SIDE_LANE_X_M - 2, -5.5)}
# Side-street lanes for a cyclist who comes from the right and from the left.
_CYCLIST_X_M = {1: street.SIDE_LANE_X_M - street.CYCLE_LANE_Y_M, -1: street.SIDE_LANE_X_M - 3.5}
# Unhurried: a walker stops in a second, and a cyclist at 15 km/h in two.
_WALKER_MPS2, _CYCLIST_MPS2 = 1.5, 2.0
# Length and width.
_WALKER_SIZE_M, _CYCLIST_SIZE_M, _LYING_SIZE_M = (0.3, 0.5), (1.8, 0.6), (0.4, 1.8)
_SPEED_SPREAD = 0.1
# Less than this is no harmless pass.
_MIN_TWIN_GAP_M = 0.5


class Encounter:
    """Places are in the street's frame. Arrays over time are at TIMES_S."""

    def __init__(self, run: Run, rng: np.random.Generator) -> None:
        scenario = self._scenario = run.scenario
        self.rides = scenario.person == "cyclist"
        self.at_junction = bool(scenario.turn) or (self.rides and scenario.crosses)
        # Of the person's way across the car's path: 1 to the left, -1 to the right.
        self.side = {"from_right": 1, "from_left": -1, "ahead": 0}[scenario.moves]
        on_foot_m = _LYING_SIZE_M if scenario.posture in ("lying", "falls") else _WALKER_SIZE_M
        self._size_m = np.array(_CYCLIST_SIZE_M if self.rides else on_foot_m)
        # From the rear axle, along the way that the car goes.
        self._bumper_m = VEHICLE.front_m
        if scenario.reverses:
            self._bumper_m = VEHICLE.length_m - VEHICLE.front_m
        self._middle_m = self._bumper_m - VEHICLE.length_m / 2
        self._speed_mps = scenario.speed_kmh / 3.6 * (1 + _SPEED_SPREAD * rng.uniform(-1, 1))
        if not scenario.crosses and run.speed_kmh < (1 + _SPEED_SPREAD) * scenario.speed_kmh + 1:
            raise UserError(
                f"At {run.speed_kmh:g} km/h the car never catches up in {scenario.name}."
            )

        self._drive(run.speed_kmh / 3.6, rng.uniform(-1, 1))
        impact_m = (scenario.impact - 0.5) * VEHICLE.width_m
        ahead_m = self._bumper_m + self._size_m[abs(self.side)] / 2
        at_impact = self._going(*self._progress(LEAD_S)).pose
        self.impact_m = transform(at_impact, np.array([ahead_m, impact_m, 0]))[:2]
        self.heading_rad = (self.side + self._turn) * np.pi / 2
        self.along_m = self._walk()
        self.contact_s = float(TIMES_S[np.argmax(self.gaps_m() < 1e-6)])
        self.end_s = self.contact_s
        if run.twin:
            self._make_harmless(run.twin)

    def car_at(self, time_s: float) -> Car:
        return self.car_after(*self._progress(time_s))

    def car_after(self, driven_m: float, speed_mps: float) -> Car:
        """Anywhere on its route, at any speed."""
        car = self._going(driven_m, speed_mps)
        if self._scenario.reverses:
            return Car(car.pose @ placement((0, 0, 0), np.pi), -car.speed_mps)
        return car

    def _progress(self, time_s: float) -> list[float]:
        return [float(np.interp(time_s, TIMES_S, row)) for row in (self.driven_m, self.speeds_mps)]

    def _going(self, driven_m: float, speed_mps: float) -> Car:
        """As if the car faced the way that it goes."""
        (x_m, y_m), yaw_rad = self._car_places(driven_m)
        yaw_rate_radps = self._turn * speed_mps / _TURN_RADIUS_M * (0 < abs(yaw_rad) < np.pi / 2)
        return Car(placement((x_m, y_m, 0), float(yaw_rad)), speed_mps, float(yaw_rate_radps))

    @property
    def person_m(self) -> Array:
        return self._on_path_m(self.along_m)

    def gaps_m(self) -> Array:
        """Between the person's footprint and the car's."""
        return self._gaps_m(self.along_m)

    def gaps_between_m(self, moments_s: Array, driven_m: Array) -> Array:
        """Likewise, with the person as at those moments and the car so far along its route."""
        return self._gaps_m(np.interp(moments_s, TIMES_S, self.along_m), driven_m)

    def last_warning_s(self, delay_s: float, braking_mps2: float) -> float:
        """The last moment from which the car, so delayed, stops short of the place of contact."""
        stop_m = self.driven_m + self.speeds_mps**2 / (2 * braking_mps2)
        contact_m = np.interp(self.contact_s, TIMES_S, self.driven_m)
        return float(np.interp(contact_m, stop_m, TIMES_S, left=-np.inf)) - delay_s

    def _drive(self, speed_mps: float, jitter_m: float) -> None:
        """`driven_m` counts from where a turn starts, or on a straight from the collision."""
        self._turn = {"left": 1, "right": -1, None: 0}[self._scenario.turn]
        self.speeds_mps, at_lead_m = np.full(len(TIMES_S), speed_mps), 0.0
        if self._turn:
            exit_x_m, line_y_m = _TURN_EXITS_M[self._turn]
            self._origin_x_m, turn_mps = exit_x_m - _TURN_RADIUS_M, min(speed_mps, _TURN_MPS)

            def past_line_m(driven_m: float) -> float:
                place_m, yaw_rad = self._car_places(driven_m)
                return float(place_m[1] + VEHICLE.front_m * np.sin(yaw_rad) - line_y_m)

            at_lead_m = brentq(past_line_m, 0, 2 * _TURN_RADIUS_M) + jitter_m / 2
            until_turn_s = np.maximum(LEAD_S - at_lead_m / turn_mps - TIMES_S, 0)
            self.speeds_mps = np.minimum(speed_mps, turn_mps + _SLOWING_MPS2 * until_turn_s)
        else:
            x_m = _CYCLIST_X_M[self.side] if self.at_junction else street.CROSSING_X_M
            self._origin_x_m = x_m - self._bumper_m + jitter_m / 2
        driven_m = np.cumsum(self.speeds_mps) * TIMES_S[1]
        self.driven_m = driven_m - np.interp(LEAD_S, TIMES_S, driven_m) + at_lead_m

    def _car_places(self, driven_m: Array | float) -> tuple[Array, Array]:
        """A straight, a quarter circle if the car turns, and a straight again."""
        on_arc_m = np.clip(driven_m, 0, abs(self._turn) * _TURN_RADIUS_M * np.pi / 2)
        angle_rad, straight_m = on_arc_m / _TURN_RADIUS_M, driven_m - on_arc_m
        x_m = _TURN_RADIUS_M * np.sin(angle_rad) + straight_m * np.cos(angle_rad)
        y_m = _TURN_RADIUS_M * (1 - np.cos(angle_rad)) + straight_m * np.sin(angle_rad)
        return np.stack([self._origin_x_m + x_m, self._turn * y_m], -1), self._turn * angle_rad

    def _walk(self, stop_m: float = np.inf, early_s: float = 0.0) -> Array:
        """The distance past the place of impact, which they reach at LEAD_S if they do not stop."""
        speed_mps, waits_at_m = self._speed_mps, self._scenario.waits_at_m
        if not self.side:
            return speed_mps * (TIMES_S - LEAD_S)
        rate_mps2 = _CYCLIST_MPS2 if self.rides else _WALKER_MPS2
        reach_m = speed_mps * TIMES_S[-1] + speed_mps**2 / rate_mps2
        start_m = -(waits_at_m or reach_m + 2 * STOPS_SHORT_M + 2)

        def timed(end_m: float) -> tuple[Array, Array]:
            knots_m = np.linspace(start_m, max(end_m, start_m + 1e-3), 4000)
            room_m = np.minimum(knots_m - knots_m[0], knots_m[-1] - knots_m)
            speeds_mps = np.minimum(speed_mps, np.sqrt(2 * rate_mps2 * room_m))
            steps_s = 2 * np.diff(knots_m) / (speeds_mps[1:] + speeds_mps[:-1])
            return knots_m, np.append(0, np.cumsum(steps_s))

        far_m = 2 * reach_m + 10
        sets_off_s = LEAD_S - early_s - np.interp(0, *timed(far_m))
        knots_m, elapsed_s = timed(min(stop_m, far_m))
        return np.interp(TIMES_S - sets_off_s, elapsed_s, knots_m)

    def _make_harmless(self, twin: str) -> None:
        if twin == "alongside":
            self.impact_m[1] = -(VEHICLE.width_m + self._size_m[1]) / 2 - ALONGSIDE_GAP_M
        elif twin == "stops":
            self.along_m = self._walk(stop_m=self._along_at_gap_m(STOPS_SHORT_M, -1))
        else:
            clear_m = self._along_at_gap_m(1e-3, 1)
            clear_s = float(
                LEAD_S + (clear_m - np.interp(LEAD_S, TIMES_S, self.along_m)) / self._speed_mps
            )
            self.along_m = self._walk(early_s=clear_s - self.contact_s + ACROSS_BEFORE_S)
        if self.gaps_m().min() < _MIN_TWIN_GAP_M:
            raise UserError(
                f"In {self._scenario.name} the twin that {twin} is not harmless: "
                "let the person wait farther away, or name another twin."
            )
        places_m, yaws_rad = self._car_places(self.driven_m)
        ahead_m = ((self.person_m - places_m)[:, None] @ rotation_2d(yaws_rad))[:, 0, 0]
        passed_s = TIMES_S[ahead_m < self._middle_m].min(initial=np.inf)
        self.end_s = float(np.clip(passed_s, LEAD_S + MIN_PASSING_S, LEAD_S + MAX_PASSING_S))

    def _along_at_gap_m(self, gap_m: float, way: int) -> float:
        """Where the person's path has this gap to all the ground that the car sweeps."""
        driven_m = np.interp(LEAD_S, TIMES_S, self.driven_m) + np.linspace(-15, 15, 300)
        return brentq(lambda along_m: self._gaps_m(along_m, driven_m).min() - gap_m, 0, 8 * way)

    def _on_path_m(self, along_m: Array | float) -> Array:
        return self.impact_m + np.multiply.outer(along_m, rotation_2d(self.heading_rad)[:, 0])

    def _gaps_m(self, along_m: Array | float, driven_m: Array | None = None) -> Array:
        places_m, yaws_rad = self._car_places(self.driven_m if driven_m is None else driven_m)
        grid = np.stack(np.meshgrid(*[np.linspace(-0.5, 0.5, 5)] * 2), -1).reshape(-1, 2)
        footprint_m = grid * self._size_m @ rotation_2d(self.heading_rad).T
        points_m = (self._on_path_m(along_m) - places_m)[:, None] + footprint_m
        from_middle_m = points_m @ rotation_2d(yaws_rad) - (self._middle_m, 0)
        outside_m = np.abs(from_middle_m) - np.array([VEHICLE.length_m, VEHICLE.width_m]) / 2
        return np.linalg.norm(np.maximum(outside_m, 0), axis=-1).min(axis=1)
