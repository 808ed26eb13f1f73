"""The two forms of a message: JSON, and MessagePack with packed arrays."""

import math
import os
import struct
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

import msgspec
import numpy as np
from msgspec import inspect
from msgspec.msgpack import Ext

from robosim.arrays import Array, Data
from robosim.checking import explained
from robosim.client.protocol import OnlyId, RequestId
from robosim.errors import BadInput

SECOND_READING_BYTES = 1_000_000  # reading more without types would hold the service up

# An array is a MessagePack extension: this header, and then its numbers row by row.
ARRAY_CODE = 1
_HEADER = struct.Struct("<3sB3I")  # numpy's name for the type, the number of axes, and their sizes
_DTYPES = {
    name.encode(): np.dtype(name)
    for name in ("|b1", "|i1", "|u1", "<i2", "<u2", "<i4", "<u4", "<i8", "<u8", "<f4", "<f8")
}


def is_packed(message: bytes) -> bool:
    """Tell MessagePack from JSON, which cannot start with these bytes."""
    return b"\x80" <= message[:1] < b"\xe0"


def encode(message: Data, packed: bool) -> bytes:
    return (_MSGPACK if packed else _JSON).encode(message)


@cache
def reader(kind: Any) -> Callable[[bytes], Any]:
    """Return what reads a request of this kind in either form, or raises BadInput."""
    decoders = msgspec.json.Decoder(kind).decode, msgspec.msgpack.Decoder(kind).decode

    def parse(message: bytes) -> Any:
        try:
            return decoders[is_packed(message)](message)
        except msgspec.ValidationError:
            if is_packed(message) or len(message) > SECOND_READING_BYTES:
                raise
        return msgspec.convert(as_meant(msgspec.json.decode(message), kind), kind)

    def read(message: bytes) -> Any:
        try:
            return parse(message)
        except msgspec.ValidationError as error:
            raise explained(error, kind) from None
        except (msgspec.DecodeError, ValueError, OverflowError) as error:
            raise BadInput(f"a request is one JSON object or MessagePack map: {error}") from None
        except RecursionError:
            raise BadInput("the request is nested too deeply") from None

    return read


def decode(message: bytes, kind: Any) -> Any:
    return reader(kind)(message)


def id_in(message: bytes) -> RequestId:
    """Return a request's id, if that much of it can be read."""
    with suppress(BadInput):
        return decode(message, OnlyId).id
    return None


def unpack(message: bytes) -> Data:
    """Read a MessagePack reply. Its arrays are read-only views of the message."""
    return _REPLIES.decode(message)


def unpack_array(code: int, data: Any) -> Array:
    try:
        if code == ARRAY_CODE:
            dtype, shape, size = _layout(bytes(data[: _HEADER.size]))
            if len(data) == _HEADER.size + size:
                return np.ndarray(shape, dtype, data, _HEADER.size)
    except (struct.error, KeyError, ValueError):
        pass
    raise BadInput("a packed array has a wrong type or header, or data of another length")


@lru_cache(256)
def _layout(header: bytes) -> tuple[np.dtype[Any], tuple[int, ...], int]:
    name, dimensions, *sides = _HEADER.unpack(header)
    dtype, shape = _DTYPES[name], tuple(sides[:dimensions])
    return dtype, shape, dtype.itemsize * math.prod(shape)


@lru_cache(256)
def _header(dtype: np.dtype[Any], shape: tuple[int, ...]) -> bytes:
    return _HEADER.pack(dtype.str.encode(), len(shape), *(*shape, 0, 0, 0)[:3])


def _pack_array(value: Array) -> Any:
    if not value.ndim:
        return value.item()
    return Ext(ARRAY_CODE, _header(value.dtype, value.shape) + value.tobytes())


_MSGPACK = msgspec.msgpack.Encoder(enc_hook=_pack_array)
_JSON = msgspec.json.Encoder(enc_hook=lambda value: value.tolist())
_REPLIES = msgspec.msgpack.Decoder(ext_hook=unpack_array)


def plain(value: Any) -> Any:
    """Return settings as people write them in Python, as the plain data that a scene file holds."""
    if isinstance(value, Mapping):
        return {str(key): plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(entry) for entry in value]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, msgspec.Struct):
        return plain(msgspec.to_builtins(value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value


# JSON as MATLAB, Octave and R write it. They do not tell 1 from 1.0, or from [1].

_LISTS = (inspect.CollectionType, inspect.TupleType)

_type_info = cache(inspect.type_info)


def as_meant(data: Any, kind: Any) -> Any:
    """Return plain data with whole numbers and lists where `kind` takes nothing else."""
    return _as_meant(data, _type_info(kind))


def _as_meant(value: Any, node: inspect.Type) -> Any:
    options = node.types if isinstance(node, inspect.UnionType) else (node,)

    def first(*kinds: type) -> Any:
        return next((option for option in options if isinstance(option, kinds)), None)

    if isinstance(value, dict):
        for record in options:
            if isinstance(record, inspect.StructType) and (
                len(options) == 1 or record.tag == value.get(record.tag_field)
            ):
                fields = {field.encode_name: field.type for field in record.fields}
                return {
                    key: _as_meant(entry, fields[key]) if key in fields else entry
                    for key, entry in value.items()
                }
        if table := first(inspect.DictType):
            return {key: _as_meant(entry, table.value_type) for key, entry in value.items()}
    elif isinstance(value, list):
        if row := first(inspect.CollectionType):
            item = row.item_type
            if isinstance(item, _LISTS) and value and not isinstance(value[0], list):
                return [_as_meant(value, item)]  # a matrix of one row
            return [_as_meant(entry, item) for entry in value]
        if (row := first(inspect.TupleType)) and len(value) == len(row.item_types):
            return [_as_meant(*pair) for pair in zip(value, row.item_types, strict=True)]
    elif type(value) in (int, float) and first(inspect.FloatType):
        return value
    elif type(value) in (int, float) and first(inspect.IntType, inspect.LiteralType):
        return int(value) if value % 1 == 0 and abs(value) <= 2**53 else value
    if type(value) in (int, float, dict) and (row := first(inspect.CollectionType)):
        return [_as_meant(value, row.item_type)]
    return value
