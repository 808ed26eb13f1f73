"""Writes the parts of a policy as the Python expressions that make them again."""

import base64
import dataclasses
import inspect
import zlib
from collections import Counter
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from robosim.abstraction import Fields
from robosim.arrays import Array
from robosim.export.portable.tables import States, unpacked

WIDTH = 100
MOST_FIGURES = 20_000  # numbers in an array, beyond which it is packed


def definitions_in(value: Any) -> Iterator[Any]:
    """Yield the classes and functions that a value's expression calls."""
    if inspect.isfunction(value):
        yield value
    elif isinstance(value, np.ndarray) and _is_packed(value):
        yield unpacked
    elif isinstance(value, Fields):
        yield Fields
    elif _is_record(value):
        yield type(value)
    for _, part in _parts(value):
        yield from definitions_in(part)


class Literals:
    """Text goes only into string literals. What is large or shared becomes one of `constants`."""

    def __init__(self, values: list, attributes: set[str]) -> None:
        """Records such as an `Axis` keep only the fields that are among `attributes`."""
        self.constants: dict[str, str] = {}
        self._attributes, self._uses = attributes, Counter[int]()
        self._names: dict[int, str] = {}
        self._count(values)

    def assignment(self, name: str, value: Any, indent: int = 0) -> str:
        return " " * indent + f"{name} = " + self._text(value, name, indent, len(name) + 3)

    def _count(self, value: Any) -> None:
        self._uses[id(value)] += 1
        if self._uses[id(value)] == 1 or isinstance(value, list | tuple):
            for _, part in _parts(value):
                self._count(part)

    def _text(self, value: Any, role: str, indent: int, taken: int) -> str:
        shared = _is_record(value) and self._uses[id(value)] > 1
        large = (
            isinstance(value, np.ndarray)
            and value.size > 40
            and (value.ndim > 1 or _is_packed(value))
        )
        if not (shared or large or isinstance(value, Fields | States)):
            return self._expression(value, role, indent, taken)
        if id(value) not in self._names:
            text = self._expression(value, role, 0, len(role) + 6)
            names = (role.upper() + f"_{n}" * (n > 1) for n in range(1, len(self.constants) + 2))
            self._names[id(value)] = name = next(it for it in names if it not in self.constants)
            self.constants[name] = text
        return self._names[id(value)]

    def _expression(self, value: Any, role: str, indent: int, taken: int) -> str:
        if inspect.isfunction(value):
            return value.__name__
        if isinstance(value, np.ndarray):
            return _array(value, indent, taken)
        if isinstance(value, tuple) and (even := _evenly_spaced(value)):
            return f"tuple({even})"
        if isinstance(value, Fields):
            ends = "Fields([", "])"
        elif _is_record(value):
            ends = f"{type(value).__name__}(", ")"
        elif isinstance(value, list | tuple):
            ends = ("[", "]") if isinstance(value, list) else ("(", ")")
        else:
            return _scalar(value)
        items = [
            f"{key}=" * bool(key) + self._text(part, key or role, indent + 4, len(key) + 1)
            for key, part in _parts(value)
            if not isinstance(value, msgspec.Struct) or key in self._attributes
        ]
        return _joined(ends, items, indent, taken)


def _is_record(value: Any) -> bool:
    return isinstance(value, msgspec.Struct) or dataclasses.is_dataclass(value)


def _is_packed(array: Array) -> bool:
    """A network's weights are packed too, since no one reads them."""
    return array.size > MOST_FIGURES or array.dtype == np.float32


def _parts(value: Any) -> list[tuple[str, Any]]:
    """Return the arguments that make a value, without those that have their defaults."""
    if isinstance(value, Fields):
        return [("", it) for it in value.by_name.values()]
    if isinstance(value, list | tuple):
        return [("", it) for it in value]
    if not _is_record(value):
        return []
    is_struct = isinstance(value, msgspec.Struct)
    fields = msgspec.structs.fields(value) if is_struct else dataclasses.fields(value)
    parts = [(it.name, getattr(value, it.name), it.default) for it in fields]
    parts = [part for part in parts if not isinstance(part[1], dict)]  # only plug-ins read these
    return [(key, it) for key, it, default in parts if isinstance(it, np.ndarray) or it != default]


def _scalar(value: Any) -> str:
    value = value.item() if isinstance(value, np.generic) else value
    assert value is None or type(value) in (bool, int, float, str), value
    text = repr(value)
    return text.replace("inf", "np.inf").replace("nan", "np.nan") if type(value) is float else text


def _joined(ends: tuple[str, str], items: list[str], indent: int, taken: int) -> str:
    """Put items on one line if they fit, and otherwise fill lines of their own with them."""
    line = ends[0] + ", ".join(items) + "," * (ends[0] == "(" and len(items) == 1) + ends[1]
    if indent + taken + len(line) < WIDTH and "\n" not in line:
        return line
    margin, lines = " " * (indent + 4), [""]
    for item in items:
        alone = "\n" in lines[-1] + item or item[0].isupper()  # as a record in a list is
        if lines[-1] and (alone or len(margin + lines[-1] + item) > WIDTH - 2):
            lines.append("")
        lines[-1] += f"{item}, "
    body = "".join(f"\n{margin}{it.rstrip()}" for it in lines)
    return f"{ends[0]}{body}\n{' ' * indent}{ends[1]}"


def _evenly_spaced(values: Any) -> str:
    if len(values) > 5 and all(isinstance(it, float) for it in values):
        first, last = float(values[0]), float(values[-1])
        if np.array_equal(values, np.linspace(first, last, len(values))):
            return f"np.linspace({first!r}, {last!r}, {len(values)})"
    return ""


def _array(array: Array, indent: int, taken: int) -> str:
    if _is_packed(array):
        packed = base64.b64encode(zlib.compress(array.tobytes())).decode()
        lines = "\n".join(packed[at : at + WIDTH] for at in range(0, len(packed), WIDTH))
        return f'unpacked({array.dtype.str!r}, {array.shape}, """\n{lines}\n""")'
    if array.dtype == bool and array.ndim == 1 and array.all():
        return f"np.ones({len(array)}, bool)"
    if even := _evenly_spaced(array):
        return even

    def nested(part: Any, indent: int, ends: tuple[str, str] = ("[", "]"), taken: int = 0) -> str:
        if not isinstance(part, list):
            return _scalar(int(part) if isinstance(part, bool) else part)
        return _joined(ends, [nested(it, indent + 4) for it in part], indent, taken)

    ends = "np.array([", "], bool)" if array.dtype == bool else "])"
    return nested(array.tolist(), indent, ends, taken)
