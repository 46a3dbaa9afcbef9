"""Rewrites a float graph so that it loses less to int8, and computes the same but for rounding.

A tensor has one int8 scale, so a channel with a small range gets few levels; and rounding each
weight alone adds errors that a smooth input sums. In a MobileNet each costs points of accuracy.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import onnx
import onnxruntime
from numpy.lib.stride_tricks import sliding_window_view
from onnx import numpy_helper

from vru_perception.base.arrays import Array
from vru_perception.detection.runtime.model_info import INPUT_NAME

# What ONNX Runtime's 7-bit weights reach.
WEIGHT_LEVELS = 64
# A channel that is nearly dead in the examples may wake on another image.
MAX_GAIN = 16.0
# In all. Ten for each weight of the widest kernel; they take about 3 GB.
PATCHES = 9600
DAMPING = 0.01


def condition(model: onnx.ModelProto, names: Sequence[str], images: Sequence[Array]) -> None:
    """`names` are of the nodes that will be quantised."""
    convolutions = [n for n in model.graph.node if n.op_type == "Conv" and n.name in names]
    tensors = {each.name: each for each in model.graph.initializer}
    weights = {name: numpy_helper.to_array(each).copy() for name, each in tensors.items()}
    patches, ranges = _inputs_seen(model, convolutions, weights, images)
    for maker, readers in _private_links(model.graph, convolutions):
        range_ = ranges[readers[0].name]
        gains = (range_.max() / range_.clip(min=1e-9)).clip(max=MAX_GAIN)
        # A reader that mixes channels pays for the gain in its weights, so the two share it.
        if any(weights[reader.input[1]].shape[1] > 1 for reader in readers):
            gains = np.sqrt(gains)
        for name in maker.input[1:]:
            weights[name] = (weights[name].T * gains).T
        for reader in readers:
            kernels = weights[reader.input[1]]
            kernels /= gains.reshape((-1, 1, 1, 1) if kernels.shape[1] == 1 else (-1, 1, 1))
            patches[reader.name] *= gains[:, None]
    for node in convolutions:
        weights[node.input[1]] = _rounded(weights[node.input[1]], patches[node.name])
    for name, tensor in tensors.items():
        tensor.CopyFrom(numpy_helper.from_array(weights[name], name))


def _inputs_seen(
    model: onnx.ModelProto,
    convolutions: list[onnx.NodeProto],
    weights: dict[str, Array],
    images: Sequence[Array],
) -> tuple[dict[str, Array], dict[str, Array]]:
    """By node: some patches (patch, channel, tap) of its input, and each channel's range."""
    probe, inputs = onnx.ModelProto(), sorted({node.input[0] for node in convolutions})
    probe.CopyFrom(model)
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in inputs)
    session = onnxruntime.InferenceSession(probe.SerializeToString())
    random, patches, peaks = np.random.default_rng(0), defaultdict(list), defaultdict(list)
    for image in images:
        seen = dict(zip(inputs, session.run(inputs, {INPUT_NAME: image[None]}), strict=True))
        for node in convolutions:
            maps, side = seen[node.input[0]][0], weights[node.input[1]].shape[-1]
            padded = np.pad(maps, [(0, 0), (side // 2,) * 2, (side // 2,) * 2])
            rows, columns = (
                random.integers(size, size=PATCHES // len(images)) for size in maps.shape[1:]
            )
            down = sliding_window_view(padded, side, axis=1)
            windows = sliding_window_view(down, side, axis=2)[:, rows, columns]
            patches[node.name].append(windows.reshape(len(maps), -1, side**2).swapaxes(0, 1))
            peaks[node.name].append(np.abs(maps).max(axis=(1, 2)))
    ranges = {name: np.max(each, axis=0) for name, each in peaks.items()}
    return {name: np.concatenate(patches.pop(name)) for name in list(patches)}, ranges


def _private_links(
    graph: onnx.GraphProto, convolutions: list[onnx.NodeProto]
) -> list[tuple[onnx.NodeProto, list[onnx.NodeProto]]]:
    """Convolutions whose output, rectified or not, only other such convolutions read."""
    read_by, names, links = defaultdict(list), {node.name for node in convolutions}, []
    for node in graph.node:
        for name in node.input:
            read_by[name].append(node)
    for maker in convolutions:
        readers = read_by[maker.output[0]]
        if [reader.op_type for reader in readers] == ["Relu"]:
            readers = read_by[readers[0].output[0]]
        if readers and all(reader.name in names for reader in readers):
            links.append((maker, readers))
    return links


def _rounded(kernels: Array, patches: Array) -> Array:
    """Rounds one weight at a time, and lets the rest make up for it (Frantar et al. 2022)."""
    flat = kernels.reshape(len(kernels), -1).astype(float)
    is_depthwise = kernels.shape[1] == 1
    inputs = patches.swapaxes(0, 1) if is_depthwise else patches.reshape(1, len(patches), -1)
    moments = (inputs.swapaxes(1, 2) @ inputs).astype(float)
    floors = DAMPING * moments.diagonal(axis1=1, axis2=2).mean(axis=1) + 1e-6
    moments += floors[:, None, None] * np.eye(flat.shape[1])
    factors = np.linalg.cholesky(np.linalg.inv(moments))
    steps = np.abs(flat).max(axis=1).clip(min=1e-12) / WEIGHT_LEVELS
    # The largest weight sets the scale, so it must stay as it is.
    largest, peaks = np.abs(flat).argmax(axis=1), np.rint(flat / steps[:, None])
    for tap in range(flat.shape[1]):
        levels = np.rint(flat[:, tap] / steps).clip(-WEIGHT_LEVELS, WEIGHT_LEVELS)
        errors = flat[:, tap] - steps * np.where(largest == tap, peaks[:, tap], levels)
        flat[:, tap:] -= (errors / factors[:, tap, tap])[:, None] * factors[:, tap:, tap]
    return flat.reshape(kernels.shape).astype(np.float32)
