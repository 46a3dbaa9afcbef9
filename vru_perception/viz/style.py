"""The colours and words that every view shares. Views read the published messages."""

from math import hypot, isfinite
from typing import Any

from vru_perception.base.classes import RoadUserClass
from vru_perception.intent.scene import HeadDirection, Place, SpeedLimit, State
from vru_perception.sensors.sets import SensorStatus

Rgb = tuple[int, int, int]

WARNING: Rgb = (255, 60, 60)
CAUTION: Rgb = (255, 185, 40)
CORRIDOR: Rgb = (110, 150, 255)
PLAIN: Rgb = (235, 235, 235)
FACING: Rgb = (255, 255, 255)
GAZE: Rgb = (255, 130, 255)
CLASS_COLOURS: dict[int, Rgb] = {
    RoadUserClass.PEDESTRIAN: (70, 220, 110),
    RoadUserClass.CYCLIST: (60, 205, 245),
}
STATE_COLOURS: dict[int, Rgb] = {
    State.INITIALISING: (170, 170, 170),
    State.OK: (70, 220, 110),
    State.DEGRADED: CAUTION,
    State.BLIND: WARNING,
}
HEAD_WORDS: dict[int, str] = {
    HeadDirection.TOWARDS_CAR: "looks at car",
    HeadDirection.AWAY_FROM_CAR: "looks away",
}
# Amber comes well before a warning does, and for anyone more likely than not to be in the way.
CAUTION_RISK, CAUTION_CROSSING = 0.1, 0.5
# Under 1, since among several paths even the likeliest weighs little.
PATH_FADE_POWER = 0.6
MAX_WARNING_NOTICES = 3


def colour_of(user: Any) -> Rgb:
    if user.warning:
        return WARNING
    if user.risk >= CAUTION_RISK or user.crossing > CAUTION_CROSSING:
        return CAUTION
    return CLASS_COLOURS.get(user.classification, PLAIN)


def corridor_colour(objects: Any) -> Rgb:
    """A calm, empty corridor would say that the road is clear."""
    trusted = objects.state in (State.OK, State.DEGRADED)
    return CORRIDOR if trusted else STATE_COLOURS[objects.state]


def opacity_of(path_weight: float) -> float:
    return float(path_weight**PATH_FADE_POWER)


def word_for(value: Any) -> str:
    """For a member of an enumeration."""
    return str(value.name.lower().replace("_", " "))


def name_of(user: Any) -> str:
    return f"{word_for(RoadUserClass(user.classification))} {user.id}"


def speed_of(user: Any) -> float:
    return hypot(user.velocity.x, user.velocity.y)


def figures_of(user: Any) -> str:
    return f"{speed_of(user):.1f} m/s, cross {user.crossing:.0%}"


def conflict_of(user: Any) -> str:
    due = isfinite(user.time_to_conflict_s)
    return f"conflict in {user.time_to_conflict_s:.1f} s" if due else "in the corridor"


def place_of(place: Any) -> str:
    """For an entry of `/vru/scene`. Empty if nothing is known."""
    words = [word_for(Place(place.place))] * (place.place != Place.UNKNOWN)
    words += [f"kerb {place.kerb_distance_m:.1f} m"] * isfinite(place.kerb_distance_m)
    return ", ".join(words)


def safe_speed_notice(objects: Any, street: Any) -> tuple[str, Rgb]:
    """Amber while the car is faster, and while it may not move at all."""
    cause = word_for(SpeedLimit(street.limit))
    cause += f" {street.limit_id}" * (street.limit_id > 0)
    is_exceeded = abs(objects.ego_speed_mps) > street.safe_speed_mps or not street.safe_speed_mps
    text = f"safe speed {3.6 * street.safe_speed_mps:.0f} km/h: {cause}"
    return text, CAUTION if is_exceeded else PLAIN


def notices(objects: Any) -> list[tuple[str, Rgb]]:
    """Short lines for whatever a driver must know: the state if not OK, and each warning."""
    lines = []
    faults = [
        f"{sensor.name} {word_for(SensorStatus(sensor.status))}"
        for sensor in objects.sensors
        if sensor.status != SensorStatus.OK
    ]
    if objects.state != State.OK:
        if not objects.ego_motion_known and objects.state != State.BLIND:
            faults.append("no odometry")
        text = ": ".join(filter(None, [State(objects.state).name, ", ".join(faults)]))
        lines.append((text, STATE_COLOURS[objects.state]))
    for user in [user for user in objects.objects if user.warning][:MAX_WARNING_NOTICES]:
        lines.append((f"WARNING: {name_of(user)}, {conflict_of(user)}", WARNING))
    return lines
