"""In the car, a LiDAR whose stated mounting is wrong is named, and its scans are mended."""

from dataclasses import replace

import numpy as np
import pytest
from street_scans import CONTEXT, LIDAR_M, ROAD, block
from synthetic_rig import Person, Rig, changed, error_m, health, pose

from vru_perception.base.geometry import transform
from vru_perception.detection.lidar.mounting_watch import MountingWatch
from vru_perception.intent.scene import State
from vru_perception.lab.simulation.meshes import join
from vru_perception.lab.simulation.raycast import IndexedMesh
from vru_perception.lab.simulation.scans import beam_directions, ranges_to
from vru_perception.sensors.sets import EgoState, LidarScan, SensorSet, SensorStatus

WALLS = [block((-99, 99), (y, y + 1), (0, 6)) for y in (-8, 7)]
CARS = [
    block((x, x + 4), (y, y + 1.8), (0, 1.5))
    for x, y in ((-14, 3), (-6, -5), (1, 3.5), (8, -5.5), (17, 3), (23, -5), (30, 4))
]
BEAMS = beam_directions(np.radians(np.arange(0, 360, 0.5)), np.radians(np.linspace(-22, 8, 24)))


def sets_of(meshes, cars, stated=None, told=lambda car: car):
    """`stated` is the error of the mounting, and `told` gives what odometry makes of a pose."""
    scene, turn = IndexedMesh(join(meshes)), np.eye(4) if stated is None else stated
    sensors = [replace(each, status=SensorStatus.OK) for each in CONTEXT.sensors]
    for car in cars:
        ranges_m = ranges_to(scene, transform(car, LIDAR_M), BEAMS @ car[:3, :3].T)
        sights_m = BEAMS[ranges_m < 60] * ranges_m[ranges_m < 60, None]
        scan = LidarScan("lidar", 0, np.float32(transform(turn, sights_m) + LIDAR_M), LIDAR_M)
        context = replace(CONTEXT, ego=EgoState(True, "", told(car)), sensors=sensors)
        yield SensorSet(context, [], [scan])


def mended(sets):
    return list(map(MountingWatch(0.0).mend, sets))


def along(step_m=1.1, count=9):
    return [pose(step_m * index) for index in range(count)]


@pytest.mark.parametrize(
    "error_deg", [(0, 0, 6), (0, 0, -90), (0, 0, 180), (180, 0, 0), (0, 180, 0), (0, 25, 40)]
)
def test_a_turned_lidar_is_named_and_its_scans_are_turned_back(error_deg):
    street, stated = [ROAD, *WALLS, *CARS], pose(0, 0, 0, *np.radians(error_deg))
    last, (true,) = mended(sets_of(street, along(), stated))[-1], sets_of(street, along()[-1:])
    assert last.context.sensors[0].status == SensorStatus.UNCALIBRATED
    errors_m = np.linalg.norm(last.points_m - true.points_m, axis=1)
    assert np.median(errors_m / np.linalg.norm(true.points_m, axis=1)) < np.radians(1)


@pytest.mark.parametrize(
    ("meshes", "cars", "told"),
    [
        ([ROAD, *WALLS, *CARS], along(), lambda car: car),
        ([ROAD, *WALLS, *CARS], along(-1.1), lambda car: car),
        ([ROAD, *WALLS, *CARS], along(), lambda car: car @ pose(yaw=0.5)),
        ([ROAD, *WALLS, *CARS], along(), lambda car: pose(-car[0, 3])),
        ([ROAD, *WALLS], along(), lambda car: car),
        ([ROAD, block((-99, 99), (-99, 99), (3.6, 4)), *WALLS], along(0), lambda car: car),
        (
            [ROAD, *CARS],
            [pose(25 * np.sin(a), 25 - 25 * np.cos(a), yaw=a) for a in np.arange(9) / 25],
            lambda car: car @ pose(1.4),
        ),
    ],
    ids=["street", "reversing", "pose askew", "pose backwards", "bare walls", "garage", "bend"],
)
def test_a_sound_lidar_is_left_alone(meshes, cars, told):
    sets = list(sets_of(meshes, cars, told=told))
    assert all(after is before for before, after in zip(sets, mended(sets), strict=True))


def test_a_camera_goes_on_alone_beside_a_lidar_that_is_upside_down(drive):
    rig = Rig([person := Person(12, 3.0)])
    upside_down = rig.mountings["lidar"] @ pose(roll=np.pi)
    believed = Rig(mountings=rig.mountings | {"lidar": upside_down})
    scene = drive(changed(rig.messages(0.8), "/tf_static", lambda _: believed.static_tf()))[-1]
    assert (scene.state, health(scene, "lidar").contributed) == (State.DEGRADED, False)
    assert "180 deg in roll" in scene.state_reason
    assert error_m(scene, person) < 1
