"""Another detector's Detection3DArray as a sensor."""

from dataclasses import replace

import numpy as np
import pytest
from live_graph import World, assert_clean_end, needs_ros, write_config
from synthetic_radar import with_radar
from synthetic_rig import Message, Person, Rig, error_m, health, ids_of, pose, without, write_bag

from vru_perception.base.classes import RoadUserClass
from vru_perception.base.geometry import invert
from vru_perception.intent.scene import State
from vru_perception.messages.fields import header_fields, pose_fields, xyz_fields
from vru_perception.messages.inputs import BOXES_3D
from vru_perception.messages.outputs import scene_fields
from vru_perception.sensors.sets import SensorKind, SensorStatus

TOPIC, SIZE_M, HEADING_RAD = "/centerpoint/objects", (1.9, 0.7, 1.75), 1.0
RIDER = Person(14, 3.0)
ALONE = Rig([RIDER], speed=4, yaw_rate=0.2, rates={})


def arrays(rig, duration, frame="lidar", class_id="Cyclist", score=0.8, size=SIZE_M):
    """Each has a car too, and in every third the people are back to front."""
    found = []
    for count, t in enumerate(np.arange(0.03, duration, 0.1)):
        own = np.eye(4) if frame == "odom" else rig.ground_pose(t) @ rig.mountings[frame]
        noise, yaw = np.random.default_rng(count), HEADING_RAD + np.pi * (count % 3 == 2)
        things = [("car", pose(20, -3, 0.8))] + [
            (class_id, pose(*noise.normal(person.at(t), 0.02), 0.87, yaw=yaw))
            for person in rig.people
        ]
        detections = [
            {
                "results": [{"hypothesis": {"class_id": name, "score": score}}],
                "bbox": {"center": pose_fields(invert(own) @ place), "size": xyz_fields(size)},
            }
            for name, place in things
        ]
        fields = {"header": header_fields(rig.stamp(t), frame), "detections": detections}
        found.append(Message(t, TOPIC, BOXES_3D, fields))
    return found


def drive_of(rig, duration, **options):
    return rig.messages(duration) + arrays(rig, duration, **options)


@pytest.mark.parametrize(
    ("frame", "lost"), [("lidar", []), ("camera", []), ("odom", []), ("odom", ["/tf"])]
)
def test_a_standing_cyclist_keeps_their_measured_size_and_heading(drive, frame, lost):
    scenes = drive(without(drive_of(ALONE, 0.9, frame=frame), *lost))
    (user,), (sent,) = scenes[-1].road_users, scene_fields(scenes[-1])["objects"]
    assert (ids_of(scenes), user.kind, user.seen_by) == ({1}, RoadUserClass.CYCLIST, ["boxes3d"])
    assert error_m(scenes[-1], RIDER) < 0.1
    assert user.size_m == pytest.approx(SIZE_M)
    turn = sent["pose"]["pose"]["orientation"]
    assert sent["heading_known"]
    assert 2 * np.arctan2(turn["z"], turn["w"]) == pytest.approx(HEADING_RAD, abs=0.02)


def test_it_joins_the_other_sensors_and_only_the_size_outlives_it(drive):
    rig = Rig([RIDER])
    scenes = drive(rig.messages(2.0) + arrays(rig, 0.7))
    (during,), (after,) = scenes[5].road_users, scenes[-1].road_users
    assert during.seen_by == ["lidar", "camera", "boxes3d"]
    assert during.heading_rad == pytest.approx(HEADING_RAD)
    assert (after.id, np.isnan(after.heading_rad)) == (during.id, True)
    assert after.size_m[:2] == pytest.approx(SIZE_M[:2])


def test_an_empty_array_is_a_clear_road_only_where_the_settings_say_so(drive):
    messages = drive_of(replace(ALONE, people=[]), 0.8)
    assert drive(messages)[-1].state == State.DEGRADED
    view = {"sensors__boxes3d__range_m": 50, "sensors__boxes3d__field_of_view_deg": 90}
    last = drive(messages, sensors__boxes3d__topic=TOPIC, **view)[-1]
    sensor = health(last, "boxes3d")
    assert (last.state, sensor.kind) == (State.OK, SensorKind.BOXES3D)
    assert sensor.sector_width_rad == pytest.approx(np.pi / 2, abs=0.05)


def test_numbered_classes_and_a_low_threshold_can_be_set(drive):
    messages = drive_of(ALONE, 0.6, class_id="7", score=0.4)
    given = {"sensors__boxes3d__topic": TOPIC, "sensors__boxes3d__pedestrian_classes": [7]}
    assert not ids_of(drive(messages, **given))
    (user,) = drive(messages, sensors__boxes3d__min_score=0.3, **given)[-1].road_users
    assert user.kind == RoadUserClass.PEDESTRIAN


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"class_id": "7"}, "pedestrian_classes"),
        ({"score": 80}, "score"),
        ({"score": np.nan}, "score"),
        ({"size": (0, 0, np.nan)}, "size"),
    ],
)
def test_boxes_that_cannot_be_understood_are_refused_by_name(drive, options, words):
    last = drive(drive_of(ALONE, 0.4, **options))[-1]
    sensor = health(last, "boxes3d")
    assert (sensor.status, last.state) == (SensorStatus.BAD_DATA, State.BLIND)
    assert words in sensor.detail


def test_boxes_that_ride_along_with_the_car_are_frozen(drive):
    first, *_ = sent = arrays(ALONE, 0.6)
    stuck = [replace(m, fields=m.fields | {"detections": first.fields["detections"]}) for m in sent]
    assert health(drive(ALONE.messages(0.6) + stuck)[-1], "boxes3d").status == SensorStatus.FROZEN


@pytest.mark.parametrize("topic", ["/vru/detections_3d", "/ground_truth/boxes"])
def test_our_own_output_and_labels_are_not_taken_for_a_sensor(drive, topic):
    rig = Rig(rates={"lidar": 10})
    last = drive(rig.messages(0.2) + [replace(m, topic=topic) for m in arrays(rig, 0.2)])[-1]
    assert [sensor.name for sensor in last.context.sensors] == ["lidar"]


@needs_ros
def test_the_live_graph_joins_boxes_and_a_radar(tmp_path, blob_model):
    rig = Rig([Person(30, 1.0, vx=-1.4)], speed=4, rates={})
    bag = write_bag(tmp_path / "drive.mcap", with_radar(rig, 2.0) + arrays(rig, 2.0))
    with World(tmp_path) as world:
        planner = world.outsider("planner")
        assert_clean_end(world.launch(bag=bag, rate=0.5, config=write_config(tmp_path, blob_model)))
        users = [user for each in planner.on("/vru/objects") for user in each["objects"]]
    assert ["radar", "boxes3d"] in [user["seen_by"] for user in users]
    assert users[-1]["size"]["x"] == pytest.approx(SIZE_M[0])
    assert users[-1]["velocity"]["x"] == pytest.approx(-1.4, abs=0.3)
