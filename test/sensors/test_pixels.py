import cv2
import numpy as np
import pytest
from encodings_and_layouts import picture, with_telemetry
from sensor_checks import largest_difference

from vru_perception.sensors.pixels import (
    blind_reason,
    crop_telemetry,
    fingerprint,
    scale_down,
    to_8bit,
)

pytestmark = pytest.mark.filterwarnings("error")

SHAPE = (256, 320)
PERSON, BESIDE_PERSON = np.s_[150:162, 200:205], np.s_[150:162, 210:215]
EXHAUST = np.s_[200:250, 20:100]


def noise(sigma, shape=SHAPE, seed=0):
    return np.random.default_rng(seed).normal(0, sigma, shape)


def street_counts(seed=0):
    """A few hundred counts out of 65,536, with a distant person 150 counts above the road."""
    y, x = np.indices(SHAPE)
    counts = 7800 + y + 40 * (x // 40 % 3) + noise(4, seed=seed)
    counts[PERSON] += 150
    return counts.astype(np.uint16)


def contrast(grey):
    return grey[PERSON].mean() - grey[BESIDE_PERSON].mean()


def stretch(counts):
    grey = to_8bit(counts, thermal=True)
    assert (grey.dtype, grey.shape) == (np.uint8, counts.shape[:2])
    return grey


def as_8bit(values):
    return np.clip(values, 0, 255).round().astype(np.uint8)


def through_jpeg(pixels):
    return cv2.imdecode(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 80])[1], -1)


def real_thermal_frames(dataset):
    paths = sorted((dataset("sensor_samples") / "thermal16").iterdir())
    assert len(paths) == 8
    return [cv2.imread(str(path), cv2.IMREAD_UNCHANGED) for path in paths]


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("dtype", [np.uint16, np.int32, np.float32])
def test_visible_depths_give_the_same_picture(bits, dtype):
    pixels = (picture() / 255 * (2**bits - 1)).round().astype(dtype)
    assert largest_difference(to_8bit(pixels, thermal=False), picture()) <= 1


def test_a_hot_pixel_does_not_darken_12_bits():
    pixels = picture().astype(np.uint16) * 16
    pixels[20, 20] = 65535
    assert largest_difference(to_8bit(pixels, thermal=False)[21:], picture()[21:]) <= 1


def test_visible_floats_outside_their_range():
    pixels = (picture()[..., 0] / 255).astype(np.float32)
    pixels[0, :3] = -0.5, np.inf, np.nan
    assert to_8bit(pixels, thermal=False)[0, :3] == pytest.approx([0, 255, 60], abs=1)


def test_narrow_band_counts_fill_the_grey_scale_in_order():
    counts = street_counts()
    grey = stretch(counts)
    assert len(np.unique(grey)) > 150
    assert contrast(grey) > 40
    assert (np.diff(grey.ravel()[counts.ravel().argsort()].astype(int)) >= 0).all()


@pytest.mark.parametrize(
    "convert",
    [
        lambda counts: counts + 20000,
        lambda counts: counts * 4,
        lambda counts: counts.astype(np.int16) - 8000,
        lambda counts: counts.astype(np.float32) * 0.04 - 273.15,
        lambda counts: counts / 65535,
        lambda counts: np.dstack([counts] * 3),
    ],
)
def test_the_stretch_depends_on_no_unit(convert):
    assert largest_difference(stretch(convert(street_counts())), stretch(street_counts())) <= 1


@pytest.mark.parametrize(
    ("area", "added_counts"),
    [
        (EXHAUST, 40000),
        (EXHAUST, np.linspace(0, 40000, 80)),
        (np.s_[:100], -5000),
    ],
    ids=["exhaust", "plume", "sky"],
)
def test_a_person_keeps_contrast_beside_extremes(area, added_counts):
    counts = street_counts().astype(float)
    counts[area] += added_counts
    assert contrast(stretch(counts.astype(np.uint16))) > 0.7 * contrast(stretch(street_counts()))


def test_a_person_keeps_contrast_beside_a_hot_quarter_of_the_frame():
    counts = street_counts()
    counts[:, :80] += 20000
    assert contrast(stretch(counts)) > 25


@pytest.mark.parametrize("sigma", [0, 5])
@pytest.mark.parametrize("difference", [150, -150])
def test_a_lone_person_in_an_even_scene(sigma, difference):
    counts = 8000 + noise(sigma)
    counts[PERSON] += difference
    for pixels in (counts.astype(np.uint16), counts.astype(np.float32)):
        assert np.sign(difference) * contrast(stretch(pixels)) > 50
        assert blind_reason(pixels, thermal=True) is None


def test_a_flat_frame_stays_flat():
    for count in (0, 8000, 65535):
        assert np.ptp(stretch(np.full(SHAPE, count, np.uint16))) == 0
    assert stretch((8000 + noise(20)).astype(np.uint16)).std() < 6


def test_nan_and_infinity_spoil_no_other_pixels():
    counts = street_counts().astype(np.float32)
    counts[::7, ::11], counts[5, 5], counts[6, 6] = np.nan, np.inf, -np.inf
    good = np.isfinite(counts)
    assert largest_difference(stretch(counts)[good], stretch(street_counts())[good]) <= 3
    assert np.ptp(stretch(np.full(SHAPE, np.nan, np.float32))) == 0


def test_8_bit_thermal_in_one_channel_or_three():
    grey = as_8bit((street_counts() - 7700) / 4)
    assert contrast(stretch(grey)) > contrast(grey)
    assert np.array_equal(stretch(np.dstack([grey] * 3)), stretch(grey))


def test_real_thermal_frames(dataset):
    frames = real_thermal_frames(dataset)
    for counts in frames:
        assert len(np.unique(stretch(counts))) > 180
        assert blind_reason(counts, thermal=True) is None
        for at_top in (False, True):
            sent = with_telemetry(counts, at_top=at_top)
            assert np.array_equal(crop_telemetry(sent, len(counts)), counts)
    assert len({fingerprint(counts) for counts in frames}) == len(frames)


@pytest.mark.parametrize("rows", [1, 2])
@pytest.mark.parametrize("at_top", [False, True])
def test_telemetry_rows(rows, at_top):
    counts = street_counts()
    sent = with_telemetry(counts, rows, at_top)
    assert np.array_equal(crop_telemetry(sent, len(counts)), counts)
    scene = np.s_[rows:] if at_top else np.s_[:-rows]
    assert largest_difference(stretch(sent)[scene], stretch(counts)) <= 4
    assert fingerprint(with_telemetry(counts, rows, at_top, frame_number=1)) == fingerprint(sent)
    assert fingerprint(with_telemetry(street_counts(seed=1), rows, at_top)) != fingerprint(sent)
    shutter = with_telemetry((8000 + noise(4)).astype(np.uint16), rows, at_top)
    assert blind_reason(shutter, thermal=True) == "covered"


@pytest.mark.parametrize("calibrated_height_px", [0, 128, 256, 258])
def test_other_heights_are_not_cropped(calibrated_height_px):
    assert crop_telemetry(street_counts(), calibrated_height_px).shape == SHAPE


def vignette(shape):
    y, x = np.mgrid[-1 : 1 : shape[0] * 1j, -1 : 1 : shape[1] * 1j]
    return 1 - 0.3 * (x**2 + y**2)


@pytest.mark.parametrize("sigma", [0, 1, 4, 10])
@pytest.mark.parametrize(("level", "reason"), [(0, "black"), (12, "black"), (150, "covered")])
def test_a_dark_or_covered_lens_is_blind_despite_noise(level, reason, sigma):
    light = np.clip(level * vignette((480, 640)) + noise(sigma, (480, 640)), 0, 255)
    light[100, 100] = 255
    mosaic = as_8bit(light)
    colour = cv2.cvtColor(mosaic, cv2.COLOR_BayerBG2BGR)
    for pixels in (mosaic, (light * 257).astype(np.uint16), light / 255):
        assert blind_reason(pixels, thermal=False) in (reason, "covered")
    assert blind_reason(colour, thermal=False) == reason
    assert blind_reason(through_jpeg(colour), thermal=False) == reason


@pytest.mark.parametrize("white", [np.uint8(255), np.uint16(4095), np.uint16(65535), 1.0])
def test_a_saturated_frame_is_blind(white):
    pixels = np.full((*SHAPE, 3), white)
    pixels[-20:, :40] = 0
    assert blind_reason(pixels, thermal=False) == "saturated"


def test_a_thermal_camera_that_sees_its_shutter_or_nothing():
    column_pattern = noise(3, SHAPE[1], seed=1)
    counts = 8000 + 200 * vignette(SHAPE) + column_pattern + noise(5)
    for pixels in (counts.astype(np.uint16), counts * 0.04, counts * np.nan, counts * 0):
        assert blind_reason(pixels, thermal=True) == "covered"


@pytest.mark.parametrize(
    ("area", "level"), [(np.s_[500:512, 900:912], 200), (np.s_[600:800, 700:770], 12)]
)
def test_a_night_with_one_lamp_or_one_dim_figure_is_not_blind(area, level):
    night = 4 + noise(2, (1080, 1920))
    night[area] += level
    assert blind_reason(through_jpeg(as_8bit(night)), thermal=False) is None


def test_real_streets_are_not_blind_even_at_a_tenth_of_the_light(dataset):
    paths = sorted((dataset("kitti_object") / "image_2").iterdir())[::4]
    assert paths
    for path in paths:
        pixels = cv2.imread(str(path))
        assert blind_reason(pixels, thermal=False) is None
        assert blind_reason(as_8bit(pixels / 10 + noise(2, pixels.shape)), thermal=False) is None


@pytest.mark.parametrize(
    ("shape", "expected"),
    [((1080, 1920), (360, 640)), ((1243, 375), (640, 193)), ((2, 3000), (1, 640))],
)
def test_scaling_down_is_close_to_area_averaging(shape, expected):
    pixels = as_8bit(picture(*shape) + noise(10, (*shape, 1)))
    scaled = scale_down(pixels, 640)
    area = cv2.resize(pixels, expected[::-1], interpolation=cv2.INTER_AREA)
    assert scaled.shape == (*expected, 3)
    assert np.abs(scaled.astype(int) - area).mean() < 3


def test_scaling_keeps_thin_lines_and_their_place():
    for column in range(1000, 1012):
        pixels = np.zeros((30, 3841), np.uint16)
        pixels[:, column] = 60000
        row = scale_down(pixels, 640)[0].astype(float)
        assert row.sum() > 5000
        centre = np.average(np.arange(640), weights=row)
        assert centre == pytest.approx((column + 0.5) * 640 / 3841 - 0.5, abs=0.5)


def test_small_images_are_not_enlarged():
    pixels = picture()
    assert scale_down(pixels, 640) is pixels


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "i4", "f4", "f8"])
def test_any_bytes_in_any_shape(dtype):
    rng = np.random.default_rng(3)
    for _ in range(40):
        shape = (*rng.choice([1, 2, 3, 9, 30, 700], 2, p=[0.2, 0.1, 0.1, 0.2, 0.35, 0.05]), 3)
        shape = shape[: rng.integers(2, 4)]
        pixels = np.frombuffer(rng.bytes(8 * int(np.prod(shape))), dtype, np.prod(shape))
        pixels = pixels.reshape(shape)
        assert stretch(pixels).shape == shape[:2]
        visible = to_8bit(pixels, thermal=False)
        assert (visible.dtype, visible.shape) == (np.uint8, shape)
        for thermal in (False, True):
            assert blind_reason(pixels, thermal) in (None, "black", "saturated", "covered")
        assert fingerprint(pixels) == fingerprint(pixels.copy())
        assert len(crop_telemetry(pixels, shape[0] - 1)) == max(shape[0] - 1, 1)
        assert scale_down(pixels, 8).dtype == pixels.dtype
