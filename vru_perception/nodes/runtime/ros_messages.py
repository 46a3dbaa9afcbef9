"""Builds rclpy messages from the dicts of fields that `messages` writes."""

from array import array
from collections.abc import Callable, Mapping
from functools import cache, partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from rosidl_parser import definition
from rosidl_runtime_py.utilities import get_message

_TYPE_CODES = {
    "float": "f",
    "double": "d",
    "int8": "b",
    "uint8": "B",
    "int16": "h",
    "uint16": "H",
    "int32": "i",
    "uint32": "I",
    "int64": "q",
    "uint64": "Q",
}


def build(message_class: Any, fields: Mapping[str, Any]) -> Any:
    converters = _converters(message_class)
    return message_class(**{name: converters[name](value) for name, value in fields.items()})


def missing_package(type_name: str) -> str:
    """What to do if this ROS lacks the type's package, as many lack radar_msgs. Else empty."""
    package = type_name.partition("/")[0]
    return "" if find_spec(package) else f"{package} is not installed; install it and launch again."


@cache
def _converters(message_class: Any) -> dict[str, Callable[[Any], Any]]:
    names = message_class.get_fields_and_field_types()
    return dict(zip(names, map(_converter, message_class.SLOT_TYPES), strict=True))


def _converter(slot: Any) -> Callable[[Any], Any]:
    if isinstance(slot, definition.NamespacedType):
        return partial(build, get_message("/".join(slot.namespaced_name())))
    if isinstance(slot, definition.AbstractString):
        return str
    if isinstance(slot, definition.BasicType):
        return {"boolean": bool, "float": float, "double": float}.get(slot.typename, int)
    if code := _TYPE_CODES.get(getattr(slot.value_type, "typename", "")):
        if isinstance(slot, definition.Array):
            return lambda values: np.array(values, code).ravel()
        return partial(_as_array, code)
    convert = _converter(slot.value_type)
    return lambda items: [convert(item) for item in items]


def _as_array(code: str, values: Any) -> array:
    """rclpy takes an array.array as it is, and checks anything else element by element."""
    packed = array(code)
    packed.frombytes(np.ascontiguousarray(values, code).ravel().view(np.uint8).data)
    return packed
