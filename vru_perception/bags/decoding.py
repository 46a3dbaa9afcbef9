"""Turns a channel's bytes into ROS 2 messages, whichever ROS recorded them."""

import re
import struct
from functools import cache, cached_property
from typing import Any

from rosbags.convert.converter import STATIC_MSGTYPE_RENAMES, migrate_message
from rosbags.serde import SerdeError
from rosbags.typesys import (
    Stores,
    TypesysError,
    get_types_from_idl,
    get_types_from_msg,
    get_typestore,
)
from rosbags.typesys.msg import normalize_msgtype
from rosbags.typesys.store import Typestore

from vru_perception.bags.storage import MAX_RECORD_BYTES, ZSTD_MAGIC, Channel, decompress
from vru_perception.base.errors import BadDataError
from vru_perception.messages.typestore import deserialize, typestore

_TYPE_NAME = re.compile(r"\w+(/\w+){1,2}")
_CORRUPT = (SerdeError, struct.error, ValueError, IndexError, OverflowError, AssertionError)


def holds_ros_messages(channel: Channel) -> bool:
    return channel.encoding in ("cdr", "ros1") and bool(_TYPE_NAME.fullmatch(channel.type_name))


@cache
def _humble() -> Typestore:
    return get_typestore(Stores.ROS2_HUMBLE)


class Decoder:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._is_ros1 = channel.encoding == "ros1"
        # ROS 2 spells out `msg`, `srv` or `action`; ROS 1 does not.
        name = channel.type_name
        self._recorded_name = normalize_msgtype(name) if name.count("/") == 1 else name
        self._migrations: dict[str, object] = {}
        self.type_name = STATIC_MSGTYPE_RENAMES.get(self._recorded_name, self._recorded_name)
        self.topic = "/" + channel.topic.lstrip("/")

    def decode(self, data: bytes) -> Any:
        try:
            if self._is_ros1:
                return self._decode_ros1(data)
            return self._decode_cdr(memoryview(self.cdr(data)))
        except _CORRUPT as error:
            raise self._corrupt() from error

    def cdr(self, data: bytes) -> bytes:
        try:
            if not self._is_ros1:
                # CDR starts with a zero byte, so rosbag2's per-message compression shows itself.
                compressed = data.startswith(ZSTD_MAGIC)
                return decompress(data, "zstd", MAX_RECORD_BYTES) if compressed else data
            if self.type_name in typestore().types:
                return bytes(typestore().serialize_cdr(self._decode_ros1(data), self.type_name))
            return bytes(self._ros1_with_ros2_header.ros1_to_cdr(data, self._recorded_name))
        except _CORRUPT as error:
            raise self._corrupt() from error

    def _decode_cdr(self, data: memoryview) -> Any:
        if self._embedded:
            return deserialize(self._embedded, data, self.type_name)
        if self.type_name not in typestore().types:
            raise self._undefined()
        try:
            return deserialize(typestore(), data, self.type_name)
        except SerdeError:
            # Humble embeds no definitions, and a few of its types have fewer fields.
            if self.type_name not in _humble().types:
                raise
            return deserialize(_humble(), data, self.type_name)

    def _decode_ros1(self, data: bytes) -> Any:
        store = self._ros1_store
        message = store.deserialize_ros1(memoryview(data), self._recorded_name)
        if self.type_name not in typestore().types:
            return message
        return migrate_message(
            store, typestore(), self._recorded_name, self.type_name, self._migrations, message
        )

    @cached_property
    def _ros1_store(self) -> Typestore:
        store = self._embedded or get_typestore(Stores.ROS1_NOETIC)
        if self._recorded_name not in store.types:
            raise self._undefined()
        return store

    @cached_property
    def _ros1_with_ros2_header(self) -> Typestore:
        """What `ros1_to_cdr` needs: it skips a header's sequence number by itself."""
        shared = ("std_msgs/msg/Header", "builtin_interfaces/msg/Time")
        store = get_typestore(Stores.EMPTY)
        store.register(
            {**self._ros1_store.fielddefs, **{name: typestore().fielddefs[name] for name in shared}}
        )
        return store

    @cached_property
    def _embedded(self) -> Typestore | None:
        """The bag's own definition, unless it is absent or unusable."""
        text = self._channel.definition
        if not text.strip():
            return None
        store = get_typestore(Stores.EMPTY)
        try:
            if self._channel.definition_encoding.endswith("idl"):
                types = {}
                for section in re.split(r"^={80}\nIDL: .*\n", text, flags=re.MULTILINE):
                    types.update(get_types_from_idl(section) if section.strip() else {})
            else:
                types = get_types_from_msg(text, self._recorded_name)
            store.register(types)
            store.get_msgdef(self._recorded_name)
        except (TypesysError, KeyError, SyntaxError, RecursionError, *_CORRUPT):
            return None
        return store

    def _corrupt(self) -> BadDataError:
        return BadDataError(f"A message on {self.topic} is not a valid {self.type_name}.")

    def _undefined(self) -> BadDataError:
        return BadDataError(
            f"The bag holds no usable definition of {self.type_name}, the type of {self.topic}."
        )
