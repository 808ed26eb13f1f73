"""Numbers that follow other keys: formulas, and the fitting of a scene to its robot.

A formula is arithmetic on a scene's keys and on its `[variables]`:

    near_gap = { formula = "1.3 * robot.speed * dt" }

A `[fit]` table lets a file hold plain numbers instead. It lists the keys that are to stay in
proportion to a formula, which is usually the name of one of the kind's fitting functions:

    goal_radius = 0.25
    fit.scale = ["goal_radius"]

As that file is read, each such number becomes `{ formula = "scale", number = 0.25, at = 1.0 }`,
where `at` is the formula's value in that file. A later layer that sets the key replaces this, as it
would any value. Both forms are worked out once, after every layer, so a run holds plain numbers.
"""

import ast
import operator
import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from functools import reduce
from typing import Any, NamedTuple

import msgspec
import numpy as np

from robosim.arrays import Data
from robosim.checking import Record, checked
from robosim.errors import BadInput, about, unknown
from robosim.world.kind import kind_named
from robosim.world.overlay import label_of

VARIABLES, FIT = "variables", "fit"
SCALE = "scale"  # the one variable that fitting functions read
MAX_LENGTH, MAX_CHAIN = 200, 20  # characters in a formula; formulas that wait on one another


class Proportional(Record, frozen=True):
    """A key that is `number` while `formula` comes to `at`, and changes in proportion to it."""

    formula: str
    number: float | list[float]
    at: float | list[float]

    def fitted(self, key: str, now: Any) -> Any:
        """Return the key's value when the formula comes to `now`."""
        if not np.any(self.at):  # then the number is 0 too, and the two stay equal
            return now
        ratio = now / np.array(self.at)
        if key.endswith(".gamma"):  # it is the horizon of a discount that stays in proportion
            return self.number ** (1 / ratio)
        value = np.array(self.number) * ratio
        return _whole(value) if key.endswith((".steps", ".copies")) else value


def is_formula(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and isinstance(value.get("formula"), str)
        and value.keys() in ({"formula"}, {"formula", "number", "at"})
    )


def has_formula(value: Any) -> bool:
    return any(is_formula(leaf) for _, leaf in _leaves(value))


def evaluated(data: Data) -> Data:
    """Return a scene's keys with each formula replaced by its value."""
    if VARIABLES not in data and FIT not in data and not has_formula(data):
        return data
    numbers = Numbers(data)

    def value_of(key: str, leaf: Any) -> Any:
        if not is_formula(leaf):
            return leaf
        with about(key):
            return _rounded(numbers.of(key, leaf))

    return _mapped(value_of, {key: data[key] for key in data if key not in (VARIABLES, FIT)})


def described(data: Data) -> str:
    """Return a scene's description, with the value of each key or formula that it has in braces.

    Before a degree sign, radians become degrees. Braces that hold anything else stay as they are.
    """
    numbers = Numbers(data)

    def filled(match: re.Match) -> str:
        text, degrees = match.groups()
        try:
            value = numbers.get(text) if re.fullmatch(r"[\w.]+", text) else numbers.formula(text)
        except BadInput:
            return match[0]
        if isinstance(value, str):
            return value + degrees
        value = value.get("uniform") if isinstance(value, dict) else value
        ends: list[Any] = list(value) if isinstance(value, list | tuple) else [value]
        if len(ends) > 2 or not all(isinstance(end, int | float) for end in ends):
            return match[0]
        words = (f"{np.degrees(end):.3g}" if degrees else _quoted(end) for end in ends)
        return " to ".join(dict.fromkeys(words)) + degrees

    return re.sub(r"\{([^{}]+)\}(°?)", filled, data["description"])


def _quoted(number: float) -> str:
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"


# Fitting


class FittingFunctions(dict[str, Callable[["Numbers"], Any]]):
    """A kind's fitting functions by name. `robosim explain` prints their docstrings."""

    def add(self, function: Callable[["Numbers"], Any]) -> Callable[["Numbers"], Any]:
        self[function.__name__] = function
        return function


def without_fit_lists(layer: Data) -> tuple[Data, dict[str, list[str]]]:
    """Take the lists of keys out of a layer's `[fit]`. What stays there replaces functions."""
    table = layer.get(FIT, {})
    if not isinstance(table, dict):
        raise BadInput(f"{FIT}: expected a table")
    lists = {formula: keys for formula, keys in table.items() if isinstance(keys, list)}
    replacements = {name: value for name, value in table.items() if name not in lists}
    rest = {key: value for key, value in layer.items() if key != FIT}
    with about(FIT):
        checked(lists, dict[str, list[str]])
    return (rest | {FIT: replacements} if replacements else rest), lists


def with_proportions(data: Data, lists: dict[str, list[str]]) -> Data:
    """Tie each listed number to its formula. In a listed key, `*` stands for any text."""
    if not lists:
        return data
    numbers, tied = Numbers(data), Data()
    plain = {key: leaf for key, leaf in _leaves(data) if _is_numeric(leaf)}
    for formula, patterns in lists.items():
        with about(f"{FIT}: {formula}"):
            at = numbers.formula(formula, fitting=True).tolist()
            for pattern in patterns:
                if not (keys := [key for key in plain if fnmatchcase(key, pattern)]):
                    raise unknown("plain number", pattern, plain)
                for key in keys:
                    if key in tied and tied[key]["formula"] != formula:
                        raise BadInput(f"{key} follows {tied[key]['formula']} already")
                    if not np.all(at) and (np.any(at) or np.any(plain[key])):
                        raise BadInput(f"it is 0 here, so {key} cannot be in proportion to it")
                    tied[key] = {"formula": formula, "at": at}
    return _mapped(lambda key, leaf: tied[key] | {"number": leaf} if key in tied else leaf, data)


class Fit(NamedTuple):
    """What one formula of a `[fit]` table does to a scene."""

    formula: str
    value: Any
    keys: dict[str, tuple[Any, Any]]  # each one's number as it is written, and as it is fitted

    @property
    def changes(self) -> dict[str, tuple[Any, Any]]:
        return {key: (old, new) for key, (old, new) in self.keys.items() if old != new}


def fits_of(data: Data) -> list[Fit]:
    numbers, fits = Numbers(data), dict[str, Fit]()
    for key, leaf in _leaves(data):
        if is_formula(leaf) and "number" in leaf:
            formula = leaf["formula"]
            fit = Fit(formula, _rounded(numbers.formula(formula, fitting=True)), {})
            fits.setdefault(formula, fit).keys[key] = (
                leaf["number"],
                _rounded(numbers.of(key, leaf)),
            )
    return list(fits.values())


# Variables


def check_variables(base: Data, over: Data, lists: dict[str, list[str]]) -> None:
    """Refuse a new variable that nothing reads, which is most likely a slip of the hand."""
    old, new = base.get(VARIABLES, {}), over.get(VARIABLES)
    if not (isinstance(old, dict) and isinstance(new, dict) and new.keys() - old.keys()):
        return
    read = _names_read(base, over) | _words(" ".join(lists))
    if unread := new.keys() - old.keys() - read:
        cause = f"no formula reads this {unknown('variable', min(unread), old)}"
        raise BadInput(cause + _advice({**base, **over}))


def without_unread_variables(data: Data) -> Data:
    """Drop the variables that were left unread when numbers took the place of formulas."""
    while unread := data.get(VARIABLES, {}).keys() - _names_read(data):
        kept = {name: value for name, value in data[VARIABLES].items() if name not in unread}
        data = data | {VARIABLES: kept}
    return data


def _names_read(*layers: Data) -> set[str]:
    """Return the words in some layers' formulas that could be the names of variables."""
    kinds = [layer["kind"] for layer in layers if "kind" in layer]
    functions = kind_named(kinds[-1]).fitting if kinds else {}
    names = set()
    for layer in layers:
        for key, leaf in _leaves(layer):
            text = leaf["formula"] if is_formula(leaf) else leaf
            if key.startswith(f"{FIT}.") or (is_formula(leaf) and "number" in leaf):
                names |= (_words(text) - functions.keys()) | {SCALE}
            elif key.startswith(f"{VARIABLES}.") or is_formula(leaf):
                names |= _words(text)
    return names


def names_in(layer: Data) -> set[str]:
    """Return the undotted names that one layer's own formulas and variables read."""
    texts = [
        leaf["formula"] if is_formula(leaf) else str(leaf)
        for key, leaf in _leaves(layer)
        if is_formula(leaf) or (key.startswith((f"{VARIABLES}.", f"{FIT}.")) and type(leaf) is str)
    ]
    return set(re.findall(r"(?<![\w.])[^\W\d]\w*(?![\w.])", " ".join(texts)))


def _words(text: object) -> set[str]:
    return set(re.findall(r"\w+", str(text)))


def _advice(data: Data) -> str:
    if "kind" not in data or not kind_named(data["kind"]).fitting:
        return ""
    return (
        f" (bundled scenes have no variable but {SCALE}; "
        f"`robosim explain SCENE {FIT}` lists the functions that fit them)"
    )


# Arithmetic


def _whole(number: Any) -> Any:
    """Round for a key that counts. Any further arithmetic gives a real number again."""
    if not np.all(np.abs(number) < 2**53):
        raise OverflowError
    return np.rint(number).astype(np.int64)


def _rounded(number: Any) -> Any:
    """Return plain numbers of 12 digits, so that 0.12 + 1.6 × 0.1 is 0.28."""
    if np.asarray(number).dtype.kind == "i":
        return number.tolist()
    return np.vectorize(lambda real: float(f"{real:.12g}"), "d")(number).tolist()


_OPERATORS: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
}
_EXTREMES = {"min": np.minimum, "max": np.maximum}
_FUNCTIONS: dict[str, Any] = {"round": _whole, "tan": np.tan, "atan": np.arctan}


class Numbers:
    """A scene's numbers by name, each worked out when it is first asked for.

    A fitting function is given this, and reads keys and other functions as `scene["robot.speed"]`.
    """

    def __init__(self, data: Data) -> None:
        kind = kind_named(data.get("kind"))
        self._data, self._functions = data, kind.fitting
        self._variables, self._replacements = data.get(VARIABLES, {}), data.get(FIT, {})
        for name in (VARIABLES, FIT):
            if not isinstance(data.get(name, {}), dict):
                raise BadInput(f"{name}: expected a table")
        for name, value in self._replacements.items():
            if name not in self._functions:
                raise BadInput(f"{FIT}: {unknown('function', name, self._functions)}")
            if not isinstance(value, str | int | float):
                raise BadInput(f"{FIT}.{name}: expected a number or a formula's text")
        fields = msgspec.structs.fields(kind.Scene)
        self._defaults = {field.encode_name: field.default for field in fields}
        self._known: dict[tuple[str, bool], Any] = {}
        self._depth = 0

    def __getitem__(self, name: str) -> Any:
        return self._named(name, fitting=True)

    def get(self, name: str) -> Any:
        """Return a dotted key or a variable as it is written, or else its default.

        A variable hides a key of the same name, but not the keys within it, such as `push.force`.
        A table's `fallbacks` name the key that stands in for one that is absent.
        """
        first, *rest = name.split(".")
        if first not in self._variables and first not in self._defaults:
            known = [*self._variables, *self._defaults, *self._functions]
            raise BadInput(f"{unknown('key', first, known)}{_advice(self._data)}")
        variables = {} if rest and first in self._defaults else self._variables
        default = self._defaults.get(first)
        value: Any = variables.get(first, self._data.get(first, default))
        for key in rest:
            if not isinstance(value, dict) or value.get(key) is None:
                key = getattr(default, "fallbacks", {}).get(key, key)
            default = getattr(default, key, None)
            value = value.get(key, default) if isinstance(value, dict) else default
        return value

    def of(self, key: str, table: Data) -> Any:
        """Return the value of a key that holds a formula."""
        if "number" not in table:
            return self.formula(table["formula"])
        proportional = checked(table, Proportional)
        now = self.formula(proportional.formula, fitting=True)
        try:
            with np.errstate(all="ignore"):
                return proportional.fitted(key, now)
        except (ValueError, TypeError, OverflowError):
            raise BadInput(f"cannot be fitted to {proportional.formula}, which is {now}") from None

    def formula(self, text: str, fitting: bool = False) -> Any:
        """Work out a formula. Unless it is for `fitting`, a variable hides a fitting function."""
        if len(text) > MAX_LENGTH or self._depth > MAX_CHAIN:
            raise BadInput(f"a formula goes round in a circle, or past {MAX_LENGTH} characters")
        self._depth += 1
        try:
            with np.errstate(all="ignore"):  # the schema refuses what is not finite
                return self._node(ast.parse(text.strip(), mode="eval").body, fitting)
        except (SyntaxError, ValueError, TypeError, OverflowError, RecursionError, MemoryError):
            raise BadInput(
                f"{text!r} is not made of numbers, keys, lists, + - * / **, "
                "min, max, round, tan and atan"
            ) from None
        finally:
            self._depth -= 1

    def _node(self, node: ast.expr, fitting: bool) -> Any:
        def values(*nodes: ast.expr) -> list:
            return [self._node(part, fitting) for part in nodes]

        match node:
            case ast.Constant(int() | float() as number):
                return np.float64(number)
            case ast.List(items):
                return np.array([float(item) for item in values(*items)])
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                return _OPERATORS[type(sign)](*(1.0 * side for side in values(left, right)))
            case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
                return _OPERATORS[type(sign)](*values(operand))
            case ast.Call(ast.Name(name), arguments, []) if name in _EXTREMES:
                return reduce(_EXTREMES[name], values(*arguments))
            case ast.Call(ast.Name(name), [argument], []) if name in _FUNCTIONS:
                return _FUNCTIONS[name](*values(argument))
            case ast.Name() | ast.Attribute():
                return self._named(ast.unparse(node), fitting)
        raise ValueError

    def _named(self, name: str, fitting: bool) -> Any:
        is_function = name in self._functions and (fitting or name not in self._variables)
        if (name, is_function) not in self._known:
            self._known[name, is_function] = self._call(name) if is_function else self._key(name)
        return self._known[name, is_function]

    def _call(self, name: str) -> Any:
        if name in self._replacements:
            return self.formula(str(self._replacements[name]), fitting=True)
        return np.float64(self._functions[name](self))

    def _key(self, name: str) -> Any:
        """Return a key's or a variable's number. One that is drawn counts as its highest."""
        value = self.get(name)
        if is_formula(value):
            return self.of(name, value)
        if isinstance(value, str) and name in self._variables:
            return self.formula(value)
        if isinstance(value, dict) and isinstance(value.get("uniform"), list | tuple):
            value = max(value["uniform"])
        if not isinstance(value, int | float):
            raise BadInput(f"{name} is not a number")
        return np.float64(value)


# Walking through a scene's keys


def _is_numeric(value: Any) -> bool:
    numbers = value if isinstance(value, list) and value else [value]
    return all(type(number) in (int, float) for number in numbers)


def _parts(value: Any) -> list[tuple[str, Any]]:
    """Return what a table or a list holds, by name. An axis or an action goes by its own name."""
    if isinstance(value, dict) and not is_formula(value):
        return list(value.items())
    if isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        return [(label_of(item) or str(index), item) for index, item in enumerate(value)]
    return []


def _leaves(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each formula, number, list of numbers and text, after its dotted key."""
    if not (parts := _parts(value)):
        yield key, value
    for name, part in parts:
        yield from _leaves(part, f"{key}.{name}" if key else name)


def _mapped(change: Callable[[str, Any], Any], value: Any, key: str = "") -> Any:
    """Return a copy in which each of the `_leaves` has been through `change`."""
    if not (parts := _parts(value)):
        return change(key, value)
    changed = [_mapped(change, part, f"{key}.{name}" if key else name) for name, part in parts]
    return dict(zip(value, changed, strict=True)) if isinstance(value, dict) else changed
