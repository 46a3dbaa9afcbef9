import numpy as np
import pytest

from vru_perception.base.arrays import APPEARANCE_SIZE
from vru_perception.detection.camera.appearance import describe
from vru_perception.tracking.association import LOOK_DISTANCES, LOOK_LOG_ODDS

RED, BLUE, GREY = (40, 40, 190), (150, 70, 40), (110, 110, 110)
BOX = np.array([[40, 20, 80, 120]], np.float32)


def look(top, trousers, light=1.0, background=90, box=BOX):
    picture = np.full((140, 120, 3), float(background))
    picture[35:70, 47:73], picture[70:120, 47:73] = top, trousers
    noisy = np.random.default_rng(background).normal(picture * light, 4)
    return describe(noisy.clip(0, 255).astype(np.uint8), box)[0]


def test_a_person_looks_the_same_in_shade_elsewhere_and_in_a_looser_box():
    later = look(RED, BLUE, light=0.75, background=200, box=BOX + np.array([-4, -3, 2, 4]))
    assert np.interp(1 - look(RED, BLUE) @ later, LOOK_DISTANCES, LOOK_LOG_ODDS) > 0


@pytest.mark.parametrize("clothes", [(BLUE, RED), (GREY, BLUE), (RED, GREY)])
def test_other_clothes_look_different(clothes):
    assert 1 - look(RED, BLUE) @ look(*clothes) > LOOK_DISTANCES[-1]


def test_any_box_gives_a_unit_vector():
    random = np.random.default_rng(0)
    boxes = np.sort(random.uniform(-50, 150, (50, 2, 2)), axis=1).reshape(-1, 4)
    looks = describe(random.integers(0, 256, (90, 100, 3), np.uint8), boxes)
    np.testing.assert_allclose(np.linalg.norm(looks, axis=1), 1, atol=1e-5)


def test_a_grey_image_or_no_box_gives_no_appearance():
    assert not describe(np.full((140, 120), 200, np.uint8), BOX).any()
    assert describe(np.zeros((140, 120, 3), np.uint8), BOX[:0]).shape == (0, APPEARANCE_SIZE)
