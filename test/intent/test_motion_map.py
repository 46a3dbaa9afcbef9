"""A map from replays in which everyone walks along x and turns left at the map's origin."""

import numpy as np
import pytest
from synthetic_rig import pose
from walkers import CAR, new_stage, watched

from vru_perception.base.errors import UserError

HEADER = "stamp_ns,id,class,seen_by,map_x,map_y\n"
# The map's origin is 12 m ahead of the car, and its x runs to the car's left.
MAP = {"map_pose": CAR @ pose(12, -4, yaw=np.pi / 2)}


def walks(place="{:.3f},{:.3f}"):
    return HEADER + "".join(
        f"{1_700_000_000 * 10**9 + (100 * name + step) * 10**8},{name},pedestrian,lidar,"
        + place.format(min(way_m, 0), max(way_m, 0))
        + "\n"
        for name in range(12)
        for step, way_m in enumerate(0.14 * np.arange(-40, 40) + 0.01 * name)
    )


@pytest.fixture
def learn(command, tmp_path):
    def run(text, *words):
        (tmp_path / "drives/monday").mkdir(parents=True, exist_ok=True)
        (tmp_path / "drives/monday/objects.csv").write_text(text)
        return command(
            "train", "motion-map", tmp_path / "drives", "--out", tmp_path / "m.npz", *words
        )

    return run


def test_paths_turn_where_people_turn_and_the_risk_stays(learn, tmp_path):
    assert learn(walks())[0] == 0

    def forecast(x_m, ego=(), **settings):
        user = watched(new_stage(**settings), x_m, -4.7, vy=1.4, ego=ego)[-1]
        return (user.paths[0].positions_m[11] - CAR[:2, 3]) @ CAR[:2, :2], user.risk

    known = {"motion_map_file": str(tmp_path / "m.npz")}
    (plain_m, plain_risk), (turned_m, risk) = forecast(12), forecast(12, MAP, **known)
    assert plain_m[0] == pytest.approx(12, abs=0.4)
    assert turned_m == pytest.approx([12 - 2.66, -4], abs=1.0)
    assert risk == plain_risk
    assert forecast(12, **known)[0] == pytest.approx(plain_m)
    assert forecast(40, MAP, **known)[0] == pytest.approx(forecast(40)[0])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (walks("nan,nan"), "ego.map_frame"),
        (HEADER + "1.7E+18,1,pedestrian,lidar,0,0\n", "line 2: stamp_ns"),
        ("stamp_ns,id,class,x,y,seen_by\n", "map_x"),
    ],
    ids=["no map", "rounded stamps", "older replay"],
)
def test_replays_that_cannot_make_a_map_are_named(learn, tmp_path, text, cause):
    code, *printed = learn(text)
    assert (code, cause in "".join(printed), (tmp_path / "m.npz").exists()) == (2, True, False)


def test_an_earlier_file_is_kept_and_a_damaged_one_is_refused(learn, tmp_path):
    (file := tmp_path / "m.npz").write_text("earlier")
    assert (learn(walks())[0], file.read_text()) == (2, "earlier")
    assert learn(walks(), "--force")[0] == 0
    for damaged in (file.read_bytes()[:-99], b"", b"id,x,y"):
        file.write_bytes(damaged)
        with pytest.raises(UserError, match="train motion-map"):
            new_stage(motion_map_file=str(file))
