"""Plain data to typed, frozen records, with errors that name the key and the cure."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, inspect

from robosim.errors import BadInput, unknown

T = TypeVar("T")

# Every number has two bounds, which also keeps NaN and infinity out.
Real = Annotated[float, Meta(ge=-1e6, le=1e6)]
NonNegative = Annotated[float, Meta(ge=0, le=1e6)]
Positive = Annotated[float, Meta(gt=0, le=1e6)]
Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=0, le=10**12)]
PositiveCount = Annotated[int, Meta(ge=1, le=10**12)]
Seed = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Name = Annotated[str, Meta(max_length=200)]

_TYPE_WORDS = {
    "float": "a number",
    "int": "a whole number",
    "str": "text",
    "bool": "true or false",
    "array": "a list",
    "object": "a table",
    "null": "nothing",
}


class Record(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """Configuration that cannot change once checked, and in which a typo is an error."""


def keys_of(kind: type[msgspec.Struct]) -> list[str]:
    """Return a record's keys as files spell them."""
    return list(kind.__struct_encode_fields__)


def checked(data: Any, kind: type[T]) -> T:
    """Return `data` as a `kind`, or raise BadInput."""
    try:
        return msgspec.convert(data, kind)
    except msgspec.ValidationError as error:
        raise explained(error, kind) from None


def explained(error: msgspec.ValidationError, kind: Any) -> BadInput:
    """Reword a validation error for someone who wrote a file, not a program."""
    problem, _, place = str(error).partition(" - at `$")
    path = place.rstrip("`").lstrip(".")
    where = f"{path}: " if path else ""
    if stray := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
        return BadInput(f"{where}{unknown('key', stray[1], _keys_at(kind, path))}")
    if stray := re.fullmatch(r"Invalid enum value '(.*)'", problem, re.DOTALL):
        literals = [node for node in _types_at(kind, path) if isinstance(node, inspect.LiteralType)]
        choices = [str(value) for node in literals for value in node.values]
        return BadInput(f"{where}{unknown('value', stray[1], choices)}")
    if stray := re.fullmatch(r"Invalid value '(.*)'", problem, re.DOTALL):  # a record's tag
        nodes = _types_at(kind, path.rpartition(".")[0])
        tags = [str(node.tag) for node in nodes if isinstance(node, inspect.StructType)]
        return BadInput(f"{where}{unknown('value', stray[1], tags)}")
    problem = re.sub(r"`([\w |]+)`", _type_words, problem).replace("Object missing", "missing")
    return BadInput(f"{where}{problem[0].lower()}{problem[1:500]}")


def _type_words(match: re.Match[str]) -> str:
    return " or ".join(_TYPE_WORDS.get(name, f"'{name}'") for name in match[1].split(" | "))


def _keys_at(kind: Any, path: str) -> list[str]:
    records = [node for node in _types_at(kind, path) if isinstance(node, inspect.StructType)]
    return [field.encode_name for record in records for field in record.fields]


def _types_at(kind: Any, path: str) -> list[inspect.Type]:
    """Return the types that a value at `path`, such as `obstacles[2].size`, may have."""
    nodes = list(_leaves(inspect.type_info(kind)))
    for key in re.findall(r"\w+", re.sub(r"\[.*?\]", "", path)):
        records = [node for node in nodes if isinstance(node, inspect.StructType)]
        fields = [field for node in records for field in node.fields if field.encode_name == key]
        nodes = [leaf for field in fields for leaf in _leaves(field.type)]
    return nodes


def _leaves(node: inspect.Type) -> Iterator[inspect.Type]:
    """Look through unions and containers to the types inside them."""
    if isinstance(node, inspect.UnionType):
        for member in node.types:
            yield from _leaves(member)
    elif isinstance(node, inspect.CollectionType):
        yield from _leaves(node.item_type)
    elif isinstance(node, inspect.DictType):
        yield from _leaves(node.value_type)
    else:
        yield node
