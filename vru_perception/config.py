"""Settings from a YAML file, from topic arguments, and to and from ROS parameters."""

from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from vru_perception.base.errors import UserError
from vru_perception.base.paths import require_model, user_path
from vru_perception.base.yaml_text import YAML_ERRORS, dump_yaml, load_yaml
from vru_perception.settings import Intrinsics, SensorSettings, Settings

MAX_CONFIG_BYTES = 256 * 1024
# Bounds what YAML aliases can expand to.
MAX_SETTINGS = 10_000
# The launch arguments and command options that name a topic, and the kind of each.
SENSOR_ARGUMENTS = {
    "camera": "visible",
    "thermal": "thermal",
    "lidar": "lidar",
    "radar": "radar",
    "boxes3d": "boxes3d",
}
TOPIC_ARGUMENTS = [*SENSOR_ARGUMENTS, "odom"]
# Relative to the config file.
FILE_SETTINGS = (
    "detection.model",
    "detection.pose_model",
    "intent.crosswalks_file",
    "intent.motion_map_file",
)


def load_settings(path: Path | None) -> Settings:
    return from_parameters(_read_settings(path), str(path)) if path else Settings()


def with_topics(settings: Settings, topics: Mapping[str, str | None]) -> Settings:
    """Applies topic arguments (see TOPIC_ARGUMENTS). The topic `none` takes out a whole kind."""
    parameters = to_parameters(settings, only_given=True)
    for name, topic in topics.items():
        if topic and name == "odom":
            parameters["ego.odom_topic"] = topic
        elif topic == "none":
            kind, sensors = SENSOR_ARGUMENTS[name], settings.sensors
            gone = [name, *(each for each in sensors if sensors[each].kind == kind)]
            prefixes = tuple(f"sensors.{each}." for each in gone)
            # A thermal camera loses its partner, and not its place in the rig.
            parameters = {
                key: value
                for key, value in parameters.items()
                if not key.startswith(prefixes)
                and not (key.endswith(".aligned_with") and value in gone)
            }
        elif topic:
            parameters[f"sensors.{name}.topic"] = topic
    return from_parameters(parameters, "the arguments")


def from_parameters(parameters: Mapping[str, Any], source: str = "the parameters") -> Settings:
    tree: dict[str, Any] = {}
    for key, value in parameters.items():
        *sections, leaf = key.split(".")
        branch = tree
        for section in sections:
            branch = branch.setdefault(section, {})
            if not isinstance(branch, dict):
                raise UserError(f"In {source}, {section} is both a value and a section.")
        branch[leaf] = value
    for name, kind in SENSOR_ARGUMENTS.items():
        if f"sensors.{name}.topic" in parameters:
            tree["sensors"][name].setdefault("kind", kind)
    try:
        return Settings.model_validate(tree)
    except ValidationError as error:
        raise UserError(f"In {source}, {describe_mistake(error, _KNOWN_KEYS)}.") from None


def require_files(settings: Settings) -> None:
    """For a run that hands its settings to other processes, so that it fails before they start."""
    require_model(settings.detection.model)
    if settings.detection.pose_model:
        require_model(settings.detection.pose_model)
    for name in ("crosswalks_file", "motion_map_file"):
        if (file := getattr(settings.intent, name)) and not Path(file).is_file():
            raise UserError(f"There is no file {file}; correct intent.{name}.")


def to_parameters(settings: Settings, only_given: bool = False) -> dict[str, Any]:
    return dict(_flatten(settings.model_dump(exclude_none=True, exclude_unset=only_given)))


def write_config(path: Path, settings: Settings) -> None:
    """Only what was given is written, so that the rest follows the defaults of later releases."""
    with path.open("xb") as file:
        file.write(dump_yaml(settings.model_dump(exclude_none=True, exclude_unset=True)))


def with_parameters(settings: Settings, changes: Mapping[str, Any], source: str) -> Settings:
    return from_parameters(to_parameters(settings, only_given=True) | dict(changes), source)


def read_yaml(path: Path) -> dict[str, Any]:
    """The file's values by their dotted keys."""
    if not path.is_file():
        raise UserError(f"The config file {path} does not exist.")
    if path.stat().st_size > MAX_CONFIG_BYTES:
        raise UserError(f"{path} is too large for a config file (over {MAX_CONFIG_BYTES} bytes).")
    parameters: dict[str, Any] = {}
    try:
        tree = load_yaml(path)
        if not isinstance(tree, dict | None):
            raise UserError(f"{path} should hold `key: value` lines.")
        for count, (key, value) in enumerate(_flatten(tree or {})):
            # What precedes `ros__parameters` names nodes, and all nodes share their settings.
            name = key.rpartition("ros__parameters.")[2]
            if count > MAX_SETTINGS:
                raise UserError(f"{path} holds more than {MAX_SETTINGS} settings.")
            if name in parameters and parameters[name] != value:
                raise UserError(f"In {path}, {name} is given two different values.")
            parameters[name] = value
    except YAML_ERRORS as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}," if mark else path
        problem = " ".join(str(getattr(error, "problem", error)).split())
        raise UserError(f"{place} is not valid YAML: {problem}.") from None
    return parameters


def _read_settings(path: Path) -> dict[str, Any]:
    parameters = read_yaml(path)
    for key in FILE_SETTINGS:
        if isinstance(file := parameters.get(key), str):
            parameters[key] = str(path.parent.absolute() / user_path(file.strip()))
    for key, file in list(parameters.items()):
        if key.startswith("sensors.") and key.endswith(".intrinsics") and isinstance(file, str):
            sensor = key.removesuffix(".intrinsics")
            named = path.parent / user_path(file.strip().removeprefix("file://"))
            parameters[key] = _read_calibration(named, _is_rectified(parameters, sensor, path))
    return parameters


def _is_rectified(parameters: Mapping[str, Any], sensor: str, path: Path) -> bool:
    keys = [f"{sensor}.topic", f"{sensor}.rectified"]
    given = {key: parameters[key] for key in keys if key in parameters}
    camera = from_parameters({keys[0]: "/image", f"{sensor}.kind": "visible"} | given, str(path))
    return all(each.is_rectified for each in camera.sensors.values())


def _read_calibration(path: Path, is_rectified: bool) -> dict[str, Any]:
    """The intrinsics in a file that camera_calibration wrote."""
    if not path.is_file():
        raise UserError(f"The calibration file {path} does not exist.")
    values = read_yaml(path)
    name, columns = ("projection_matrix", 4) if is_rectified else ("camera_matrix", 3)
    matrix = values.get(f"{name}.data")
    if not isinstance(matrix, list) or len(matrix) != 3 * columns:
        raise UserError(
            f"{path} has no {name} of {3 * columns} numbers, as camera_calibration writes."
        )
    intrinsics = {"width_px": values.get("image_width"), "height_px": values.get("image_height")}
    intrinsics |= {"fx_px": matrix[0], "fy_px": matrix[columns + 1]}
    intrinsics |= {"cx_px": matrix[2], "cy_px": matrix[columns + 2]}
    if not is_rectified:
        intrinsics["distortion_model"] = values.get("distortion_model") or "plumb_bob"
        intrinsics["distortion"] = values.get("distortion_coefficients.data")
    try:
        return Intrinsics.model_validate(intrinsics).model_dump(exclude_none=True)
    except ValidationError as error:
        raise UserError(f"In {path}, {describe_mistake(error, ())}.") from None


def _flatten(tree: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        # A section with all its lines commented out reads as None, and is no mistake.
        elif value != [] and not (value is None and key in _NAMES_WITHOUT_VALUE):
            yield f"{prefix}{key}", value


def describe_mistake(error: ValidationError, known_keys: Iterable[str]) -> str:
    # A misspelt key also shows as a missing one; the misspelling is the cause.
    first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    key = ".".join(str(part) for part in first["loc"] if part != "[key]")
    if first["type"] == "extra_forbidden":
        close = get_close_matches(str(first["loc"][-1]), list(known_keys), 1)
        hint = f" (did you mean {close[0]}?)" if close and close[0] != first["loc"][-1] else ""
        return f"{key} is not a known setting{hint}"
    if first["type"] == "missing":
        return f"{key} is missing"
    if first["type"] == "string_pattern_mismatch":
        return f"{key} is {first['input']!r}, but ROS names take only letters, digits and _"
    problem = first["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if isinstance(first["input"], dict | list):
        return f"{key}: {problem}" if key else problem
    if first["type"] == "model_type":
        problem = "should be a section of `key: value` lines"
    return f"{key} is {first['input']!r}, but {problem}"


_SCHEMA = Settings.model_json_schema()["$defs"]
_KNOWN_KEYS = [
    *(name for each in _SCHEMA.values() for name in each["properties"]),
    *Settings.model_fields,
]
_NAMES_WITHOUT_VALUE = {
    "ros__parameters",
    "model",
    "min_score",
    "pose_model",
    "plan_topic",
    "twist_topic",
    "crosswalks_file",
    "motion_map_file",
    *Settings.model_fields,
    *(name for name, field in SensorSettings.model_fields.items() if field.default is None),
}
