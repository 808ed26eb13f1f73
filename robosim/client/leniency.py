"""JSON as MATLAB, Octave and R write it. They do not tell 1 from 1.0, or from [1]."""

from functools import cache
from typing import Any

from msgspec import inspect

_LISTS = (inspect.CollectionType, inspect.TupleType)

_type_info = cache(inspect.type_info)


def as_meant(data: Any, kind: Any) -> Any:
    """Return plain data with whole numbers and lists where `kind` takes nothing else."""
    return _as_meant(data, _type_info(kind))


def _as_meant(value: Any, node: inspect.Type) -> Any:
    options = node.types if isinstance(node, inspect.UnionType) else (node,)

    def first(*kinds: type) -> Any:
        return next((it for it in options if isinstance(it, kinds)), None)

    if isinstance(value, dict):
        for record in options:
            if isinstance(record, inspect.StructType) and (
                len(options) == 1 or record.tag == value.get(record.tag_field)
            ):
                fields = {field.encode_name: field.type for field in record.fields}
                return {
                    key: _as_meant(it, fields[key]) if key in fields else it
                    for key, it in value.items()
                }
        if table := first(inspect.DictType):
            return {key: _as_meant(it, table.value_type) for key, it in value.items()}
    elif isinstance(value, list):
        if row := first(inspect.CollectionType):
            item = row.item_type
            if isinstance(item, _LISTS) and value and not isinstance(value[0], list):
                return [_as_meant(value, item)]  # a matrix of one row
            return [_as_meant(it, item) for it in value]
        if (row := first(inspect.TupleType)) and len(value) == len(row.item_types):
            return [_as_meant(*pair) for pair in zip(value, row.item_types, strict=True)]
    elif type(value) in (int, float) and first(inspect.FloatType):
        return value
    elif type(value) in (int, float) and first(inspect.IntType, inspect.LiteralType):
        return int(value) if value % 1 == 0 and abs(value) <= 2**53 else value
    if type(value) in (int, float, dict) and (row := first(inspect.CollectionType)):
        return [_as_meant(value, row.item_type)]
    return value
