"""Finds a rig's sensors among a bag's topics, and says why it leaves the others out."""

from collections.abc import Mapping
from typing import Any

from vru_perception.bags.reader import BagReader
from vru_perception.bags.survey import Survey, first_message, topics_of
from vru_perception.base.errors import UserError
from vru_perception.config import SENSOR_ARGUMENTS, with_parameters, with_topics
from vru_perception.messages.fields import read_header
from vru_perception.messages.inputs import CAMERA_INFO, PLAN, SENSOR_TYPES
from vru_perception.messages.motion import MOTION_TYPES, ODOMETRY, POSES, TWISTS
from vru_perception.messages.topic_names import sensor_names, words_of
from vru_perception.settings import Settings

# Where the car is to go, or where something else is.
NOT_MOTION_WORDS = {
    *("cmd", "command", "goal", "target", "desired", "setpoint", "reference", "initialpose"),
    *("planned", "object", "obstacle", "marker", "tag", "vru"),
}


def settings_for_bag(
    bag: BagReader, settings: Settings, topics: Mapping[str, str | None]
) -> Settings:
    """A config file's sensors are the whole rig. Without any, each kind not named is looked for."""
    search = not settings.sensors
    settings = with_topics(settings, topics)
    found = _find_motion(bag, settings)
    if search:
        survey, taken = Survey(bag, settings), set(settings.sensors)
        for argument, kind in SENSOR_ARGUMENTS.items():
            of_kind = [] if topics.get(argument) else survey.sensors[kind]
            for name, topic in sensor_names(argument, of_kind, taken).items():
                found |= {f"sensors.{name}.kind": kind, f"sensors.{name}.topic": topic}
                taken.add(name)
    if settings.ego.plan_topic:
        _require(bag, settings.ego.plan_topic, PLAN)
    settings = with_parameters(settings, found, str(bag.path))
    if not settings.sensors:
        raise UserError(_why_no_sensors(bag, settings))
    for sensor in settings.sensors.values():
        _require(bag, sensor.topic, *SENSOR_TYPES[sensor.kind])
    return with_parameters(settings, _find_stray_calibrations(bag, settings), str(bag.path))


def _require(bag: BagReader, topic: str, *type_names: str) -> None:
    # The usual two: the whole list would bury them.
    wanted = " or ".join(name.rpartition("/")[2] for name in type_names[:2])
    if topic not in bag.topics:
        others = ", ".join(topics_of(bag, *type_names)) or "none"
        cut = ", perhaps as it is cut short" * any("cut short" in each for each in bag.problems)
        raise UserError(f"{bag.path} has no topic {topic}{cut}; its {wanted} topics are: {others}.")
    if (type_name := bag.topics[topic].type_name) not in type_names:
        raise UserError(f"{topic} in {bag.path} is {type_name}, not {wanted}.")


def unused_topics(bag: BagReader, settings: Settings) -> list[str]:
    """A sentence for each sensor topic that holds messages and is not in the settings."""
    survey = Survey(bag, settings)
    reasons = dict(survey.reasons)
    for argument, kind in SENSOR_ARGUMENTS.items():
        reason = f"the config or --{argument} leaves it out"
        reasons |= dict.fromkeys(survey.sensors[kind], reason)
    return [f"{topic} is not used: {reasons[topic]}." for topic in sorted(reasons)]


def _why_no_sensors(bag: BagReader, settings: Settings) -> str:
    if cut := [problem for problem in bag.problems if "cut short" in problem]:
        return f"No sensor's message can be read from {bag.path}: {cut[0]}"
    unused = "; ".join(each.rstrip(".") for each in unused_topics(bag, settings)[:4])
    if any(topics_of(bag, *type_names) for type_names in SENSOR_TYPES.values()):
        return f"{bag.path} has no sensor that can be used: {unused or 'it holds only our output'}."
    types = (
        ", ".join(sorted({t.type_name for t in bag.topics.values() if t.count})[:8]) or "nothing"
    )
    advice = f"; {unused}" if unused else ""
    return f"{bag.path} has no camera images and no point clouds, only {types}{advice}."


def _find_motion(bag: BagReader, settings: Settings) -> dict[str, Any]:
    """The likeliest pose, and a twist if that has none."""
    ego, found = settings.ego, {}
    ranked = sorted(
        (t for t in topics_of(bag, *MOTION_TYPES) if not words_of(t) & NOT_MOTION_WORDS),
        key=lambda topic: (
            topic != ego.odom_topic,
            # A receiver's fixes have no heading.
            bool(words_of(topic) & {"gps", "gnss"}),
            bag.topics[topic].type_name != ODOMETRY,
            -bag.topics[topic].count,
        ),
    )
    poses = [topic for topic in ranked if bag.topics[topic].type_name in (ODOMETRY, *POSES)]
    twists = [topic for topic in ranked if bag.topics[topic].type_name in TWISTS]
    if "odom_topic" in ego.model_fields_set:
        _require(bag, ego.odom_topic, *MOTION_TYPES)
    elif ranked:
        found["ego.odom_topic"] = [*poses, *twists][0]
    chosen = found.get("ego.odom_topic", ego.odom_topic)
    if ego.twist_topic:
        _require(bag, ego.twist_topic, *TWISTS, ODOMETRY)
    elif twists and chosen in poses and not _has_twist(first_message(bag, chosen)):
        found["ego.twist_topic"] = twists[0]
    return found


def _has_twist(message: Any) -> bool:
    """An Odometry's twist is given in its child frame."""
    return bool(getattr(message, "child_frame_id", ""))


def _find_stray_calibrations(bag: BagReader, settings: Settings) -> dict[str, str]:
    """A camera_info that is not beside its image still names the image's frame."""
    found = {}
    for name, sensor in settings.sensors.items():
        settled = sensor.info_topic or sensor.intrinsics or sensor.camera_info_topic in bag.topics
        if sensor.is_camera and not settled and (image := first_message(bag, sensor.topic)):
            matching = [
                topic
                for topic in topics_of(bag, CAMERA_INFO)
                if (info := first_message(bag, topic))
                and read_header(info)[1] == read_header(image)[1]
            ]
            if len(matching) == 1:
                found[f"sensors.{name}.info_topic"] = matching[0]
    return found
