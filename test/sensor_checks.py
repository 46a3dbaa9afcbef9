"""Checks that the tests of the sensor decoders share."""

import array
import copy

import numpy as np

EDGE_SIZES = [0, 1, 2, 3, 5, 255, 65536, 2**31 - 1, 2**32 - 1]


def like_rclpy(message):
    """The message with its bytes in an array.array, as rclpy holds them."""
    message = copy.copy(message)
    message.data = array.array("B", message.data.tobytes())
    return message


def damaged(data, rng, within=None):
    """The bytes with a few overwritten, and sometimes cut short."""
    data = data.copy()
    data[rng.integers(0, min(within or len(data), len(data)), 4)] = rng.choice([0, 127, 255], 4)
    return data[: rng.integers(len(data))] if rng.random() < 0.3 else data


def odd_size(size, rng):
    return int(rng.choice([*EDGE_SIZES, max(size - 1, 0), size + 1, size // 2, 2 * size]))


def assert_one_sentence(error):
    text = str(error)
    assert text[0].isupper() and text.endswith("."), text
    assert "\n" not in text and ". " not in text, text


def largest_difference(first, second):
    assert first.shape == second.shape
    return np.abs(first.astype(float) - second).max()
