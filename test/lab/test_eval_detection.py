import json

import cv2
import pytest
from blob_model import street

from vru_perception.lab.evaluation.detection_sets import read_samples

LEFT, RIGHT = "80 60 96 120", "240 60 256 120"
YOLO_LEFT, YOLO_RIGHT = "0 0.275 0.375 0.05 0.25\n", "0 0.775 0.375 0.05 0.25\n"


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            (folder / name).write_text(content)
        else:
            cv2.imwrite(str(folder / name), content)
    return folder


@pytest.fixture
def score(tmp_path, command, blob_model):
    def run(files, *options):
        words = "eval", "detection", write(tmp_path / "data", files), "--model", blob_model
        code, output, errors = command(*words, "--json", *options)
        return errors if code else json.loads(output)

    return run


@pytest.mark.parametrize(
    ("on_the_right", "ap", "false"),
    [
        (f"Pedestrian 0 1 0 {RIGHT}", 1, 0),
        (f"Pedestrian 0 2 0 {RIGHT}", 1, 0),
        (f"Pedestrian 0.4 0 0 {RIGHT}", 1, 0),
        (f"Person_sitting 0 0 0 {RIGHT}", 1, 0),
        ("DontCare -1 -1 -10 200 0 300 200", 1, 0),
        (f"Cyclist 0 0 0 {RIGHT}", 0.5, 0),
        (f"Car 0 0 0 {RIGHT}", 0.5, 1),
        ("Pedestrian 0 2 0 200 0 300 200", 0.5, 1),
        ("Pedestrian 0 0 0 150 60 166 120", 0.25, 1),
    ],
)
def test_kitti_protocol(score, on_the_right, ap, false):
    labels = f"Pedestrian 0 0 0 {LEFT}\n{on_the_right}\n"
    figures = score({"image_2/0.png": street(lefts=(0.25, 0.75)), "label_2/0.txt": labels})
    assert (figures["pedestrian_ap50"], figures["false_boxes_per_image"]) == (ap, false)


def test_pairs_give_a_row_for_each_input_by_day_and_night(score, tmp_path):
    files = {
        "visible/1D.png": street(),
        "thermal/1D.png": street(160, 120, (0.75,)),
        "labels/1D.txt": YOLO_LEFT + YOLO_RIGHT,
        "visible/2N.png": 0 * street(),
        "thermal/2N.png": street(160, 120),
        "labels/2N.txt": YOLO_LEFT,
    }
    figures = score(files, "--out", tmp_path / "curves")
    rows = figures["inputs"]
    assert list(rows) == ["visible", "thermal", "late", "pixel"] and figures["input"] == "late"
    misses = [[rows[name][f"miss_rate_{light}"] for light in ("day", "night")] for name in rows]
    assert misses[:3] == [pytest.approx(row, abs=1e-6) for row in ([0.5, 1], [0.5, 0], [0, 0])]
    assert rows["visible"]["recall_by_height_px"]["60-100"] == pytest.approx(1 / 3)
    assert all(cv2.imread(str(path)).std() > 0 for path in (tmp_path / "curves").iterdir())
    assert "--force" in score(files, "--out", tmp_path / "curves")


def test_a_kitti_folder_may_have_thermal_partners(score):
    images = dict.fromkeys(["image_2/0.png", "thermal/0.png"], street())
    figures = score(images | {"label_2/0.txt": f"Pedestrian 0 0 0 {LEFT}"}, "--fusion", "pixel")
    assert list(figures["inputs"]) == ["visible", "thermal", "pixel"]


def test_the_table_shows_the_figures(command, blob_model, tmp_path):
    write(tmp_path, {"images/a.png": street(), "labels/a.txt": YOLO_LEFT + YOLO_RIGHT})
    code, output, _ = command("eval", "detection", tmp_path, "--model", blob_model, "--thermal")
    assert code == 0 and "thermal 0.500 0.500 - 0.500" in " ".join(output.split())


def test_a_rider_is_a_person_as_drawn_and_a_cyclist_with_the_bicycle(tmp_path):
    labels = YOLO_LEFT + "1 0.275 0.5 0.1 0.2\n1 0.9 0.9 0.1 0.1\n"
    (sample,) = read_samples(write(tmp_path, {"thermal/a.png": street(), "labels/a.txt": labels}))
    truth = {name: each.asked_px.round().tolist() for name, each in sample.truth(320, 240).items()}
    assert truth == {
        "person": [[80, 60, 96, 120]],
        "pedestrian": [],
        "cyclist": [[72, 60, 104, 144]],
    }


def test_only_the_held_out_split_is_scored_with_the_sets_own_classes(score):
    files = {"data.yaml": "names: [car, person]", "images/val/empty.png": street(lefts=())}
    for split in ("train", "val"):
        files[f"images/{split}/a.png"] = street()
        files[f"labels/{split}/a.txt"] = YOLO_RIGHT + "1" + YOLO_LEFT[1:]
    figures = score(files)
    assert (figures["images"], figures["labels"], figures["person_ap50"]) == (2, {"person": 1}, 1)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.png": street()}, "neither"),
        ({"images/a.png": street(), "labels/a.txt": ""}, "no person"),
        ({"images/a.png": "damaged", "labels/a.txt": YOLO_LEFT}, "a.png"),
        ({"image_2/a.png": street(), "label_2/a.txt": "Pedestrian 0 0"}, "line 1"),
        ({"image_2/a.png": street(), "label_2/b.txt": ""}, "a.txt"),
        ({"visible/a.png": street(), "thermal/b.png": street(), "labels/a.txt": ""}, "lacks"),
    ],
)
def test_a_wrong_folder_is_refused_by_name(score, files, cause):
    assert cause in score(files)


def test_the_public_sets_are_read_whole(dataset):
    def count(name, group):
        samples = read_samples(dataset(name))
        return len(samples), sum(len(s.truth(640, 480)[group].hard_px) for s in samples)

    assert count("kitti_images", "cyclist") == (240, 86)
    assert count("msrs", "person") == (361, 0)
