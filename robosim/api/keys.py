"""Lists a record's keys, each with the comment beside it in the source as its meaning.

So the reference is written once, where the key is declared, and a plug-in's keys are in it too.
"""

import ast
import inspect
import io
import json
import textwrap
import tokenize
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import msgspec
from msgspec import inspect as types

from robosim.world.randomisation import Uniform


class Key(NamedTuple):
    name: str  # dotted, with [] for an entry of a list and NAME for one of a table
    value: Any  # msgspec.NODEFAULT if it must be given
    meaning: str
    origin: tuple[type, str]  # the class that declares it, and its name there


def keys_in(record: type, values: Any = None, prefix: str = "") -> Iterator[Key]:
    """Yield the keys of a record and of those within it, with `values` or else the defaults."""
    config = record.__struct_config__  # type: ignore[attr-defined]
    if config.tag:
        yield Key(prefix + config.tag_field, config.tag, record.__doc__ or "", (record, ""))
    for field in msgspec.structs.fields(record):
        default = field.default
        if field.default_factory is not msgspec.NODEFAULT:
            default = field.default_factory()
        value = getattr(values, field.name) if isinstance(values, record) else default
        name, forms = prefix + field.encode_name, list(_forms(types.type_info(field.type)))
        owner, words = _comment_on(record, field.name)
        yield Key(name, value, words and _with_choices(words, forms), (owner, field.name))
        for place, form in forms:
            if isinstance(form, types.StructType) and _is_written_by_hand(form):
                yield from keys_in(form.cls, value, f"{name}{place}.")


def _forms(node: types.Type, place: str = "") -> Iterator[tuple[str, types.Type]]:
    """Yield each type that a value may have or hold, after the way to it from the key."""
    if isinstance(node, types.UnionType):
        for member in node.types:
            yield from _forms(member, place)
    elif isinstance(node, types.CollectionType):
        yield from _forms(node.item_type, f"{place}[]")
    elif isinstance(node, types.DictType):
        yield from _forms(node.value_type, f"{place}.NAME")
    else:
        yield place, node


def _is_drawn(form: types.Type) -> bool:
    return isinstance(form, types.StructType) and getattr(form.cls, "__origin__", None) is Uniform


def _is_written_by_hand(form: types.StructType) -> bool:
    return not (_is_drawn(form) or getattr(form.cls, "made_by_the_loader", False))


def _with_choices(words: str, forms: list[tuple[str, types.Type]]) -> str:
    literals = (form for _, form in forms if isinstance(form, types.LiteralType))
    choices = [json.dumps(value) for form in literals for value in form.values]
    choices += ["{ uniform = [low, high] }" for _, form in forms if _is_drawn(form)]
    return words.rstrip(".") + (f" (may be {' or '.join(choices)})" if choices else "")


def _comment_on(record: type, name: str) -> tuple[type, str]:
    """A subclass that only changes a default leaves the meaning to its base."""
    for owner in record.__mro__:
        if name in inspect.get_annotations(owner) and (words := _comments_in(owner)[name]):
            return owner, words
    return record, ""


@cache
def _comments_in(record: type) -> dict[str, str]:
    """Return the comment on the lines above each key of a class, and on the key's own."""
    source = textwrap.dedent(inspect.getsource(record))
    tokens = tokenize.generate_tokens(io.StringIO(source).readline)
    comments = {it.start[0]: it.string[1:].strip() for it in tokens if it.type == tokenize.COMMENT}
    definition: Any = ast.parse(source).body[0]
    found, first = {}, definition.lineno + 1
    for node in definition.body:
        if isinstance(node, ast.AnnAssign):
            lines = range(first, (node.end_lineno or node.lineno) + 1)
            found[ast.unparse(node.target)] = " ".join(comments[n] for n in lines if n in comments)
        first = node.end_lineno + 1
    return found
