"""The geometry that the views share, the markers, and the overlay."""

from dataclasses import asdict, replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from synthetic_results import KINDS, SETTINGS, posed, result, road_user, sample_sensors, warned
from synthetic_rig import START_NS, pose

from vru_perception.base import road_grid
from vru_perception.base.classes import RoadUserClass
from vru_perception.base.geometry import invert, transform
from vru_perception.intent.scene import Place, SafeSpeed, Scene, SpeedLimit, State
from vru_perception.messages.coverage import missed_percent
from vru_perception.messages.fields import header_fields, time_fields, xyz_fields
from vru_perception.messages.street import SCENE_TYPE, street_fields
from vru_perception.messages.topics import MARKERS
from vru_perception.messages.typestore import build, serialize, typestore
from vru_perception.viz import pictures, style
from vru_perception.viz.camera_shapes import boxes_in, lines_in
from vru_perception.viz.car_view import ellipse_outlines_m
from vru_perception.viz.marker_messages import (
    LIFETIME_NS,
    MARKERS_TYPE,
    Marker,
    Shape,
    marker_array_cdr,
)
from vru_perception.viz.markers import markers_of
from vru_perception.viz.street_markers import street_markers

SENSORS = sample_sensors()
CAMERA = SENSORS[0][0].view
WALKER = road_user(7, (10, 1))
RIDER = road_user(8, (14, -3), (4, 0), kind=RoadUserClass.CYCLIST)


def marker_array_fields(markers, stamp_ns, frame_id):
    header, lifetime = header_fields(stamp_ns, frame_id), time_fields(LIFETIME_NS)
    return {
        "markers": [
            {
                "header": header,
                "ns": marker.group,
                "id": number,
                "type": marker.shape,
                "action": 0 if number else 3,
                "pose": {
                    "position": xyz_fields(marker.position_m),
                    "orientation": dict(zip("xyzw", marker.quaternion, strict=True)),
                },
                "scale": xyz_fields(marker.scale_m),
                "color": dict(zip("rgba", marker.rgba, strict=True)),
                "lifetime": lifetime,
                "points": [xyz_fields(point) for point in marker.points_m.tolist()],
                "text": marker.text,
            }
            for number, marker in enumerate(
                [Marker("", Shape.CUBE, (1, 1, 1), (0, 0, 0)), *markers]
            )
        ]
    }


def markers(topic, users=(), group=None, **options):
    view, _ = result(0, users, sensors=SENSORS, **options)
    return [m for m in markers_of(topic, view, SETTINGS.vehicle) if group in (None, m.group)]


@pytest.mark.parametrize("seed", range(5))
def test_paths_spreads_and_angles_turn_with_the_car(seed):
    random = np.random.default_rng(seed)
    yaw = random.uniform(-np.pi, np.pi)
    car = pose(*random.normal(0, 1e4, 2), yaw=yaw)
    user = road_user(1, car[:2, 3] + random.normal(0, 9, 2), random.normal(size=2), facing_rad=1.0)
    view, _ = result(0, [user], car=car, sensors=SENSORS)
    assert view.feet_m[0] == pytest.approx(transform(invert(car), user.position_m) * [1, 1, 0])
    assert view.facing_rad[0] == pytest.approx(1 - yaw)
    front_m = transform(car, view.corners_m[0, :2].mean(axis=0))[:2] - user.position_m[:2]
    assert front_m == pytest.approx(0.3 * user.velocity_mps / np.hypot(*user.velocity_mps))
    outlines_m = ellipse_outlines_m(view.paths.points_m[:, -1], view.paths.ellipses[:, -1])
    for path, outline_m in zip(user.paths, outlines_m, strict=True):
        offsets_m = transform(car, outline_m)[:, :2] - path.positions_m[-1]
        stds = (offsets_m @ np.linalg.inv(path.covariances_m2[-1]) * offsets_m).sum(axis=1)
        assert stds == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("frame_id", ["a", "ab", "abc", "base", "base_link", "bäse"])
def test_our_bytes_for_markers_are_those_of_rosbags(frame_id):
    users = [warned(posed(WALKER, CAMERA)), RIDER]
    for topic in MARKERS:
        for each in (markers(topic, users), markers(topic), markers(topic, out=list(KINDS))):
            expected = serialize(MARKERS_TYPE, marker_array_fields(each, START_NS + 5, frame_id))
            assert marker_array_cdr(each, START_NS + 5, frame_id) == expected


def test_each_array_clears_the_last_and_expires():
    def sent(markers):
        cdr = marker_array_cdr(markers, 0, "car")
        return asdict(typestore().deserialize_cdr(cdr, MARKERS_TYPE))["markers"]

    first, *rest = sent(markers("people", [WALKER, RIDER]))
    assert (first["action"], {marker["action"] for marker in rest}) == (3, {0})
    assert len({marker["id"] for marker in [first, *rest]}) == len(rest) + 1
    assert all(0 < marker["lifetime"]["sec"] <= 2 for marker in rest)
    assert [marker["action"] for marker in sent([])] == [3]


def test_a_cyclist_has_wheels_along_its_way_whatever_its_colour():
    rider = warned(replace(RIDER, velocity_mps=np.array([0.0, 4.0])))
    wheels = [m for m in markers("people", [rider]) if m.shape == Shape.CYLINDER]
    assert [wheel.position_m[1] for wheel in wheels] == pytest.approx([-3.55, -2.45])
    axle = Rotation.from_quat(wheels[0].quaternion).apply([0, 0, 1])
    assert abs(axle) == pytest.approx([1, 0, 0])
    assert len(markers("people", [warned(WALKER)], "bodies")) == 2


def test_colour_follows_risk_and_labels_give_only_what_is_known():
    at_risk = replace(posed(WALKER, CAMERA), risk=0.2, crossing=0.4)
    view, _ = result(0, [WALKER, at_risk, warned(RIDER)], sensors=SENSORS)
    view.users[0].road_crossing_intent, view.users[1].road_crossing_intent = np.nan, 0.7
    labels = [m for m in markers_of("people", view, SETTINGS.vehicle) if m.group == "labels"]
    assert [label.colour for label in labels[1:]] == [style.CAUTION, style.WARNING]
    assert [label.text for label in labels[:2]] == [
        "pedestrian 7\n1.3 m/s, cross 0%",
        "pedestrian 7\n1.3 m/s, cross 40%\nintent 70%, looks at car",
    ]
    assert markers("people", [WALKER], "facing") == markers("people", [WALKER], "head") == []
    (arrow,) = markers("people", [at_risk], "facing")
    assert arrow.points_m[1, :2] == pytest.approx([8.8, 1], abs=1e-4)


def test_paths_fade_with_weight_and_a_crowd_keeps_those_of_the_warned():
    first, second, third = (path.opacity for path in markers("paths", [WALKER], "paths"))
    assert 1 > first > second > third > 0
    paths = markers("paths", [WALKER] * 100 + [warned(RIDER)], "paths")
    assert (len(paths) < 60, paths[-1].colour) == (True, style.WARNING)


def test_an_outage_is_said_in_plain_words():
    assert markers("warnings") == []
    assert [m.text for m in markers("warnings", out=["thermal"])] == ["DEGRADED: thermal silent"]
    assert markers("warnings", out=list(KINDS))[-1].text == "BLIND"
    assert markers("paths", group="corridor", out=list(KINDS))[0].colour == style.WARNING


def test_joints_are_drawn_only_in_their_camera_and_only_when_sure():
    def limbs(user, camera):
        view, _ = result(0, [user], sensors=SENSORS)
        return [line.points_px for line in lines_in(camera, view) if line.width == 1]

    user = posed(WALKER, CAMERA)
    assert (len(limbs(user, CAMERA)), limbs(user, SENSORS[0][1].view)) == (5, [])
    user.keypoints[15] = 0, 0, 0.1
    assert np.hstack(limbs(user, CAMERA)).min() > 50


def test_the_overlay_scales_to_its_picture_and_leaves_out_those_behind():
    view, _ = result(0, [posed(WALKER, CAMERA), road_user(9, (-5, 0))], sensors=SENSORS)
    (box,) = boxes_in(CAMERA, view)
    assert box.label == "pedestrian 7, looks at car"
    halved = replace(SENSORS[0][0], pixels=np.zeros((120, 160, 3), np.uint8))
    left, top, right, bottom = (box.xyxy_px / 2).astype(int)
    inside = pictures.draw_overlay(halved, view.objects)[top + 2 : bottom - 5, left + 2 : right - 1]
    assert (inside.min(axis=2) > 150).sum() > 10


def test_the_safe_speed_its_limit_and_the_places_are_drawn_round_the_car():
    car = pose(50, 20, yaw=1.0)
    user = road_user(3, transform(car, np.array([10.0, 1, 0]))[:2])
    view, sensor_set = result(0, [user], car=car, sensors=SENSORS)
    limit = SafeSpeed(5.0, SpeedLimit.PERSON, user.position_m[:2], 3)
    placed = replace(user, place=Place.PAVEMENT, kerb_distance_m=0.8)
    scene = Scene(sensor_set.context, 0, State.OK, "", road_users=[placed], safe_speed=limit)
    street = build(SCENE_TYPE, street_fields(scene))
    speed, disc, place = street_markers(view, street, SETTINGS.vehicle)
    assert (speed.text, place.text) == ("safe speed 18 km/h: person 3", "pavement, kerb 0.8 m")
    assert disc.position_m == pytest.approx((10, 1, 0))

    road = np.zeros(road_grid.SHAPE, np.uint8)
    road[np.ix_(abs(road_grid.Y_M + 6) < 1, abs(road_grid.X_M - 22) < 1)] = Place.PAVEMENT
    plain = pictures.Ground(np.zeros((0, 3)), missed_percent(scene.context))
    without, drawn = (
        pictures.draw_from_above(view.objects, ground, SETTINGS.vehicle, 400, 500)
        for ground in (plain, plain._replace(road=road))
    )
    assert np.argwhere((without != drawn).any(axis=2)).mean(axis=0) == pytest.approx(
        (200, 260), abs=2
    )
