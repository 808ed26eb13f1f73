"""Lays keys over a scene: `extends`, `--set`, and the `[train]` tables."""

import tomllib
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from typing import Any

from robosim.arrays import Data
from robosim.client.codec import plain
from robosim.errors import BadInput, about, unknown

MAX_DEPTH = 12
NUMBERS = {"formula", "uniform"}  # a table with one of these keys stands for a number


def merged(base: Data, over: Data) -> Data:
    """Return `base` with the keys of `over`. Tables merge; anything else is replaced.

    A table that is laid on a list of axes or actions changes them by name.
    """
    result = dict(base)
    for key, value in over.items():
        old = base.get(key)
        if _is_table(value) and _is_table(old):
            result[key] = merged(base[key], value)
        elif _is_table(value) and isinstance(old, list | tuple) and old and all(map(label_of, old)):
            with about(key):
                result[key] = _merged_by_name(old, value)
        else:
            result[key] = value
    return result


def label_of(entry: object) -> str:
    """Return what an axis, an action or the like is called, or "" if it has no name."""
    if not isinstance(entry, dict):
        return ""
    return str(entry.get("name") or entry.get("feature", ""))


def _merged_by_name(entries: Sequence[Data], changes: Data) -> list[Data]:
    """Change some entries of a list. `false` drops one, and a new name with a feature adds one."""
    result = list(entries)
    for name, change in changes.items():
        labels = [label_of(entry).replace("_", " ") for entry in result]
        label = name.strip('"').replace("_", " ")
        if change is not False and not isinstance(change, dict):
            raise BadInput(f"{name}: expected a table of its keys, or false to leave it out")
        if labels.count(label) > 1:
            raise BadInput(f"several are called {name!r}; give the whole list")
        if label in labels:
            index = labels.index(label)
            result[index : index + 1] = [] if change is False else [merged(result[index], change)]
        elif change and "feature" in change:
            result.append({"name": name.strip('"'), **change})
        else:
            raise unknown("name", name, labels)
    return result


def _is_table(value: object) -> bool:
    return isinstance(value, dict) and NUMBERS.isdisjoint(value)


def overridden(base: Data, over: Data) -> list[str]:
    """Return the dotted keys of `base` whose values would be lost under `over`."""
    result = dotted(merged(base, over))
    return [key for key, value in dotted(base).items() if result.get(key) != value]


def tables_of(settings: object) -> Data:
    """Return nested tables for a Python call's `settings`: dotted keys, or a list of KEY=VALUE."""
    if isinstance(settings, Mapping):
        with about("settings"):
            check_depth(keys := plain(settings))
        inner = {key: tables_of(value) for key, value in keys.items() if isinstance(value, dict)}
        return undotted(keys | inner)
    if isinstance(settings, list | None) and all(isinstance(text, str) for text in settings or []):
        return parse_settings(settings or [])
    raise BadInput('settings: give a dictionary, such as {"robot.speed": 0.4}')


def parse_settings(settings: Iterable[str]) -> Data:
    """Turn `--set` values, such as `robot.radius=0.2`, into nested tables."""
    data: Data = {}
    for setting in settings:
        key, equals, text = (part.strip() for part in setting.partition("="))
        if not (key and equals):
            raise BadInput(f"--set {setting}: write KEY=VALUE, such as time_limit=30")
        data = merged(data, nested(key, _value(key, text)))
    return data


def undotted(keys: Data) -> Data:
    """Return nested tables for keys such as `robot.radius`."""
    return reduce(merged, (nested(key, value) for key, value in keys.items()), {})


def dotted(keys: Data, prefix: str = "") -> Data:
    """The opposite of `undotted`. A table that stands for a number stays whole."""
    flat: Data = {}
    for key, value in keys.items():
        flat |= dotted(value, f"{prefix}{key}.") if _is_table(value) else {f"{prefix}{key}": value}
    return flat


def value_at(keys: Data, dotted_key: str) -> Any:
    """Return what nested tables hold at a key such as `robot.radius`, or raise KeyError."""
    value: Any = keys
    for key in dotted_key.split("."):
        if not isinstance(value, dict):
            raise KeyError(dotted_key)
        value = value[key]
    return value


def nested(dotted_key: str, value: Any) -> Data:
    """Return `{"robot": {"radius": value}}` for `robot.radius`."""
    for key in reversed(dotted_key.split(".")):
        value = {key: value}
    return value


def check_depth(value: Any, room: int = MAX_DEPTH) -> None:
    """Refuse tables and lists that are nested more than `room` deep."""
    if isinstance(value, dict | list | tuple):
        if not room:
            raise BadInput(f"tables and lists are nested deeper than the limit of {MAX_DEPTH}")
        for item in value.values() if isinstance(value, dict) else value:
            check_depth(item, room - 1)


def _value(key: str, text: str) -> Any:
    """Read a TOML value. Anything else is text, since shells strip quotation marks."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        if text.startswith(("[", "{")):
            raise BadInput(f"--set {key}: {text[:80]} is not a TOML list or table") from None
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        return float(text)  # such as .5, which TOML lacks
    except ValueError:
        return text
