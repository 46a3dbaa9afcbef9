"""The views that the road head is trained on."""

import numpy as np

from vru_perception.base.paths import SHIPPED_MODELS
from vru_perception.detection.detector import Detector
from vru_perception.detection.runtime.session import Session
from vru_perception.lab.datasets.road_sets import PAVEMENT, ROAD, read_cityscapes_people
from vru_perception.lab.training.road import examples
from vru_perception.lab.training.road.exposure import write_backbone


def street():
    """A white square of pavement on a black road, with someone's feet in its middle."""
    picture, mask = np.zeros((320, 640, 3), np.uint8), np.full((320, 640), ROAD, np.uint8)
    picture[150:210, 260:340], mask[150:210, 260:340] = 255, PAVEMENT
    return examples.Street(picture, mask, np.array([[290.0, 178, 310, 182]]))


def test_pixels_masks_and_feet_move_together(monkeypatch):
    monkeypatch.setattr(examples, "VARIED_SHARE", 0)
    for seed in range(5):
        views = examples.draw_views([street()], 8, np.random.default_rng(seed))
        is_white, is_pavement = views.pixels[:, ::2, ::2, 0] > 200, views.mask == PAVEMENT
        assert (is_white & is_pavement).sum() > 0.85 * (is_white | is_pavement).sum()
        np.testing.assert_allclose(views.foot_weights[is_pavement].sum(), 8, rtol=1e-4)


def test_each_view_gets_its_own_features_finest_first(tmp_path):
    path = SHIPPED_MODELS / "detector.int8.onnx"
    write_backbone(path, Detector(path, "cpu", 1).feature_names, tmp_path / "backbone.onnx")
    pixels = np.zeros((2, 64, 96, 3), np.uint8)
    pixels[1] = np.random.default_rng(0).integers(0, 256, pixels.shape[1:])
    maps = examples.features_of(pixels, Session(tmp_path / "backbone.onnx", "cpu", 1))
    assert [each.shape for each in maps] == [(2, 8, 12, 64), (2, 4, 6, 96), (2, 2, 3, 128)]
    blank, noisy = maps[0][:, 3:5, 4:8].std(axis=(1, 2)).mean(axis=1)
    assert blank < noisy / 2


def test_a_cityscapes_rider_stands_where_their_bicycle_does(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("25 0 0.5 1 0.5 1 1\n")
    assert read_cityscapes_people(path).shape == (0, 4)
    # A pedestrian, a rider, their bicycle and a parked one.
    path.write_text(
        "17 0.1 0.1 0.2 0.5\n23 0.5 0.2 0.6 0.5\n0 0.4 0.4 0.6 0.6\n0 0.8 0.4 0.9 0.6\n"
    )
    expected = [[128, 64, 256, 320], [512, 128, 768, 384]]
    np.testing.assert_allclose(read_cityscapes_people(path), expected)
