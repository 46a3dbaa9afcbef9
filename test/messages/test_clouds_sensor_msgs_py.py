"""Our clouds against ROS's own reader and writer."""

import numpy as np
import pytest
from encodings_and_layouts import CLOUD, LAYOUTS, encoded_cloud

from vru_perception.messages.clouds import cloud_fields, decode_cloud, read_field

point_cloud2 = pytest.importorskip("sensor_msgs_py.point_cloud2", reason="ROS 2 is not sourced")
POINTS = np.random.default_rng(0).uniform(-50, 50, (500, 3)).astype(np.float32)


def as_message(fields):
    from rosidl_runtime_py.utilities import get_message

    from vru_perception.nodes.runtime.ros_messages import build

    return build(get_message(CLOUD), fields)


def read_by_ros(message):
    records = point_cloud2.read_points(message)
    return records, np.column_stack([records[axis] for axis in "xyz"])


# sensor_msgs_py does not read rows that are padded, as we do.
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("options", [{}, {"rows": 16}, {"big_endian": True}], ids=str)
def test_we_read_what_it_reads(layout, options):
    fields = encoded_cloud(POINTS, np.linspace(0, 0.1, len(POINTS)), layout, **options)
    records, points = read_by_ros(as_message(fields))
    ours = as_message(fields)
    assert np.array_equal(decode_cloud(ours)[0], points[np.isfinite(points).all(axis=1)])
    for name in records.dtype.names:
        np.testing.assert_array_equal(read_field(ours, [name]), records[name])


@pytest.mark.parametrize("count", [0, len(POINTS)])
def test_each_reads_what_the_other_writes(count):
    ours = as_message(cloud_fields(POINTS[:count]))
    theirs = point_cloud2.create_cloud_xyz32(ours.header, POINTS[:count].astype(float))
    assert np.array_equal(read_by_ros(ours)[1], POINTS[:count])
    assert np.array_equal(decode_cloud(theirs)[0], POINTS[:count])
