"""Our images against the real cv_bridge, which runs in the system's Python with its own NumPy."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from encodings_and_layouts import (
    BAYER_ENCODINGS,
    COMPRESSED_IMAGE,
    IMAGE,
    compressed_image,
    encoded_image,
)

from vru_perception.messages.images import decode_image, image_fields, jpeg_fields
from vru_perception.messages.typestore import build

SYSTEM_PYTHON = "/usr/bin/python3"
RNG = np.random.default_rng(0)
BGR = RNG.integers(0, 256, (18, 24, 3), np.uint8)
COUNTS = RNG.integers(0, 65536, (18, 24), np.uint16)
PUBLISHED = {"bgr8": BGR, "mono8": BGR[..., 0], "mono16": COUNTS}

COLOUR_ENCODINGS = [
    *(f"{order}{bits}" for order in ("rgb", "bgr", "rgba", "bgra") for bits in (8, 16)),
    *BAYER_ENCODINGS,
    "yuv422",
]
DEPTHS = {"8U": 1, "8S": 1, "16U": 2, "16S": 2, "32S": 4, "32F": 4, "64F": 8}


def random_image(encoding, step, big_endian):
    fields = encoded_image(BGR, "mono8", big_endian=big_endian)
    data = RNG.integers(0, 256, step * len(BGR), np.uint8)
    return fields | {"encoding": encoding, "step": step, "data": data}


def decoding_cases():
    """By name, a message's fields and the encoding to ask cv_bridge for."""
    cases = {}
    for big_endian in (False, True):
        order = "big" if big_endian else "little"
        for encoding in [*COLOUR_ENCODINGS, "mono8", "mono16"]:
            fields = random_image(encoding, encoded_image(BGR, encoding)["step"], big_endian)
            colour = "bgr16" if "16" in encoding else "bgr8"
            cases[f"{encoding}-{order}"] = fields, encoding if "mono" in encoding else colour
        for depth, size in DEPTHS.items():
            for channels in (1, 3, 4):
                fields = random_image(f"{depth}C{channels}", 24 * size * channels, big_endian)
                cases[f"{depth}C{channels}-{order}"] = fields, "passthrough"
    for extension in (".jpg", ".png", ".tiff", ".bmp"):
        cases[f"colour{extension}"] = compressed_image(BGR, extension), "bgr8"
    cases["counts.png"] = compressed_image(COUNTS, ".png"), "passthrough"
    for encoding, pixels in PUBLISHED.items():
        cases[f"published-{encoding}"] = image_fields(pixels), encoding
    cases["published-colour-jpeg"] = jpeg_fields(BGR), "bgr8"
    cases["published-grey-jpeg"] = jpeg_fields(PUBLISHED["mono8"]), "passthrough"
    return cases


CASES = decoding_cases()


@pytest.fixture(scope="module")
def cv_bridge(tmp_path_factory):
    """cv_bridge's answer to each case. The empty environment hides ROS 2 and our own packages."""
    probe = [SYSTEM_PYTHON, "-c", "import importlib.util as u; exit(not u.find_spec('cv_bridge'))"]
    if not Path(SYSTEM_PYTHON).exists() or subprocess.run(probe, env={}).returncode:
        pytest.skip(f"{SYSTEM_PYTHON} has no cv_bridge: install python3-cv-bridge")
    requests = {encoding: {"publish": encoding} for encoding in PUBLISHED}
    arrays = dict(PUBLISHED)
    for name, (fields, wanted) in CASES.items():
        requests[name] = {key: fields[key] for key in fields.keys() - {"header", "data"}}
        requests[name]["wanted"], arrays[name] = wanted, fields["data"]
    folder = tmp_path_factory.mktemp("cv_bridge")
    np.savez(folder / "requests.npz", requests=json.dumps(requests), **arrays)
    script = Path(__file__).with_name("cv_bridge_reference.py")
    command = [SYSTEM_PYTHON, script, "requests.npz", "answers.npz"]
    subprocess.run(command, env={}, cwd=folder, check=True, timeout=120)
    with np.load(folder / "answers.npz") as answers:
        return dict(answers)


@pytest.mark.parametrize("name", CASES)
def test_decoding_equals_cv_bridge(cv_bridge, name):
    fields, expected = CASES[name][0], cv_bridge[name]
    assert expected.dtype.kind != "U", expected
    pixels = decode_image(build(COMPRESSED_IMAGE if "format" in fields else IMAGE, fields))
    assert pixels.dtype.name == expected.dtype.name
    without_alpha = expected[..., :3] if expected.ndim == 3 else expected
    assert np.array_equal(pixels, without_alpha, equal_nan=True)


@pytest.mark.parametrize("encoding", PUBLISHED)
def test_publishing_equals_cv_bridge(cv_bridge, encoding):
    fields = image_fields(PUBLISHED[encoding])
    layout = [fields[name] for name in ("height", "width", "step", "is_bigendian")]
    assert fields["encoding"] == encoding
    assert np.array_equal(np.append(layout, fields["data"]), cv_bridge[encoding])
