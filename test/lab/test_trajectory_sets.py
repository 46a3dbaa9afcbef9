"""The readers of the sets that users fetch themselves, and the smoothing for training."""

import json

import numpy as np
import pytest

from vru_perception.base.errors import UserError
from vru_perception.lab.datasets.junctions import DLR_CLASSES, dlr_ut, taf_bw
from vru_perception.lab.datasets.stanford_drone import stanford_drone
from vru_perception.lab.datasets.walks import Recording, Walk, tabulate
from vru_perception.lab.training.paths.smoothing import TEMPO_RANGE, smoothed


def write(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n")


def boxes(name, kind, px_per_frame, lost=()):
    return [
        f'{name} {f * px_per_frame} 0 {f * px_per_frame + 20} 20 {f} {int(f in lost)} 0 1 "{kind}"'
        for f in range(300)
    ]


def write_stanford(root, lines, certainty=1):
    write(root / "stanford_drone/little/video0/annotations.txt", lines)
    scales = f"little: {{video0: {{scale: 0.05, certainty: {certainty}}}}}"
    write(root / "stanford_drone/estimated_scales.yaml", [scales])


def write_taf(root):
    lines = ["track_id,timestamp_ms,agent_type,x,y"]
    for kind, speed_mps in (("Pedestrian", 1), ("Bike", 4), ("Car", 9)):
        lines += [f"{speed_mps},{100 * i},{kind},{speed_mps * i / 10},0" for i in range(80)]
    write(root / "taf_bw/k733/vehicle_tracks_000.csv", lines)


def speed_mps(walk):
    return np.hypot(*(walk.positions_m[-1] - walk.positions_m[0])) / np.ptp(walk.times_s)


def test_stanford_gives_metres_and_leaves_out_the_lost_the_parked_and_other_vehicles(tmp_path):
    lines = boxes(0, "Pedestrian", 1, lost=range(100, 150)) + boxes(1, "Biker", 3)
    write_stanford(tmp_path, lines + boxes(2, "Biker", 0) + boxes(3, "Cart", 2))
    (recording,) = stanford_drone(tmp_path, "little")
    assert [walk.is_cyclist for walk in recording.people] == [False, False, True]
    assert list(map(speed_mps, recording.people)) == pytest.approx([1.5, 1.5, 4.5])


def test_a_video_whose_scale_is_a_guess_is_left_out(tmp_path):
    write_stanford(tmp_path, boxes(0, "Biker", 3), certainty=0)
    assert stanford_drone(tmp_path, "little") == []


def test_dlr_takes_the_likeliest_class_and_counts_time_from_the_first_row(tmp_path):
    classes = ",".join(f"classifications_{name}" for name in DLR_CLASSES)
    lines = [f"timestamp,id,center_easting,center_northing,{classes}"]
    for i in range(40):
        stamp = f"2023-09-24 12:00:{0.016482 + i / 20:09.6f}+00:00"
        lines += [f"{stamp},1,{6e5 + i / 5},5e6,.3,.6,.1,0,0,0", f"{stamp},2,6e5,5e6,0,0,0,1,0,0"]
    write(tmp_path / "dlr_ut/raw_data/trajectories_1.csv", lines)
    (recording,) = dlr_ut(tmp_path)
    (rider,), (_,) = recording.people, recording.cars
    assert rider.is_cyclist and speed_mps(rider) == pytest.approx(4)
    assert tabulate([recording], 0.1).is_measured.sum() == 20


@pytest.mark.parametrize(
    ("read", "name"),
    [
        (dlr_ut, "dlr_ut/trajectories_1.csv"),
        (taf_bw, "taf_bw/vehicle_tracks_000.csv"),
        (
            lambda root: stanford_drone(root, "little"),
            "stanford_drone/little/video0/annotations.txt",
        ),
    ],
)
def test_a_missing_or_damaged_set_is_named(tmp_path, read, name):
    with pytest.raises(UserError, match=f"holds no {name.partition('/')[0]}"):
        read(tmp_path)
    write_stanford(tmp_path, boxes(0, "Biker", 3))
    write(tmp_path / name, ["a,b", "1,2"])
    with pytest.raises(UserError, match="is damaged"):
        read(tmp_path)


def test_a_place_with_cyclists_is_scored_for_each_class(command, tmp_path):
    write_taf(tmp_path)
    write_stanford(tmp_path, boxes(0, "Biker", 3))
    figures = json.loads(command("eval", "unseen-places", tmp_path, "--split", "val", "--json")[1])
    assert list(figures) == ["karlsruhe_pedestrian", "karlsruhe_cyclist", "stanford_cyclist"]
    assert figures["karlsruhe_cyclist"]["windows"] == 23


def test_every_style_of_smoothing_keeps_a_steady_rider_on_their_line():
    times_s = np.arange(100) / 10
    rider = Walk(times_s, np.outer(times_s, [5, 0]), is_cyclist=True)
    for recording in smoothed(40 * [Recording([rider])], (0.1, 0.6), 0.1, np.random.default_rng(0)):
        (walk,) = recording.people
        assert walk.is_cyclist and np.abs(walk.positions_m[:, 1]).max() < 0.5
        assert abs(np.log(speed_mps(walk) / 5)) < TEMPO_RANGE + 0.02
