import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from synthetic_rig import pose

from vru_perception.base import geometry
from vru_perception.base.clock import to_ns
from vru_perception.base.geometry import blend, invert, make_pose, transform
from vru_perception.sensors.transforms import PoseHistory, TransformBuffer


def random_pose(random):
    return make_pose(
        random.normal(0, 5, 3), Rotation.from_rotvec(random.normal(0, 1, 3)).as_matrix()
    )


@pytest.mark.parametrize("seed", range(10))
def test_poses_invert_and_blend(seed):
    random = np.random.default_rng(seed)
    start, end, points = random_pose(random), random_pose(random), random.normal(0, 9, (5, 3))
    np.testing.assert_allclose(transform(invert(start), transform(start, points)), points)
    np.testing.assert_allclose(
        [blend(start, end, 0), blend(start, end, 1)], [start, end], atol=1e-9
    )
    np.testing.assert_allclose(blend(start, blend(start, end, 0.5), 2), end, atol=1e-9)


@pytest.mark.parametrize("seed", range(10))
def test_any_two_frames_of_a_random_tree_are_joined(seed):
    random, buffer, in_root = np.random.default_rng(seed), TransformBuffer(), [np.eye(4)]
    for child in range(1, 12):
        parent, link = random.integers(child), random_pose(random)
        in_root.append(in_root[parent] @ link)
        if random.random() < 0.5:
            buffer.add_static(str(parent), str(child), link)
        else:
            buffer.add(str(parent), str(child), 0, link)
    for target, source in random.integers(12, size=(10, 2)):
        expected = invert(in_root[target]) @ in_root[source]
        np.testing.assert_allclose(buffer.lookup(str(target), str(source), 0), expected, atol=1e-9)
    assert buffer.lookup("0", "elsewhere", 0) is None


def test_poses_interpolate_in_any_order_and_extrapolate_only_a_little():
    history = PoseHistory()
    for t in (0.0, 0.2, 0.1, 0.2, 0.3):
        history.add(to_ns(t), pose(10 * t, yaw=t))
    for t in (0.05, 0.2, 0.25, 0.5):
        np.testing.assert_allclose(history.at(to_ns(t)), pose(10 * t, yaw=t), atol=1e-9)
    assert history.at(to_ns(0.6)) is None
    assert history.at(to_ns(-0.3)) is None


def test_a_long_gap_is_not_bridged_and_old_poses_are_forgotten():
    history = PoseHistory()
    for t in (0.0, 0.1, 2.5):
        history.add(to_ns(t), pose(t))
    assert history.at(to_ns(1.3)) is None
    for t in np.arange(2.6, 100, 0.1):
        history.add(to_ns(t), np.eye(4))
    assert len(history.stamps_ns) <= 31


def test_a_loop_in_the_tree_does_not_hang():
    buffer = TransformBuffer()
    buffer.add_static("a", "b", pose(1))
    buffer.add_static("b", "a", pose(-1))
    assert buffer.lookup("a", "c", 0) is None
    assert buffer.lookup("a", "b", 0)[0, 3] == 1


def test_frames_that_come_and_go_do_not_pile_up():
    buffer = TransformBuffer()
    for number in range(5000):
        buffer.add("odom", "base_link", number, np.eye(4))
        buffer.add("odom", f"object_{number}", number, np.eye(4))
    assert buffer.lookup("base_link", "object_0", 0) is None
    assert buffer.lookup("base_link", "object_4999", 4999) is not None


@pytest.mark.parametrize("seed", range(5))
def test_rotations_are_those_of_scipy(seed):
    random = np.random.default_rng(seed)
    axes = random.normal(size=(40, 3))
    angles_rad = np.append(random.uniform(0, np.pi, 36), [0, 1e-9, np.pi - 1e-9, np.pi])
    for turn_rad in axes / np.linalg.norm(axes, axis=1)[:, None] * angles_rad[:, None]:
        rotation = Rotation.from_rotvec(turn_rad)
        matrix, quaternion = rotation.as_matrix(), rotation.as_quat()
        assert geometry.from_quaternion(*(1.3 * quaternion)) == pytest.approx(matrix)
        assert abs(geometry.to_quaternion(matrix) @ quaternion) == pytest.approx(1)
        euler = Rotation.from_euler("xyz", turn_rad).as_matrix()
        assert geometry.from_roll_pitch_yaw(turn_rad) == pytest.approx(euler)
        half = geometry.blend(np.eye(4), make_pose(0, matrix), 0.5)[:3, :3]
        assert half @ half == pytest.approx(matrix, abs=1e-9)
        points = random.normal(0, 30, (7, 3))
        moved = geometry.transform(make_pose(turn_rad, matrix), points.astype(np.float32))
        assert moved == pytest.approx(rotation.apply(points) + turn_rad, abs=1e-4)
