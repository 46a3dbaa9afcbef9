"""The messages between stages. Each mirrors the dataclass of the same name, field for field."""

from dataclasses import is_dataclass
from functools import cache
from typing import Annotated, Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.messages.fields import Fields
from vru_perception.messages.images import decode_image, image_fields

Record = TypeVar("Record")


def stage_type_name(record_class: type) -> str:
    return f"vru_perception_msgs/msg/{record_class.__name__}"


def stage_fields(record: Any) -> Fields:
    hints = _hints(record.__class__)
    return {name: _write(getattr(record, name), hint) for name, hint in hints.items()}


def read_stage(message: Any, record_class: type[Record]) -> Record:
    hints = _hints(record_class)  # type: ignore[arg-type]
    return record_class(**{n: _read(getattr(message, n), hint) for n, hint in hints.items()})


@cache
def _hints(record_class: type) -> dict[str, Any]:
    return get_type_hints(record_class, include_extras=True)


def _write(value: Any, hint: Any) -> Any:
    if is_dataclass(hint):
        return stage_fields(value)
    if get_origin(hint) is list:
        return [_write(item, get_args(hint)[0]) for item in value]
    # An array with no stated shape is a picture.
    return image_fields(value) if hint == Array else value


def _read(value: Any, hint: Any) -> Any:
    if isinstance(hint, type) and is_dataclass(hint):
        return read_stage(value, hint)
    if get_origin(hint) is list:
        return [_read(item, get_args(hint)[0]) for item in value]
    if get_origin(hint) is Annotated:
        _, dtype, shape = get_args(hint)
        return np.asarray(value, dtype).reshape(shape)
    return decode_image(value) if hint == Array else hint(value)
