import numpy as np
import pytest
from encodings_and_layouts import CLOUD, LAYOUTS, TIMED_LAYOUTS, encoded_cloud
from rosbags.highlevel import AnyReader
from scipy.spatial.transform import Rotation
from sensor_checks import assert_one_sentence, damaged, largest_difference, like_rclpy, odd_size

from vru_perception.base.errors import BadDataError
from vru_perception.base.geometry import invert, make_pose, transform
from vru_perception.base.limits import MAX_CLOUD_POINTS
from vru_perception.messages.clouds import cloud_fields, decode_cloud
from vru_perception.messages.fields import header_fields
from vru_perception.messages.typestore import build, serialize, typestore
from vru_perception.sensors.sweep import deskew

STAMP_NS = 1_714_506_077_950_967_979
POINTS = np.random.default_rng(0).uniform(-50, 50, (500, 3)).astype(np.float32)
TIMES_S = np.linspace(0, 0.1, len(POINTS))


def cloud(layout, points=POINTS, times_s=TIMES_S, stamp_ns=STAMP_NS, **options):
    return encoded_cloud(points, times_s, layout, stamp_ns, **options)


def decode(fields, /, **changes):
    return decode_cloud(build(CLOUD, fields | changes))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "options",
    [{}, {"rows": 16}, {"rows": 128, "padding": 7}, {"rows": 32, "big_endian": True}],
    ids=str,
)
def test_every_layout_gives_the_same_points_and_times(layout, options):
    message = build(CLOUD, cloud(layout, **options))
    for points, times_s in (decode_cloud(message), decode_cloud(like_rclpy(message))):
        assert points.dtype == np.float32
        assert np.array_equal(points, POINTS)
        if layout in TIMED_LAYOUTS:
            assert times_s.dtype == np.float32
            assert largest_difference(times_s, TIMES_S) < 1e-6
        else:
            assert times_s is None


@pytest.mark.parametrize("layout", ["velodyne", "livox", "hesai", "luminar"])
def test_a_sweep_stamped_at_its_end(layout):
    _, times_s = decode(cloud(layout, times_s=TIMES_S - 0.1))
    assert largest_difference(times_s, TIMES_S - 0.1) < 1e-6


@pytest.mark.parametrize("layout", TIMED_LAYOUTS)
@pytest.mark.parametrize("stamp_s", [0, 0.1, 0.3, 0.45, 0.6, 5, 3600])
def test_a_clock_that_starts_at_zero(layout, stamp_s):
    _, times_s = decode(cloud(layout, stamp_ns=round(stamp_s * 1e9)))
    assert largest_difference(times_s, TIMES_S) < 1e-6


@pytest.mark.parametrize("layout", ["livox", "hesai", "luminar"])
@pytest.mark.parametrize("point_clock_ns", [STAMP_NS + 37 * 10**9, 5000 * 10**9])
def test_times_on_another_clock_are_left_out(layout, point_clock_ns):
    fields = cloud(layout, stamp_ns=point_clock_ns)
    points, times_s = decode(fields, header=header_fields(STAMP_NS, "lidar"))
    assert np.array_equal(points, POINTS)
    assert times_s is None


def test_a_few_bad_times_spoil_no_others():
    sent_s = TIMES_S.copy()
    sent_s[:3] = np.nan, 3600, -np.inf
    with np.errstate(invalid="ignore"):
        fields = cloud("velodyne", times_s=sent_s)
    points, times_s = decode(fields)
    assert len(points) == len(POINTS)
    assert largest_difference(times_s[3:], TIMES_S[3:]) < 1e-6
    assert ((times_s[:3] > 0) & (times_s[:3] < 0.1)).all()


def test_missed_returns_are_dropped_with_their_times():
    sent = POINTS.copy()
    sent[:5] = [[0, 0, 0], [np.nan, 1, 1], [1, np.inf, 1], [1, 1, 3e38], [0, 0, 2]]
    points, times_s = decode(cloud("ouster", sent))
    assert np.array_equal(points, sent[4:])
    assert largest_difference(times_s, TIMES_S[4:]) < 1e-6


@pytest.mark.parametrize("fields", [{}, cloud_fields(POINTS[:0]), cloud("velodyne", 0 * POINTS)])
def test_empty_clouds(fields):
    points, times_s = decode(fields)
    assert (points.shape, points.dtype, times_s) == ((0, 3), np.float32, None)


def test_fields_in_any_order_and_no_row_step():
    fields = cloud("hesai", rows=4)
    points, _ = decode(fields, fields=fields["fields"][::-1], row_step=0)
    assert np.array_equal(points, POINTS)


XYZ = cloud("xyz")["fields"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"data": np.zeros(100, np.uint8)}, "only 100 bytes"),
        ({"fields": XYZ[:2]}, "no field 'z'"),
        ({"fields": [XYZ[0] | {"datatype": 3}, *XYZ[1:]]}, "'x' is not float32"),
        ({"point_step": 8}, "'z' lies outside"),
        ({"width": MAX_CLOUD_POINTS + 1}, "past the limit"),
        ({"width": 2**32 - 1, "height": 2**32 - 1}, "past the limit"),
    ],
)
def test_a_refusal_names_its_cause(changes, cause):
    with pytest.raises(BadDataError, match=cause):
        decode(cloud("xyz"), **changes)


def test_published_clouds_survive_serialisation():
    data = serialize(CLOUD, cloud_fields(POINTS.astype(float)[::2], STAMP_NS, "base_link"))
    points, _ = decode_cloud(typestore().deserialize_cdr(data, CLOUD))
    assert np.array_equal(points, POINTS[::2])


@pytest.mark.filterwarnings("error")
def test_fuzzed_clouds():
    rng = np.random.default_rng(1)
    usable = 0
    for _ in range(1000):
        fields = cloud(rng.choice(list(LAYOUTS)), rows=int(rng.choice([1, 4])))
        if rng.random() < 0.5:
            fields["data"] = damaged(rng.integers(0, 256, len(fields["data"]), np.uint8), rng)
        name = rng.choice(["width", "height", "point_step", "row_step", "is_bigendian"])
        fields[name] = odd_size(fields[name], rng)
        field = rng.choice(fields["fields"])
        field |= rng.choice([{}, {"datatype": rng.integers(12)}, {"offset": odd_size(12, rng)}])
        try:
            points, times_s = decode(fields)
        except BadDataError as error:
            assert_one_sentence(error)
            continue
        usable += 1
        assert np.isfinite(points).all() and points.any(axis=1).all()
        assert times_s is None or (len(times_s) == len(points) and np.abs(times_s).max() <= 0.5)
    assert 100 < usable < 900


def test_real_26_byte_points(dataset):
    data = (dataset("sensor_samples") / "pointcloud2_26_byte_points.cdr").read_bytes()
    points, times_s = decode_cloud(typestore().deserialize_cdr(data, CLOUD))
    assert points[0] == pytest.approx([-0.0310211, 1.1178442, 0.28954104])
    assert len(points) > 50_000
    assert (times_s.min(), times_s.max()) == pytest.approx((0, 0.0498), abs=1e-4)


def test_real_luminar_cloud(dataset):
    with AnyReader([dataset("sensor_samples") / "bags" / "luminar_ros1.bag"]) as reader:
        connections = [one for one in reader.connections if one.msgtype == CLOUD]
        message = reader.deserialize(next(reader.messages(connections))[2], CLOUD)
    points, times_s = decode_cloud(message)
    assert len(points) == 35707
    assert (times_s.min(), times_s.max()) == pytest.approx((-0.0878, 0), abs=1e-4)


def turning_car(speed_mps, yaw_rate_rad_s):
    """odom_from_lidar over time, for a tilted LiDAR on a car that drives a circle."""
    mounting = make_pose([1.2, 0, 1.8], Rotation.from_euler("y", 0.1).as_matrix())

    def pose_at(time_s):
        yaw_rad, radius_m = yaw_rate_rad_s * time_s, speed_mps / yaw_rate_rad_s
        position = radius_m * np.array([np.sin(yaw_rad), 1 - np.cos(yaw_rad), 0])
        return make_pose(position, Rotation.from_euler("z", yaw_rad).as_matrix()) @ mounting

    return pose_at


@pytest.mark.parametrize("layout", TIMED_LAYOUTS)
@pytest.mark.parametrize(("speed_mps", "yaw_rate_rad_s"), [(30, 0.1), (8, -1), (-3, 0.5)])
def test_a_still_world_stays_still_while_the_car_turns(layout, speed_mps, yaw_rate_rad_s):
    pose_at = turning_car(speed_mps, yaw_rate_rad_s)
    sent_s = TIMES_S - 0.1 if layout == "velodyne" else TIMES_S
    seen = np.array([transform(invert(pose_at(t)), p) for t, p in zip(sent_s, POINTS, strict=True)])
    points, times_s = decode(cloud(layout, seen, sent_s))
    still = deskew(points, times_s, pose_at)
    assert still.dtype == np.float32
    assert largest_difference(still, POINTS) < 0.002
    assert largest_difference(deskew(points, None, pose_at), POINTS) > 1


@pytest.mark.parametrize(("times_s", "asked_s"), [(None, 0), (np.full(500, 0.25, "f4"), 0.25)])
def test_an_instant_sweep_needs_one_pose(times_s, asked_s):
    pose_at, asked = turning_car(10, 0.5), []
    moved = deskew(POINTS, times_s, lambda time_s: asked.append(time_s) or pose_at(time_s))
    assert asked == [asked_s]
    assert moved.dtype == np.float32
    assert largest_difference(moved, transform(pose_at(asked_s), POINTS)) < 1e-4


def test_deskewing_nothing():
    assert deskew(POINTS[:0], TIMES_S[:0], turning_car(10, 0.5)).shape == (0, 3)
