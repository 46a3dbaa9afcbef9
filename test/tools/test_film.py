"""The demo's picture and video, from a recording in which only some sets were drawn."""

import cv2
import numpy as np
import pytest
from synthetic_results import SETTINGS, result, road_user, warned
from synthetic_rig import START_NS

from vru_perception.bags.writer import BagWriter
from vru_perception.base.errors import UserError
from vru_perception.messages import topics
from vru_perception.messages.clouds import cloud_fields
from vru_perception.messages.coverage import COVERAGE_TOPIC, COVERAGE_TYPE, coverage_fields
from vru_perception.messages.images import jpeg_fields
from vru_perception.messages.inputs import CLOUD, COMPRESSED_IMAGE
from vru_perception.messages.outputs import OBJECTS_TOPIC, OBJECTS_TYPE
from vru_perception.messages.typestore import serialize, typestore
from vru_perception.tools.film import make_film

WALKER = road_user(7, (10, 1))
SETS = [[WALKER], [WALKER], [warned(road_user(7, (9, 0)))], [warned(WALKER)], []]


def film_of(folder, recorded, drawn):
    folder.mkdir()
    with BagWriter(folder / "recording") as bag:
        for step in recorded:
            stamp_ns, objects = START_NS + step * 10**8, result(step / 10, SETS[step])[0].objects
            cdr = bytes(typestore().serialize_cdr(objects, OBJECTS_TYPE))
            bag.write(OBJECTS_TOPIC, OBJECTS_TYPE, stamp_ns, cdr)
            grid = coverage_fields(result(step / 10)[1].context, "base_link", 0)
            bag.write(COVERAGE_TOPIC, COVERAGE_TYPE, stamp_ns, serialize(COVERAGE_TYPE, grid))
            overlay = np.full((48, 64, 3), 50 * step, np.uint8)
            views = [
                (topics.CLOUD, CLOUD, cloud_fields(np.zeros((0, 3)), stamp_ns, "base_link")),
                (
                    topics.compressed_overlay("camera"),
                    COMPRESSED_IMAGE,
                    jpeg_fields(overlay, stamp_ns, "camera"),
                ),
            ]
            for topic, type_name, fields in views * (step in drawn):
                bag.write(topic, type_name, stamp_ns, serialize(type_name, fields))
    make_film(folder / "recording", SETTINGS.vehicle, folder / "film.mp4", folder / "film.png")
    frame_count = cv2.VideoCapture(str(folder / "film.mp4")).get(cv2.CAP_PROP_FRAME_COUNT)
    return cv2.imread(str(folder / "film.png")), frame_count


def test_the_picture_is_of_one_set_and_the_video_keeps_time(tmp_path):
    picture, frame_count = film_of(tmp_path / "thinned", range(5), drawn=[0, 2, 4])
    tensest_drawn, _ = film_of(tmp_path / "alone", [2], drawn=[2])
    np.testing.assert_array_equal(picture, tensest_drawn)
    assert frame_count == 5


def test_a_recording_with_nothing_drawn_is_an_error(tmp_path):
    with pytest.raises(UserError, match="drew none"):
        film_of(tmp_path / "undrawn", range(5), drawn=[])
