import json
from types import SimpleNamespace

import numpy as np
import pytest
from synthetic_rig import Person, Rig, pose, write_bag

from vru_perception.base.classes import RoadUserClass
from vru_perception.base.errors import UserError
from vru_perception.intent.scene import State
from vru_perception.lab.evaluation.drive import score_drive
from vru_perception.lab.evaluation.drive_region import Region
from vru_perception.lab.evaluation.drive_truth import Label, read_truth

WALKER, RIDER = RoadUserClass.PEDESTRIAN, RoadUserClass.CYCLIST
STAMP_NS, STEP_NS = 1_700_000_000_123_456_789, 10**8
HEADER = "stamp_ns,id,class,x,y\n"
CORRIDOR_M = np.array([(0, -1.5, 0), (20, -1.5, 0), (20, 1.5, 0), (0, 1.5, 0)])


def user(id, x, y, kind=WALKER, warning=False, vx=0.0):
    place = {"position_m": np.array([x, y, 1.0]), "velocity_mps": np.array([vx, 0.0])}
    return SimpleNamespace(id=id, kind=kind, warning=warning, **place)


def scenes(*frames, **car):
    ego = SimpleNamespace(pose=pose(**car))
    for n, users in enumerate(frames):
        context = SimpleNamespace(stamp_ns=STAMP_NS + n * STEP_NS, has_data=True, ego=ego)
        yield SimpleNamespace(
            context=context, state=State.OK, corridor_m=CORRIDOR_M, road_users=users
        )


def label(frame, id, x, y, kind=WALKER):
    return Label(STAMP_NS + round(frame * STEP_NS), id, kind, x, y)


def test_each_label_is_scored_by_id_and_by_distance():
    labels = [label(n, "a", 15, 3, RIDER) for n in range(4)] + [label(3, "b", 35, 0)]
    found = [user(1, 15.1, 3, RIDER)], [user(1, 15.2, 3)], [user(2, 15.6, 3, RIDER)]
    figures = score_drive(scenes(*found, [user(3, 16.1, 3)]), labels, 4.0)
    assert figures["by_id"]["a"] == {
        "class": "cyclist",
        "labels": 4,
        "recall": 0.75,
        "ids_used": 2,
        "right_class": 0.5,
        "median_error_m": pytest.approx(0.2),
    }
    recalls = {name: band["recall"] for name, band in figures["by_distance"].items()}
    assert recalls == {"10-20 m": 0.75, "30-40 m": 0.0, "all": 0.6}
    assert figures["unlabelled_objects_per_frame"] == 0.25
    assert figures["false_objects_per_hour"] == pytest.approx(3600 / 0.4)


def test_one_object_does_not_find_two_people():
    labels = [label(0, "a", 10, 0), label(0, "b", 10, 0.6)]
    assert (
        score_drive(scenes([user(1, 10, 0.3)]), labels, 4.0)["by_distance"]["all"]["recall"] == 0.5
    )


def test_a_label_between_frames_meets_the_object_where_it_is_then():
    figures = score_drive(scenes([user(1, 10, 0, vx=5)], []), [label(0.4, "a", 10.2, 0)], 4.0)
    assert figures["by_id"]["a"]["median_error_m"] == pytest.approx(0, abs=1e-6)


def test_labels_where_the_sensors_gave_nothing_are_missed():
    figures = score_drive(scenes([user(1, 9, 0)]), [label(n, "a", 9, 0) for n in (0, 5)], 4.0)
    assert (figures["labels_without_frame"], figures["by_id"]["a"]["recall"]) == (1, 0.5)


def test_frames_without_labels_hold_nobody_unless_they_are_skipped():
    for only, per_frame in ((False, 0.75), (True, 0.0)):
        drive = scenes(*[[user(1, 9, 0)]] * 4)
        figures = score_drive(drive, [label(0, "a", 9, 0)], 4.0, labelled_only=only)
        assert figures["unlabelled_objects_per_frame"] == per_frame


def test_rates_are_per_hour_of_the_frames_that_are_scored():
    drive = scenes(*[[user(1, 9, 0), user(2, 20, 5)]] * 4)
    figures = score_drive(drive, [label(0, "a", 9, 0)], 4.0, labelled_only=True)
    assert figures["false_objects_per_hour"] == pytest.approx(3600 / 0.1)


def test_a_warning_is_false_unless_its_person_enters_the_corridor():
    def frame(n):
        crosser, bystander = user(1, 10, 3 - n, warning=n < 2), user(2, 14, 4, warning=True)
        return [crosser, bystander, user(3, 18, 0, warning=n != 1)]

    labels = [each for n in range(3) for each in (label(n, "a", 10, 3 - n), label(n, "b", 14, 4))]
    figures = score_drive(scenes(*map(frame, range(3))), labels, 4.0)
    assert (figures["warnings"], figures["false_warnings"]) == (4, 3)
    assert figures["false_warnings_per_hour"] == pytest.approx(3 * 3600 / 0.3)


def test_each_miss_and_ghost_is_listed_with_its_time_and_its_place_from_the_car():
    labels = [label(n, "a", 98, 20 - n) for n in range(5)]
    ghost = user(9, 103, 8, RIDER, warning=True)
    frames = [user(1, 98, 20)], [user(2, 98, 20.5)], [ghost], [user(1, 98, 17), ghost], []
    figures = score_drive(scenes(*frames, x=100, yaw=np.pi / 2), labels, 4.0)
    keys = "id", "start_s", "end_s", "frames", "ahead_m", "left_m"
    misses = [[miss[key] for key in (*keys[1:], "nearest_object_m")] for miss in figures["misses"]]
    np.testing.assert_allclose(misses, [[0.1, 0.2, 2, 18, 2, 1.5], [0.4, 0.4, 1, 16, 2, np.inf]])
    # Object 2 is a poor estimate of someone, and no ghost.
    (found,) = figures["ghosts"]
    assert [found[key] for key in keys] == pytest.approx([9, 0.2, 0.3, 2, 8, -3])
    assert (found["class"], found["warned"]) == ("cyclist", True)


def test_nothing_outside_the_labelled_region_is_a_miss_or_a_ghost():
    faint = Label(STAMP_NS, "faint", WALKER, 20, 0, returns=3)
    labels = [label(0, "near", 10, 0), label(0, "far", 40, 0), label(0, "beside", 0, 9), faint]
    users = [user(1, 10, 0), user(2, -9, 0, warning=True), user(3, 25, 5)]
    figures = score_drive(scenes(users), labels, 4.0, region=Region(30, 90, min_returns=10))
    assert (list(figures["by_id"]), figures["labels_not_asked"]) == (["near"], 3)
    assert (figures["misses"], figures["false_objects"], figures["false_warnings"]) == ([], 1, 0)
    assert [[g["id"] for g in figures[key]] for key in ("ghosts", "ghosts_elsewhere")] == [[3], [2]]


def test_several_bags_are_added_up_and_one_that_fails_spoils_no_other(
    command, blob_model, tmp_path
):
    rig = Rig([Person(12, 3.0)], rates={"camera": 10})
    bags = [write_bag(tmp_path / name, rig.messages(0.5)) for name in "abc"]
    for bag, place in zip(bags, ("12,3,50", "20,-5,50"), strict=False):
        rows = [f"{rig.stamp(n / 10)},1,pedestrian,{place}\n" for n in range(2, 5)]
        rows.append(f"{rig.stamp(0.2)},2,pedestrian,9,9,1\n")
        (bag / "truth.csv").write_text("stamp_ns,id,class,x,y,returns\n" + "".join(rows))
    words = "eval", "drive", *bags, "--model", blob_model, "--min-returns", 10
    code, out, errors = command(*words, "--json")
    figures = json.loads(out)
    assert code == 2 and list(figures["failed"]) == [str(bags[2])] and "There is no" in errors
    assert [figures["total"][key] for key in ("labels", "found", "ghosts")] == [6, 3, 1]
    assert "3 of 6" in command(*words)[1]
    assert "--sector-deg takes" in command(*words, "--sector-deg", "nan")[2]


def test_labels_on_another_clock_are_refused():
    with pytest.raises(UserError, match="stamp in nanoseconds"):
        score_drive(scenes([]), [Label(1_700_000_000, "a", WALKER, 0, 0)], 4.0)


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER}{STAMP_NS},7,cyclist,1.5,-2.25",
        f'{HEADER}"{STAMP_NS:,}",7,cyclist,1.5,-2.25',
        f"\ufeffStamp NS;ID;Class;X;Y\r\n{STAMP_NS};7;Cyclist;1,5;-2,25\r\n;;;;\r\n",
        f"Day 4, fog\n\ny\tx\tclass\tid\tstamp_ns\tnote\n-2.25\t1.5\tcyclist\t7\t{STAMP_NS}\thi\n",
        f'"stamp_ns", "id", "class", "x", "y",\n"{STAMP_NS}", "7", "cyclist", "1,5", -225e-2,\n',
        f"{HEADER}1.700000000123456789E+18,7,cyclist,1.5,-2.25\n# checked\n" * 2,
    ],
)
def test_truth_is_read_however_it_was_saved(tmp_path, text):
    (tmp_path / "truth.csv").write_bytes(text.encode())
    assert read_truth(tmp_path / "truth.csv") == [Label(STAMP_NS, "7", RIDER, 1.5, -2.25)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("t,id,class,x,y\n", "no header with the columns"),
        ("stamp_ns,id,class,x,y,x\n", "two columns named x"),
        (HEADER + "1.7E+18,1,cyclist,0,0", "line 2: a spreadsheet has rounded"),
        (HEADER + "\n5,1,car,0,0", "line 3: class is 'car'"),
        (HEADER + "5,1,cyclist,nan,0", "x is 'nan'"),
        (HEADER + "5,1,cyclist,0", "y is ''"),
        (HEADER + "5,1,cyclist,1,5,2,5", "more cells than the header"),
        (HEADER + "5,1,cyclist,0,0\n5,1,cyclist,3,0", "line 3: id 1 has another label"),
    ],
)
def test_truth_that_cannot_be_trusted_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "truth.csv").write_text(text)
    with pytest.raises(UserError, match=cause):
        read_truth(tmp_path / "truth.csv")


@pytest.mark.parametrize("off", [[], ["--camera", "none"], ["--lidar", "none"]])
def test_the_command_scores_a_bag_with_either_sensor_off(command, blob_model, tmp_path, off):
    rig = Rig([Person(12, 3.0)])
    bag = write_bag(tmp_path / "drive.mcap", rig.messages(1.0))
    words = "eval", "drive", bag, "--model", blob_model, *off
    assert "There is no" in command(*words)[2]
    rows = [f"{rig.stamp(0.02 + n / 10)},1,pedestrian,12,3\n" for n in range(10)]
    (tmp_path / "truth.csv").write_text(HEADER + "".join(rows))
    figures = json.loads(command(*words, "--json")[1])
    assert figures["by_id"]["1"]["recall"] >= 0.8 and figures["by_id"]["1"]["ids_used"] == 1
    assert figures["unlabelled_objects_per_frame"] == 0
    assert "False warnings: 0 of 0" in command(*words)[1]
