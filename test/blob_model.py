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
)
# One product of two such matrices takes about a millisecond on one core.
BALLAST_SIDE = 384

BLOB_GRAPH = """
blob (uint8[N, H, W, 3] image) => (float[N, 2, 4] boxes, float[N, 2, 2] scores) {
    pixels = Cast<to = 1>(image)
    blue, green, red = Split<axis = 3>(pixels)
    darkest = Min(blue, green, red)
    is_bright = Greater(darkest, bright_level)
    bright_nhw1 = Cast<to = 1>(is_bright)
    bright = Squeeze(bright_nhw1, axis_3)

    size = Shape(image)
    row_count = Gather(size, index_1)
    column_count = Gather(size, index_2)
    height = Cast<to = 1>(row_count)
    width = Cast<to = 1>(column_count)
    ys = Range(zero, height, one)
    xs = Range(zero, width, one)
    middle = Div(width, two)
    is_left = Less(xs, middle)
    is_side = Xor(is_left, left_right)
    sides = Cast<to = 1>(is_side)

    any_in_column = ReduceMax<axes = [1]>(bright)
    columns = Mul(any_in_column, sides)
    sides_by_column = Transpose(sides)
    count_in_row = MatMul(bright, sides_by_column)
    count_by_side = Transpose<perm = [0, 2, 1]>(count_in_row)
    rows = Min(count_by_side, one)

    x1, x2 = blob.extent(columns, xs, width, one)
    y1, y2 = blob.extent(rows, ys, height, one)
    boxes = Concat<axis = 2>(x1, y1, x2, y2)
    found = ReduceMax<axes = [2]>(columns)
    clean_scores = Mul(found, class_scores)

    seed = ReduceMax<axes = [1]>(found)
    load_0 = Mul(seed, ballast)
    BALLAST
    load = ReduceMax<axes = [1, 2]>(load_LAST)
    nothing = Min(load, zero)
    scores = Add(clean_scores, nothing)
}

<domain: "blob", opset_import: ["" : 17]>
extent (mask, positions, length, one) => (start, end) {
    from_end = Sub(length, positions)
    marked_from_end = Mul(mask, from_end)
    furthest_from_end = ReduceMax<axes = [2]>(marked_from_end)
    start = Sub(length, furthest_from_end)
    after = Add(positions, one)
    marked_after = Mul(mask, after)
    end = ReduceMax<axes = [2]>(marked_after)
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
    """The model reports the bright pixels (all channels over 200) of each half as one person.

    `ballast` adds about that many milliseconds of work on one core for each image.
    """
    steps = round(ballast)
    side = BALLAST_SIDE if steps else 1
    products = "\n".join(f"load_{i + 1} = MatMul(load_{i}, ballast)" for i in range(steps))
    constants = {
        "bright_level": np.float32(200),
        "zero": np.float32(0),
        "one": np.float32(1),
        "two": np.float32(2),
        "index_1": np.int64(1),
        "index_2": np.int64(2),
        "axis_3": np.int64([3]),
        "left_right": [[False], [True]],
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
