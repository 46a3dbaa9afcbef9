"""Views into the byte buffers of images and clouds."""

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.errors import BadDataError


def strided_view(
    data: Array,
    dtype: np.dtype,
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    name: str,
    offset: int = 0,
) -> Array:
    """The values that lie in `data`, without a copy. The last row may lack its padding."""
    last = sum((length - 1) * stride for length, stride in zip(shape, strides, strict=True))
    needed = offset + last + dtype.itemsize
    if data.size < needed:
        raise BadDataError(
            f"The {name} holds only {data.size} bytes, but its size needs at least {needed}."
        )
    return np.ndarray(shape, dtype, data, offset, strides)


def ordered(type_code: str, big_endian: bool) -> np.dtype:
    return np.dtype(type_code).newbyteorder(">" if big_endian else "<")


def as_bytes(values: Array, type_code: str) -> Array:
    """A little-endian `uint8[]` field."""
    return np.ascontiguousarray(values, ordered(type_code, False)).reshape(-1).view(np.uint8)
