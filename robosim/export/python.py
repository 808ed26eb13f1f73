"""Writes a policy as a Python module that needs only numpy.

The policy is a tree of dataclasses, which is written as literals. Before it come the modules that
define them, and all that those import, each copied whole. They share the one namespace.
"""

import ast
import base64
import dataclasses
import inspect
import sys
import zlib
from importlib import import_module
from typing import Any

import numpy as np
from msgspec import structs

from robosim.abstraction import Axis, Field, Fields
from robosim.abstraction.coding import States
from robosim.arrays import Array, Flags, Floats
from robosim.errors import BadInput
from robosim.export.standalone import StandalonePolicy

PACKAGES = ("robosim", "robosim_controllers")
WIDTH = 100
MOST_FIGURES = 20_000  # numbers in an array, beyond which it is packed
UNWRITTEN = (
    "edges",
    "bins",
    "span",
    "keys",
)  # of an axis: a `Cut` has the edges; keys are plug-ins'
OPENING = '''"""A policy that robosim learned. It needs Python 3.10 and numpy, and nothing else.

    policy = Policy()
    policy.reset()  # before each episode
    action = policy.act(observation)  # once for each step{drive}

First come the modules that robosim runs it by, and then what was learned. `Policy` is at the end.
"""'''
DRIVE = """

A robot calls this in place of `act`, every `policy.dt` seconds:

    speed, turn_rate = policy.drive(
        ranges, angle_min, angle_increment, goal=(ahead, left), speed=speed, turn_rate=turn_rate
    )"""


def module_of(policy: type[StandalonePolicy], origin: str) -> str:
    base, literals = policy.__mro__[1], Literals()
    facts = {name: fact for name, fact in vars(policy).items() if not name.startswith("_")}
    body = [
        f"    {name} = {literals.text(fact, name, 4)}"
        for name, fact in ({"origin": origin} | facts).items()
    ]
    sections = [
        OPENING.format(drive=DRIVE if hasattr(policy, "drive") else ""),
        source_of([*literals.modules, base.__module__]),
        "\n\n".join(f"{name} = {text}" for text, name in literals.constants.items()),
        "\n".join([f"class Policy({base.__name__}):", *body]),
    ]
    return "\n\n\n".join(sections) + "\n"


# The code.


def source_of(modules: list[str]) -> str:
    """Return the text of some modules, and of all that they import from robosim."""
    sources: dict[str, str] = {}
    for module in modules:
        _add_source(module, sources)
    return "\n\n\n".join(sources.values())


def _add_source(module: str, sources: dict[str, str]) -> None:
    """Add a module after those that it imports from robosim, without the lines that import them."""
    package = module.partition(".")[0]
    if module in sources or package in (*sys.stdlib_module_names, "numpy"):
        return
    if package not in PACKAGES:
        raise BadInput(f"its policy uses {module}, which is code from another package")
    if module == Axis.__module__:  # its records are checked by msgspec, which a robot need not have
        stand_ins = ["from types import SimpleNamespace", *map(_stand_in, (Field, Axis))]
        sources[module] = "\n\n\n".join(stand_ins)
        return
    source = inspect.getsource(import_module(module))
    lines = dict(enumerate(source.split("\n"), 1))
    for node in ast.parse(source).body:
        if isinstance(node, ast.Import):
            for alias in node.names:
                _add_source(alias.name, sources)
        elif isinstance(node, ast.ImportFrom) and node.module:
            _add_source(node.module, sources)
            if node.module in sources:
                for number in range(node.lineno, (node.end_lineno or node.lineno) + 1):
                    del lines[number]
    sources[module] = f" {module} ".center(WIDTH, "#") + "\n\n" + "\n".join(lines.values()).strip()


def _stand_in(record: Any) -> str:
    """Return a class that takes a record's keys, and has its defaults."""
    keys = [key for key in structs.fields(record) if not key.required and key.name not in UNWRITTEN]
    defaults = [f"    {key.name} = {key.default!r}" for key in keys]
    return "\n".join([f"class {record.__name__}(SimpleNamespace):", *defaults])


# The data.


class Literals:
    """Writes values as the expressions that make them again. Text goes only into string literals.

    What is large, or is used in many places, is given a name in `constants`.
    """

    def __init__(self) -> None:
        self.constants: dict[str, str] = {}  # their names, by their expressions
        self.modules: list[str] = []  # those that define what the expressions call

    def text(self, value: Any, role: str, indent: int) -> str:
        """Return an expression for a value, or the name of a constant, which is after its role."""
        large = isinstance(value, np.ndarray) and value.size > 40
        large = large and (value.ndim > 1 or _is_packed(value))
        if isinstance(value, tuple) and value and isinstance(value[0], Field):
            role, large = "observation", True
        if not (large or isinstance(value, Fields | States)):
            return self._expression(value, role, indent)
        text = self._expression(value, role, 0)
        if text not in self.constants:
            earlier = sum(name.startswith(role.upper()) for name in self.constants.values())
            self.constants[text] = f"{role.upper()}_{earlier + 1}" if earlier else role.upper()
        return self.constants[text]

    def _expression(self, value: Any, role: str, indent: int) -> str:
        taken = len(role) + 6  # columns, on the line where it begins
        if inspect.isfunction(value):
            return self._name_of(value)
        if isinstance(value, np.ndarray):
            return _array(value, indent, taken)
        if isinstance(value, list | tuple):
            if isinstance(value, tuple) and (even := _evenly_spaced(value)):
                return f"tuple({even})"
            items = [self.text(item, role, indent + 4) for item in value]
            ends = ("[", "]") if isinstance(value, list) else ("(", ")")
            return _joined(ends, items, indent, taken)
        if not (isinstance(value, Fields | Field | Axis) or dataclasses.is_dataclass(value)):
            return _scalar(value)
        kind, arguments = _call_for(value)
        items = [f"{key}={self.text(part, key, indent + 4)}" for key, part in arguments.items()]
        return _joined((f"{self._name_of(kind)}(", ")"), items, indent, taken)

    def _name_of(self, definition: Any) -> str:
        self.modules.append(definition.__module__)
        return definition.__name__


def _call_for(value: Any) -> tuple[type, dict[str, Any]]:
    """Return the class that makes a value again, and its arguments.

    What only adds to a dataclass, as an `Abstraction` does to `States`, is made as that dataclass.
    """
    if isinstance(value, Fields):
        return Fields, {"fields": tuple(value.by_name.values())}
    if isinstance(value, Field | Axis):
        keys = [key for key in structs.fields(value) if key.name not in UNWRITTEN]
        given = [key.name for key in keys if getattr(value, key.name) != key.default]
        return type(value), {name: getattr(value, name) for name in given}
    kind = next(kind for kind in type(value).__mro__ if "__dataclass_fields__" in vars(kind))
    arguments = {key.name: getattr(value, key.name) for key in dataclasses.fields(kind)}
    if "values" in arguments and value.abstraction.tilings == 1:  # only their order matters
        arguments["values"] = rounded_in_order(value.values)
    return kind, arguments


def rounded_in_order(values: Floats) -> Floats:
    """Round each row to the fewest places, from 3, that keep its order and its ties."""

    def ties(rows: Floats) -> Flags:
        return np.diff(np.sort(rows, axis=1), axis=1) == 0

    result, left = values.copy(), np.arange(len(values))
    for places in range(3, 16):
        rounded = values[left].round(places) + 0.0
        same = (ties(rounded) == ties(values[left])).all(axis=1)
        result[left[same]], left = rounded[same], left[~same]
    return result


def _is_packed(array: Array) -> bool:
    """A network's weights are packed too, since no one reads them."""
    return array.size > MOST_FIGURES or array.dtype == np.float32


def _scalar(value: Any) -> str:
    value = value.item() if isinstance(value, np.generic) else value
    assert value is None or type(value) in (bool, int, float, str), value
    text = repr(value)
    return text.replace("inf", "np.inf").replace("nan", "np.nan") if type(value) is float else text


def _joined(ends: tuple[str, str], items: list[str], indent: int, taken: int) -> str:
    """Put items on one line if they fit, and otherwise fill lines of their own with them."""
    comma = "," if ends[0] == "(" and len(items) == 1 else ""
    line = ends[0] + ", ".join(items) + comma + ends[1]
    if indent + taken + len(line) < WIDTH and "\n" not in line:
        return line
    margin, lines = " " * (indent + 4), [""]
    for item in items:
        alone = "\n" in lines[-1] + item or item[0].isupper()  # as a record in a list is
        if lines[-1] and (alone or len(margin + lines[-1] + item) > WIDTH - 2):
            lines.append("")
        lines[-1] += f"{item}, "
    body = "".join(f"\n{margin}{line.rstrip()}" for line in lines)
    return f"{ends[0]}{body}\n{' ' * indent}{ends[1]}"


def _evenly_spaced(values: Any) -> str:
    if len(values) > 5 and all(isinstance(value, float) and np.isfinite(value) for value in values):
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
    if not array.size:
        return f"np.zeros({array.shape}, {array.dtype.str!r})"
    if even := _evenly_spaced(array):
        return even

    def nested(part: Any, indent: int, ends: tuple[str, str] = ("[", "]"), taken: int = 0) -> str:
        if not isinstance(part, list):
            return _scalar(int(part) if isinstance(part, bool) else part)
        return _joined(ends, [nested(item, indent + 4) for item in part], indent, taken)

    ends = "np.array([", "], bool)" if array.dtype == bool else "])"
    return nested(array.tolist(), indent, ends, taken)
