"""The reference for every scene, controller and other part, taken from their own source."""

import inspect
import json
import re
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from robosim import plugins
from robosim.api.arguments import Place, typed
from robosim.api.keys import Key, keys_in
from robosim.api.results import Result
from robosim.errors import BadInput, unknown
from robosim.learning.budget import Budget
from robosim.studies.schema import Study
from robosim.world.loader import catalogue, load_scene

WIDTH = 96
LONGEST_VALUE = 60  # characters, unless that very key was asked for
RECORDS = {"train": Budget, "study": Study}


class Subject(NamedTuple):
    what: str  # such as "scene" or "controller"
    about: str
    file: str
    keys: list[Key]


def explain(name: Place, key: str = "") -> Result:
    """Give each key's value and meaning, as `robosim explain` does.

    `name` is a scene, anything else that `robosim.list` names but a study, "train" or "study".
    `key` narrows the list to that key and those within it.
    """
    source = typed(name)
    if not isinstance(source, str):
        raise BadInput(f"give a name or a file to explain, not {name!r:.80}")
    subjects = list(_subjects(source))
    if not subjects:
        parts = [it for what in plugins.GROUPS for it in plugins.names(what)]
        raise unknown("name", source, [*catalogue(), *parts, *RECORDS])
    shown = [it._replace(keys=_within(it.keys, key)) for it in subjects]
    if key and not (shown := [it for it in shown if it.keys]):
        raise unknown(f"key of {source}:", key, [k.name for it in subjects for k in it.keys])
    return Result(
        {it.what: it._asdict() | {"keys": [*map(_data_of, it.keys)]} for it in shown},
        "\n\n".join(_words_of(source, it, key) for it in shown),
    )


def _subjects(name: str) -> Iterator[Subject]:
    """One name may be several things, as `bandit` is a scene and a controller."""
    if record := RECORDS.get(name):
        yield Subject("table", _docs_of(record), inspect.getfile(record), [*keys_in(record)])
    if is_scene := name in catalogue() or ":" in name or bool(Path(name).suffix):
        scene = load_scene(name)
        about = f"{scene.description}\n\n{_docs_of(type(scene))}".strip()
        file = str(catalogue().get(name, name))
        yield Subject("scene", about, file, [*keys_in(type(scene), scene)])
    for what in plugins.GROUPS:
        if name in plugins.names(what) and not (what == "kind" and is_scene):
            part = plugins.load(what, name)
            about = _docs_of(part, inspect.getmodule(part))
            yield Subject(what, about, inspect.getfile(part), _keys_of(part))


def _docs_of(*things: Any) -> str:
    return "\n\n".join(inspect.cleandoc(it.__doc__) for it in things if it.__doc__)


def _keys_of(part: Any) -> list[Key]:
    if record := getattr(part, "Parameters", None):
        required = any(field.required for field in msgspec.structs.fields(record))
        unused = set() if required else part.unused(record())
        note = " (with these defaults it has no effect, and is refused)"
        keys = keys_in(record)
        return [it._replace(meaning=it.meaning + note * (it.name in unused)) for it in keys]
    record = getattr(part, "Keys", None) or getattr(part, "Scene", None)
    return [*keys_in(record)] if record else []


def _within(keys: list[Key], key: str) -> list[Key]:
    """Return a key and those inside it. A table that recurs, as an axis does, is listed once."""
    found: dict[tuple[type, str], Key] = {}
    for it in keys:
        if not key or re.match(rf"{re.escape(key)}($|[.\[])", it.name):
            found.setdefault(it.origin, it)
        elif isinstance(it.value, dict) and key.startswith(f"{it.name}."):  # as train.steps is
            with suppress(KeyError, TypeError):
                value = reduce(getitem, key.removeprefix(f"{it.name}.").split("."), it.value)
                found[it.origin] = it._replace(name=key, value=value)
    return [*found.values()]


def _data_of(key: Key) -> dict[str, Any]:
    given = {} if key.value is msgspec.NODEFAULT else {"value": msgspec.to_builtins(key.value)}
    return {"key": key.name, **given, "meaning": key.meaning}


def _words_of(name: str, subject: Subject, asked: str) -> str:
    lines = [] if asked else [f"{name} ({subject.what}, {subject.file})", subject.about, ""]
    for key in subject.keys:
        is_table = isinstance(key.value, msgspec.Struct)
        spelt_out = is_table and any(it.name.startswith(f"{key.name}.") for it in subject.keys)
        longest = None if key.name == asked and not is_table else LONGEST_VALUE
        lines.append(key.name if spelt_out else key.name + _value_of(key, longest))
        lines += [f"    {line}" for line in textwrap.wrap(key.meaning, WIDTH)]
    return "\n".join(lines).strip()


def _value_of(key: Key, longest: int | None) -> str:
    if key.value is msgspec.NODEFAULT:
        return ""
    if key.value is None:
        return " (absent)"
    text = json.dumps(msgspec.to_builtins(key.value), ensure_ascii=False)
    return f" = {text[:longest]}" + "…" * (text != text[:longest])
