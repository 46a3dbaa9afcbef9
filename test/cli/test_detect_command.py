import csv
import os

import cv2
import numpy as np
import pytest
from blob_model import street
from synthetic_rig import Rig, pinhole, write_bag

from vru_perception.bags.feed import BagFeed
from vru_perception.bags.reader import BagReader
from vru_perception.bags.topics import settings_for_bag
from vru_perception.config import from_parameters
from vru_perception.pipeline import Pipeline


@pytest.fixture
def detect(tmp_path, command, blob_model):
    """Writes each camera's files, and gives the exit code, the rows and the errors."""

    def run(*options, **cameras):
        for camera, files in cameras.items():
            (tmp_path / camera).mkdir(exist_ok=True)
            options += f"--{camera}", tmp_path / camera
            for name, content in files.items():
                if not isinstance(content, bytes):
                    content = cv2.imencode(name[name.rindex(".") :], content)[1].tobytes()
                (tmp_path / camera / name).write_bytes(content)
        out = tmp_path / "new" / "boxes.csv"
        code, _, errors = command("detect", "--out", out, "--model", blob_model, *options)
        rows = list(csv.reader(out.read_text().splitlines(True))) if out.exists() else [None]
        assert rows[0] in (None, ["image", "class", "score", "x1", "y1", "x2", "y2"])
        return code, [[*row[:2], *map(float, row[2:])] for row in rows[1:]], errors

    return run


def test_boxes_are_in_source_pixels_of_a_large_image(detect):
    code, (row,), _ = detect(camera={"a.PNG": street(2560, 960), "notes.txt": b"no image"})
    assert (code, row[:2]) == (0, ["a.PNG", "pedestrian"])
    assert row[3:] == pytest.approx([640, 240, 768, 480], abs=1)


def test_it_gives_what_the_car_does(detect, blob_model, tmp_path):
    rig = Rig(rates={"camera": 10}, model=pinhole(1600, 600, 900.0))
    parameters = {"detection.model": str(blob_model), "detection.second_look_windows": 0}
    with BagReader(write_bag(tmp_path / "drive.mcap", rig.messages(0.1))) as bag:
        settings = settings_for_bag(bag, from_parameters(parameters), {})
        pipeline = Pipeline(settings)
        sensor_set = next(s for s in BagFeed(bag, settings, pipeline.sync).sets() if s.frames)
    boxes = pipeline.detection.process(sensor_set).cameras[0].boxes
    _, (row,), _ = detect(camera={"a.png": rig.picture("camera", 0.02)})
    assert row[2:] == pytest.approx([boxes.scores[0], *boxes.xyxy_px[0]], abs=0.01)


def test_a_raw_thermal_file_is_stretched_and_fused_with_its_namesake(detect):
    counts = 7900 + street(160, 120, (0.25, 0.75)).astype(np.uint16)
    code, rows, errors = detect(
        camera={"a.png": street(), "b.png": street()}, thermal={"a.tiff": counts, "c.png": counts}
    )
    assert code == 0 and "2 images have no partner" in errors
    lefts = [(row[0], row[3]) for row in rows]
    assert lefts == [("a.png", 80), ("a.png", 240), ("b.png", 80), ("c.png", 40), ("c.png", 120)]
    assert rows[0][2] > rows[1][2] == rows[2][2]


def test_a_black_visible_image_leaves_thermal_in_its_pixels(detect):
    black = np.zeros((480, 640), np.uint8)
    code, (row,), errors = detect(
        "--fusion", "pixel", camera={"a.png": black}, thermal={"a.png": street()}
    )
    assert (code, row[3:]) == (0, [160, 120, 192, 240]) and "black" in errors


def test_a_damaged_file_is_named_and_the_rest_are_kept(detect):
    cut = cv2.imencode(".jpg", street())[1].tobytes()[:900]
    code, rows, errors = detect(camera={"a.jpg": cut, "b.png": b"", "c.png": street()})
    assert code == 2 and [row[0] for row in rows] == ["c.png"]
    assert "a.jpg" in errors and "b.png" in errors


def test_file_names_stay_text(detect):
    names = ['=cmd(),"x".png', "a\nb.png", os.fsdecode(b"caf\xe9.png"), "ü.png", "ü.bmp"]
    code, rows, _ = detect(camera=dict.fromkeys(names, street()))
    expected = {"'" + names[0], names[1], "caf\\udce9.png", *names[3:]}
    assert code == 0 and {row[0] for row in rows} == expected


def test_results_are_replaced_only_by_force(detect):
    assert len(detect(camera={"a.png": street()})[1]) == 1
    code, rows, errors = detect(camera={"b.png": street()})
    assert (code, len(rows)) == (2, 1) and "--force" in errors
    assert len(detect("--force", "--fusion", "network", camera={})[1]) == 1
    assert len(detect("--force", camera={})[1]) == 2


def test_no_images_is_an_error_and_writes_nothing(detect, tmp_path):
    for code, _, errors in (detect(), detect(camera={}), detect("--thermal", tmp_path / "x")):
        assert code == 2 and errors.count("\n") == 1
    assert not (tmp_path / "new").exists()
