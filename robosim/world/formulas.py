"""Numbers that follow other keys: `near_gap = { formula = "1.3 * robot.speed * dt" }`.

A formula is arithmetic on a scene's keys and on those of its `[variables]` table. It is worked out
once, after every overlay, so a run holds plain numbers whatever it is later tested on.
"""

import ast
import operator
import re
from functools import reduce
from typing import Any

import msgspec
import numpy as np

from robosim.arrays import Data
from robosim.errors import BadInput, about, unknown

VARIABLES = "variables"
MAX_LENGTH, MAX_CHAIN = 200, 20  # characters in a formula; formulas that wait on one another

_OPERATORS: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
}
_EXTREMES = {"min": np.minimum, "max": np.maximum}


def is_formula(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("formula"), str) and len(value) == 1


def has_formula(value: Any) -> bool:
    parts = value.values() if isinstance(value, dict) else value
    return is_formula(value) or (isinstance(value, dict | list) and any(map(has_formula, parts)))


def check_variables(base: Data, over: Data) -> None:
    """Refuse a new variable that nothing reads, which is most likely a slip of the hand."""
    old, new = base.get(VARIABLES, {}), over.get(VARIABLES)
    added = new.keys() - old.keys() if isinstance(old, dict) and isinstance(new, dict) else set()
    if unread := added and added - _words_in(base, over):
        raise BadInput(f"no formula reads this {unknown('variable', min(unread), old)}")


def without_unread_variables(data: Data) -> Data:
    """A variable is left unread when a number takes the place of a formula."""
    while unread := data.get(VARIABLES, {}).keys() - _words_in({}, data):
        data = data | {VARIABLES: {k: it for k, it in data[VARIABLES].items() if k not in unread}}
    return data


def _words_in(base: Data, over: Data) -> set[str]:
    formulas = [*over.get(VARIABLES, {}).values()]
    return set(re.findall(r"\w+", repr([base, {**over, VARIABLES: formulas}])))


def evaluated(data: Data, schema: type[msgspec.Struct]) -> Data:
    """Return a scene's keys with each formula replaced by its value, and without the variables."""
    if VARIABLES not in data and not has_formula(data):
        return data
    formulas = _Formulas(data, schema)
    return {key: formulas.within(it, key) for key, it in data.items() if key != VARIABLES}


def _whole(number: Any) -> Any:
    """Keys that count take only whole numbers. Any arithmetic on one gives a real again."""
    if not np.all(np.abs(number) < 2**53):
        raise OverflowError
    return np.rint(number).astype(np.int64)


_FUNCTIONS: dict[str, Any] = {"round": _whole, "tan": np.tan, "atan": np.arctan}


class _Formulas:
    def __init__(self, data: Data, schema: type[msgspec.Struct]) -> None:
        self._data, self._variables = data, data.get(VARIABLES, {})
        if not isinstance(self._variables, dict):
            raise BadInput(f"{VARIABLES}: expected a table")
        self._defaults = {it.encode_name: it.default for it in msgspec.structs.fields(schema)}
        self._known: dict[str, Any] = {}

    def within(self, value: Any, key: str) -> Any:
        if is_formula(value):
            with about(key):
                number = self._formula(value["formula"], 0)
            if np.asarray(number).dtype.kind == "i":
                return number.tolist()
            # Rounded, so that 0.12 + 1.6 × 0.1 is 0.28.
            return np.vectorize(lambda it: float(f"{it:.12g}"), "d")(number).tolist()
        if isinstance(value, dict):
            return {name: self.within(it, f"{key}.{name}") for name, it in value.items()}
        return [self.within(it, key) for it in value] if isinstance(value, list) else value

    def _formula(self, text: str, depth: int) -> Any:
        if len(text) > MAX_LENGTH or depth > MAX_CHAIN:
            raise BadInput(f"a formula goes round in a circle, or past {MAX_LENGTH} characters")
        try:
            with np.errstate(all="ignore"):  # the schema refuses what is not finite
                return self._node(ast.parse(text.strip(), mode="eval").body, depth)
        except (SyntaxError, ValueError, TypeError, OverflowError, RecursionError, MemoryError):
            raise BadInput(
                f"{text!r} is not made of numbers, keys, lists, + - * / **, "
                "min, max, round, tan and atan"
            ) from None

    def _node(self, node: ast.expr, depth: int) -> Any:
        def values(*nodes: ast.expr) -> list:
            return [self._node(it, depth) for it in nodes]

        match node:
            case ast.Constant(int() | float() as number):
                return np.float64(number)
            case ast.List(items):
                return np.array([float(it) for it in values(*items)])
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                return _OPERATORS[type(sign)](*(1.0 * it for it in values(left, right)))
            case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
                return _OPERATORS[type(sign)](*values(operand))
            case ast.Call(ast.Name(name), arguments, []) if name in _EXTREMES:
                return reduce(_EXTREMES[name], values(*arguments))
            case ast.Call(ast.Name(name), [argument], []) if name in _FUNCTIONS:
                return _FUNCTIONS[name](*values(argument))
            case ast.Name() | ast.Attribute():
                name = ast.unparse(node)
                if name not in self._known:
                    self._known[name] = self._number(name, depth)
                return self._known[name]
        raise ValueError

    def _number(self, name: str, depth: int) -> Any:
        """A number that is drawn for each episode counts as its highest.

        A variable hides a key of the same name, but not the keys within it, such as `push.force`.
        A table's `fallbacks` name the key that stands in for one that is absent.
        """
        first, *rest = name.split(".")
        variables = {} if rest and first in self._defaults else self._variables
        if first not in self._variables and first not in self._defaults:
            raise unknown("key", first, [*self._variables, *self._defaults])
        default = self._defaults.get(first)
        value: Any = variables.get(first, self._data.get(first, default))
        for key in rest:
            if not isinstance(value, dict) or value.get(key) is None:
                key = getattr(default, "fallbacks", {}).get(key, key)
            default = getattr(default, key, None)
            value = value.get(key, default) if isinstance(value, dict) else default
        if is_formula(value) or (isinstance(value, str) and first in variables):
            return self._formula(value if isinstance(value, str) else value["formula"], depth + 1)
        if isinstance(value, dict) and isinstance(value.get("uniform"), list | tuple):
            value = max(value["uniform"])
        if not isinstance(value, int | float):
            raise BadInput(f"{name} is not a number")
        return np.float64(value)
