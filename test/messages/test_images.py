import io
import struct
import zlib

import cv2
import numpy as np
import PIL.Image
import pytest
from encodings_and_layouts import (
    COMPRESSED_IMAGE,
    ENCODINGS,
    IMAGE,
    MONO_ENCODINGS,
    compressed_image,
    encoded_image,
    picture,
)
from rosbags.highlevel import AnyReader
from sensor_checks import assert_one_sentence, damaged, largest_difference, like_rclpy, odd_size

from vru_perception.base.errors import BadDataError
from vru_perception.messages.images import decode_image, image_fields, jpeg_fields
from vru_perception.messages.typestore import build, serialize, typestore
from vru_perception.sensors.pixels import blind_reason, scale_down, to_8bit

BGR = picture()
GREY = cv2.cvtColor(BGR, cv2.COLOR_BGR2GRAY)
COUNTS = GREY.astype(np.uint16) * 3 + 7001


def decode(fields, **changes):
    return decode_image(build(COMPRESSED_IMAGE if "format" in fields else IMAGE, fields | changes))


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_encoding_gives_the_same_picture(encoding):
    pixels = to_8bit(decode(encoded_image(BGR, encoding)), thermal=False)
    assert largest_difference(pixels, GREY if encoding in MONO_ENCODINGS else BGR) <= 3


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_padding_and_byte_order_change_nothing(encoding):
    plain = decode(encoded_image(BGR, encoding))
    for padding, big_endian in [(0, True), (3, False), (64, False), (5, True)]:
        message = build(IMAGE, encoded_image(BGR, encoding, padding=padding, big_endian=big_endian))
        for pixels in (decode_image(message), decode_image(like_rclpy(message))):
            assert pixels.dtype == plain.dtype
            assert np.array_equal(pixels, plain)
            assert np.array_equal(scale_down(pixels, 32), scale_down(plain, 32))


@pytest.mark.parametrize("encoding", ["bgr8", "mono8", "mono16", "32FC1"])
def test_plain_pixels_are_not_copied(encoding):
    message = build(IMAGE, encoded_image(BGR, encoding, padding=8))
    assert np.shares_memory(decode_image(message), message.data)


def test_the_last_row_needs_no_padding():
    fields = encoded_image(BGR, "bgr8", padding=8)
    assert np.array_equal(decode(fields, data=fields["data"][:-8]), BGR)


def test_nv12_whose_step_counts_the_colour_plane():
    fields = encoded_image(BGR, "nv12")
    assert np.array_equal(decode(fields, step=96), decode(fields))


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_short_buffer_is_refused(encoding):
    fields = encoded_image(BGR, encoding)
    with pytest.raises(BadDataError, match=f"only {len(fields['data']) - 1} bytes"):
        decode(fields, data=fields["data"][:-1])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"encoding": "yuv444"}, "'yuv444' is not supported"),
        ({"encoding": "8UC2"}, "'8UC2' is not supported"),
        ({"encoding": ""}, "'' is not supported"),
        ({"step": 64}, "step of 64 bytes"),
        ({"height": 0}, "empty"),
        ({"encoding": "yuyv", "width": 63}, "odd size 63x48"),
        ({"encoding": "nv12", "height": 47}, "odd size 64x47"),
        ({"width": 8193, "height": 4320}, "past the limit"),
    ],
)
def test_a_refusal_names_its_cause(changes, cause):
    with pytest.raises(BadDataError, match=cause):
        decode(encoded_image(BGR, "bgr8"), **changes)


def test_8k_is_within_the_limit():
    pixels = np.zeros((4320, 8192), np.uint8)
    assert decode(image_fields(pixels)).shape == pixels.shape


@pytest.mark.parametrize(
    "format_text",
    [
        *("", "jpeg", "jpg", "png", "JPEG", "image/jpeg", "rgb8", "mono8", "rgb8; jpeg"),
        *("rgb8; jpeg compressed bgr8", "bgra8; jpeg compressed bgr8", "bgr8; jpeg compressed "),
        *("rgb16; png compressed bgr16", "16UC1; png compressed ", "yuv422; jpeg compressed mono8"),
        "bayer_rggb8; jpeg compressed mono8",
    ],
)
def test_compressed_images_are_read_by_content(format_text):
    assert largest_difference(decode(compressed_image(BGR, ".jpg", format_text)), BGR) <= 5
    assert largest_difference(decode(compressed_image(GREY, ".jpg", format_text)), GREY) <= 2
    assert np.array_equal(decode(compressed_image(COUNTS, ".png", format_text)), COUNTS)


@pytest.mark.parametrize(
    ("pixels", "extension"),
    [
        *((BGR, extension) for extension in (".png", ".tiff", ".bmp", ".ppm", ".webp")),
        (BGR.astype(np.uint16) * 257, ".png"),
        (COUNTS, ".tiff"),
        (COUNTS.astype(np.float32), ".tiff"),
    ],
)
def test_lossless_files_keep_their_depth(pixels, extension):
    decoded = decode(compressed_image(pixels, extension))
    assert decoded.dtype == pixels.dtype
    assert np.array_equal(decoded, pixels)


def test_alpha_is_dropped():
    assert np.array_equal(decode(compressed_image(np.dstack([BGR, GREY]), ".png")), BGR)


@pytest.mark.parametrize(
    ("extension", "format_text"),
    [(".png", "rgb8; png compressed rgb8"), (".tiff", "rgb8; tiff compressed ")],
)
def test_pixels_that_image_transport_stored_as_rgb(extension, format_text):
    assert np.array_equal(decode(compressed_image(BGR[..., ::-1], extension, format_text)), BGR)


@pytest.mark.parametrize(
    ("encoding", "extension"), [("bayer_grbg8", ".png"), ("bayer_rggb16", ".tiff")]
)
def test_a_compressed_mosaic_is_demosaiced(encoding, extension):
    raw = encoded_image(BGR, encoding)
    mosaic = decode(raw, encoding="mono" + encoding[10:])
    fields = compressed_image(mosaic, extension, f"{encoding}; {extension[1:]} compressed ")
    assert np.array_equal(decode(fields), decode(raw))


def test_a_jpeg_of_a_16_bit_mosaic_is_demosaiced():
    mosaic = decode(encoded_image(BGR, "bayer_rggb8"), encoding="mono8")
    pixels = decode(compressed_image(mosaic, ".jpg", "bayer_rggb16; jpeg compressed "))
    assert largest_difference(pixels, BGR) <= 10


def test_exif_rotation_is_ignored():
    exif, file = PIL.Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    PIL.Image.fromarray(BGR[..., ::-1]).save(file, "JPEG", exif=exif, quality=95)
    pixels = decode({"format": "jpeg", "data": np.frombuffer(file.getvalue(), np.uint8)})
    assert largest_difference(pixels, BGR) <= 5


@pytest.mark.parametrize("extension", [".jpg", ".png"])
@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.95])
def test_a_file_cut_short_is_refused(extension, share):
    noise = np.random.default_rng(0).integers(0, 256, (96, 128, 3), np.uint8)
    fields = compressed_image(noise, extension)
    with pytest.raises(BadDataError, match="cut short"):
        decode(fields, data=fields["data"][: int(share * len(fields["data"]))])


def test_a_jpeg_in_a_larger_driver_buffer():
    fields = compressed_image(BGR)
    assert np.array_equal(decode(fields, data=np.pad(fields["data"], (0, 999))), decode(fields))


def test_video_is_refused_by_name():
    with pytest.raises(BadDataError, match="h264"):
        decode({"format": "h264", "data": [0, 0, 0, 1, 0x67, *range(100)]})


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [7000, 10000, 60000])
def test_a_huge_file_is_refused_from_its_header(side):
    png = bytearray(compressed_image(GREY, ".png")["data"])
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    jpeg = bytearray(compressed_image(GREY)["data"])
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, side, side)
    for data in (png, jpeg):
        with pytest.raises(BadDataError, match="past the limit"):
            decode({"format": "", "data": data})


@pytest.mark.parametrize("pixels", [BGR, GREY, COUNTS, BGR[5:20, ::2], COUNTS.astype(">u2")])
def test_published_images_survive_serialisation(pixels):
    data = serialize(IMAGE, image_fields(pixels, 1_500_000_007, "front"))
    message = typestore().deserialize_cdr(data, IMAGE)
    assert (message.header.stamp.nanosec, message.header.frame_id) == (500_000_007, "front")
    assert np.array_equal(decode_image(message), pixels)


@pytest.mark.parametrize("pixels", [BGR, GREY])
def test_published_jpegs(pixels):
    assert largest_difference(decode(jpeg_fields(pixels, 0, "front")), pixels) <= 5


def assert_usable_or_refused(fields):
    try:
        pixels = decode(fields)
    except BadDataError as error:
        assert_one_sentence(error)
        return False
    assert pixels.size and pixels.shape[2:] in ((), (3,))
    for thermal in (False, True):
        assert to_8bit(scale_down(pixels, 20), thermal).dtype == np.uint8
        assert blind_reason(pixels, thermal) in (None, "black", "saturated", "covered")
    return True


def test_fuzzed_raw_images():
    rng = np.random.default_rng(1)
    encodings = [*ENCODINGS, "8SC3", "32SC1", "32SC4", "64FC3", "16S"]
    usable = 0
    for _ in range(600):
        fields = encoded_image(BGR, "rgba16") | {"encoding": str(rng.choice(encodings))}
        fields["data"] = damaged(rng.integers(0, 256, len(fields["data"]), np.uint8), rng)
        for name in rng.choice(["width", "height", "step", "is_bigendian"], 2, replace=False):
            fields[name] = odd_size(fields[name], rng)
        usable += assert_usable_or_refused(fields)
    assert 50 < usable < 550


@pytest.mark.filterwarnings("ignore:::PIL")
@pytest.mark.parametrize("extension", [".jpg", ".png", ".tiff", ".bmp", ".webp", ".pnm", ".jp2"])
def test_fuzzed_files(extension):
    rng = np.random.default_rng(2)
    usable = 0
    for _ in range(60):
        format_text = rng.choice(["", "rgb8; png compressed rgb8", "bayer_rggb8; png compressed"])
        fields = compressed_image((BGR, GREY)[rng.integers(2)], extension, str(format_text))
        data = damaged(fields["data"], rng, within=rng.choice([200, 10**6]))
        usable += assert_usable_or_refused(fields | {"data": data})
    assert usable < 60


def first_message(bag, type_name):
    with AnyReader([bag], default_typestore=typestore()) as reader:
        connections = [one for one in reader.connections if one.msgtype == type_name]
        return reader.deserialize(next(reader.messages(connections))[2], type_name)


def test_real_bags(dataset):
    bags = dataset("sensor_samples") / "bags"
    pixels = decode_image(first_message(bags / "compressed_jpg_ros1.bag", COMPRESSED_IMAGE))
    assert pixels.shape == (960, 1280, 3)
    with pytest.raises(BadDataError, match="only 30 bytes"):
        decode_image(first_message(bags / "short_image_db3", IMAGE))
    with pytest.raises(BadDataError, match="cut short"):
        decode_image(first_message(bags / "short_image_db3", COMPRESSED_IMAGE))
