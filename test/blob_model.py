"""A tiny real model in our ONNX contract, for tests that need a fast, predictable detector."""

import numpy as np
import onnx
from onnx import numpy_helper, parser

from vru_perception.detection.runtime.model_info import METADATA_KEY, DynamicSize, ModelInfo

BLOB_SCORE = 0.9
BLOB_INFO = ModelInfo(
    class_names=("person", "bicycle"),
    needs_nms=False,
    size=DynamicSize(stride_px=1, min_long_side_px=1, max_long_side_px=8192),
    recall_by_height_px=((2.0, 1.0),),
)
# One product of two such matrices takes about a millisecond on one core.
BALLAST_SIDE = 384
# A canvas shows each person up to four times.
MOST_BLOBS = 32

BLOB_GRAPH = """
blob (uint8[N, H, W, 3] image) => (float[N, K, 4] boxes, float[N, K, 2] scores) {
    pixels = Cast<to = 1>(image)
    blue, green, red = Split<axis = 3>(pixels)
    darkest = Min(blue, green, red)
    is_bright = Greater(darkest, bright_level)
    bright_nhw1 = Cast<to = 1>(is_bright)
    bright = Squeeze(bright_nhw1, axis_3)

    above = Pad(bright, one_down)
    beside = Pad(bright, one_right)
    covered = Max(above, beside)
    corners = Sub(bright, covered)
    flat = Flatten(corners)
    padded = Pad(flat, room_for_most)
    strengths, places = TopK(padded, most)
    found_nk = Relu(strengths)
    found = Unsqueeze(found_nk, axis_2)

    size = Shape(image)
    row_count = Gather(size, index_1)
    column_count = Gather(size, index_2)
    any_row = Div(places, column_count)
    row = Mod(any_row, row_count)
    column = Mod(places, column_count)
    by_column = Transpose<perm = [0, 2, 1]>(bright)
    x1, x2 = blob.extent(bright, row, column, column_count, axis_2, zero, one)
    y1, y2 = blob.extent(by_column, column, row, row_count, axis_2, zero, one)
    boxes = Concat<axis = 2>(x1, y1, x2, y2)
    clean_scores = Mul(found, class_scores)

    seed = ReduceMax<axes = [1]>(found)
    load_0 = Mul(seed, ballast)
    BALLAST
    load = ReduceMax<axes = [1, 2]>(load_LAST)
    nothing = Min(load, zero)
    scores = Add(clean_scores, nothing)
}

<domain: "blob", opset_import: ["" : 17]>
extent (bright, line, from, count, last_axis, zero, one) => (start, end) {
    line_nk1 = Unsqueeze(line, last_axis)
    lines = GatherND<batch_dims = 1>(bright, line_nk1)
    from_nk1 = Unsqueeze(from, last_axis)
    start = Cast<to = 1>(from_nk1)
    length = Cast<to = 1>(count)
    positions = Range(zero, length, one)
    is_before = Less(positions, start)
    is_bright = Greater(lines, zero)
    goes_on = Or(is_before, is_bright)
    stops = Where(goes_on, length, positions)
    end = ReduceMin<axes = [2]>(stops)
}
"""


def write_model(path, graph_text, constants, metadata):
    """Writes a graph given in ONNX's text syntax."""
    header = '<ir_version: 8, opset_import: ["" : 17, "blob" : 1]>'
    model = parser.parse_model(header + graph_text)
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()
    )
    onnx.helper.set_model_props(model, metadata)
    onnx.save(model, path)
    return path


def write_blob_model(path, ballast=0, size=BLOB_INFO.size, batch_size="N"):
    """The model reports each bright rectangle (all channels over 200) as a person.

    `ballast` adds about that many milliseconds of work on one core for each image.
    """
    steps = round(ballast)
    side = BALLAST_SIDE if steps else 1
    products = "\n".join(f"load_{i + 1} = MatMul(load_{i}, ballast)" for i in range(steps))
    constants = {
        "bright_level": np.float32(200),
        "zero": np.float32(0),
        "one": np.float32(1),
        "index_1": np.int64(1),
        "index_2": np.int64(2),
        "axis_3": np.int64([3]),
        "axis_2": np.int64([2]),
        "one_down": np.int64([0, 1, 0, 0, -1, 0]),
        "one_right": np.int64([0, 0, 1, 0, 0, -1]),
        "most": np.int64([MOST_BLOBS]),
        "room_for_most": np.int64([0, 0, 0, MOST_BLOBS]),
        "class_scores": np.float32([BLOB_SCORE, 0]),
        "ballast": np.eye(side, dtype=np.float32),
    }
    graph = BLOB_GRAPH.replace("BALLAST", products).replace("LAST", str(steps))
    sides = f"{size.height_px}, {size.width_px}" if size.policy == "fixed" else "H, W"
    graph = graph.replace("H, W", sides).replace("[N,", f"[{batch_size},")
    info = BLOB_INFO.model_copy(update={"size": size})
    return write_model(path, graph, constants, {METADATA_KEY: info.model_dump_json()})


def street(width=320, height=240, lefts=(0.25,)):
    image = np.tile(np.linspace(90, 130, width).astype(np.uint8), (height, 1))
    for left in lefts:
        image[height // 4 : height // 2, int(left * width) : int((left + 0.05) * width)] = 255
    return image
