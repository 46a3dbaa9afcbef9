import re

import pytest
from conftest import ROOT
from pydantic import BaseModel

from vru_perception import settings as declarations
from vru_perception.base.errors import UserError
from vru_perception.config import (
    from_parameters,
    load_settings,
    to_parameters,
    with_topics,
    write_config,
)
from vru_perception.settings import Settings

CLEAN = """\
sensors:
  lidar:
    topic: /points
sync:
  lidar_range_m: 40.0
  deadline_s: 0.08
"""
INDENTED = "".join(f"    {line}\n" for line in CLEAN.splitlines())


@pytest.fixture
def load(tmp_path):
    def run(content):
        path = tmp_path / "my rig.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_settings(path)

    return run


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("40.0", "40"),
        CLEAN.replace("0.08", "8e-2"),
        CLEAN.replace("0.08", "'0.08'"),
        CLEAN.replace("\n", "   \n\n"),
        CLEAN.replace("/points", "points  # Größe"),
        "---\n" + CLEAN + "vehicle:\n  # length_m: 5\n",
        "/**:\n  ros__parameters:\n" + INDENTED,
        "vru_perception:\n  ros__parameters:\n    use_sim_time: false\n" + INDENTED,
        "sensors.lidar.topic: /points\nsync.lidar_range_m: 40\nsync: {deadline_s: .08}",
    ],
)
def test_a_file_as_people_write_it_gives_the_same_settings(load, content):
    settings = load(content)
    assert to_parameters(settings) == to_parameters(load(CLEAN))
    assert (settings.sync.lidar_range_m, settings.sensors["lidar"].kind) == (40.0, "lidar")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("sync: {deadline: 1}", "sync.deadline is not a known setting (did you mean deadline_s?)"),
        ("snyc: {deadline_s: 0.1}", "snyc is not a known setting"),
        (
            "sync: {deadline_s: 50}",
            "sync.deadline_s is 50, but should be less than or equal to 0.5",
        ),
        ("sync: {deadline_s: .nan}", "sync.deadline_s is nan"),
        ("sync:\n  deadline_s: 0,05", "sync.deadline_s is '0,05', but should be a valid number"),
        ("sync:\n  deadline_s:\n", "sync.deadline_s is None"),
        ("vehicle: {width_m: true}", "vehicle.width_m is True, but should be a number"),
        ("vehicle: 4", "vehicle is 4, but should be a section"),
        ("sync: {deadline_s: 0.1}\nsync: {max_skew_s: 0.1}", "line 2"),
        ("sync: {deadline_s: 0.1}\nsync.deadline_s: 0.2", "two different values"),
        ("sync:\n\tdeadline_s: 0.1", "line 2"),
        ("sensors: {rear: {topic: /rear}}", "sensors.rear.kind is missing"),
        ("sensors: {camera: {topic: /my camera}}", "sensors.camera.topic is '/my camera'"),
        ("sensors: {camera: {topic: /a}, thermal: {topic: /a}}", "share the topic /a"),
        ("- a list", "key: value"),
        ("a: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("a: &a {b: *a}", "not valid YAML"),
        ("# " + "x" * 300_000, "too large"),
        (b"sync: \xff\xfe\xfa", "not valid YAML"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_a_mistake_is_named_in_one_line(load, content, words):
    with pytest.raises(UserError, match=re.escape(words)) as error:
        load(content)
    assert "my rig.yaml" in str(error.value)
    assert "\n" not in str(error.value)


def test_an_empty_file_means_the_defaults(load):
    assert load("# nothing yet\n") == Settings()


def test_a_model_path_counts_from_the_file_or_the_home_folder(load, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", "/home/driver")
    assert load("detection: {model: my net.onnx}").detection.model == str(tmp_path / "my net.onnx")
    assert load("detection: {model: ~/net.onnx}").detection.model == "/home/driver/net.onnx"


def test_topic_arguments_replace_add_and_remove_sensors():
    example = load_settings(ROOT / "config/example.yaml")
    changed = with_topics(example, {"camera": "front/image", "thermal": "none", "odom": "/ekf"})
    assert {name: sensor.topic for name, sensor in changed.sensors.items()} == {
        "camera": "/front/image",
        "lidar": "/lidar/points",
    }
    assert changed.sensors["camera"].camera_info_topic == "/front/camera_info"
    assert changed.ego.odom_topic == "/ekf"


def test_settings_survive_ros_parameters_and_a_written_file(load, tmp_path):
    settings = load(CLEAN + "sensors.camera: {topic: /c, mounting: {xyz_m: [1, 0, 2]}}")
    assert from_parameters(to_parameters(settings)).model_dump() == settings.model_dump()
    write_config(tmp_path / "saved.yaml", settings)
    assert load_settings(tmp_path / "saved.yaml") == settings


def test_the_manual_lists_every_setting():
    manual = (ROOT / "docs/settings.md").read_text()
    sections = [
        c for c in vars(declarations).values() if isinstance(c, type) and issubclass(c, BaseModel)
    ]
    names = {
        name for section in sections if section is not BaseModel for name in section.model_fields
    }
    assert [name for name in sorted(names) if not re.search(rf"\b{name}\b", manual)] == []


def test_none_takes_out_every_sensor_of_its_kind_and_no_other():
    kinds = {
        "top": "lidar",
        "front": "lidar",
        "left": "visible",
        "right": "visible",
        "heat": "thermal",
    }
    parameters = {f"sensors.{name}.kind": kind for name, kind in kinds.items()}
    parameters |= {f"sensors.{name}.topic": f"/{name}" for name in kinds}
    rig = from_parameters(parameters | {"sensors.heat.aligned_with": "left"})
    assert list(with_topics(rig, {"lidar": "none"}).sensors) == ["left", "right", "heat"]
    assert list(with_topics(rig, {"camera": "none"}).sensors) == ["top", "front", "heat"]
